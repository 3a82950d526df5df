// Package sharded is one store over several journals, the shards. Each backlog lives in one of them.
//
// A batch that only adds and removes messages in one shard goes straight to that journal. Any other waits for a round.
// A round starts when no batch is under way, and takes all that have gathered. It decides their outcomes, and merges
// them into one part for each shard. If there are several parts, it first stores them all in the main shard's record,
// and then each in its own shard, with the round's number. Recovery stores the parts that a shard's number shows it lacks.
//
// The invariants:
//
//   - A round is whole or absent after any crash: it is committed once the main shard's record is durable.
//   - A round's parts are synced, whatever a shard's setting, before anything later is handed to any shard.
//   - Nothing refuses a committed part: free space is checked before the record is written.
//   - Only a batch that goes straight to its journal, within Append, can be admitted. That journal decides.
//   - Batches complete in order, so all before a confirmed one are durable. Of the unconfirmed ones, a crash keeps the
//     first few of each shard.
//
// One promise is narrower than the contract's. There, any batch makes the earlier calls of Remove durable. Here, a batch
// that adds messages does so only for its own shard, so that a send does not wait for another disk's sync.
package sharded

import (
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
)

// Main names the shard that always exists, and that lists the others.
const Main = ""

// MaxShards limits the open journals. A backlog whose shard would be one more, or cannot be made, goes to Main.
const MaxShards = 1024

// Options configure a Store. Its functions are called one at a time.
type Options struct {
	// Place names the shard for a backlog. One that lives elsewhere moves there when it is empty as the store opens.
	Place func(store.Definition) string
	// Open opens or makes a shard's journal, which has no limit of its own. limitBytes is for ShareOf, and zero is none.
	Open func(name string) (_ *journal.Journal, limitBytes int64, _ error)
	// Found are shards that exist. They are opened even if the main shard has lost its list.
	Found []string
	// Delete, if set, is called as the store opens, for each shard without backlogs. That is closed by then.
	Delete func(name string) error
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// OnFailure, if set, is called once, when the store has stopped. It must neither block nor call Close.
	OnFailure func(error)
}

type shard struct {
	*journal.Journal
	name string
	// share is nil if the shard has no limit.
	share *store.Share

	// The store's mutex guards the rest.

	// awaitedBy has, for each direct batch that the journal holds, the number of the pending batch that awaits it.
	awaitedBy fifo[uint64]
	// unsynced says that the last thing that the journal was given is a lone removal.
	unsynced bool
	// unhurried says that the shard is in the store's list of that name.
	unhurried bool
}

// pendingBatch has not been completed. It awaits so many shards, and then its turn.
type pendingBatch struct {
	batch   *store.Batch
	awaited int
}

// call is a batch, or else a lone removal.
type call struct {
	batch *store.Batch
	ref   store.Ref
}

// Store implements store.Store.
type Store struct {
	options   Options
	contents  store.Contents
	completed func([]*store.Batch)
	close     func() error
	// shards is replaced and never changed. Its first is Main. lastRead is the index of the one that Read tries first.
	shards   atomic.Pointer[[]*shard]
	lastRead atomic.Int32
	// shares has the share of each backlog's shard.
	shares sync.Map

	// mutex guards the fields below. While a round is under way, it alone uses owners, offered, stored and mainRecord.
	mutex sync.Mutex
	// changed is signalled when the last direct batch has ended, and when rounds or delivering is cleared.
	changed sync.Cond
	owners  map[store.BacklogID]*shard
	// These states only recognise duplicates. stored knows the messages that are stored. offered knows all that were
	// handed to a shard, also those that it has refused or not yet stored.
	offered, stored *store.State
	mainRecord      record
	// direct counts the batches that the shards hold outside a round. unsynced lists the shards whose flag may be set.
	direct   int
	unsynced []*shard
	// unhurried lists the shards that may have batches which have asked for no sync.
	unhurried []*shard
	// waiting is for the next round. rounds says that a goroutine is running them.
	waiting []call
	rounds  bool
	// pending batches are numbered from firstPending. delivering says that a goroutine is completing them.
	pending      fifo[pendingBatch]
	firstPending uint64
	delivering   bool
	delivered    []*store.Batch
	failure      error
	closed       bool
}

// Start implements store.Store.
func (s *Store) Start(completed func([]*store.Batch)) store.Contents {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	contents := s.contents
	s.completed, s.contents = completed, store.Contents{}
	return contents
}

