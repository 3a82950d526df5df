package store

import (
	"bytes"
	"fmt"

	"github.com/google/btree"
)

// Keeper is told which messages a State refers to, so that it can keep their payloads for just that long.
type Keeper interface {
	// Hold is called for each key that an Add puts into a backlog.
	Hold(add *Add)
	// Release is called for each key that leaves a backlog.
	Release(key Key)
}

// State is what a sequence of batches amounts to, payloads aside. Every store gives batches their meaning through it.
// It keeps no memory of its callers', and is not safe for concurrent use.
type State struct {
	// Keeper is optional.
	Keeper Keeper

	backlogs map[BacklogID]*backlog
	// ordered has the same backlogs, in a tree that snapshots can share. generation counts those snapshots.
	ordered    *btree.BTreeG[*backlog]
	generation uint64

	duplicates   *DuplicateIndex
	lastSequence uint64
	lastBacklog  BacklogID
}

// NewState takes over contents and duplicates. The zero Contents and a new DuplicateIndex make an empty state.
func NewState(contents Contents, duplicates *DuplicateIndex) *State {
	state := &State{
		backlogs:     make(map[BacklogID]*backlog, len(contents.Backlogs)),
		ordered:      newBacklogTree(),
		duplicates:   duplicates,
		lastSequence: contents.LastSequence,
		lastBacklog:  contents.LastBacklog,
	}
	for id, held := range contents.Backlogs {
		state.put(&backlog{id: id, definition: held.Definition, keys: held.Keys, count: held.Keys.GetCardinality()})
	}
	return state
}

// Screen sets Duplicate on the batch's Adds, and returns how many are new and the size of their payloads. It changes
// nothing else, so the batch can still be refused. A batch that breaks the contract gets an error.
func (s *State) Screen(batch *Batch) (messages int, payloadBytes int64, err error) {
	last := s.lastSequence
	for i := range batch.Adds {
		add := &batch.Adds[i]
		if add.Sequence <= last || add.Sequence != SequenceOf(add.Sequence) {
			return 0, 0, fmt.Errorf("message sequence number %d cannot follow %d", add.Sequence, last)
		}
		last = add.Sequence
		add.Duplicate = s.duplicates.Contains(add.Origin)
		if !add.Duplicate {
			messages++
			payloadBytes += int64(len(add.Payload))
		}
	}
	if messages > 0 && !batch.After.IsZero() && !s.duplicates.Contains(batch.After) {
		return 0, 0, fmt.Errorf("%w: it had no space for an earlier message, which this one may not pass", ErrFull)
	}
	if payloadBytes > MaxBatchBytes {
		return 0, 0, fmt.Errorf("%w: one batch holds %d bytes, and the limit is %d", ErrFull, payloadBytes, MaxBatchBytes)
	}
	return messages, payloadBytes, nil
}

// Apply makes the changes of a batch that has been screened.
func (s *State) Apply(batch *Batch) {
	for _, definition := range batch.Defines {
		s.define(definition)
	}
	s.Remember(batch.Adds)
	for i := range batch.Adds {
		if add := &batch.Adds[i]; !add.Duplicate {
			s.add(add)
		}
	}
	for _, ref := range batch.Removes {
		s.Remove(ref)
	}
	for _, id := range batch.Drops {
		s.drop(id)
	}
	if batch.Snapshot != nil {
		*batch.Snapshot = s.Snapshot()
	}
}

// Remember is the part of Apply that Screen depends on: it notes the origins and sequence numbers of screened messages.
func (s *State) Remember(adds []Add) {
	for i := range adds {
		if add := &adds[i]; !add.Duplicate {
			s.lastSequence = max(s.lastSequence, add.Sequence)
			s.duplicates.Add(add.Origin)
		}
	}
}

// Remove takes a key out of a backlog, if it is there.
func (s *State) Remove(ref Ref) {
	held := s.writable(ref.Backlog)
	if held == nil {
		return
	}
	removed := held.remove(ref.Key)
	if removed && s.Keeper != nil {
		s.Keeper.Release(ref.Key)
	}
}

// Defined reports whether a backlog exists.
func (s *State) Defined(id BacklogID) bool { return s.backlogs[id] != nil }

// Duplicates returns the record of origins, which changes with the state.
func (s *State) Duplicates() *DuplicateIndex { return s.duplicates }

// Last returns the contents without their backlogs.
func (s *State) Last() Contents {
	return Contents{LastSequence: s.lastSequence, LastBacklog: s.lastBacklog}
}

// Contents returns a copy that shares nothing with the state.
func (s *State) Contents() Contents { return copyContents(s.Last(), s.ordered) }

func (s *State) define(definition Definition) {
	held := s.writable(definition.Backlog)
	if held == nil {
		held = &backlog{id: definition.Backlog, keys: new(Keys)}
		s.put(held)
	}
	held.definition = bytes.Clone(definition.Data)
	s.lastBacklog = max(s.lastBacklog, definition.Backlog)
}

func (s *State) add(add *Add) {
	for _, target := range add.Targets {
		held := s.writable(target.Backlog)
		if held == nil {
			continue
		}
		added := held.add(KeyOf(target.Rank, add.Sequence))
		if added && s.Keeper != nil {
			s.Keeper.Hold(add)
		}
	}
}

func (s *State) drop(id BacklogID) {
	held := s.backlogs[id]
	if held == nil {
		return
	}
	if held.count > 0 && s.Keeper != nil {
		for keys := held.keys.Iterator(); keys.HasNext(); {
			s.Keeper.Release(keys.Next())
		}
	}
	delete(s.backlogs, id)
	s.ordered.Delete(held)
}

// backlog is a definition and a set of keys.
//
// When its last key is removed, that key stays in the bitmap until the next one is added. A bitmap frees its containers
// when it empties, so a queue whose consumers keep up would otherwise allocate them again for every message.
type backlog struct {
	id BacklogID
	// generation is the state's when this copy was made. Once the state's has moved on, the copy never changes.
	generation uint64
	definition []byte
	keys       *Keys
	// count is the true number of keys. While it is zero, the only key that the bitmap can hold is leftover.
	count    uint64
	leftover Key
}

func (b *backlog) add(key Key) bool {
	added := b.keys.CheckedAdd(key)
	if b.count == 0 {
		if b.leftover != key {
			b.keys.Remove(b.leftover)
		}
		added = true
	}
	if added {
		b.count++
	}
	return added
}

func (b *backlog) remove(key Key) bool {
	switch {
	case b.count > 1:
		if !b.keys.CheckedRemove(key) {
			return false
		}
	case b.count == 1 && b.keys.Contains(key):
		b.leftover = key
	default:
		return false
	}
	b.count--
	return true
}

func (b *backlog) copyKeys() *Keys {
	if b.count == 0 {
		return new(Keys)
	}
	return b.keys.Clone()
}
