package sharded

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
)

const (
	// roundBytes ends a round. Its last batch may take it further, to maxRoundBytes.
	roundBytes    = 4 << 20
	maxRoundBytes = store.MaxBatchBytes / 2
	// spareBytes must be free beside a round's sends, for what else the journals write meanwhile.
	spareBytes = 1 << 20
	// keptRecordBytes bounds a record that is left in place after its round. Each checkpoint repeats it, so a larger one is cleared.
	keptRecordBytes = 256 << 10
)

// partStored is the Owner of a part, and gets its outcome.
type partStored chan error

// round is batches whose outcomes are decided, merged into one part for each shard.
type round struct {
	*Store
	parts map[*shard]*store.Batch
	// bytes is the size of the parts' messages. rooms has the free space of the disks so far asked.
	bytes int64
	rooms map[*shard]store.Room
	// created are the shards that the main one does not list yet.
	created []*shard
}

func (s *Store) newRound() *round {
	return &round{Store: s, parts: map[*shard]*store.Batch{}, rooms: map[*shard]store.Room{}}
}

// runRounds works until nothing waits.
func (s *Store) runRounds() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for len(s.waiting) > 0 {
		for s.direct > 0 {
			s.changed.Wait()
		}
		calls := s.waiting
		taken := len(calls)
		if s.failure == nil {
			var err error
			s.mutex.Unlock()
			taken, err = s.newRound().run(calls)
			s.mutex.Lock()
			s.fail(err)
		}
		for _, c := range calls[:taken] {
			if c.batch != nil {
				s.pending.push(pendingBatch{batch: c.batch})
			}
		}
		s.waiting = slices.Delete(s.waiting, 0, taken)
		s.deliver()
		s.resume()
	}
	s.rounds = false
	s.changed.Broadcast()
}

// resume hands what waits straight to the shards, as far as it can. If some batch needs a round, it leaves all to that.
func (s *Store) resume() {
	if slices.ContainsFunc(s.waiting, func(c call) bool { return c.batch != nil && s.soleShard(c.batch) == nil }) {
		return
	}
	for i, c := range s.waiting {
		if c.batch == nil {
			s.removeDirect(c.ref)
		} else if c.batch.Err != nil || !s.sendDirect(c.batch, (*journal.Journal).AppendLate) {
			s.waiting = slices.Delete(s.waiting, 0, i)
			return
		}
	}
	s.waiting = slices.Delete(s.waiting, 0, len(s.waiting))
}

// run stores the first calls, and returns how many.
func (r *round) run(calls []call) (taken int, err error) {
	var snapshot *store.Snapshot
	for ; taken < len(calls) && r.bytes < roundBytes && snapshot == nil && err == nil; taken++ {
		if c := calls[taken]; c.batch == nil {
			r.remove(c.ref)
		} else if c.batch.Err == nil {
			err = r.take(c.batch)
			if c.batch.Err == nil {
				snapshot = c.batch.Snapshot
			}
		}
	}
	if err == nil {
		err = r.commit()
	}
	if err == nil && snapshot != nil {
		var contents store.Contents
		contents, err = r.snapshot()
		*snapshot = func() store.Contents { return contents }
	}
	return taken, err
}

func (r *round) part(of *shard) *store.Batch {
	if r.parts[of] == nil {
		r.parts[of] = &store.Batch{Purpose: store.Accepted}
	}
	return r.parts[of]
}

