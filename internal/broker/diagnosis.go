package broker

import (
	"cmp"
	"maps"
	"slices"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Diagnosis is all that bears on whether a destination's messages move.
type Diagnosis struct {
	DestinationState
	// Routed is set if a rule takes its messages to other destinations.
	Routed bool
	// Backlogs has a queue's own, or those of a topic's fullest subscriptions that are not empty. Subscribers counts
	// all of a topic's, and Omitted those that are left out although they have messages.
	Backlogs             []BacklogDiagnosis
	Subscribers, Omitted int
	// Blocks are the limits that senders to it wait for, and the one that has lately refused a send.
	Blocks []Block
	// UncommittedBytes is what open transactions have sent, to any destination.
	UncommittedBytes int64
}

// BacklogDiagnosis is the state of one backlog's dispatch.
type BacklogDiagnosis struct {
	// Subscription is nil for a queue.
	Subscription *SubscriptionState
	queue.Inspection
	// Prepared counts its messages that prepared transactions have acknowledged.
	Prepared int64
	// Obstacle is why the messages that are set aside have not become dead letters. It may be nil if there are none.
	Obstacle error
}

// Block is a limit that has been reached.
type Block struct {
	// Setting is its name in activemq.xml, and Destination the one that met it.
	Setting     string
	Destination destination.Name
	Usage
	// Waiting counts the sends and commits that wait for it. It is 0 if they are refused instead.
	Waiting int
}

// Diagnose examines a destination. It reads no message.
func (b *Broker) Diagnose(name destination.Name) (Diagnosis, error) {
	const maxBacklogs = 20
	b.mu.RLock()
	d, err := b.existing(name)
	if err != nil {
		b.mu.RUnlock()
		return Diagnosis{}, err
	}
	found := Diagnosis{DestinationState: b.stateOf(d), Routed: !d.plain, Blocks: b.blocks(d), UncommittedBytes: b.uncommitted.Used()}
	subscriptions := map[*backlog]*SubscriptionState{}
	if d.backlog != nil {
		subscriptions[d.backlog] = nil
	} else {
		found.Subscribers = len(d.subscribers)
		for s := range d.subscribers {
			if state := s.state(); state.Size > 0 {
				subscriptions[s.backlog] = &state
			}
		}
	}
	b.mu.RUnlock()
	prepared := map[*backlog]int64{}
	b.branches.eachPrepared(func(tx *transaction) {
		found.UncommittedBytes -= tx.bytes
		for _, ack := range tx.acks {
			prepared[backlogOf(ack)]++
		}
	})
	backlogs := slices.SortedFunc(maps.Keys(subscriptions), func(x, y *backlog) int {
		return cmp.Or(cmp.Compare(subscriptions[y].Size, subscriptions[x].Size), cmp.Compare(x.id, y.id))
	})
	found.Omitted = max(len(backlogs)-maxBacklogs, 0)
	for _, bl := range backlogs[:len(backlogs)-found.Omitted] {
		found.Backlogs = append(found.Backlogs, BacklogDiagnosis{subscriptions[bl], bl.queue.Inspect(), prepared[bl], b.unburied.setbackOf(bl).cause})
	}
	return found, nil
}

// blocks needs the registry's lock.
func (b *Broker) blocks(d *target) (blocks []Block) {
	note := func(l *limit, waiting int) {
		i := slices.IndexFunc(blocks, func(known Block) bool { return known.Setting == l.setting && known.Destination == l.destination })
		if i < 0 {
			i, blocks = len(blocks), append(blocks, Block{Setting: l.setting, Destination: l.destination, Usage: Usage{l.used(), l.bytes}})
		}
		blocks[i].Waiting += waiting
	}
	for _, c := range b.connections {
		c.lanesMu.Lock()
		for key, lane := range c.lanes {
			if l := lane[0].limit; l != nil && (key.destination == d.name || l.target == d) {
				note(l, len(lane))
			}
		}
		c.lanesMu.Unlock()
	}
	var t queue.Turn
	if l := d.refusal.Load(); l != nil && l.used() >= l.bytes && t.Now()-d.blockLogged.Load() < quietMillis {
		note(l, 0)
	}
	return blocks
}

// DescribeConsumer tells who a consumer in a queue.Listed or a queue.Taker is.
func DescribeConsumer(c *queue.Consumer) info.Consumer { return consumerOf(c).Info() }
