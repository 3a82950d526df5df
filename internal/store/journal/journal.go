// Package journal is the embedded store: one log, in segments, for all backlogs.
//
// A batch passes these, each in the file of its name:
//
//   - The inbox gathers it, on the caller's goroutine. There, admission may decide at once that it will be stored.
//   - The writer takes all that has gathered, and writes it as one group.
//   - A sync makes it durable, and it completes. The writer does that itself, unless it has much more to write.
//   - The applier brings the store.State up to date, some time later.
//   - The compactor turns snapshots of that state into checkpoints, and then reuses, deletes or rewrites the segments
//     that hold little.
//
// Memory holds no message. One is found by its sequence number, since each segment covers a range of them and has an
// index. Recovery loads the checkpoint and replays the log after it.
//
// The invariants:
//
//   - A batch completes only after the sync of its group, and a group is replayed whole or not at all.
//   - A file gets its name only when its contents are durable. Indexes are exempt: they can be rebuilt.
//   - A segment's successor is durable before its seal is written, and its seal before the successor is written to.
//   - The log is durable up to a checkpoint's position before that checkpoint is written.
//   - A message leaves the disk only when it is dead in a durable checkpoint.
//   - A group that cannot be read is damage if a later group, segment or checkpoint proves that it was synced.
//     Otherwise it is a torn tail, and is cut off before anything else is written.
//   - A batch that admission has accepted is never refused, and can be read from then on.
//   - Recovery writes again, and syncs, whatever it replays that is not proven to have been synced.
//
// A Log is the same files as one replica's Raft log: log.go says how.
//
// format.go, segment.go, batch.go, index.go and checkpoint.go draw the files.
package journal

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal/folder"
)

// The default size of a segment, and the range that Options allow.
const (
	DefaultSegmentBytes = 64 << 20
	MinSegmentBytes     = 1 << 10
	MaxSegmentBytes     = 1 << 30
)

// Options configure a Journal.
type Options struct {
	// Directory is created if need be.
	Directory string
	// ArchiveDirectory, if set, gets each segment before it is deleted or rewritten, and none is reused. It is created if
	// need be, and may be on another file system. The journal never deletes anything from it.
	ArchiveDirectory string
	// SegmentBytes is the size at which a segment is sealed. Zero means DefaultSegmentBytes. Space is freed a segment at
	// a time, so segments are kept to an eighth of LimitBytes.
	SegmentBytes int64
	// LimitBytes refuses messages that would take Usage past it. With zero, only the disk limits the journal.
	LimitBytes int64
	// NoSync completes batches once they are written. They then survive the end of the process, but a power cut may undo
	// those of the last few seconds.
	NoSync bool
	// Admit has the journal answer store.Batch.Admit. A Log ignores it.
	Admit bool
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// OnFailure, if set, is called once, when a failed write or sync has stopped the journal. It must neither block nor
	// call Close.
	OnFailure func(error)
	// OnDamage, if set, is given the sequence numbers of a segment's live messages that a read or the scrub has found
	// unreadable. It may hear of one again, and must not block.
	OnDamage func(sequences []store.Key)
	// Headroom, if set, returns how much more may be stored, with Usage as it is, before the caller holds messages back.
	// The less that is, the harder the journal works to free space. It must not block.
	Headroom func(usageBytes int64) int64
	// Folder, if set, stands in for the directory, which then only names it.
	Folder folder.Folder
}

func (o Options) withDefaults() (Options, error) {
	o.Logger = cmp.Or(o.Logger, slog.Default())
	o.SegmentBytes = cmp.Or(o.SegmentBytes, DefaultSegmentBytes)
	switch {
	case o.Directory == "":
		return o, errors.New("the journal needs a directory")
	case o.SegmentBytes < MinSegmentBytes || o.SegmentBytes > MaxSegmentBytes:
		return o, fmt.Errorf("a journal segment must have from %d to %d bytes, not %d", MinSegmentBytes, MaxSegmentBytes, o.SegmentBytes)
	case o.LimitBytes < 0:
		return o, fmt.Errorf("the journal's limit cannot be %d bytes", o.LimitBytes)
	case o.LimitBytes > 0:
		o.SegmentBytes = max(MinSegmentBytes, min(o.SegmentBytes, o.LimitBytes/8))
	}
	return o, nil
}

// Journal implements store.Store on a directory.
type Journal struct {
	writer *writer

	starting   sync.Once
	goroutines sync.WaitGroup
	completer  *store.Completer
	close      func() error
}

// Open locks a directory and recovers the journal in it, or starts one. If confirmed data is damaged, it fails with a
// DamageError and changes nothing.
func Open(options Options) (*Journal, error) { return openWith(options, open) }

func openWith[T any](options Options, open func(fileSystem, Options) (*T, error)) (*T, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	files, err := options.folder()
	if err != nil {
		return nil, inDirectory(options.Directory, err)
	}
	opened, err := open(files, options)
	if err != nil {
		return nil, inDirectory(options.Directory, errors.Join(err, files.Close()))
	}
	return opened, nil
}

