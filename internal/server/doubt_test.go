package server

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/memory"
)

// failing is a backend, its source and its store, which ends each batch of messages with an error.
// It never says that it has stopped, so the server does not close the connections for that reason.
type failing struct {
	store.Store
	err error
}

func (f failing) open(*Server) (store.Source, error)                        { return f, nil }
func (f failing) Acquire(context.Context, func(error)) (store.Store, error) { return f, nil }
func (failing) Status() store.Status                                        { return store.Status{} }
func (failing) Close() error                                                { return nil }

func (f failing) Start(completed func([]*store.Batch)) store.Contents {
	return f.Store.Start(func(batches []*store.Batch) {
		for _, batch := range batches {
			if len(batch.Adds) > 0 {
				batch.Err = f.err
			}
		}
		completed(batches)
	})
}

func TestASendInDoubtGetsNoAnswer(t *testing.T) {
	for outcome, answered := range map[error]bool{store.ErrFull: true, store.ErrDeposed: false} {
		options, held := testOptions(t), memory.New(memory.Options{})
		options.Store.Backend = failing{held, outcome}
		s, err := Start(t.Context(), options, slog.New(slog.DiscardHandler))
		must(t, err)
		conn, err := client.Dial(t.Context(), client.Options{URL: s.URLs()[0]})
		must(t, err)
		err = conn.Send(message.Content{Header: message.Header{Destination: destination.Parse("q", destination.Queue), Persistent: true}})
		if err == nil || strings.Contains(err.Error(), outcome.Error()) != answered {
			t.Errorf("after %q, the client got %v", outcome, err)
		}
		conn.Abort()
		must(t, s.Close())
		must(t, held.Close())
	}
}

// deposedAtFirst is a backend and its source, whose first store is lost before a broker has started on it.
type deposedAtFirst struct {
	failing
	terms int
}

func (d *deposedAtFirst) open(*Server) (store.Source, error) { return d, nil }

func (d *deposedAtFirst) Acquire(_ context.Context, stopped func(error)) (store.Store, error) {
	if d.terms++; d.terms > 1 {
		return memory.New(memory.Options{}), nil
	}
	stopped(store.ErrDeposed)
	return lost{}, nil
}

type lost struct{ store.Store }

func (lost) Start(func([]*store.Batch)) store.Contents {
	return store.Contents{Backlogs: map[store.BacklogID]store.Backlog{1: {Definition: []byte("unreadable"), Keys: new(store.Keys)}}}
}

func (lost) Close() error { return store.ErrDeposed }

func TestAMasterThatIsDeposedAsItStartsStandsBy(t *testing.T) {
	expectASecondStart(t, new(deposedAtFirst))
}

func TestAMasterWhoseStoreIsAwayAsItStartsStandsBy(t *testing.T) {
	expectASecondStart(t, new(awayAtFirst))
}

func TestStartWaitsOutAStoreThatIsLostAsItStarts(t *testing.T) {
	for _, backend := range []Backend{new(deposedAtFirst), new(awayAtFirst)} {
		options := testOptions(t)
		options.Store.Backend = backend
		s, err := Start(t.Context(), options, new(record).logger())
		must(t, err)
		must(t, s.Close())
	}
}

func expectASecondStart(t *testing.T, backend Backend) {
	options, log, ended := testOptions(t), new(record), make(chan error, 1)
	options.Store.Backend = backend
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { ended <- Run(ctx, func() (Options, error) { return options, nil }, nil, log.logger()) }()
	log.await(t, "stands by")
	log.await(t, "the broker has started")
	cancel()
	must(t, <-ended)
}

// awayAtFirst is a backend and its source, whose first store has a prepared branch that it cannot read.
type awayAtFirst struct{ deposedAtFirst }

func (a *awayAtFirst) open(*Server) (store.Source, error) { return a, nil }

func (a *awayAtFirst) Acquire(context.Context, func(error)) (store.Store, error) {
	if a.terms++; a.terms > 1 {
		return memory.New(memory.Options{}), nil
	}
	return away{}, nil
}

type away struct{ store.Store }

func (away) Start(func([]*store.Batch)) store.Contents {
	branch := store.Backlog{Definition: []byte(`{"version":1,"kind":"branch"}`), Keys: new(store.Keys)}
	branch.Keys.Add(1)
	return store.Contents{Backlogs: map[store.BacklogID]store.Backlog{1: branch}}
}

func (away) Read([]store.Key, func(store.Key, byte, []byte) bool) error { return store.ErrAway }
func (away) Close() error                                               { return nil }
