package broker

import (
	"cmp"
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
}

// retain counts and keeps what the change publishes. The registry is locked, so a new subscriber finds each message
// either here or in its backlog.
func (ch *change) retain() {
	for _, p := range ch.published {
		d := p.topic
		d.totals.Arrive(p.message)
		meter := ch.broker.retained
		if d.policy.Recovery.Implicit {
			meter = ch.broker.retainedByDefault
		}
		d.retained.add(p.message, d.policy.Recovery, meter, ch.turn.Now())
	}
}

func (r *retention) add(m *message.Message, policy Recovery, meter *usage.Meter, nowMillis int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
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

// current drops what the policy no longer keeps, and returns the rest.
func (r *retention) current(policy Recovery, nowMillis int64) []*message.Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trim(policy, nowMillis)
	return slices.Clone(r.messages)
}

func (r *retention) clear() { r.current(Recovery{}, 0) }

// replayRetained gives a new subscriber what its topics have kept, if it or their policy asks for that.
func (c *Consumer) replayRetained(t *queue.Turn) {
	b, s := c.connection.broker, c.subscriber
	var replay []publication
	for d := range s.topics {
		for _, m := range c.pastOf(d, t.Now()) {
			if !m.ExpiredAt(t.Now()) && s.filter.Selector.Matches(selector.Candidate{Message: m, Destination: d.name}) {
				replay = append(replay, publication{d, m})
			}
		}
	}
	if len(replay) == 0 {
		return
	}
	slices.SortStableFunc(replay, func(x, y publication) int { return cmp.Compare(x.message.InTime, y.message.InTime) })
	ch := b.newChange(t, &c.connection.pipeline)
	ch.lossy = true
	report := b.logFailure("replay a topic's messages to a retroactive consumer")
	for _, p := range replay {
		ch.current = ch.addParcel(p.message, message.ID{})
		report(t, ch.putAll(p.topic, []*subscriber{s}))
	}
	ch.commit(report)
}
