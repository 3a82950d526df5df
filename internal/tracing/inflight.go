package tracing

import (
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/godwit-mq/godwit/internal/store"
)

// maxInFlight bounds the deliveries that are remembered. The end of some is never reported, as when their queue is deleted.
const maxInFlight = 8192

// deliveryKey is one copy of a message. It holds no pointer, which would keep a deleted backlog in memory.
type deliveryKey struct {
	backlog  store.BacklogID
	sequence uint64
}

// delivery is what the span for its settling needs, as the events for that have no message.
type delivery struct {
	dispatch    trace.SpanContext
	at          time.Time
	destination string
	attributes  []attribute.KeyValue
}

// inFlight has the sampled deliveries that are not settled. The zero value is empty.
type inFlight struct {
	// count spares the lock while there are none.
	count      atomic.Int64
	mu         sync.Mutex // guards deliveries
	deliveries map[deliveryKey]*delivery
}

// add forgets any other delivery if there are too many.
func (f *inFlight) add(key deliveryKey, d *delivery) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.deliveries == nil {
		f.deliveries = map[deliveryKey]*delivery{}
	}
	if len(f.deliveries) >= maxInFlight {
		for other := range f.deliveries {
			delete(f.deliveries, other)
			break
		}
	}
	f.deliveries[key] = d
	f.count.Store(int64(len(f.deliveries)))
}

// take returns nil for a delivery that is not remembered.
func (f *inFlight) take(key deliveryKey) *delivery {
	if f.count.Load() == 0 {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	d := f.deliveries[key]
	delete(f.deliveries, key)
	f.count.Store(int64(len(f.deliveries)))
	return d
}
