package sharded

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/godwit-mq/godwit/internal/store"
)

// reader implements store.Reader on all shards.
type reader struct {
	shards   []readShard
	contents store.Contents
	// unwritten has the messages of the last round that a crash has kept from their shards.
	unwritten map[uint64]store.Add
}

type readShard struct {
	store.Reader
	// sequences are those of its messages.
	sequences *store.Keys
}

// OpenReader opens the shards that the main one lists, and those that were found. It completes in memory the round that
// a crash has interrupted. open fails with fs.ErrNotExist for a shard without a journal.
func OpenReader(found []string, open func(shard string) (store.Reader, error)) (store.Reader, error) {
	main, err := open(Main)
	if err != nil {
		return nil, err
	}
	r := &reader{contents: store.Contents{Backlogs: map[store.BacklogID]store.Backlog{}}, unwritten: map[uint64]store.Add{}}
	r.add(main)
	if err := r.load(found, open); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *reader) add(shard store.Reader) {
	sequences := new(store.Keys)
	for _, backlog := range shard.Contents().Backlogs {
		sequences.Or(store.SequencesOf(backlog.Keys))
	}
	r.shards = append(r.shards, readShard{shard, sequences})
}

func (r *reader) load(found []string, open func(string) (store.Reader, error)) error {
	main := r.shards[0].Contents()
	last, err := recordIn(main)
	if err == nil {
		err = r.merge(main)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", describe(Main), err)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(last.Shards, found)))) {
		var contents store.Contents
		shard, err := open(name)
		if err == nil {
			r.add(shard)
			contents = shard.Contents()
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		contents, err = r.catchUp(name, contents, &last)
		if err == nil {
			err = r.merge(contents)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", describe(name), err)
		}
	}
	return nil
}

func (r *reader) catchUp(shard string, contents store.Contents, last *record) (store.Contents, error) {
	batch, err := last.owedTo(shard, contents)
	if batch == nil {
		return contents, err
	}
	for _, add := range batch.Adds {
		r.unwritten[add.Sequence] = add
	}
	// The state takes over the shard's keys, which nothing else looks at from here on.
	state := store.NewState(contents, new(store.DuplicateIndex))
	state.Apply(batch)
	return state.Contents(), nil
}

// merge chooses between two copies of a backlog as findOwners does.
func (r *reader) merge(contents store.Contents) error {
	r.contents.LastSequence = max(r.contents.LastSequence, contents.LastSequence)
	r.contents.LastBacklog = max(r.contents.LastBacklog, contents.LastBacklog)
	for id, backlog := range contents.Backlogs {
		switch other, twice := r.contents.Backlogs[id]; {
		case id == recordID:
		case !twice || other.Keys.IsEmpty():
			r.contents.Backlogs[id] = backlog
		case !backlog.Keys.IsEmpty():
			return errors.New("it and another journal are not parts of one store; move the stranger away")
		}
	}
	return nil
}

func (r *reader) Contents() store.Contents { return r.contents }

func (r *reader) Read(keys []store.Key, visit func(key store.Key, format byte, payload []byte) bool) (err error) {
	for wanted := true; wanted && len(keys) > 0 && err == nil; {
		first, count := store.SequenceOf(keys[0]), 1
		owner := slices.IndexFunc(r.shards, func(h readShard) bool { return h.sequences.Contains(first) })
		if add, found := r.unwritten[first]; found {
			wanted = visit(keys[0], add.Format, add.Payload)
		} else if owner >= 0 {
			for count < len(keys) && r.shards[owner].sequences.Contains(store.SequenceOf(keys[count])) {
				count++
			}
			err = r.shards[owner].Read(keys[:count], func(key store.Key, format byte, payload []byte) bool {
				wanted = visit(key, format, payload)
				return wanted
			})
		}
		keys = keys[count:]
	}
	return err
}

func (r *reader) Close() (err error) {
	for _, shard := range r.shards {
		err = errors.Join(err, shard.Close())
	}
	return err
}
