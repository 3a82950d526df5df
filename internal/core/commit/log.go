// Package commit makes changes to backlogs atomic and durable. A send, a transaction, a move to a dead-letter queue and
// the firing of a scheduled job are each one Batch, which goes through four steps:
//
//  1. Build. The caller adds messages, acknowledgements and definitions, with no lock held.
//  2. Commit. Under the sequencer, the messages get their sequence numbers, and the batch is appended to the stores.
//  3. Apply. Once the stores have it, its messages enter their queues, and those that it acknowledges leave theirs.
//  4. Confirm. Its Done is called.
//
// A Pipeline does the last two, in the order of the commits. A plain send to queues may be applied before it is stored,
// and confirmed by its consumer's acknowledgement: concurrent.go has the rules.
//
// Lock order: sequencer, then a pipeline. Neither is held while a batch is applied or confirmed.
package commit

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/discard"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/panics"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// Options are the parts of a Log.
type Options struct {
	// Store has not been started. The log closes it.
	Store store.Store
	// OpenSpool, unless it is nil, is called when memory first runs short, for an empty store that need not be durable.
	OpenSpool func() (store.Store, error)
	// Formats are those of all protocols.
	Formats []message.Format
	// Unwritten is charged for each message from its commit until it is both stored and confirmed.
	Unwritten *usage.Meter
	// Memory is charged for a message that the spool has refused.
	Memory   *usage.Meter
	Discards *discard.Counts
	Logger   *slog.Logger
}

// Log numbers batches, and takes them through the store and the spool.
type Log struct {
	Timings Timings

	options     Options
	spool       spool
	workers     *workers
	lastBacklog atomic.Uint64
	onDisk      onDisk
	// syncTime is how long the store has lately taken to complete a send that asked for a sync.
	syncTime atomic.Int64

	// sequencer makes sequence numbers rise in the order in which the stores get them. It guards what follows.
	sequencer    sync.Mutex
	lastSequence uint64
	// unstored has the origins of the messages that asked to be recognised but went to no store.
	unstored store.DuplicateIndex
}

// Stored is a backlog as the store held it at start-up.
type Stored struct {
	Backlog    *Backlog
	Definition catalog.Definition
	Keys       *store.Keys
}

// Open starts the store, and returns its backlogs, the oldest first. The caller closes the log, also after an error.
func Open(options Options) (l *Log, backlogs []Stored, err error) {
	l = &Log{options: options, workers: newWorkers()}
	l.onDisk.backlogs = map[store.BacklogID]*Backlog{}
	contents := options.Store.Start(l.completer())
	// Starting from the clock keeps the numbers of non-persistent messages from being used again after a restart.
	l.lastSequence = max(contents.LastSequence, uint64(time.Now().UnixMicro()))
	l.lastBacklog.Store(uint64(contents.LastBacklog))
	for _, id := range slices.Sorted(maps.Keys(contents.Backlogs)) {
		definition, err := catalog.Decode(contents.Backlogs[id].Definition)
		if err != nil {
			return l, nil, fmt.Errorf("read the definition of backlog %d: %w", id, err)
		}
		backlog := l.BacklogWithID(id, definition)
		backlog.inStore.Store(true)
		l.onDisk.add(backlog)
		backlogs = append(backlogs, Stored{backlog, definition, contents.Backlogs[id].Keys})
	}
	counter := recount{l, map[store.Key]int32{}}
	for _, stored := range backlogs {
		counter.backlog(stored)
	}
	return l, backlogs, nil
}

// Close completes what was committed, and closes the stores.
func (l *Log) Close() error {
	queue.InTurn(l.SaveSizes)
	l.workers.close()
	return errors.Join(l.options.Store.Close(), l.spool.close())
}

