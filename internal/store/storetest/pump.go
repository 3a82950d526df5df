package storetest

import (
	"fmt"
	"testing"

	"github.com/godwit-mq/godwit/internal/store"
)

// Pump starts a store, and sends so many messages to backlog 1, with some waiting for their confirmation at a time.
func Pump(tb testing.TB, s store.Store, count, outstanding, size int, consume bool) {
	payload, done := make([]byte, size), make(chan error, 1)
	sent, completed := 0, 0
	send := func(batch *store.Batch) {
		if sent < count {
			sent++
			batch.Adds[0].Sequence, batch.Adds[0].Origin.Sequence = uint64(sent), batch.Adds[0].Origin.Sequence+1
			batch.Prepare()
			s.Append(batch)
		}
	}
	var failure error
	s.Start(func(batches []*store.Batch) {
		for _, batch := range batches {
			if batch.Err != nil {
				failure = batch.Err
			}
			for producer := range outstanding * len(batch.Defines) {
				origin := Origin(fmt.Sprint("ID:benchmark-40000-1700000000000-1:", producer), 0)
				send(&store.Batch{Adds: []store.Add{{Payload: payload, Targets: []store.Target{{Backlog: 1}}, Origin: origin}}})
			}
			for _, add := range batch.Adds {
				if consume {
					s.Remove(store.Ref{Backlog: 1, Key: add.Sequence})
				}
				send(batch)
				completed++
				if completed == count {
					done <- failure
				}
			}
		}
	})
	s.Append(&store.Batch{Defines: []store.Definition{{Backlog: 1}}})
	if err := <-done; err != nil {
		tb.Fatal(err)
	}
}
