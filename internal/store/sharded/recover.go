package sharded

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
)

// Open opens all shards, and completes the round that a crash has interrupted. A plain journal can serve as the main shard.
func Open(options Options) (*Store, error) {
	s := &Store{
		options: options, owners: map[store.BacklogID]*shard{},
		offered: store.NewState(store.Contents{}, new(store.DuplicateIndex)), stored: store.NewState(store.Contents{}, new(store.DuplicateIndex)),
	}
	s.changed.L, s.close = &s.mutex, sync.OnceValue(s.stop)
	s.shards.Store(new([]*shard))
	for _, step := range []func() error{s.recover, s.relocate, s.retire} {
		if err := step(); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

func isPart(batch *store.Batch) bool {
	_, is := batch.Owner.(partStored)
	return is
}

func isNew(contents store.Contents) bool {
	return len(contents.Backlogs) == 0 && contents.LastBacklog == 0 && contents.LastSequence == 0
}

func (s *Store) open(name string) (*shard, store.Contents, error) {
	opened, limitBytes, err := s.options.Open(name)
	if err != nil {
		return nil, store.Contents{}, err
	}
	h, contents := s.add(name, opened, limitBytes)
	return h, contents, nil
}

// add starts a journal as a shard, and learns the origins that it knows.
func (s *Store) add(name string, opened *journal.Journal, limitBytes int64) (*shard, store.Contents) {
	s.offered.Duplicates().Merge(opened.Duplicates())
	s.stored.Duplicates().Merge(opened.Duplicates())
	opened.ShareDisk()
	h := &shard{Journal: opened, name: name}
	if limitBytes > 0 {
		h.share = &store.Share{Usage: opened.Usage, LimitBytes: limitBytes}
	}
	contents := opened.StartSyncing(func(batches []*store.Batch) { s.arrive(h, batches) }, isPart)
	shards := append(slices.Clip(s.all()), h)
	s.shards.Store(&shards)
	return h, contents
}

func (s *Store) recover() error {
	main, contents, err := s.open(Main)
	if err != nil {
		return err
	}
	last, err := recordIn(contents)
	if err != nil {
		return fmt.Errorf("%s: %w", describe(Main), err)
	}
	held, mainIsNew := map[*shard]store.Contents{main: contents}, isNew(contents)
	s.mainRecord = record{Round: last.Round, LastSequence: last.LastSequence, LastBacklog: last.LastBacklog}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(last.Shards, s.options.Found)))) {
		h, contents, err := s.open(name)
		if err != nil {
			return err
		}
		if mainIsNew && !isNew(contents) {
			return fmt.Errorf("%s is empty, but %s is not: put the first back, or move the second away too", describe(Main), describe(name))
		}
		held[h], err = s.catchUp(h, contents, &last)
		if err != nil {
			return fmt.Errorf("%s: %w", describe(name), err)
		}
		s.mainRecord.Shards = append(s.mainRecord.Shards, name)
	}
	if err := s.findOwners(held); err != nil {
		return err
	}
	s.contents, err = s.snapshot()
	if err != nil {
		return err
	}
	s.offered = store.NewState(store.Contents{LastSequence: s.contents.LastSequence}, s.offered.Duplicates())
	s.stored = store.NewState(store.Contents{LastSequence: s.contents.LastSequence}, s.stored.Duplicates())
	if len(last.Parts) == 0 && slices.Equal(slices.Sorted(slices.Values(last.Shards)), s.mainRecord.Shards) {
		return nil
	}
	return s.writeMainRecord()
}

// catchUp gives a shard its part of the last round if it lacks that, and returns its contents.
func (s *Store) catchUp(h *shard, contents store.Contents, last *record) (store.Contents, error) {
	own, err := recordIn(contents)
	if err != nil {
		return contents, err
	}
	s.mainRecord.Round = max(s.mainRecord.Round, own.Round)
	batch, err := last.owedTo(h.name, contents)
	if batch == nil {
		return contents, err
	}
	var snapshot store.Snapshot
	batch.Snapshot = &snapshot
	for _, add := range batch.Adds {
		s.offered.Duplicates().Add(add.Origin)
		s.stored.Duplicates().Add(add.Origin)
	}
	parts := map[*shard]*store.Batch{h: batch}
	mark(parts, last.Round)
	if err := write(parts); err != nil {
		return contents, err
	}
	return snapshot(), nil
}

// findOwners prefers the copy with messages if a backlog is in two shards, as it can be when a repair has undone its move.
func (s *Store) findOwners(held map[*shard]store.Contents) error {
	for _, h := range s.all() {
		for id, backlog := range held[h].Backlogs {
			switch other := s.owners[id]; {
			case id == recordID:
			case other == nil || held[other].Backlogs[id].Keys.IsEmpty():
				s.assign(id, h)
			case !backlog.Keys.IsEmpty():
				return fmt.Errorf("%s and %s are not parts of one store; move the stranger away", describe(other.name), describe(h.name))
			}
		}
	}
	return nil
}

// relocate moves the empty backlogs that are not where they belong.
func (s *Store) relocate() error {
	r := s.newRound()
	for _, id := range slices.Sorted(maps.Keys(s.contents.Backlogs)) {
		backlog := s.contents.Backlogs[id]
		if !backlog.Keys.IsEmpty() {
			continue
		}
		definition := store.Definition{Backlog: id, Data: backlog.Definition}
		owner, err := r.place(definition)
		if err != nil {
			return err
		}
		if owner != s.owners[id] {
			r.drop(id)
			s.assign(id, owner)
			r.part(owner).Defines = append(r.part(owner).Defines, definition)
		}
	}
	return r.commit()
}

// retire deletes the shards that have no backlog.
func (s *Store) retire() error {
	used := map[*shard]bool{s.all()[0]: true}
	for _, owner := range s.owners {
		used[owner] = true
	}
	if s.options.Delete == nil || len(used) == len(s.all()) {
		return nil
	}
	var kept, unused []*shard
	s.mainRecord.Shards, s.mainRecord.LastSequence, s.mainRecord.LastBacklog = nil, s.contents.LastSequence, s.contents.LastBacklog
	for _, h := range s.all() {
		if !used[h] {
			unused = append(unused, h)
		} else if kept = append(kept, h); h.name != Main {
			s.mainRecord.Shards = append(s.mainRecord.Shards, h.name)
		}
	}
	err := s.writeMainRecord()
	s.shards.Store(&kept)
	for _, h := range unused {
		if err = errors.Join(err, h.Close()); err == nil {
			err = s.options.Delete(h.name)
		}
	}
	return err
}
