package server

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/store/backup"
)

func TestAFiltersLimitHoldsBackItsOwnSendersUntilThereIsRoom(t *testing.T) {
	options := testOptions(t)
	options.Store.Backend = Disk{Filters: []*Filter{{Pattern: destination.Parse("small", destination.Queue), LimitBytes: 16 << 10}}}
	log := new(record)
	s, err := Start(t.Context(), options, log.logger())
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	m := mover{T: t, ctx: ctx, address: strings.TrimPrefix(s.URLs()[0], "tcp://")}
	m.Conn = m.dial(client.Options{})
	const count = 40
	body, sender, sent := strings.Repeat("x", 1000), m.dial(client.Options{}), make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < count && err == nil; i++ {
			err = sender.Send(message.Content{
				Header: message.Header{Destination: destination.Parse("small", destination.Queue), Persistent: true},
				Body:   message.Body{Kind: message.TextBody, Bytes: []byte(body)},
			})
		}
		sent <- err
	}()
	log.await(t, "limit=storeUsage bytes=16384")
	m.send("other", body, message.ID{})
	consumer, err := m.Subscribe(info.Consumer{Destination: destination.Parse("small", destination.Queue), Prefetch: 1})
	must(t, err)
	for range count {
		d, err := consumer.Receive(ctx)
		must(t, err)
		must(t, m.Acknowledge(d))
	}
	must(t, <-sent)
}

func TestSeveralJournalsAreBackedUpRestoredAndWiped(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	split := func() Options {
		options := beside(t, "6.3.3-multi-killed")
		options.Store.Backend = Disk{Filters: []*Filter{{PerDestination: true, SegmentBytes: 1 << 16}}}
		return options
	}
	copied, summary := backUp(t, split())

	restored := split()
	must(t, os.RemoveAll(restored.Store.Foreign[0]))
	restored.Store.Foreign = restored.Store.Foreign[:1]
	must(t, Restore(t.Context(), restored, bytes.NewReader(copied), summary, nil, log))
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

// backUp starts a server only to take a backup of it.
func backUp(t *testing.T, options Options) ([]byte, backup.Summary) {
	s, err := Start(t.Context(), options, new(record).logger())
	must(t, err)
	var copied bytes.Buffer
	must(t, errors.Join(s.Backup(t.Context(), &copied), s.Close()))
	summary, err := backup.Verify(t.Context(), bytes.NewReader(copied.Bytes()), nil)
	must(t, err)
	return copied.Bytes(), summary
}