// completer returns the function by which a store reports its batches. The store's goroutine should get back to the
// disk, so it leaves the pipelines to workers, several to each so that their writes to a consumer are combined.
// It runs a lone one itself, or a few small batches, as waking workers would take longer, but none of the
// callbacks that this leaves.
func (l *Log) completer() func([]*store.Batch) {
	const pipelinesPerWorker = 8
	t := new(queue.Turn)
	var claimed []*Pipeline
	return func(batches []*store.Batch) {
		l.timeSyncs(batches)
		cost := 0
		for _, completed := range batches {
			if b, ok := completed.Owner.(*Batch); ok {
				cost += b.cost
				if b.pipeline.stored(b) {
					claimed = append(claimed, b.pipeline)
				}
				b.release()
			}
		}
		if len(claimed) == 1 || cost <= sharedBudget {
			for _, p := range claimed {
				p.runShared(t)
			}
		} else {
			for some := range slices.Chunk(slices.Clone(claimed), pipelinesPerWorker) {
				l.workers.run(t, func(t *queue.Turn) {
					for _, p := range some {
						p.runShared(t)
					}
				})
			}
		}
		claimed = emptied(claimed)
		if t.HasCallbacks() {
			unfinished := t
			t = new(queue.Turn)
			l.workers.run(t, func(*queue.Turn) { unfinished.Finish() })
		}
		t.Finish()
	}
}

// Version stands for one state of something that batches are built from, such as the subscribers of a topic.
// The zero value is current.
type Version struct{ outdated atomic.Bool }

// IsCurrent reports whether Outdate has not been called.
func (v *Version) IsCurrent() bool { return !v.outdated.Load() }

// Outdate ends a version. When it returns, each batch that requires the version has been committed, or never will be.
func (l *Log) Outdate(v *Version) {
	l.sequencer.Lock()
	defer l.sequencer.Unlock()
	v.outdated.Store(true)
}

// Number is the whole commit of a message that needs no batch. Unless the version is outdated, it returns the message's
// sequence number, and calls numbered under the sequencer.
func (l *Log) Number(v *Version, numbered func()) (sequence uint64, isCurrent bool) {
	l.sequencer.Lock()
	defer l.sequencer.Unlock()
	if !v.IsCurrent() {
		return 0, false
	}
	l.lastSequence++
	numbered()
	return l.lastSequence, true
}

// NextSequence returns a number above that of every message committed so far.
func (l *Log) NextSequence() uint64 {
	l.sequencer.Lock()
	defer l.sequencer.Unlock()
	return l.lastSequence + 1
}

// StoreUsage returns the bytes that the store takes.
func (l *Log) StoreUsage() int64 { return l.options.Store.Usage() }

func (l *Log) storeOf(tier queue.Tier) store.Store {
	if tier == queue.InSpool {
		return l.spool.get()
	}
	return l.options.Store
}

// Read visits stored messages, as store.Store.Read does.
func (l *Log) Read(tier queue.Tier, keys []store.Key, visit func(store.Key, *message.Message) bool) error {
	var parseErr error
	err := l.storeOf(tier).Read(keys, func(key store.Key, format byte, payload []byte) bool {
		m, err := l.Parse(format, payload)
		if err != nil {
			parseErr = fmt.Errorf("%w: message %d: %w", store.ErrDamaged, store.SequenceOf(key), err)
			return false
		}
		return visit(key, m)
	})
	return cmp.Or(err, parseErr)
}

// ReadIntact visits messages of the store, whose keys ascend. It logs and passes those that are damaged.
func (l *Log) ReadIntact(keys []store.Key, what string, visit func(store.Key, *message.Message)) error {
	for len(keys) > 0 {
		next := 0
		err := l.Read(queue.InStore, keys, func(key store.Key, m *message.Message) bool {
			visit(key, m)
			next, _ = slices.BinarySearch(keys, key+1)
			return true
		})
		if !errors.Is(err, store.ErrDamaged) {
			return err
		}
		l.options.Logger.Error("cannot read "+what, "error", err)
		keys = keys[min(next+1, len(keys)):]
	}
	return nil
}

// Parse makes a message from a copy of what was stored of it.
func (l *Log) Parse(code byte, payload []byte) (_ *message.Message, err error) {
	defer panics.Recover("parse a stored message", &err)
	for _, format := range l.options.Formats {
		if format.Code() == code {
			return format.Parse(slices.Clone(payload))
		}
	}
	return nil, fmt.Errorf("no protocol reads format %d", code)
}
