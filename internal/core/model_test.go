package core

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

// model says what each backlog holds and who has each message. It does not foretell which consumer is served, but
// judges each dispatch, and the state in which the broker comes to rest.
type model struct {
	t   *testing.T
	rig *rig
	// heaps has the queues by name, and the subscriptions by their client's.
	heaps    map[string]*heap
	actors   []*actor
	prepared []*deal
	dead     []int64
	// arrivals counts the messages that have been committed, and restedAt is that count at the last rest.
	arrivals, restedAt int

	mu  sync.Mutex // guards log
	log []dispatched
}

type dispatched struct {
	to *reader
	queue.Dispatch
}

// heap is the model of a backlog.
type heap struct {
	name        string
	prioritized bool
	// topic is set for a subscription, which collects the messages that have its colour.
	topic, durable bool
	colour         int32
	items          map[int64]*item
	readers        []*reader
	owners         map[string]ownership
}

// ownership is who has a group. Once it is closed, anybody may get its next message.
type ownership struct {
	reader *reader
	closed bool
}

// item is a message in a heap.
type item struct {
	*message.Message
	heap    *heap
	arrival int
	holder  *reader
	mark    queue.Tag
	// claimed is set while a transaction has it. overtaken is set if it came back after its group had moved on.
	seen, claimed, overtaken bool
}

// reader is the model of a consumer.
type reader struct {
	receiver
	model     *model
	described info.Consumer
	colour    int32
	heaps     []*heap
	held      []*item
	credit    int
	closed    bool
}

// deal is the model of a transaction.
type deal struct {
	id    info.Transaction
	sends []*message.Message
	acks  []*item
}

func (r *reader) Deliver(_ *queue.Turn, d queue.Dispatch) {
	r.model.mu.Lock()
	defer r.model.mu.Unlock()
	r.model.log = append(r.model.log, dispatched{r, d})
}

// hasColour is what a selector asks. Colour 0 stands for no selector.
func hasColour(m *message.Message, colour int32) bool {
	return colour == 0 || m.Property("colour").Integer == int64(colour)
}

func (r *reader) room() int {
	unseen := 0
	for _, i := range r.held {
		if !i.seen {
			unseen++
		}
	}
	return r.credit + max(int(r.described.Prefetch)-unseen, 0)
}

func (i *item) waits() bool   { return i.holder == nil && !i.claimed }
func (i *item) expired() bool { return i.ExpiredAt(time.Now().UnixMilli()) }

func (i *item) group() string {
	if i.heap.topic {
		return ""
	}
	return i.GroupID
}

func (i *item) priority() uint8 {
	if i.heap.prioritized {
		return i.Priority
	}
	return 0
}

func (i *item) release() {
	if r := i.holder; r != nil {
		r.held = slices.DeleteFunc(r.held, func(other *item) bool { return other == i })
	}
	i.holder, i.seen, i.claimed = nil, false, false
	_, i.overtaken = i.heap.owners[i.group()]
}

func (i *item) remove() {
	i.release()
	delete(i.heap.items, i.ID.Sequence)
}

func (h *heap) exclusive() (first *reader) {
	for _, r := range h.readers {
		if r.described.Exclusive && (first == nil || r.described.Priority > first.described.Priority) {
			first = r
		}
	}
	return first
}

func (m *model) arrive(sent *message.Message) {
	m.arrivals++
	members, err := sent.Destination.Members()
	must(m.t, err)
	for _, to := range members {
		for _, h := range m.heaps {
			if h.name == to.Path || to.Kind.IsTopic() && (h.name == fedQueue || h.topic && hasColour(sent, h.colour)) {
				h.items[sent.ID.Sequence] = &item{Message: sent, heap: h, arrival: m.arrivals}
			}
		}
	}
}

