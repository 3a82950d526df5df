package broker

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/usage"
)

const (
	// defaultRetainedBytes is shared by the topics that have no recovery policy.
	defaultRetainedBytes = 16 << 20
	// retainedShare is the part of the memory limit that recovery policies may use between them.
	retainedShare = 4
)

// retention has a topic's newest messages, for retroactive consumers.
type retention struct {
	mu       sync.Mutex // guards what follows
	messages []*message.Message
	bytes    int64
	meter    *usage.Meter
	// pending has, by ticket, the messages that the store may yet refuse or find to be duplicates, and those behind them.
	// They displace nothing until they are accepted.
	pending map[uint64]*message.Message
	tickets uint64
}

// retain counts and keeps what the change publishes. The registry is locked, so a new subscriber finds each message
// either here or in its backlog.
func (ch *change) retain() {
	uncertain := len(ch.published) > 0 && slices.ContainsFunc(ch.parcels, func(p parcel) bool {
		return slices.ContainsFunc(p.puts, func(put put) bool { return put.entry.Tier == queue.InStore })
	})
	for i, p := range ch.published {
		p.topic.totals.Arrive(p.message)
		ch.published[i].ticket = p.topic.retained.offer(p, uncertain, ch.broker.meterOf(p.recovery), ch.turn.Now())
	}
}

func (b *Broker) meterOf(policy *Recovery) *usage.Meter {
	if policy.Implicit {
		return b.retainedByDefault
	}
	return b.retained
}

// offer keeps a message and returns 0, or else returns the ticket by which it has to be settled.
func (r *retention) offer(p publication, uncertain bool, meter *usage.Meter, nowMillis int64) uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !uncertain && len(r.pending) == 0 {
		r.add(p.message, *p.recovery, meter, nowMillis)
		return 0
	}
	if r.tickets++; r.pending == nil {
		r.pending = map[uint64]*message.Message{}
	}
	r.pending[r.tickets] = p.message
	return r.tickets
}

// settle keeps a pending message if it was accepted, unless its topic has been removed meanwhile.
func (r *retention) settle(p publication, accepted bool, meter *usage.Meter, nowMillis int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if accepted && r.pending[p.ticket] != nil {
		r.add(p.message, *p.recovery, meter, nowMillis)
	}
	delete(r.pending, p.ticket)
}

func (r *retention) add(m *message.Message, policy Recovery, meter *usage.Meter, nowMillis int64) {
	if meter != r.meter {
		r.meter.Add(-r.bytes)
		meter.Add(r.bytes)
		r.meter = meter
	}
	r.messages = append(r.messages, m)
	r.charge(m.Size())
	r.trim(policy, nowMillis)
}

func (r *retention) charge(bytes int64) {
	r.bytes += bytes
	r.meter.Add(bytes)
}

func (r *retention) trim(policy Recovery, nowMillis int64) {
	keepsNothing := policy.Messages == 0 && policy.Bytes == 0 && policy.Age == 0
	for len(r.messages) > 0 && (keepsNothing || r.meter.Full() ||
		policy.Messages > 0 && len(r.messages) > policy.Messages || policy.Bytes > 0 && r.bytes > policy.Bytes ||
		policy.Age > 0 && nowMillis-r.messages[0].InTime > policy.Age.Milliseconds()) {
		r.charge(-r.messages[0].Size())
		r.messages[0], r.messages = nil, r.messages[1:]
	}
}

// current drops what the policy no longer keeps, and returns what it will keep if all pending messages are accepted.
func (r *retention) current(policy Recovery, nowMillis int64) []*message.Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trim(policy, nowMillis)
	expected := retention{messages: slices.Clone(r.messages), bytes: r.bytes, meter: usage.NewMeter(0, nil)}
	for _, ticket := range slices.Sorted(maps.Keys(r.pending)) {
		expected.add(r.pending[ticket], policy, expected.meter, nowMillis)
	}
	return expected.messages
}

func (r *retention) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = nil
	r.trim(Recovery{}, 0)
}

// replayRetained gives a new subscriber what its topics have kept, if it or their policy asks for that.
func (c *Consumer) replayRetained(t *queue.Turn) {
	s := c.subscriber
	c.replay(t, maps.Keys(s.topics), s.filter.Selector, s.backlog, func(ch *change, from *target) error {
		return ch.putAll(from, []*subscriber{s})
	})
}

// replayToQueue does the same for a virtual topic's queue that the consumer has just made.
// An older queue has had its own copies, which a replay would repeat.
func (c *Consumer) replayToQueue(t *queue.Turn, d *target) {
	b := c.connection.broker
	feeder := b.rules.Load().router.Feeder(d.name)
	if feeder == nil {
		return
	}
	var wanted *selector.Selector
	if feeder.SelectorAware {
		wanted = c.filter.Selector
	}
	c.replay(t, slices.Values(b.tree.Within(feeder.Topics(d.name))), wanted, d.backlog, func(ch *change, _ *target) error {
		return ch.put(ch.current, d, d.backlog, nil)
	})
}

// replay has put add the past messages of topics to a new backlog, which dispatches no live one before they are in it.
func (c *Consumer) replay(t *queue.Turn, topics iter.Seq[*target], wanted *selector.Selector, to *backlog, put func(*change, *target) error) {
	var past []publication
	for d := range topics {
		for _, m := range c.pastOf(d, t.Now()) {
			if !m.ExpiredAt(t.Now()) && wanted.Matches(selector.Candidate{Message: m, Destination: d.name}) {
				past = append(past, publication{topic: d, message: m})
			}
		}
	}
	if len(past) == 0 {
		return
	}
	slices.SortStableFunc(past, func(x, y publication) int { return cmp.Compare(x.message.InTime, y.message.InTime) })
	b := c.connection.broker
	ch := b.newChange(t, &c.connection.pipeline)
	ch.lossy = true
	report := b.logFailure("replay a topic's messages to a retroactive consumer")
	for _, p := range past {
		ch.current = ch.addParcel(p.message, message.ID{})
		report(t, put(ch, p.topic))
	}
	to.queue.Pause()
	ch.commit(func(t *queue.Turn, err error) {
		report(t, err)
		to.queue.Resume(t)
	})
}