// take adds a batch to the parts, or sets its Err to refuse it. The error that it returns stops the store.
func (r *round) take(batch *store.Batch) error {
	if payloads := sizeOf(batch.Adds); payloads > maxRoundBytes {
		batch.Err = fmt.Errorf("%w: one batch holds %d bytes, and the limit across stores is %d", store.ErrFull, payloads, maxRoundBytes)
		return nil
	}
	if _, _, err := r.stored.Screen(batch); errors.Is(err, store.ErrFull) {
		batch.Err = err
		return nil
	} else if err != nil {
		return err
	}
	newOwners := map[store.BacklogID]*shard{}
	for _, definition := range batch.Defines {
		if r.owners[definition.Backlog] == nil {
			owner, err := r.place(definition)
			if err != nil {
				return err
			}
			newOwners[definition.Backlog] = owner
		}
	}
	adds := r.split(batch.Adds, newOwners)
	if err := r.checkSpace(batch, adds); err != nil || batch.Err != nil {
		return err
	}
	r.stored.Remember(batch.Adds)
	r.offered.Remember(batch.Adds)
	for id, owner := range newOwners {
		r.assign(id, owner)
	}
	for _, definition := range batch.Defines {
		part := r.part(r.owners[definition.Backlog])
		part.Defines = append(part.Defines, definition)
	}
	for owner, added := range adds {
		part := r.part(owner)
		part.Adds = append(part.Adds, added...)
		r.bytes += sizeOf(added)
	}
	for _, ref := range batch.Removes {
		r.remove(ref)
	}
	for _, id := range batch.Drops {
		r.drop(id)
	}
	return nil
}

func (r *round) remove(ref store.Ref) {
	if owner := r.owners[ref.Backlog]; owner != nil {
		part := r.part(owner)
		part.Removes = append(part.Removes, ref)
	}
}

func (r *round) drop(id store.BacklogID) {
	if owner := r.owners[id]; owner != nil {
		part := r.part(owner)
		part.Drops = append(part.Drops, id)
		delete(r.owners, id)
		r.shares.Delete(id)
	}
}

// place returns the shard in which a backlog belongs, and makes it if need be.
func (r *round) place(definition store.Definition) (*shard, error) {
	name, shards := r.options.Place(definition), r.all()
	if i := slices.IndexFunc(shards, func(h *shard) bool { return h.name == name }); i >= 0 {
		return shards[i], nil
	}
	opened, limitBytes, err := r.create(name)
	if err != nil {
		cmp.Or(r.options.Logger, slog.Default()).Warn("a destination stays out of its own journal", "journal", name, "reason", err)
		return cmp.Or(r.owners[definition.Backlog], shards[0]), nil
	}
	created, contents := r.add(name, opened, limitBytes)
	delete(contents.Backlogs, recordID)
	if len(contents.Backlogs) > 0 || contents.LastSequence > r.stored.Last().LastSequence {
		return nil, fmt.Errorf("the journal %s is not a part of this store; move it away", name)
	}
	r.created = append(r.created, created)
	r.part(created)
	return created, nil
}

// create opens one more journal, if that is sure to have space for its first part.
func (s *Store) create(name string) (*journal.Journal, int64, error) {
	if len(s.all()) >= MaxShards {
		return nil, 0, fmt.Errorf("there are %d journals already", MaxShards)
	}
	opened, limitBytes, err := s.options.Open(name)
	if err != nil {
		return nil, 0, err
	}
	if room, err := opened.Room(store.Sending, spareBytes); err != nil || room[store.Sending] < spareBytes {
		return nil, 0, errors.Join(cmp.Or(err, errors.New("its disk has no space left")), opened.Close())
	}
	return opened, limitBytes, nil
}

// split gives each shard the new messages for its backlogs. The main one remembers those that are for none.
func (r *round) split(adds []store.Add, newOwners map[store.BacklogID]*shard) map[*shard][]store.Add {
	split := map[*shard][]store.Add{}
	for _, add := range adds {
		if add.Duplicate {
			continue
		}
		targets, placed := add.Targets, false
		add.Targets = nil
		for _, target := range targets {
			owner := cmp.Or(r.owners[target.Backlog], newOwners[target.Backlog])
			if owner == nil {
				continue
			}
			own := split[owner]
			if len(own) == 0 || own[len(own)-1].Sequence != add.Sequence {
				own = append(own, add)
			}
			own[len(own)-1].Targets = append(own[len(own)-1].Targets, target)
			split[owner], placed = own, true
		}
		if main := r.all()[0]; !placed {
			split[main] = append(split[main], add)
		}
	}
	return split
}