// Append implements store.Store.
func (s *Store) Append(batch *store.Batch) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.closed && !s.rounds && s.sendDirect(batch, (*journal.Journal).Append) {
		return
	}
	batch.Err = nil
	if s.closed {
		batch.Err = store.ErrClosed
	}
	s.hurry()
	s.waiting = append(s.waiting, call{batch: batch})
	if !s.rounds {
		s.rounds = true
		go s.runRounds()
	}
}

// Remove implements store.Store.
func (s *Store) Remove(ref store.Ref) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case s.closed:
	case s.rounds:
		s.waiting = append(s.waiting, call{ref: ref})
	default:
		s.removeDirect(ref)
	}
}

func (s *Store) removeDirect(ref store.Ref) {
	owner := s.owners[ref.Backlog]
	if owner == nil || s.failure != nil {
		return
	}
	owner.Remove(ref)
	if !owner.unsynced && !slices.Contains(s.unsynced, owner) {
		s.unsynced = append(s.unsynced, owner)
	}
	owner.unsynced = true
}

// appender is a journal's Append, which may admit a batch, or its AppendLate.
type appender func(*journal.Journal, *store.Batch)

// sendDirect hands a batch to its shard, unless it needs a round.
func (s *Store) sendDirect(batch *store.Batch, appendTo appender) bool {
	owner := s.soleShard(batch)
	if owner == nil || s.failure != nil || !s.canKeepOrder(owner, batch) {
		return false
	}
	if messages, _, err := s.offered.Screen(batch); err != nil || messages < len(batch.Adds) {
		return false
	}
	s.offered.Remember(batch.Adds)
	s.pending.push(pendingBatch{batch: batch})
	s.hand(owner, batch, appendTo)
	switch {
	case !batch.Admitted || !batch.Unhurried:
		s.hurry()
	case !owner.unhurried:
		owner.unhurried = true
		s.unhurried = append(s.unhurried, owner)
	}
	if len(batch.Adds) == 0 {
		for _, other := range s.unsynced {
			if other.unsynced {
				s.hand(other, new(store.Batch), appendTo)
			}
		}
		s.unsynced = s.unsynced[:0]
	}
	return true
}

// hurry has all unhurried batches synced now. Batches complete in order, so a later one would wait for them.
func (s *Store) hurry() {
	for _, each := range s.unhurried {
		each.unhurried = false
		each.Hurry()
	}
	s.unhurried = s.unhurried[:0]
}

// canKeepOrder reports whether one shard can enforce a batch's After. It can if the earlier message is known to be
// stored, or is on its way to the same shard.
func (s *Store) canKeepOrder(owner *shard, batch *store.Batch) bool {
	if batch.After.IsZero() || s.stored.Duplicates().Contains(batch.After) {
		batch.After = store.Origin{}
		return true
	}
	for i := s.pending.size() - 1; i >= 0; i-- {
		if earlier := s.pending.at(i).batch; len(earlier.Adds) > 0 && earlier.Adds[0].Origin == batch.After {
			return s.soleShard(earlier) == owner
		}
	}
	return false
}

// soleShard returns the one shard that a batch concerns. It returns nil if there are several, or if the batch does more
// than add and remove messages.
func (s *Store) soleShard(batch *store.Batch) (owner *shard) {
	if len(batch.Defines)+len(batch.Drops) > 0 || batch.Snapshot != nil {
		return nil
	}
	differs := func(id store.BacklogID) bool {
		if owner == nil {
			owner = s.owners[id]
			return owner == nil
		}
		return s.owners[id] != owner
	}
	for i := range batch.Adds {
		if slices.ContainsFunc(batch.Adds[i].Targets, func(target store.Target) bool { return differs(target.Backlog) }) {
			return nil
		}
	}
	if slices.ContainsFunc(batch.Removes, func(ref store.Ref) bool { return differs(ref.Backlog) }) {
		return nil
	}
	if owner == nil {
		return s.all()[0]
	}
	return owner
}

// hand gives a shard a batch that the newest pending batch awaits.
func (s *Store) hand(to *shard, batch *store.Batch, appendTo appender) {
	last := s.pending.size() - 1
	s.pending.at(last).awaited++
	s.direct++
	to.awaitedBy.push(s.firstPending + uint64(last))
	to.unsynced = false
	appendTo(to.Journal, batch)
}

