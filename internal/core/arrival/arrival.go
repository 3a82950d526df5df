// Package arrival keeps the messages that arrive over a bridge from being repeated or reordered.
package arrival

import (
	"hash/maphash"
	"strconv"
	"sync"

	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// ID is what the duplicate index knows such a message by. Its own id is not enough: copies in other destinations
// have the same, and it may come back to a queue, which it then does by a longer path. The login is part of it, so that
// nobody can get what another sends dropped as a duplicate.
func ID(m *message.Message, user string) store.Origin {
	scope, origin := append(make([]string, 0, 7), user), m.Origin()
	if !m.Destination.Kind.IsTopic() {
		scope = append(scope, strconv.Itoa(m.Path.Hops()))
	} else if origin.Subscription == "" {
		origin.Destination = destination.Name{}
	}
	var attempt string
	if !origin.Destination.IsZero() {
		attempt = strconv.FormatInt(m.Retries(), 10)
	}
	if !m.OriginalDestination.IsZero() {
		attempt += m.Property(message.CopyProperty).String
	}
	scope = append(scope, strconv.Itoa(int(m.Destination.Kind))+m.Destination.Path, origin.Destination.Path, origin.ClientID, origin.Subscription, attempt)
	return store.ScopedOrigin(m.ID, scope...)
}

// maxRefusals bounds what a connection remembers of refused messages. A bridge has far fewer unconfirmed.
const maxRefusals = 1 << 16

var refusalSeed = maphash.MakeSeed()

// Order keeps a bridge's messages to a destination from passing one that the store has refused.
//
// A bridge sends many without waiting, and a store that is nearly full may refuse a large one and have space for the
// next. So each is stored only if the one before it was. The bridge sends the refused ones again, oldest first, and
// the first that comes again begins a new run.
type Order struct {
	mu sync.Mutex // guards what follows
	// runs has the destinations whose last message is not known to be stored.
	runs map[destination.Name]*run
	// refused has the run of each refused message, by the hash of its id.
	refused map[uint64]*run
}

// run is a series of messages to one destination, each of which depends on the one before.
type run struct{ last store.Origin }

// Keep makes a batch depend on the bridge's last to the same destination.
func (o *Order) Keep(batch *commit.Batch) {
	batch.RecogniseUnstored = true
	batch.WhenNumbered(func() {
		id := batch.FirstStoredOrigin()
		if id.IsZero() {
			return
		}
		to := batch.Messages[0].Message.Destination
		joined, previous := o.add(to, id)
		batch.After = previous
		batch.Finally(func(_ *queue.Turn, err error) { o.settle(to, id, joined, err) })
	})
}

func (o *Order) add(to destination.Name, id store.Origin) (joined *run, previous store.Origin) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.runs == nil || len(o.refused) >= maxRefusals {
		o.runs, o.refused = map[destination.Name]*run{}, map[uint64]*run{}
	}
	joined = o.runs[to]
	if len(o.refused) > 0 {
		hash := maphash.Comparable(refusalSeed, id)
		if o.refused[hash] == joined {
			joined = nil
		}
		delete(o.refused, hash)
	}
	if joined == nil {
		joined = new(run)
		o.runs[to.Clone()] = joined
	}
	previous, joined.last = joined.last, id
	return joined, previous
}

func (o *Order) settle(to destination.Name, id store.Origin, joined *run, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case err != nil:
		o.refused[maphash.Comparable(refusalSeed, id)] = joined
	case o.runs[to] == joined && joined.last == id:
		delete(o.runs, to)
	}
}
