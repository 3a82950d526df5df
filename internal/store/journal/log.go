package journal

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/store"
)

// Log is a journal that is one replica's Raft log. Each entry is a group, so a body is written once. Beyond those of a
// Journal, its invariants are:
//
//   - Only committed entries are applied, indexed and checkpointed. The others are the tail, which can be cut off.
//   - A segment is sealed only while the tail is empty, so the tail is always in the segment in use.
//   - An entry's group records the commit index that came with the entry. So a replica that recovers an entry
//     also knows what was committed by then, such as the change of members before it.
//   - At most one sync of the segment runs at a time, and nothing is written to it meanwhile. Linux reports a failure to
//     only one of two syncs, and the other would vouch for data that is lost.
//
// One goroutine calls its methods, except where they say otherwise. After any error but store.ErrFull it only
// answers Close.
type Log struct {
	files   fileSystem
	options Options
	// writer is nil while the log is damaged.
	writer    *writer
	segments  atomic.Pointer[segmentSet]
	compactor sync.WaitGroup

	identity Identity
	damage   error
	seed     bool
	// incoming is the snapshot being received, if any. It uses the numbers of the next segments, so none is sealed meanwhile.
	incoming *IncomingSnapshot
	// syncResult is not nil from BeginAppend until AwaitSync. It gets the outcome of the sync that runs meanwhile.
	syncResult chan error
}

// EntryID names an entry.
type EntryID struct{ Term, Index uint64 }

// Entry is one write of a Log.
type Entry struct {
	EntryID
	// Data is that of a Proposal, or empty. If IsMembership is set, it is the group's members in the caller's encoding.
	Data         []byte
	IsMembership bool
}

// OpenLog locks a directory and recovers the replica or the plain journal in it, or starts an empty one. It ignores
// NoSync. A damaged replica opens, and reports its Damage.
func OpenLog(options Options) (*Log, error) {
	return openWith(options, func(files fileSystem, options Options) (*Log, error) {
		l := &Log{files: files, options: options}
		return l, l.load()
	})
}

func (l *Log) load() error {
	sizes, err := l.files.List()
	if err != nil {
		return err
	}
	r := &recovery{writer: newWriter(l.files, l.options, sizes), sizes: sizes}
	r.replica = r.has(identityName)
	r.segments.replica = true
	if r.replica && isNew(sizes) {
		err = missing(checkpointName)
	} else if r.replica {
		l.identity, err = readIdentity(r.disk)
	}
	if err == nil {
		err = r.run()
	}
	l.damage = nil
	if r.replica && isDamage(err) {
		l.damage = inDirectory(l.options.Directory, inReplica(err))
		return nil
	}
	if err != nil {
		return err
	}
	contents := r.state.Last()
	l.seed = !r.replica && (contents.LastSequence > 0 || contents.LastBacklog > 0 || r.checkpoint.applied != EntryID{})
	l.writer = r.writer
	l.segments.Store(r.segments)
	r.group.beginGroup()
	r.armTimer()
	l.compactor.Go(r.compactor.run)
	return nil
}

func (l *Log) loadIntact() error {
	if err := l.load(); err != nil {
		return err
	}
	return l.damage
}

// unload stops the compactor, and closes the files of the log.
func (l *Log) unload() error {
	w := l.writer
	if w == nil {
		return nil
	}
	l.finishSync()
	l.writer = nil
	w.pace.timer.Stop()
	close(w.compactor.called)
	l.compactor.Wait()
	return errors.Join(w.failure.get(), w.file.Close(), w.segments.close())
}

// reload replaces the log with a checkpoint, and recovers from that. The segments that are sealed now are kept, before
// the checkpoint's own. then runs once the checkpoint is durable.
func (l *Log) reload(c *checkpoint, then func(*disk) error) error {
	w := l.writer
	if err := l.unload(); err != nil {
		return err
	}
	c.segments = append(w.segments.sealed(), c.segments...)
	if _, err := w.compactor.checkpointer.write(c); err != nil {
		return err
	}
	if err := then(w.disk); err != nil {
		return err
	}
	return l.loadIntact()
}

// Damage returns why the replica could not be recovered. Unless it is nil, only Discard and Close can be called.
func (l *Log) Damage() error { return l.damage }

// Discard empties a damaged replica. The new identity is stored first: after a crash halfway, what is left of the log
// must not vote under the old one.
func (l *Log) Discard(identity Identity) error {
	sizes, err := l.files.List()
	if err != nil {
		return err
	}
	d := newDisk(l.files, l.options.SegmentBytes, sizes)
	if err := writeIdentity(d, identity); err != nil {
		return err
	}
	for name := range sizes {
		_, isSegment := numberOf(name, segmentSuffix)
		if isSegment || name == checkpointName || name == definitionsName {
			err = errors.Join(err, l.files.Remove(name))
		}
	}
	if err = cmp.Or(err, l.files.SyncDirectory()); err != nil {
		return err
	}
	if err := startSegment(d, 1, new(checkpoint)); err != nil {
		return err
	}
	return l.loadIntact()
}

