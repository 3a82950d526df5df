package server

import (
	"bytes"
	"log/slog"
	"os"
	"testing"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/store/backup"
)

func TestSeveralJournalsAreBackedUpRestoredAndWiped(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	split := func() Options {
		options := beside(t, "6.3.3-multi-killed")
		options.Store.Backend = Disk{Filters: []*Filter{{PerDestination: true, SegmentBytes: 1 << 16}}}
		return options
	}
	s, err := Start(t.Context(), split(), log)
	must(t, err)
	var copied bytes.Buffer
	must(t, s.Backup(t.Context(), &copied))
	must(t, s.Close())
	summary, err := backup.Verify(t.Context(), bytes.NewReader(copied.Bytes()), nil)
	must(t, err)

	restored := split()
	must(t, os.RemoveAll(restored.Store.Foreign[0]))
	restored.Store.Foreign = restored.Store.Foreign[:1]
	must(t, Restore(t.Context(), restored, &copied, summary, nil, log))
	if journals, err := OtherJournals(restored.Store); err != nil || len(journals) < 5 {
		t.Errorf("got the journals %q and %v", journals, err)
	}
	t.Run("restored", func(t *testing.T) {
		m := moveTo(t, restored)
		m.expect("ranked", info.Consumer{}, "priority 9", "priority 8", "priority 4", "priority 1")
		m.expect("topic://prices.>", info.Consumer{Subscription: "wild"}, "eu 1", "eu 2", "eu 3", "eu 4", "us 1")
		m.expect("xa.in", info.Consumer{}, "left")
	})
	restored.Store.Wipe = true
	moveTo(t, restored).expect("orders", info.Consumer{})
}
