package mirror

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

// term is the time for which one broker has its site's store. While the site serves, it is the store that the broker uses.
type term struct {
	store.Store
	site *Site
	// ctx ends with the term, and its cause is the store's reason for stopping, if it has one.
	ctx    context.Context
	cancel context.CancelCauseFunc
	tasks  sync.WaitGroup
	orders chan order
	// serving is closed when it is this site's turn, and closing when the broker has made its last change.
	serving, closing chan struct{}
	// found is what the store held when the term began, without the backlogs.
	found store.Contents
	// contents wait for the broker's Start.
	contents store.Contents

	completed atomic.Pointer[func([]*store.Batch)]
	// passed is reused for the batches that go on to the broker.
	passed []*store.Batch
	// changes is nil unless a mirror is connected.
	changes atomic.Pointer[changes]
	// feeding has an element while a mirror is fed.
	feeding chan struct{}

	mutex sync.Mutex // guards the fields below
	// stopped is nil unless the broker has the store, and has not been told that it has stopped.
	stopped func(error)
	record  record
	// upgrading is set while a source's record is only in memory, as some replica could not read it.
	upgrading bool
	waiting   string
	connected bool
	// pointAt is when, by this process's clock, the source had at the earliest what the mirror has.
	pointAt time.Time
	// endFeed ends the connection of the last mirror that came.
	endFeed func()
}

func newTerm(s *Site) *term {
	t := &term{
		site: s, orders: make(chan order), serving: make(chan struct{}), closing: make(chan struct{}), feeding: make(chan struct{}, 1),
		waiting: "an answer from the other site", endFeed: func() {},
	}
	t.ctx, t.cancel = context.WithCancelCause(context.Background())
	return t
}

// begin returns when the site serves. The caller closes the term, also after an error.
func (t *term) begin(ctx context.Context, acquired store.Store, stopped func(error)) error {
	t.Store = acquired
	if err := t.readRecord(acquired.Start(t.complete)); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", t.site.options.Bind)
	if err != nil {
		return fmt.Errorf("listen for the other site: %w", err)
	}
	t.tasks.Go(func() { t.site.link.serve(t.ctx, listener, t.answer) })
	t.site.term.Store(t)
	if err := t.awaitTurn(ctx); err != nil {
		return err
	}
	if t.contents, err = t.snapshot(); err != nil {
		return err
	}
	// The broker must leave the record its id, also if that is not stored yet.
	t.contents.LastBacklog = max(t.contents.LastBacklog, t.own().Backlog)
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.ctx.Err() != nil {
		return context.Cause(t.ctx)
	}
	t.stopped, t.waiting = stopped, ""
	close(t.serving)
	t.tasks.Go(t.watchOtherSite)
	t.tasks.Go(t.renewRecord)
	return nil
}

func (t *term) readRecord(contents store.Contents) (err error) {
	t.found = store.Contents{LastSequence: contents.LastSequence, LastBacklog: contents.LastBacklog}
	if t.record, err = recordOf(contents); err != nil {
		return err
	}
	if t.record.Role == "" && t.site.options.FirstRole == Mirror {
		if !t.isNew() {
			return errors.New("a mirror begins with a new store, and this one has been used; move it away, or make this site the source")
		}
		t.record.Role = Mirror
	}
	return t.finishRemoving()
}

func (t *term) isNew() bool { return t.found.LastSequence == 0 && t.found.LastBacklog == 0 }

// stop ends the term, and tells the broker once if it has the store.
func (t *term) stop(cause error) {
	t.cancel(cause)
	t.stopBroker(cause)
}

func (t *term) stopBroker(cause error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.stopped != nil {
		t.stopped(cause)
		t.stopped = nil
	}
}

func (t *term) forBroker() store.Store {
	if divided, ok := t.Store.(store.Divided); ok {
		return struct {
			*term
			store.Divided
		}{t, divided}
	}
	return t
}

// Start implements store.Store.
func (t *term) Start(completed func([]*store.Batch)) store.Contents {
	t.completed.Store(&completed)
	contents := t.contents
	t.contents = store.Contents{}
	return contents
}

