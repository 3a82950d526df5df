package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// batchBytes is where a mirror stores the messages that it has, without waiting for a point.
	batchBytes = 4 << 20
	// queuedFrames may be read while a batch is stored.
	queuedFrames = 8
)

// followSource follows until the connection ends, and returns what the mirror then waits for. An error is the store's.
func (t *term) followSource(ctx context.Context) (waiting string, _ error) {
	contents, err := t.snapshot()
	if err != nil {
		return "", err
	}
	own := t.greeting()
	own.LastSequence = contents.LastSequence
	c, err := t.site.link.call(ctx, own)
	if err != nil {
		return fmt.Sprintf("its source, or to be promoted (%v)", err), nil
	}
	defer c.close()
	if obstacle := own.obstacleToFollowing(c.other); obstacle != "" {
		return obstacle, nil
	}
	t.setWaiting("a promotion, as it is the mirror")
	t.setConnected(true)
	defer t.setConnected(false)
	// If the store has failed, the next snapshot says so.
	err = newFollower(t, contents, c.other.lineage, c.greeted).run(c)
	return fmt.Sprintf("its source, or to be promoted (%v)", err), nil
}

// follower stores what one connection brings, one batch at a time.
type follower struct {
	*term
	lineage lineage
	// greeted is no later than when the source greeted.
	greeted time.Time
	// held is what the store has once batch is stored, and last is its last sequence number.
	held map[store.BacklogID]*store.Keys
	last uint64
	// batch has new backlogs and messages, and staged all backlogs that are new since the last point.
	batch  *store.Batch
	bytes  int
	staged *store.Keys
	saved  time.Time

	// These wait for the next point. All keys of a backlog in drops are in removes too, in case it is defined again.
	defines map[store.BacklogID][]byte
	removes map[store.BacklogID]bitmap
	drops   map[store.BacklogID]bool
	missing uint64
	// unsaved is set if anything has come since the last point that was stored.
	unsaved bool
}

func newFollower(t *term, contents store.Contents, source lineage, greeted time.Time) *follower {
	f := &follower{
		term: t, lineage: source, greeted: greeted, held: map[store.BacklogID]*store.Keys{}, last: contents.LastSequence,
		batch: new(store.Batch), staged: new(store.Keys),
		defines: map[store.BacklogID][]byte{}, removes: map[store.BacklogID]bitmap{}, drops: map[store.BacklogID]bool{},
	}
	for id, backlog := range contents.Backlogs {
		f.held[id] = backlog.Keys
	}
	if staged := t.own().Staged; staged.Keys != nil {
		f.staged = staged.Clone()
	}
	return f
}

// run returns why it has ended.
func (f *follower) run(c *connection) (err error) {
	frames := make(chan []step, queuedFrames)
	var queuedPoints atomic.Int32
	var readErr error
	var reading sync.WaitGroup
	reading.Go(func() {
		defer close(frames)
		for {
			var steps []step
			if steps, readErr = c.receive(); readErr != nil {
				return
			}
			if steps[len(steps)-1].kind == kindPoint {
				queuedPoints.Add(1)
			}
			frames <- steps
		}
	})
	for steps := range frames {
		// A disk that takes longer than a period passes over points, and so does not fall ever further behind.
		if steps[len(steps)-1].kind == kindPoint && queuedPoints.Add(-1) > 0 && time.Since(f.saved) < time.Second {
			steps = steps[:len(steps)-1]
		}
		if err == nil {
			err = f.apply(steps)
		}
		if err != nil {
			c.close()
		}
	}
	reading.Wait()
	if err != nil {
		return err
	}
	// The store is to have the time of the last point, if that was passed over only for having no change.
	if own := f.own(); !own.CompleteAt.IsZero() {
		return errors.Join(readErr, f.save(own, new(store.Batch)))
	}
	return readErr
}