// checkSpace sets a batch's Err unless its messages would fit, even if all shards shared one disk.
func (r *round) checkSpace(batch *store.Batch, adds map[*shard][]store.Add) error {
	if len(adds) == 0 {
		return nil
	}
	total := r.bytes
	for _, added := range adds {
		total += sizeOf(added)
	}
	needed := 2 * total // The messages are written to the record too.
	if batch.Purpose == store.Sending {
		needed += spareBytes
	}
	for _, each := range append(slices.Collect(maps.Keys(adds)), r.all()[0]) {
		if r.rooms[each][batch.Purpose] < needed {
			room, err := each.Room(batch.Purpose, needed)
			if err != nil {
				return err
			}
			r.rooms[each] = room
		}
		if r.rooms[each][batch.Purpose] < needed {
			batch.Err = fmt.Errorf("%w: the disk that holds %s has no space left", store.ErrFull, describe(each.name))
		}
	}
	return nil
}

// sizeOf estimates what messages take in a journal.
func sizeOf(adds []store.Add) (bytes int64) {
	const recordBytes, targetBytes = 64, 11
	for i := range adds {
		bytes += int64(recordBytes + len(adds[i].Payload) + adds[i].Origin.Producer.Size() + targetBytes*len(adds[i].Targets))
	}
	return bytes
}

func describe(name string) string {
	if name == Main {
		return "the main journal"
	}
	return "the journal " + name
}

// commit makes the parts durable, with all lone removals before them.
func (r *round) commit() error {
	main, together := r.all()[0], len(r.parts) > 1 || len(r.created) > 0
	var recordBytes int
	if together {
		r.mainRecord.Round++
		for _, created := range r.created {
			r.mainRecord.Shards = append(r.mainRecord.Shards, created.name)
		}
		own, committed := r.part(main), r.mainRecord
		delete(r.parts, main)
		committed.include(r.parts, r.created)
		definition := committed.encode()
		own.Defines, recordBytes = append(own.Defines, definition), len(definition.Data)
		if err := write(map[*shard]*store.Batch{main: own}); err != nil {
			return err
		}
		mark(r.parts, r.mainRecord.Round)
	}
	for _, each := range r.unsynced {
		if each.unsynced && (each != main || !together) {
			r.part(each)
		}
		each.unsynced = false
	}
	r.unsynced = r.unsynced[:0]
	// While the record says that a shard is being made, recovery takes the loss of its files for a crash, and makes it again.
	if err := write(r.parts); err != nil || recordBytes <= keptRecordBytes && len(r.created) == 0 {
		return err
	}
	return r.writeMainRecord()
}

func (s *Store) writeMainRecord() error {
	return write(map[*shard]*store.Batch{s.all()[0]: {Defines: []store.Definition{s.mainRecord.encode()}}})
}

// mark has each part say which round it is of.
func mark(parts map[*shard]*store.Batch, number uint64) {
	definition := record{Round: number}.encode()
	for _, part := range parts {
		part.Defines = append(part.Defines, definition)
	}
}

// write stores parts side by side, in shards that have nothing else under way.
func write(parts map[*shard]*store.Batch) (err error) {
	stored := make(partStored, len(parts))
	for owner, part := range parts {
		part.Owner = stored
		owner.Append(part)
	}
	for range parts {
		err = cmp.Or(err, <-stored)
	}
	if errors.Is(err, store.ErrFull) {
		//nolint:errorlint // It must not pass for a refusal, after which a store goes on.
		return fmt.Errorf("a change across stores is half written (%v); free some space, and start the broker again to complete it", err)
	}
	return err
}

// snapshot returns the contents of all shards, which have nothing under way.
func (s *Store) snapshot() (store.Contents, error) {
	parts := map[*shard]*store.Batch{}
	for _, each := range s.all() {
		parts[each] = &store.Batch{Snapshot: new(store.Snapshot)}
	}
	all := store.Contents{Backlogs: map[store.BacklogID]store.Backlog{}, LastSequence: s.mainRecord.LastSequence, LastBacklog: s.mainRecord.LastBacklog}
	if err := write(parts); err != nil {
		return all, err
	}
	for each, part := range parts {
		held := (*part.Snapshot)()
		all.LastSequence, all.LastBacklog = max(all.LastSequence, held.LastSequence), max(all.LastBacklog, held.LastBacklog)
		for id, backlog := range held.Backlogs {
			if s.owners[id] == each {
				all.Backlogs[id] = backlog
			}
		}
	}
	return all, nil
}
