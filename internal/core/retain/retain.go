// Package retain keeps past messages of topics for subscribers that come later. There are two kinds:
//
//   - The retained message is the last that asked to be, as in MQTT. It is stored.
//   - The recovery window has the newest messages, for retroactive consumers. It is in memory only.
//
// A new subscriber gets each message either from here or live, never both, and no live message passes a past one.
// That holds because a message is recorded as its batch is numbered, and is handed out while the topic's senders are
// held back. Only a consumer that comes to an older backlog gets the retained message again, marked as such.
package retain

import (
	"sync"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/discard"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// Retainer implements broker.Retainer.
type Retainer struct {
	broker *broker.Broker
	// backlog stores the retained messages of all topics. They are in memory too, where they take retainedBytes.
	backlog       *commit.Backlog
	retainedBytes atomic.Int64
	// Damaged counts those that could not be read at the start, whose topics are therefore unknown.
	Damaged int64

	replayed replayed // guarded by the registry
}

// New returns the retainer of a broker.
func New(b *broker.Broker) *Retainer {
	return &Retainer{broker: b, backlog: b.Log.NewBacklog(new(catalog.Retained))}
}

// Restore reads the stored retained messages, and makes their topics.
func (r *Retainer) Restore(registry *broker.Registry, stored commit.Stored) error {
	r.backlog, r.Damaged = stored.Backlog, int64(stored.Keys.GetCardinality())
	return r.broker.Log.ReadIntact(stored.Keys.ToArray(), "a retained message", func(key store.Key, m *message.Message) {
		r.Damaged--
		past := pastOf(registry.RestoreTopic(m.Destination))
		past.setRetained(m)
		past.keys = append(past.keys, key)
	})
}

// NewPast implements broker.Retainer.
func (r *Retainer) NewPast(topic *broker.Destination) broker.Past {
	return &past{retainer: r, topic: topic}
}

// past is what is kept of one topic.
type past struct {
	retainer *Retainer
	topic    *broker.Destination
	recovery recovery

	mu       sync.Mutex // guards what follows
	retained *message.Message
	// keys are those that the store may hold for the topic: more than one only after it has refused a batch.
	keys []store.Key
}

func pastOf(topic *broker.Destination) *past {
	p, _ := topic.Past.(*past)
	return p
}

// Record implements broker.Past.
func (p *past) Record(batch *broker.Batch, index int) error {
	batch.Watch(index, p)
	return p.retainIfAsked(batch, batch.Messages[index].Message)
}

// Remember implements broker.Past.
func (p *past) Remember(t *queue.Turn, m *message.Message) {
	p.recovery.mu.Lock()
	defer p.recovery.mu.Unlock()
	p.addToWindow(t, m.Copy())
}

// Numbered implements commit.Watcher.
func (p *past) Numbered(t *queue.Turn, batch *commit.Batch, m *commit.Routed) {
	r := &p.recovery
	r.mu.Lock()
	defer r.mu.Unlock()
	if !batch.MayBeRefused() && len(r.pending) == 0 {
		p.addToWindow(t, m.Message)
		return
	}
	if r.pending == nil {
		r.pending = map[uint64]*message.Message{}
	}
	r.pending[m.Sequence] = m.Message
}

// Applied implements commit.Watcher.
func (p *past) Applied(t *queue.Turn, m *commit.Routed) {
	r := &p.recovery
	r.mu.Lock()
	defer r.mu.Unlock()
	if m.Accepted && r.pending[m.Sequence] != nil {
		p.addToWindow(t, m.Message)
	}
	delete(r.pending, m.Sequence)
}

func (p *past) addToWindow(t *queue.Turn, m *message.Message) {
	kept := p.topic.Policy().Recovery
	p.recovery.add(m, kept, p.meterOf(kept), t.Now())
}

func (p *past) meterOf(kept policy.Recovery) *usage.Meter {
	if kept.Implicit {
		return p.retainer.broker.Quota.DefaultRecovery
	}
	return p.retainer.broker.Quota.Recovery
}

// IsEmpty implements broker.Past.
func (p *past) IsEmpty(t *queue.Turn, strict bool) bool {
	kept := p.topic.Policy().Recovery
	return p.getRetained() == nil && (!strict || kept.Implicit || p.recovery.expire(kept, t.Now()))
}

// Expire implements broker.Past.
func (p *past) Expire(t *queue.Turn) {
	p.dropRetained(discard.Expired, func(m *message.Message) bool { return m.ExpiredAt(t.Now()) })
	if kept := p.topic.Policy().Recovery; kept.Age > 0 {
		p.recovery.expire(kept, t.Now())
	}
}

// Clear implements broker.Past.
func (p *past) Clear() {
	p.recovery.clear()
	p.dropRetained(discard.WithDestination, func(*message.Message) bool { return true })
}