// Remove implements store.Store.
func (t *term) Remove(ref store.Ref) {
	t.Store.Remove(ref)
	if c := t.changes.Load(); c != nil {
		c.noteRemoval(ref)
	}
}

// Close implements store.Store. It gives a mirror a moment to take the last changes.
func (t *term) Close() error {
	const patience = 2 * time.Second
	close(t.closing)
	select {
	case t.feeding <- struct{}{}:
	case <-time.After(patience):
	}
	t.cancel(store.ErrClosed)
	t.tasks.Wait()
	t.site.term.CompareAndSwap(t, nil)
	return t.Store.Close()
}

// ownBatch is the Owner of a batch that is not the broker's. It is called as the batch completes, and does not block.
type ownBatch func()

func (t *term) complete(batches []*store.Batch) {
	c := t.changes.Load()
	for _, batch := range batches {
		if done, own := batch.Owner.(ownBatch); own {
			done()
			continue
		}
		t.passed = append(t.passed, batch)
		if batch.Err != nil {
			continue
		}
		if c != nil {
			c.noteBatch(batch)
		}
		// A backup leaves the role out, so that a store which is restored from it does not pass for the source.
		if batch.Snapshot != nil {
			whole := *batch.Snapshot
			*batch.Snapshot = func() store.Contents { return t.withoutRecord(whole()) }
		}
	}
	if len(t.passed) > 0 {
		(*t.completed.Load())(t.passed)
		clear(t.passed)
		t.passed = t.passed[:0]
	}
}

// write appends a batch and waits for it. Unless inTurn is nil, it is called between the completions before and after.
func (t *term) write(batch *store.Batch, inTurn func()) error {
	done := make(chan struct{})
	batch.Owner = ownBatch(func() {
		if inTurn != nil {
			inTurn()
		}
		close(done)
	})
	t.Append(batch)
	<-done
	return batch.Err
}

func (t *term) snapshot() (store.Contents, error) { return t.snapshotAnd(nil) }

func (t *term) snapshotAnd(inTurn func()) (store.Contents, error) {
	var snapshot store.Snapshot
	if err := t.write(&store.Batch{Snapshot: &snapshot}, inTurn); err != nil {
		return store.Contents{}, err
	}
	return t.withoutRecord(snapshot()), nil
}

func (t *term) withoutRecord(contents store.Contents) store.Contents {
	delete(contents.Backlogs, t.own().Backlog)
	return contents
}

func (t *term) own() record {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.record
}

// save stores a record together with a batch.
func (t *term) save(r record, batch *store.Batch) error {
	batch.Defines = append(batch.Defines, r.definition())
	if err := t.write(batch, nil); err != nil {
		return err
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.record = r
	return nil
}

// maxRemoves limits the removals in one batch.
const maxRemoves = 1 << 16

// saveRemoving is save, and also removes any number of keys. After a crash, all of it has happened or none.
func (t *term) saveRemoving(r record, batch *store.Batch, keys map[store.BacklogID]bitmap) error {
	var count uint64
	for _, some := range keys {
		count += some.GetCardinality()
	}
	if count > maxRemoves {
		r.Removing = keys
	} else {
		for ref := range refsOf(keys) {
			batch.Removes = append(batch.Removes, ref)
		}
	}
	if err := t.save(r, batch); err != nil {
		return err
	}
	return t.finishRemoving()
}

func (t *term) finishRemoving() error {
	r, batch := t.own(), new(store.Batch)
	if len(r.Removing) == 0 {
		return nil
	}
	for ref := range refsOf(r.Removing) {
		batch.Removes = append(batch.Removes, ref)
		if len(batch.Removes) == maxRemoves {
			if err := t.write(batch, nil); err != nil {
				return err
			}
			batch = new(store.Batch)
		}
	}
	r.Removing = nil
	return t.save(r, batch)
}

func refsOf(keys map[store.BacklogID]bitmap) iter.Seq[store.Ref] {
	return func(yield func(store.Ref) bool) {
		for id, some := range keys {
			for each := some.Iterator(); each.HasNext(); {
				if !yield(store.Ref{Backlog: id, Key: each.Next()}) {
					return
				}
			}
		}
	}
}

func (t *term) setConnected(connected bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.connected = connected
}