// IsSeed reports whether the directory has a plain journal with contents. It stays one until Bootstrap is called.
func (l *Log) IsSeed() bool { return l.seed }

// Bootstrap turns a plain journal into a replica. Its contents count as the outcome of entry 1, which has the membership.
func (l *Log) Bootstrap(identity Identity, membership []byte) error {
	c := l.writer.capture().checkpoint()
	c.applied, c.membership = EntryID{1, 1}, membership
	return l.reload(c, func(d *disk) error { return writeIdentity(d, identity) })
}

// Identity returns what was last saved, or zero.
func (l *Log) Identity() Identity { return l.identity }

// SaveIdentity is durable when it returns. It must not be called on a seed.
func (l *Log) SaveIdentity(identity Identity) error {
	l.identity = identity
	return writeIdentity(l.writer.disk, identity)
}

// Applied returns the last entry that is part of the contents, and the data of the latest membership up to there.
func (l *Log) Applied() (EntryID, []byte) { return l.writer.applied, l.writer.membership }

// Last returns the last entry that is stored.
func (l *Log) Last() EntryID { return l.writer.last() }

// Tail returns the entries after the applied one.
func (l *Log) Tail() (entries []Entry) {
	for _, held := range l.writer.tail {
		entries = append(entries, held.Entry)
	}
	return entries
}

// Snapshot returns what the applied entries amount to, for any goroutine to copy.
func (l *Log) Snapshot() store.Snapshot { return l.writer.state.Snapshot() }

// Contents returns a copy of what the applied entries amount to.
func (l *Log) Contents() store.Contents { return l.writer.state.Contents() }

// Commit applies the tail up to an index.
func (l *Log) Commit(index uint64) error {
	w := l.writer
	w.attempt(func() error {
		return w.applyTail(index, func(held *tailEntry) {
			w.indexEntry(held)
			w.pace.noteChange(groupHeaderBytes + int64(len(held.Data)))
		})
	})
	w.written.entries = w.entries
	w.segments.publish(w.segment, w.written)
	w.armTimer()
	if w.segmentIsFull() {
		l.roll(routine)
	}
	return w.failure.get()
}

func (l *Log) roll(wanted effort) {
	if w := l.writer; len(w.tail) == 0 && l.incoming == nil {
		l.finishSync()
		w.attempt(func() error { return w.roll(wanted) })
	}
}

// Maintain does the housekeeping that is due. It is to be called several times a second.
func (l *Log) Maintain() error {
	w := l.writer
	if w.inbox.hasWork() {
		l.finishSync()
		taken := w.inbox.exchange(work{})
		if taken.seal == w.segment.number {
			l.roll(taken.sealEffort)
		}
		if taken.tick {
			w.attempt(w.tick)
		}
	}
	return w.failure.get()
}

// IsFull reports whether the disk is about to have no space for sends.
func (l *Log) IsFull() bool { return !l.HasRoom(store.Sending, l.writer.disk.marginBytes()) }

// Read is as store.Store's, but also gives each message as its record, which IncomingSnapshot and DecodeMessage take. Any
// goroutine can call it.
func (l *Log) Read(keys []store.Key, visit func(key store.Key, record []byte, message *store.Add) bool) error {
	loaded := l.segments.Load()
	if loaded == nil {
		return store.ErrClosed
	}
	return inDirectory(l.options.Directory, inReplica(loaded.read(keys, visit)))
}

// DecodeMessage returns the message in a record from Read. It points into the record.
func DecodeMessage(record []byte) (*store.Add, error) {
	message := new(store.Add)
	return message, decodeMessage(record, message)
}

// Usage is as a Journal's. Any goroutine can call it.
func (l *Log) Usage() int64 { return l.segments.Load().usage.Load() }

// Close leaves a checkpoint and unlocks the directory. It returns the error that stopped the log, if one did.
func (l *Log) Close() error {
	if w := l.writer; w != nil {
		l.finishSync()
		// The checkpoint proves nothing about the tail, so an empty group records that the tail was synced.
		w.attempt(w.syncAndMark)
		w.attempt(w.file.Sync)
		w.attempt(func() error { return w.snapshot(checkpointOnly) })
	}
	return inDirectory(l.options.Directory, errors.Join(l.unload(), l.files.Close()))
}

// indexEntry lets the messages of an entry in the segment in use be found.
func (w *writer) indexEntry(held *tailEntry) {
	offset := held.offset + groupHeaderBytes
	for change := range held.records {
		if change.kind == kindMessage {
			w.entries = append(w.entries, entry{sequenceIn(change.body), uint32(offset), uint32(change.size())})
		}
		offset += change.size()
	}
}