func (f *follower) apply(steps []step) error {
	for i := range steps {
		if err := f.take(&steps[i]); err != nil {
			return err
		}
		if f.bytes >= batchBytes {
			if err := f.stage(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *follower) take(s *step) error {
	if s.kind == kindPoint {
		return f.commit(s.at, f.greeted.Add(s.elapsed))
	}
	f.unsaved = true
	switch s.kind {
	case kindSnapshot:
		f.missing = 0
		clear(f.defines)
		for id := range f.held {
			f.drop(id)
		}
	case kindDefine:
		return f.define(s.backlog, s.data)
	case kindKeep:
		f.keep(s.backlog, s.keys)
	case kindAdd:
		return f.add(s.add)
	case kindRemove:
		f.remove(s.backlog, s.key)
	case kindDrop:
		f.drop(s.backlog)
	}
	return nil
}

func (f *follower) define(id store.BacklogID, data []byte) error {
	switch {
	case id == f.lineage.Backlog || isRecord(data):
		return fmt.Errorf("%w: it defines the record of a site", errMalformed)
	case f.held[id] == nil:
		f.held[id] = new(store.Keys)
		f.staged.Add(uint64(id))
		f.batch.Defines = append(f.batch.Defines, store.Definition{Backlog: id, Data: bytes.Clone(data)})
		f.bytes += len(data)
	default:
		delete(f.drops, id)
		f.defines[id] = bytes.Clone(data)
	}
	return nil
}

func (f *follower) keep(id store.BacklogID, keys []store.Key) {
	removes := f.removes[id]
	for _, key := range keys {
		if removes.Keys == nil || !removes.CheckedRemove(key) {
			f.missing++
		}
	}
}

func (f *follower) add(add store.Add) error {
	const overheadBytes, targetBytes = 128, 16
	if add.Sequence <= f.last {
		return errors.New("the source has gone back to before this mirror's copy; promote the mirror, or move its store away")
	}
	f.last = add.Sequence
	add.Targets = slices.DeleteFunc(add.Targets, func(target store.Target) bool {
		return f.held[target.Backlog] == nil || f.drops[target.Backlog]
	})
	for _, target := range add.Targets {
		f.held[target.Backlog].Add(store.KeyOf(target.Rank, add.Sequence))
	}
	f.batch.Adds = append(f.batch.Adds, add)
	f.bytes += overheadBytes + len(add.Payload) + targetBytes*len(add.Targets)
	return nil
}

func (f *follower) remove(id store.BacklogID, key store.Key) {
	if held := f.held[id]; held == nil || !held.Contains(key) {
		return
	}
	if f.removes[id].Keys == nil {
		f.removes[id] = bitmap{new(store.Keys)}
	}
	f.removes[id].Add(key)
}

func (f *follower) drop(id store.BacklogID) {
	if held := f.held[id]; held != nil {
		f.drops[id], f.removes[id] = true, bitmap{held.Clone()}
		delete(f.defines, id)
	}
}

func (f *follower) takeBatch() *store.Batch {
	batch := f.batch
	f.batch, f.bytes = new(store.Batch), 0
	return batch
}

// stage stores the new backlogs and messages, which are not part of the copy yet.
func (f *follower) stage() error {
	own := f.own()
	own.lineage, own.Staged = f.lineage, bitmap{f.staged.Clone()}
	return f.save(own, f.takeBatch())
}

// commit makes all that has come part of the copy, in one step. The point's times are by the source's clock, and by this one's.
func (f *follower) commit(completeAt, pointAt time.Time) error {
	next := record{Role: Mirror, lineage: f.lineage, CompleteAt: completeAt, LastSequence: f.last, Missing: f.missing}
	if f.unsaved || time.Since(f.saved) >= renewPeriod {
		if err := f.saveRemoving(next, f.finishBatch(), f.removes); err != nil {
			return err
		}
		clear(f.defines)
		clear(f.drops)
		f.removes, f.staged = map[store.BacklogID]bitmap{}, new(store.Keys)
		f.unsaved, f.saved = false, time.Now()
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.record, f.pointAt = next, pointAt
	return nil
}

// finishBatch returns the batch with the definitions and drops that have waited for a point.
func (f *follower) finishBatch() *store.Batch {
	batch := f.takeBatch()
	for id, data := range f.defines {
		batch.Defines = append(batch.Defines, store.Definition{Backlog: id, Data: data})
	}
	for id := range f.drops {
		batch.Drops = append(batch.Drops, id)
		delete(f.held, id)
		delete(f.removes, id)
	}
	for id, keys := range f.removes {
		f.held[id].AndNot(keys.Keys)
	}
	return batch
}
