package store

import (
	"bytes"

	"github.com/google/btree"
)

// Snapshot makes a copy of what a store held at one moment. Copying takes time for each backlog, so it is left to
// whoever wants the contents, on any goroutine, while the store goes on. It is called at most once.
type Snapshot func() Contents

// Snapshot takes the same short time however many backlogs there are. The state shares them with the snapshot, and
// copies each one before it next changes that one.
func (s *State) Snapshot() Snapshot {
	s.generation++
	last, shared := s.Last(), s.ordered.Clone()
	return func() Contents { return copyContents(last, shared) }
}

func newBacklogTree() *btree.BTreeG[*backlog] {
	const degree = 16
	return btree.NewG(degree, func(a, b *backlog) bool { return a.id < b.id })
}

func copyContents(contents Contents, backlogs *btree.BTreeG[*backlog]) Contents {
	contents.Backlogs = make(map[BacklogID]Backlog, backlogs.Len())
	backlogs.Ascend(func(held *backlog) bool {
		contents.Backlogs[held.id] = Backlog{Definition: bytes.Clone(held.definition), Keys: held.copyKeys()}
		return true
	})
	return contents
}

// writable returns a backlog that no snapshot shares, or nil if there is none of that id.
func (s *State) writable(id BacklogID) *backlog {
	held := s.backlogs[id]
	if held == nil || held.generation == s.generation {
		return held
	}
	own := *held
	own.keys = held.keys.Clone()
	s.put(&own)
	return &own
}

func (s *State) put(held *backlog) {
	held.generation = s.generation
	s.backlogs[held.id] = held
	s.ordered.ReplaceOrInsert(held)
}