// judge checks a dispatch, and records it.
func (m *model) judge(d dispatched) {
	r, number := d.to, d.Message.ID.Sequence
	h := r.heaps[0]
	if !h.topic {
		h = m.heaps[d.Destination.Path]
	}
	i := h.items[number]
	switch {
	case i == nil || !i.waits():
		m.t.Fatalf("%s dispatched message %d, which does not wait there", h.name, number)
	case !slices.Contains(h.readers, r) || !hasColour(i.Message, r.colour) || i.expired():
		m.t.Fatalf("%s dispatched message %d to a consumer that should not have it", h.name, number)
	case r.room() == 0 || r.Congested():
		m.t.Fatalf("%s dispatched message %d to a consumer without room", h.name, number)
	case cmp.Or(h.exclusive(), r) != r:
		m.t.Fatalf("%s dispatched message %d past its exclusive consumer", h.name, number)
	}
	for _, other := range h.items {
		ahead := other.arrival < i.arrival && other.priority() >= i.priority() ||
			i.group() == "" && other.arrival <= m.restedAt && other.priority() > i.priority()
		if ahead && other.waits() && !other.expired() && !other.overtaken && other.group() == i.group() && hasColour(other.Message, r.colour) {
			m.t.Fatalf("%s dispatched message %d before %d (group %q)", h.name, number, other.ID.Sequence, i.group())
		}
	}
	if i.group() != "" {
		owner, owned := h.owners[i.group()]
		if owned = owned && !owner.closed; owned && owner.reader != r {
			m.t.Fatalf("%s dispatched message %d past the owner of its group", h.name, number)
		}
		same(m.t, "the flag of a group's first message", d.FirstOfGroup, !owned)
		h.owners[i.group()] = ownership{r, i.GroupSequence < 0}
	}
	i.holder, i.mark = r, tagOf(d.Dispatch)
	r.held, r.credit = append(r.held, i), max(r.credit-1, 0)
}

// rest lets the broker do all that it can, and checks the outcome.
func (m *model) rest() {
	synctest.Wait()
	m.mu.Lock()
	log := m.log
	m.log = nil
	m.mu.Unlock()
	for _, d := range log {
		m.judge(d)
	}
	m.restedAt = m.arrivals
	for _, h := range m.heaps {
		m.checkNoStall(h)
	}
	m.expire()
	for _, h := range m.heaps {
		m.checkCounters(h)
	}
	same(m.t, "dead letters", m.rig.size(deadLetterQueue), int64(len(m.dead)))
}

func (m *model) checkNoStall(h *heap) {
	for _, r := range h.readers {
		if r.room() == 0 || r.Congested() || cmp.Or(h.exclusive(), r) != r {
			continue
		}
		for number, i := range h.items {
			if i.waits() && !i.expired() && hasColour(i.Message, r.colour) && cmp.Or(h.owners[i.group()].reader, r) == r {
				m.t.Fatalf("message %d waits in %s, though a consumer has room for it", number, h.name)
			}
		}
	}
}

// expire lets sweeps pass until no waiting message has expired.
func (m *model) expire() {
	for found := true; found; {
		found = false
		for _, h := range m.heaps {
			for number, i := range h.items {
				if !i.waits() || !i.expired() {
					continue
				}
				if found = true; i.Persistent {
					m.dead = append(m.dead, number)
				}
				i.remove()
			}
		}
		if found {
			time.Sleep(2 * modelSweep)
			synctest.Wait()
		}
	}
}

func (m *model) checkCounters(h *heap) {
	var counters *queue.Counters
	registry := m.rig.RLock()
	switch {
	case h.durable:
		counters = &registry.Subscription(broker.SubscriptionKey{ClientID: h.name, Name: h.name}).Backlog.Queue.Counters
	case h.topic:
		counters = &h.readers[0].Subscription.Backlog.Queue.Counters
	default:
		counters = registry.Destination(named(h.name)).Counters()
	}
	registry.RUnlock()
	var inFlight int64
	for _, i := range h.items {
		if i.holder != nil {
			inFlight++
		}
	}
	same(m.t, "the size of "+h.name, counters.Size.Load(), int64(len(h.items)))
	same(m.t, "in flight from "+h.name, counters.InFlight.Load(), inFlight)
}

// checkContents browses a queue. What a transaction holds without a consumer is not shown.
func (m *model) checkContents(h *heap) {
	var want []int64
	for _, i := range slices.SortedFunc(maps.Values(h.items), func(x, y *item) int {
		return cmp.Or(cmp.Compare(y.priority(), x.priority()), cmp.Compare(x.arrival, y.arrival))
	}) {
		if !i.expired() && (i.waits() || i.holder != nil && !i.holder.closed) {
			want = append(want, i.ID.Sequence)
		}
	}
	sameList(m.t, "browsing "+h.name, m.rig.browse(h.name), want...)
}
