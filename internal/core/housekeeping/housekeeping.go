// Package housekeeping does what is due after a time: it expires messages, frees memory, and removes the destinations,
// subscriptions and consumers that their policies have given up on.
package housekeeping

import (
	"maps"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Housekeeper looks after one broker. Each of its jobs has a goroutine, and its own part of the state.
type Housekeeper struct {
	broker *broker.Broker
	// sweptAt is when the backlogs of each policy were last swept.
	sweptAt  map[*policy.Policy]int64
	slowness map[*broker.Consumer]slowness
	idle     map[*broker.Destination]idleness
	topics   unusedTopics
	// reported are the counts of dropped messages that the log has.
	reported map[string]int64
}

// New returns a housekeeper, which has to be one of the broker's observers.
func New(b *broker.Broker) *Housekeeper { return &Housekeeper{broker: b} }

// Start starts the jobs. They end with the broker.
func (h *Housekeeper) Start() {
	b := h.broker
	b.Tasks.Every(func() time.Duration { return b.Rules().SweepPeriod }, h.sweep)
	b.Tasks.Every(func() time.Duration { return b.Rules().AbortPeriod }, h.abortSlow)
	b.Tasks.Every(func() time.Duration { return b.Rules().CollectPeriod }, h.collectInactive)
	b.Tasks.Every(func() time.Duration { return b.Rules().OfflineCheckPeriod }, h.dropOffline)
	b.Tasks.Every(func() time.Duration { return 5 * time.Second }, h.tidy)
	b.Tasks.Every(func() time.Duration { return 5 * time.Second }, h.saveSizes)
	b.Tasks.Every(func() time.Duration { return time.Minute }, h.reportDiscards)
}

// isDue reports whether a period has passed since a time, give or take the jitter of a timer.
func isDue(since int64, period time.Duration, nowMillis int64) bool {
	return period > 0 && nowMillis-since >= period.Milliseconds()*9/10
}

// sweep removes expired messages.
func (h *Housekeeper) sweep(t *queue.Turn) {
	b, before, now := h.broker, h.sweptAt, t.Now()
	h.sweptAt = map[*policy.Policy]int64{}
	for _, bl := range b.Backlogs() {
		p := bl.Policy()
		h.sweptAt[p] = before[p]
		if !isDue(before[p], p.ExpirePeriod, now) {
			continue
		}
		h.sweptAt[p] = now
		for range bl.Queue.Sweep() {
			b.Quota.AwaitDisk(t, nil)
			if b.Tasks.IsStopping() {
				return
			}
		}
	}
}

// tidy frees memory that is held in vain.
func (h *Housekeeper) tidy(t *queue.Turn) {
	b := h.broker
	b.Quota.Queues.InFlight.PassOn(t)
	b.TidyQueues()
	r := b.RLock()
	destinations := r.Destinations()
	r.RUnlock()
	for _, d := range destinations {
		if d.Topic != nil {
			d.Past.Expire(t)
		}
	}
}

func (h *Housekeeper) saveSizes(t *queue.Turn) {
	h.broker.Log.Remeasure()
	h.broker.Log.SaveSizes(t)
}

// dropOffline deletes the durable subscriptions that have been offline for too long.
func (h *Housekeeper) dropOffline(t *queue.Turn) {
	timeout := h.broker.Rules().OfflineTimeout
	if timeout == 0 {
		return
	}
	r := h.broker.Lock()
	defer r.Unlock()
	for s := range r.Durables() {
		if s.Consumers == 0 && t.Now()-s.OfflineSince >= timeout.Milliseconds() {
			h.broker.Logger.Info("deleting a durable subscription that has been offline for too long", "clientId", s.Key.ClientID,
				"subscription", s.Key.Name, "messages", s.Backlog.Queue.Counters.Size.Load())
			r.Unsubscribe(t, s, nil)
		}
	}
}

func (h *Housekeeper) reportDiscards(*queue.Turn) {
	counts := h.broker.Discards.ByName()
	maps.DeleteFunc(counts, func(_ string, count int64) bool { return count == 0 })
	if !maps.Equal(counts, h.reported) {
		h.broker.Logger.Info("messages dropped since the start", "counts", counts)
		h.reported = counts
	}
}
