package broker

import (
	"sync"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

// maxRefusals bounds what a connection remembers of refused messages. A bridge has far fewer unconfirmed.
const maxRefusals = 1 << 16

// bridgeOrder keeps a bridge's messages to a destination from passing one that the store has refused.
//
// A bridge sends many without waiting, and a store that is nearly full may refuse a large one and have space for the
// next. So each is stored only if the one before it was. The bridge sends the refused ones again, oldest first, and
// the first that comes again begins a new run.
type bridgeOrder struct {
	mu sync.Mutex // guards what follows
	// runs has the destinations whose last message is not known to be stored.
	runs    map[destination.Name]*run
	refused map[digest]*run
}

// run is a series of messages to one destination, each of which depends on the one before.
type run struct{ last message.ID }

// keepOrder makes the change depend on the bridge's last to the same destination. The sequencer is locked.
func (ch *change) keepOrder() {
	if len(ch.stored.Adds) == 0 || ch.stored.Adds[0].Origin == (message.ID{}) {
		return
	}
	order, done := &ch.sender.order, ch.done
	to, id := ch.parcels[0].message.Destination, ch.stored.Adds[0].Origin
	joined, previous := order.add(to, id)
	ch.stored.After = previous
	ch.done = func(t *queue.Turn, err error) {
		order.settle(to, id, joined, err)
		done(t, err)
	}
}

func (o *bridgeOrder) add(to destination.Name, id message.ID) (joined *run, previous message.ID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.runs == nil || len(o.refused) >= maxRefusals {
		o.runs, o.refused = map[destination.Name]*run{}, map[digest]*run{}
	}
	joined = o.runs[to]
	if len(o.refused) > 0 {
		key := digestOf(id)
		if o.refused[key] == joined {
			joined = nil
		}
		delete(o.refused, key)
	}
	if joined == nil {
		joined = new(run)
		o.runs[to.Clone()] = joined
	}
	previous, joined.last = joined.last, id
	return joined, previous
}

func (o *bridgeOrder) settle(to destination.Name, id message.ID, joined *run, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case err != nil:
		o.refused[digestOf(id)] = joined
	case o.runs[to] == joined && joined.last == id:
		delete(o.runs, to)
	}
}
