package retain

import (
	"cmp"
	"slices"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/selector"
)

// published is a past message and its topic.
type published struct {
	topic   *broker.Destination
	message *message.Message
}

// ReplayToSubscription implements broker.Retainer.
func (r *Retainer) ReplayToSubscription(t *queue.Turn, registry *broker.Registry, c *broker.Consumer) {
	s := c.Subscription
	r.replayed.add(c, s.Backlog)
	missed := missedBy(t, registry, c, slices.Collect(s.Bound.Keys()), s.Filter().Selector)
	replay(t, registry, c, s.Backlog, missed, func(batch *broker.Batch, p published) error { return batch.Deliver(p.message, p.topic, s) })
}

// ReplayToQueue implements broker.Retainer.
func (r *Retainer) ReplayToQueue(t *queue.Turn, registry *broker.Registry, c *broker.Consumer, d *broker.Destination) {
	virtualTopic := c.Connection.Broker().Rules().Router.Feeder(d.Name)
	if virtualTopic == nil {
		return
	}
	r.replayed.add(c, d.Backlog)
	var wanted *selector.Selector
	if virtualTopic.SelectorAware {
		wanted = c.Filter.Selector
	}
	missed := missedBy(t, registry, c, registry.Matching(virtualTopic.Topics(d.Name)), wanted)
	replay(t, registry, c, d.Backlog, missed, func(batch *broker.Batch, p published) error { return batch.Put(p.message, d, d.Backlog) })
}

// missedBy returns the past messages of topics that a new consumer gets, in the order of their arrival.
func missedBy(t *queue.Turn, r *broker.Registry, c *broker.Consumer, topics []*broker.Destination, wanted *selector.Selector) (missed []published) {
	for _, topic := range topics {
		r.HoldSenders(topic)
		for _, m := range pastOf(topic).messagesFor(c, t.Now()) {
			if !m.ExpiredAt(t.Now()) && wanted.Matches(selector.Candidate{Message: m, Destination: topic.Name}) {
				missed = append(missed, published{topic, m})
			}
		}
	}
	slices.SortStableFunc(missed, func(x, y published) int { return cmp.Compare(x.message.InTime, y.message.InTime) })
	return missed
}

// messagesFor returns nothing unless the consumer or the topic's policy asks for the past.
func (p *past) messagesFor(c *broker.Consumer, nowMillis int64) (messages []*message.Message) {
	described, policy := c.Info(), p.topic.Policy()
	if !p.isWantedBy(described) {
		return nil
	}
	if !policy.Recovery.Implicit || !described.NoDefaultRecovery {
		messages = p.recovery.current(policy.Recovery, nowMillis)
	}
	retained := p.getRetained()
	if retained == nil {
		return messages
	}
	if i := slices.IndexFunc(messages, func(m *message.Message) bool { return m.ID == retained.ID }); i >= 0 {
		messages[i] = retained
		return messages
	}
	return slices.Insert(messages, 0, retained)
}

func (p *past) isWantedBy(c info.Consumer) bool {
	return c.Retroactive || p.topic.Policy().AlwaysRetroactive && !c.NoDefaultRecovery
}

// replay adds past messages to a backlog, which dispatches no live one before they are in it.
func replay(t *queue.Turn, r *broker.Registry, c *broker.Consumer, to *broker.Backlog, missed []published, add func(*broker.Batch, published) error) {
	if len(missed) == 0 {
		return
	}
	report := c.Connection.Broker().LogFailure("replay a topic's messages to a retroactive consumer")
	to.Queue.Pause()
	r.Submit(t, &c.Connection.Pipeline, func(t *queue.Turn, err error) {
		report(t, err)
		to.Queue.Resume(t)
	}, func(batch *broker.Batch) error {
		batch.AtLimit = broker.Skip
		for _, p := range missed {
			report(t, add(batch, p))
		}
		return nil
	})
}

// Recall gives a consumer the retained messages of the topics that a name or pattern stands for, as far as it may read
// them. A consumer of a queue gets them through that queue.
func Recall(t *queue.Turn, c *broker.Consumer, topics destination.Name) {
	b := c.Connection.Broker()
	r := b.Lock()
	defer r.Unlock()
	to := r.BacklogFor(c.Connection, c.Info())
	if c.Subscription != nil {
		to = c.Subscription.Backlog
	}
	if to == nil {
		return
	}
	r.Submit(t, &c.Connection.Pipeline, b.LogFailure("give a consumer the retained messages"), func(batch *broker.Batch) error {
		batch.AtLimit = broker.Skip
		for _, topic := range r.Matching(b.Rules().Canonical(topics)) {
			r.HoldSenders(topic)
			m := pastOf(topic).getRetained()
			if m == nil || m.ExpiredAt(t.Now()) || !c.Connection.MayRead(topic.Name) || c.Subscription != nil && !c.Subscription.MayRead(topic.Name) {
				continue
			}
			if err := batch.Put(m, topic, to); err != nil {
				return err
			}
		}
		return nil
	})
}