// headroom returns how much more may be stored before any limit is met.
func (o Options) headroom(usageBytes int64) int64 {
	bytes := cmp.Or(o.LimitBytes, math.MaxInt64) - usageBytes
	if o.Headroom != nil {
		bytes = min(bytes, o.Headroom(usageBytes))
	}
	return bytes
}

func (o Options) folder() (fileSystem, error) {
	if o.Folder != nil {
		return o.Folder, nil
	}
	if o.ArchiveDirectory != "" {
		if err := makeDirectory(o.ArchiveDirectory); err != nil {
			return nil, err
		}
	}
	if err := makeDirectory(o.Directory); err != nil {
		return nil, err
	}
	return lockDirectory(o.Directory)
}

func inDirectory(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("journal in %s: %w", path, err)
}

func open(files fileSystem, options Options) (*Journal, error) {
	sizes, err := files.List()
	if err != nil {
		return nil, err
	}
	if _, replicated := sizes[identityName]; replicated {
		return nil, ErrReplica
	}
	w := newWriter(files, options, sizes)
	if err := (&recovery{writer: w, sizes: sizes}).run(); err != nil {
		return nil, err
	}
	w.makeApplier()
	if options.Admit {
		w.inbox.admission = newAdmission(w.state)
		w.allowance.maxBytes = w.disk.marginBytes() / 2
	}
	j := &Journal{writer: w}
	j.close = sync.OnceValue(j.stop)
	return j, nil
}

func newWriter(files fileSystem, options Options, sizes map[string]int64) *writer {
	d := newDisk(files, options.SegmentBytes, sizes)
	d.archive = archive{options.Directory, options.ArchiveDirectory}
	w := &writer{options: options, disk: d, segments: &segmentSet{disk: d, logger: options.Logger}, inbox: newInbox()}
	w.segments.requestTick = w.requestTick
	w.failure = &failure{notify: func(err error) {
		options.Logger.Error("the journal has failed", "directory", options.Directory, "error", err)
		if options.OnFailure != nil {
			options.OnFailure(err)
		}
	}}
	w.compactor = &compactor{
		disk: d, segments: w.segments, inbox: w.inbox, failure: w.failure, logger: options.Logger,
		checkpointer: checkpointer{disk: d}, called: make(chan struct{}, 1), onDamage: options.OnDamage, headroom: options.headroom,
	}
	return w
}

// Start implements store.Store.
func (j *Journal) Start(completed func([]*store.Batch)) (contents store.Contents) {
	j.starting.Do(func() {
		w := j.writer
		contents = w.applier.state.Contents()
		w.completed, j.completer = completed, store.NewCompleter(completed)
		j.goroutines.Go(w.compactor.run)
		j.goroutines.Go(w.applier.run)
		j.goroutines.Go(func() {
			w.run()
			close(w.applier.jobs)
			close(w.compactor.called)
			w.inbox.finish(j.completer)
		})
	})
	return contents
}

// Append implements store.Store.
func (j *Journal) Append(batch *store.Batch) {
	j.writer.inbox.offer(batch, batch.Admit && j.writer.failure.get() == nil)
}

// Remove implements store.Store.
func (j *Journal) Remove(ref store.Ref) { j.writer.inbox.remove(ref) }

// Read implements store.Store. A message that fails its checksum ends it with a DamageError, and Close
// with store.ErrClosed.
func (j *Journal) Read(keys []store.Key, visit func(key store.Key, format byte, payload []byte) bool) error {
	w, wanted := j.writer, true
	firstUnwritten := uint64(noSequence)
	if w.inbox.admission != nil {
		firstUnwritten = w.inbox.admission.firstUnwritten.Load()
	}
	mayBeUnwritten := func(key store.Key) bool { return store.SequenceOf(key) >= firstUnwritten }
	visitRecord := func(key store.Key, _ []byte, message *store.Add) bool {
		wanted = visit(key, message.Format, message.Payload)
		return wanted
	}
	for wanted && len(keys) > 0 {
		// The inbox is asked first, because it forgets a message only once the files have it.
		if mayBeUnwritten(keys[0]) {
			if format, payload, found := w.inbox.copyUnwritten(store.SequenceOf(keys[0])); found {
				wanted = visit(keys[0], format, payload)
				keys = keys[1:]
				continue
			}
		}
		count := 1
		for count < len(keys) && !mayBeUnwritten(keys[count]) {
			count++
		}
		if err := w.segments.read(keys[:count], visitRecord); err != nil {
			return inDirectory(w.options.Directory, err)
		}
		keys = keys[count:]
	}
	return nil
}

// Usage returns the size of the log, dead messages included until their space is freed. LimitBytes applies to it.
func (j *Journal) Usage() int64 { return j.writer.segments.usage.Load() }

// Close implements store.Store. It returns the error that stopped the journal, if one did.
func (j *Journal) Close() error { return j.close() }

func (j *Journal) stop() error {
	w := j.writer
	j.Start(func([]*store.Batch) {})
	w.inbox.signal(func(next *work) { next.closing = true })
	j.goroutines.Wait()
	j.completer.Wait()
	return inDirectory(w.options.Directory, errors.Join(w.failure.get(), w.file.Close(), w.segments.close(), w.disk.Close()))
}
