package inspect

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/store"
)

// Footprints reads about so many messages and bytes in all, and at most sampleMessages of one backlog, but one of each.
const allSampleMessages, allSampleBytes, sampleMessages = 32 << 10, 256 << 20, 512

// Footprint is what the store keeps for one backlog.
type Footprint struct {
	// Kind is queue, subscription, scheduler, transaction, retained or session.
	Kind                   string
	Destination            destination.Name
	ClientID, Subscription string
	Messages, Bytes        int64
	// Estimated is set if Bytes follows from a sample.
	Estimated bool
}

// Footprints describes the backlogs that have stored messages, in no order. No count of bytes is kept, which would cost
// every acknowledgement, and a scan at start-up; so it takes a snapshot and reads a sample.
func (in *Inspector) Footprints(ctx context.Context) (footprints []Footprint, err error) {
	var snapshot store.Snapshot
	err = in.broker.CommitAndWait(func(batch *broker.Batch) error {
		batch.Sync, batch.Snapshot = true, &snapshot
		return nil
	})
	if err != nil {
		return nil, err
	}
	contents := snapshot()
	maps.DeleteFunc(contents.Backlogs, func(_ store.BacklogID, bl store.Backlog) bool { return bl.Keys.IsEmpty() })
	for _, stored := range contents.Backlogs {
		definition, err := catalog.Decode(stored.Definition)
		if err := errors.Join(ctx.Err(), err); err != nil {
			return nil, err
		}
		f := Footprint{Kind: definition.Kind()}
		switch d := definition.(type) {
		case *catalog.Queue:
			f.Destination = d.Destination()
		case *catalog.Subscription:
			f = Footprint{Kind: "subscription", Destination: d.Destination(), ClientID: string(d.ClientID), Subscription: string(d.Name)}
		case *catalog.Session:
			f.ClientID = string(d.ClientID)
		case *catalog.Branch:
			f.Kind = "transaction"
		}
		if err := f.weigh(in.broker.Options.Store, stored.Keys, len(contents.Backlogs)); err != nil {
			return nil, err
		}
		footprints = append(footprints, f)
	}
	return footprints, nil
}

// weigh reads one message from each of some equal stretches of a backlog, within its share of the sample.
func (f *Footprint) weigh(from store.Store, keys *store.Keys, shares int) error {
	count := keys.GetCardinality()
	sample := make([]store.Key, min(count, sampleMessages, max(allSampleMessages/uint64(shares), 1)))
	for i := range uint64(len(sample)) {
		start, end := i*count/uint64(len(sample)), (i+1)*count/uint64(len(sample))
		sample[i], _ = keys.Select(start + rand.Uint64N(end-start)) // The index is in range.
	}
	var read, bytes int64
	err := from.Read(sample, func(_ store.Key, _ byte, payload []byte) bool {
		read, bytes = read+1, bytes+int64(len(payload))
		return bytes < allSampleBytes/int64(shares)
	})
	f.Messages, f.Bytes = int64(count), bytes
	if read < f.Messages {
		f.Bytes, f.Estimated = bytes/max(read, 1)*f.Messages, true
	}
	if errors.Is(err, store.ErrDamaged) {
		return nil
	}
	return err
}
