package retain

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/selector"
)

// replayed has the backlogs that the consumer being opened has made, and that have had all of the past for it.
type replayed struct {
	consumer *broker.Consumer
	backlogs []*broker.Backlog
}

func (r *replayed) add(c *broker.Consumer, bl *broker.Backlog) {
	if r.consumer != c {
		*r = replayed{consumer: c}
	}
	r.backlogs = append(r.backlogs, bl)
}

// Observe implements broker.Observer. The first consumer of an older backlog gets the retained messages of the topics that
// feed it, if it is retroactive: a durable subscriber that returns, or the consumer of a virtual or composite topic's queue.
// It does not get the recovery window, whose messages the backlog has had.
func (r *Retainer) Observe(t *queue.Turn, e broker.Event) {
	if e.Kind != broker.ConsumerOpened {
		return
	}
	c, fresh := e.Consumer, r.replayed.backlogs
	r.replayed = replayed{}
	switch s := c.Subscription; {
	case r.retainedBytes.Load() == 0 || c.Forwarding != nil || c.Info().Browser:
	case s == nil:
		for _, name := range c.Members {
			if d := e.Registry.Destination(name); d != nil && d.Consumers() == 1 && !slices.Contains(fresh, d.Backlog) {
				repeatToQueue(t, e.Registry, c, d)
			}
		}
	case s.Consumers == 1 && !slices.Contains(fresh, s.Backlog):
		missed := retainedFor(t, e.Registry, c, slices.Collect(s.Bound.Keys()), nil)
		replay(t, e.Registry, c, s.Backlog, missed, func(batch *broker.Batch, p published) error { return batch.Deliver(p.message, p.topic, s) })
	}
}

func repeatToQueue(t *queue.Turn, r *broker.Registry, c *broker.Consumer, d *broker.Destination) {
	var missed []published
	for _, source := range c.Connection.Broker().Rules().Router.Sources(d.Name) {
		earlier := missed
		for _, p := range retainedFor(t, r, c, r.Matching(source.Topics), source.Selector) {
			if !slices.Contains(earlier, p) {
				missed = append(missed, p)
			}
		}
	}
	replay(t, r, c, d.Backlog, missed, func(batch *broker.Batch, p published) error { return batch.Put(p.message, d, d.Backlog) })
}

// retainedFor returns the retained messages of topics that a consumer wants, and that a further selector lets through.
func retainedFor(t *queue.Turn, r *broker.Registry, c *broker.Consumer, topics []*broker.Destination, also *selector.Selector) (missed []published) {
	described := c.Info()
	for _, topic := range topics {
		past := pastOf(topic)
		if !past.isWantedBy(described) || past.getRetained() == nil {
			continue
		}
		r.HoldSenders(topic)
		m := past.getRetained() // A sender may have replaced it until now.
		candidate := selector.Candidate{Message: m, Destination: topic.Name}
		if m != nil && !m.ExpiredAt(t.Now()) && c.Filter.Admits(m) && c.Filter.Selector.Matches(candidate) && also.Matches(candidate) {
			missed = append(missed, published{topic, m})
		}
	}
	return missed
}
