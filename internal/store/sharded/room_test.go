package sharded

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/store/journal/simulated"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

func TestAFullDiskKeepsRoomForEachWayOfDraining(t *testing.T) {
	for restBefore := range store.Accepted {
		synctest.Test(t, func(t *testing.T) {
			m := newMachine()
			d := storetest.Drive(t, mustOpen(t, Options{Place: byID, Open: func(name string) (*journal.Journal, int64, error) {
				opened, err := journal.Open(journal.Options{Directory: "shard " + name, Folder: m[name], SegmentBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler)})
				return opened, 0, err
			}}))
			defer d.Stop()
			d.Define(1, 2)
			simulated.Locked(m["b"], func() bool { m["b"].Capacity = m["b"].Used() + 8192; return true })
			keys := d.FillEachPurpose(restBefore, strings.Repeat("x", 2000), 1, 2)
			if got := len(d.Payloads(keys...)); got != len(keys) {
				t.Errorf("read %d of %d messages", got, len(keys))
			}
		})
	}
}