// arrive takes the batches that a shard has completed: either a round's part, or direct ones.
func (s *Store) arrive(from *shard, batches []*store.Batch) {
	if stored, ok := batches[0].Owner.(partStored); ok {
		stored <- batches[0].Err
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, batch := range batches {
		if batch.Err == nil {
			s.stored.Remember(batch.Adds)
		} else if !errors.Is(batch.Err, store.ErrFull) {
			s.fail(batch.Err)
		}
		s.pending.at(int(from.awaitedBy.pop()-s.firstPending)).awaited--
	}
	s.direct -= len(batches)
	if s.direct == 0 && s.rounds {
		s.changed.Broadcast()
	}
	s.deliver()
}

// deliver completes the batches whose turn has come, unless another goroutine is doing so. It lets go of the mutex meanwhile.
func (s *Store) deliver() {
	for !s.delivering {
		batches := s.delivered[:0]
		for ; s.pending.size() > 0 && s.pending.at(0).awaited == 0; s.firstPending++ {
			batch := s.pending.pop().batch
			batches = append(batches, batch)
			if s.failure != nil {
				batch.Err = s.failure
			}
		}
		if len(batches) == 0 {
			if s.closed {
				s.changed.Broadcast()
			}
			return
		}
		s.delivering = true
		s.mutex.Unlock()
		s.completed(batches)
		clear(batches)
		s.mutex.Lock()
		s.delivering, s.delivered = false, batches
	}
}

// fail ignores nil, and every error after the first.
func (s *Store) fail(err error) {
	if err == nil || s.failure != nil {
		return
	}
	s.failure = err
	if s.options.OnFailure != nil {
		s.options.OnFailure(err)
	}
}

func (s *Store) all() []*shard { return *s.shards.Load() }

// Read implements store.Store. A key does not name its backlog, so the shards are asked in turn for the first key, and
// the one that has it is read until it lacks one.
func (s *Store) Read(keys []store.Key, visit func(key store.Key, format byte, payload []byte) bool) error {
	shards, wanted := s.all(), true
	next := func(key store.Key, format byte, payload []byte) bool {
		if key != keys[0] {
			return false
		}
		keys, wanted = keys[1:], visit(key, format, payload)
		return wanted
	}
	for wanted && len(keys) > 0 {
		var err error
		before, first := len(keys), int(s.lastRead.Load())
		for i := 0; i < len(shards) && len(keys) == before; i++ {
			at := (first + i) % len(shards)
			err = errors.Join(err, shards[at].Read(keys[:1], next))
			if len(keys) == before {
				continue
			}
			s.lastRead.Store(int32(at))
			if wanted {
				// Damage that matters is met again, when its key is the first.
				_ = shards[at].Read(keys, next)
			}
		}
		if len(keys) == before {
			if err != nil {
				return err
			}
			keys = keys[1:]
		}
	}
	return nil
}

// Usage implements store.Store.
func (s *Store) Usage() (bytes int64) {
	for _, each := range s.all() {
		bytes += each.Usage()
	}
	return bytes
}

// assign puts a backlog in a shard.
func (s *Store) assign(id store.BacklogID, owner *shard) {
	s.owners[id] = owner
	s.shares.Store(id, owner.share)
}

// ShareOf implements store.Divided.
func (s *Store) ShareOf(id store.BacklogID) *store.Share {
	found, _ := s.shares.Load(id)
	share, _ := found.(*store.Share)
	return share
}

// Close implements store.Store. It returns the error that stopped the store, if one did.
func (s *Store) Close() error { return s.close() }

func (s *Store) stop() error {
	s.mutex.Lock()
	s.closed = true
	s.hurry()
	for s.rounds || s.delivering || s.pending.size() > 0 {
		s.changed.Wait()
	}
	failure := s.failure
	s.mutex.Unlock()
	shards := s.all()
	errs := make([]error, len(shards))
	var closing sync.WaitGroup
	for i, each := range shards {
		closing.Go(func() { errs[i] = each.Close() })
	}
	closing.Wait()
	if err := errors.Join(errs...); failure == nil || errors.Is(err, failure) {
		return err
	}
	return errors.Join(append(errs, failure)...)
}

// fifo is a queue that allocates only to grow.
type fifo[T any] struct {
	items []T
	head  int
}

func (f *fifo[T]) size() int   { return len(f.items) - f.head }
func (f *fifo[T]) at(i int) *T { return &f.items[f.head+i] }
func (f *fifo[T]) push(item T) { f.items = append(f.items, item) }

func (f *fifo[T]) pop() (item T) {
	item = f.items[f.head]
	f.head++
	if f.head >= f.size() {
		f.items, f.head = slices.Delete(f.items, 0, f.head), 0
	}
	return item
}
