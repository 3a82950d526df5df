package broker

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// A batch of an import ends at so many parts or bytes, and so many batches may await the store.
	fillParts, fillBytes, fillBatches = 4096, 2 << 20, 4
	// auditDepth is how many of a producer's last ids are handed to the store's audit. It is ActiveMQ's default depth.
	auditDepth = 2048
)

// Filling is a store that has been started for an Importer. It can be started once more, by a broker.
type Filling struct {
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

// Fill starts a store. The caller closes it.
func Fill(into store.Store) *Filling {
	f := &Filling{Store: into, outcomes: make(chan error, fillBatches), batch: new(store.Batch)}
	f.contents = into.Start(func(batches []*store.Batch) {
		if successor := f.successor.Load(); successor != nil {
			(*successor)(batches)
			return
		}
		for _, batch := range batches {
			f.outcomes <- batch.Err
		}
	})
	// A failover client may acknowledge by one of ActiveMQ's sequence numbers, which must then stand for no message.
	f.lastSequence, f.lastBacklog = max(f.contents.LastSequence, uint64(time.Now().UnixMicro())), f.contents.LastBacklog
	return f
}

// Start implements store.Store. It is not called after an import has failed.
func (f *Filling) Start(completed func([]*store.Batch)) store.Contents {
	f.successor.Store(&completed)
	contents := f.contents
	f.contents = store.Contents{}
	return contents
}

// Imported returns the fingerprints of a finished import, or reports that the store has what an unfinished one has left.
func (f *Filling) Imported() (fingerprints []string, unfinished bool) {
	for _, held := range f.contents.Backlogs {
		// There may be a million definitions, and this is a part of each start.
		var d definition
		if bytes.Contains(held.Definition, []byte(kindImport)) && json.Unmarshal(held.Definition, &d) == nil && d.Kind == kindImport {
			return d.Imported, len(d.Imported) == 0
		}
	}
	return nil, false
}

// IsEmpty reports whether the store has no backlog.
func (f *Filling) IsEmpty() bool { return len(f.contents.Backlogs) == 0 }

func (f *Filling) define(described definition) store.BacklogID {
	f.lastBacklog++
	f.batch.Defines = append(f.batch.Defines, described.encode(f.lastBacklog))
	return f.lastBacklog
}

func (f *Filling) nextSequence() uint64 { return f.lastSequence + 1 }

func (f *Filling) add(m *message.Message, targets []store.Target) {
	f.lastSequence++
	f.bytes += len(m.Wire) + 16*len(targets)
	f.batch.Adds = append(f.batch.Adds, store.Add{Sequence: f.lastSequence, Format: m.Format.Code(), Payload: m.Wire, Targets: targets})
}

// remember enters ids in the store's audit, as messages for no backlog.
func (f *Filling) remember(audit *store.DuplicateIndex) error {
	for producer, ranges := range audit.All() {
		var last []int64
		for _, each := range slices.Backward(ranges) {
			for sequence := each.Last; sequence >= each.First && sequence <= each.Last && len(last) < auditDepth; sequence-- {
				last = append(last, sequence)
			}
		}
		for _, sequence := range slices.Backward(last) {
			f.lastSequence++
			f.batch.Adds = append(f.batch.Adds, store.Add{Sequence: f.lastSequence, Origin: message.ID{Producer: producer, Sequence: sequence}})
		}
		if err := f.flushIfFull(); err != nil {
			return err
		}
	}
	return nil
}

func (f *Filling) flushIfFull() error {
	if f.bytes < fillBytes && len(f.batch.Adds)+len(f.batch.Defines) < fillParts {
		return nil
	}
	return f.flush()
}

func (f *Filling) flush() error {
	f.Append(f.batch)
	f.batch, f.bytes = new(store.Batch), 0
	f.awaited++
	return f.await(fillBatches - 1)
}

// await waits until no more than so many batches are under way.
func (f *Filling) await(remaining int) (err error) {
	for ; f.awaited > remaining; f.awaited-- {
		err = cmp.Or(err, <-f.outcomes)
	}
	return err
}

// finish stores the record, but only once the store is known to have refused nothing before.
func (f *Filling) finish(record store.Definition) error {
	if err := cmp.Or(f.flush(), f.await(0)); err != nil {
		return err
	}
	var snapshot store.Snapshot
	f.batch = &store.Batch{Defines: []store.Definition{record}, Snapshot: &snapshot}
	if err := cmp.Or(f.flush(), f.await(0)); err != nil {
		return err
	}
	f.contents = snapshot()
	return nil
}
