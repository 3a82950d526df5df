package housekeeping

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/queue"
)

// idleness is when a destination was first found unused, with how many messages had ever been sent to it by then.
type idleness struct{ since, enqueued int64 }

// collectInactive removes the destinations that have been empty and unused for as long as their policy says.
func (h *Housekeeper) collectInactive(t *queue.Turn) {
	r := h.broker.Lock()
	defer r.Unlock()
	rules, before, removed := h.broker.Rules(), h.idle, 0
	h.idle = map[*broker.Destination]idleness{}
	for _, d := range r.Destinations() {
		if !d.Policy().Collect || d.Owner != nil || rules.Startup[d.Name] || d.Consumers() > 0 || r.ProducerCount(d.Name) > 0 {
			continue
		}
		r.HoldSenders(d)
		switch idle, enqueued := before[d], d.Counters().Enqueued.Load(); {
		case !holdsNothing(t, d):
		case idle.since == 0 || idle.enqueued != enqueued:
			h.idle[d] = idleness{t.Now(), enqueued}
		case t.Now()-idle.since < d.Policy().CollectAfter.Milliseconds() || rules.MaxCollected > 0 && removed == rules.MaxCollected:
			h.idle[d] = idle
		default:
			h.broker.Logger.Info("removing an inactive destination", "destination", d.Name)
			r.Remove(t, d)
			removed++
		}
	}
}

// holdsNothing reports whether removing a destination would lose no message, no subscription and no pause.
func holdsNothing(t *queue.Turn, d *broker.Destination) bool {
	if d.Topic != nil {
		return d.Subscriptions.Len() == 0 && d.Past.IsEmpty(t, false)
	}
	return d.Backlog.IsEmpty() && !d.Backlog.Queue.Status().Suspended
}

// unusedTopics is the state of their collection, which needs no policy. The registry guards it.
type unusedTopics struct {
	// nextAt is the use of quota.Meters.Topics at which they are next looked for.
	nextAt int64
	// enqueued has each topic's count of messages at the last look.
	enqueued map[*broker.Destination]int64
}

// Observe implements broker.Observer. Once topics fill their account, it has the unused ones collected. That waits for
// the end of the turn, because the caller may be about to use one that it has just looked up.
func (h *Housekeeper) Observe(t *queue.Turn, e broker.Event) {
	if e.Kind != broker.DestinationAdded || e.Destination.Name.Kind != destination.Topic {
		return
	}
	switch meter := h.broker.Quota.Topics; {
	case !meter.Full():
		h.topics.nextAt = 0
	case meter.Used() >= h.topics.nextAt:
		h.topics.nextAt = meter.Used() + meter.Limit()/2
		t.Defer(h.collectTopics)
	}
}

// collectTopics removes the topics that hold nothing, and have had no message since it last ran.
// The next send or subscription makes such a topic again.
func (h *Housekeeper) collectTopics(t *queue.Turn) {
	r := h.broker.Lock()
	defer r.Unlock()
	before, removed := h.topics.enqueued, 0
	h.topics.enqueued = map[*broker.Destination]int64{}
	for _, d := range r.Destinations() {
		if d.Name.Kind != destination.Topic {
			continue
		}
		enqueued := d.Counters().Enqueued.Load()
		if last, known := before[d]; known && last == enqueued && h.isUnusedTopic(t, r, d) {
			r.Remove(t, d)
			removed++
		} else {
			h.topics.enqueued[d] = enqueued
		}
	}
	meter := h.broker.Quota.Topics
	h.topics.nextAt = meter.Used() + meter.Limit()/2
	h.broker.Logger.Debug("removed unused topics", "count", removed)
}

// isUnusedTopic does not count a subscription to a pattern, which is bound to the topic again when that comes back.
func (h *Housekeeper) isUnusedTopic(t *queue.Turn, r *broker.Registry, d *broker.Destination) bool {
	for s := range d.Subscriptions.Keys() {
		if slices.Contains(s.Members, d.Name) {
			return false
		}
	}
	r.HoldSenders(d)
	return !h.broker.Rules().Startup[d.Name] && r.ProducerCount(d.Name) == 0 && d.Memory.Used() == 0 && d.Past.IsEmpty(t, true)
}
