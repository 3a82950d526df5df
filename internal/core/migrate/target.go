package migrate

import (
	"bytes"
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// A batch of an import ends at so many parts or bytes, and so many batches may await the store.
	batchParts, batchBytes, batchesInFlight = 4096, 2 << 20, 4
	// rememberedIDs is how many of a producer's last ids are handed to the store's duplicate index. It is ActiveMQ's default depth.
	rememberedIDs = 2048
)

// Target is a store that has been started for an Importer. It can be started once more, by a broker.
type Target struct {
	store.Store
	contents store.Contents
	// successor is the function that Start was given.
	successor atomic.Pointer[func([]*store.Batch)]
	outcomes  chan error

	batch          *store.Batch
	bytes, awaited int
	lastSequence   uint64
	lastBacklog    store.BacklogID
}

// NewTarget starts a store. The caller closes it.
func NewTarget(into store.Store) *Target {
	t := &Target{Store: into, outcomes: make(chan error, batchesInFlight), batch: new(store.Batch)}
	t.contents = into.Start(func(batches []*store.Batch) {
		if successor := t.successor.Load(); successor != nil {
			(*successor)(batches)
			return
		}
		for _, batch := range batches {
			t.outcomes <- batch.Err
		}
	})
	// A failover client may acknowledge by one of ActiveMQ's sequence numbers, which must then stand for no message.
	t.lastSequence, t.lastBacklog = max(t.contents.LastSequence, uint64(time.Now().UnixMicro())), t.contents.LastBacklog
	return t
}

// Start implements store.Store. It is not called after an import has failed.
func (t *Target) Start(completed func([]*store.Batch)) store.Contents {
	t.successor.Store(&completed)
	contents := t.contents
	t.contents = store.Contents{}
	return contents
}

// Imported returns the fingerprints of a finished import, or reports that the store has what an unfinished one has left.
func (t *Target) Imported() (fingerprints []string, unfinished bool) {
	kind := []byte(new(catalog.Import).Kind())
	for _, held := range t.contents.Backlogs {
		// There may be a million definitions, and this is a part of each start.
		if !bytes.Contains(held.Definition, kind) {
			continue
		}
		decoded, _ := catalog.Decode(held.Definition) // The broker reports what cannot be read.
		if record, ok := decoded.(*catalog.Import); ok {
			return record.Fingerprints, len(record.Fingerprints) == 0
		}
	}
	return nil, false
}

// IsEmpty reports whether the store has no backlog.
func (t *Target) IsEmpty() bool { return len(t.contents.Backlogs) == 0 }

func (t *Target) define(definition catalog.Definition) store.BacklogID {
	t.lastBacklog++
	t.batch.Defines = append(t.batch.Defines, catalog.Encode(t.lastBacklog, definition))
	return t.lastBacklog
}

func (t *Target) nextSequence() uint64 { return t.lastSequence + 1 }

func (t *Target) add(m *message.Message, targets []store.Target) {
	t.lastSequence++
	t.bytes += len(m.Wire) + 16*len(targets)
	t.batch.Adds = append(t.batch.Adds, store.Add{Sequence: t.lastSequence, Format: m.Format.Code(), Payload: m.Wire, Targets: targets})
}

// remember enters ids in the store's duplicate index, as messages for no backlog.
func (t *Target) remember(duplicates *store.DuplicateIndex) error {
	for producer, ranges := range duplicates.All() {
		var last []int64
		for _, each := range slices.Backward(ranges) {
			for sequence := each.Last; sequence >= each.First && sequence <= each.Last && len(last) < rememberedIDs; sequence-- {
				last = append(last, sequence)
			}
		}
		for _, sequence := range slices.Backward(last) {
			t.lastSequence++
			origin := store.Origin{Producer: producer, Sequence: sequence}
			t.batch.Adds = append(t.batch.Adds, store.Add{Sequence: t.lastSequence, Origin: origin})
		}
		if err := t.flushIfFull(); err != nil {
			return err
		}
	}
	return nil
}

func (t *Target) flushIfFull() error {
	if t.bytes < batchBytes && len(t.batch.Adds)+len(t.batch.Defines) < batchParts {
		return nil
	}
	return t.flush()
}

func (t *Target) flush() error {
	t.Append(t.batch)
	t.batch, t.bytes = new(store.Batch), 0
	t.awaited++
	return t.await(batchesInFlight - 1)
}

// await waits until no more than so many batches are under way.
func (t *Target) await(remaining int) (err error) {
	for ; t.awaited > remaining; t.awaited-- {
		err = cmp.Or(err, <-t.outcomes)
	}
	return err
}

// finish stores the record, but only once the store is known to have refused nothing before.
func (t *Target) finish(record store.Definition) error {
	if err := cmp.Or(t.flush(), t.await(0)); err != nil {
		return err
	}
	var snapshot store.Snapshot
	t.batch = &store.Batch{Defines: []store.Definition{record}, Snapshot: &snapshot}
	if err := cmp.Or(t.flush(), t.await(0)); err != nil {
		return err
	}
	t.contents = snapshot()
	return nil
}
