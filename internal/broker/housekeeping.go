package broker

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/queue"
)

const tidyPeriod = 5 * time.Second

func (b *Broker) startHousekeeping() {
	b.every(func(r *rules) time.Duration { return r.sweepPeriod }, b.sweep)
	b.every(func(r *rules) time.Duration { return r.abortPeriod }, b.abortSlow)
	b.every(func(r *rules) time.Duration { return r.CollectPeriod }, b.collect)
	b.every(func(r *rules) time.Duration { return r.OfflineCheckPeriod }, b.dropOffline)
	b.every(func(*rules) time.Duration { return tidyPeriod }, b.tidy)
	var reported map[string]int64
	b.every(func(*rules) time.Duration { return time.Minute }, func(*queue.Turn) {
		counts := b.Discards()
		maps.DeleteFunc(counts, func(_ string, count int64) bool { return count == 0 })
		if !maps.Equal(counts, reported) {
			b.log.Info("messages dropped since the start", "counts", counts)
			reported = counts
		}
	})
}

// every runs work at a period that a reload may change. A period of 0 is never.
func (b *Broker) every(period func(*rules) time.Duration, work func(*queue.Turn)) {
	const shortest = 10 * time.Millisecond
	b.start(func() {
		for last := time.Now(); ; {
			wait := tidyPeriod
			if wanted := period(b.rules.Load()); wanted > 0 && time.Since(last) >= wanted {
				last = time.Now()
				queue.InTurn(work)
				continue
			} else if wanted > 0 {
				wait = min(wait, max(wanted-time.Since(last), shortest))
			}
			if !b.pause(wait) {
				return
			}
		}
	})
}

// pause waits, and reports whether the broker is still running.
func (b *Broker) pause(duration time.Duration) bool {
	select {
	case <-b.stopping:
		return false
	case <-time.After(duration):
		return true
	}
}

func (b *Broker) isStopping() bool {
	select {
	case <-b.stopping:
		return true
	default:
		return false
	}
}

func (b *Broker) allBacklogs() []*backlog {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return slices.Collect(maps.Values(b.backlogs))
}

// due reports whether a period has passed since a time, give or take the jitter of a timer, and if so moves the time on.
func due(since *int64, period time.Duration, nowMillis int64) bool {
	if period <= 0 || nowMillis-*since < period.Milliseconds()*9/10 {
		return false
	}
	*since = nowMillis
	return true
}

// sweep removes expired messages.
func (b *Broker) sweep(t *queue.Turn) {
	for _, bl := range b.allBacklogs() {
		if !due(&bl.sweptAt, bl.policy.Load().ExpirePeriod, t.Now()) {
			continue
		}
		for range bl.queue.Sweep() {
			if b.await(t, b.unwritten, nil); b.isStopping() {
				return
			}
		}
	}
}

// tidy frees memory that is held in vain.
func (b *Broker) tidy(t *queue.Turn) {
	b.accounts.queues.InFlight.PassOn(t)
	for _, bl := range b.allBacklogs() {
		bl.queue.Tidy()
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, d := range b.destinations {
		if d.topic != nil {
			b.forgetRetained(t, d, discardExpired)
		}
		if d.topic != nil && d.policy.Recovery.Age > 0 {
			d.retained.current(d.policy.Recovery, t.Now())
		}
	}
}

// collect removes destinations that have been empty and unused for long enough.
func (b *Broker) collect(t *queue.Turn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r, removed := b.rules.Load(), 0
	for name, d := range b.destinations {
		if !d.policy.Collect || d.owner != nil || r.startup[name] {
			continue
		}
		switch enqueued := d.counters().Enqueued.Load(); {
		case !d.isEmpty() || d.consumers() > 0 || b.producerCounts[name] > 0 || d.backlog != nil && d.backlog.queue.Status().Suspended:
			d.idleSince = 0
		case d.idleSince == 0 || d.idleEnqueued != enqueued:
			d.idleSince, d.idleEnqueued = t.Now(), enqueued
		case t.Now()-d.idleSince >= d.policy.CollectAfter.Milliseconds() && (r.MaxCollected == 0 || removed < r.MaxCollected):
			b.log.Info("removing an inactive destination", "destination", name)
			b.remove(t, d)
			removed++
		}
	}
}

// isEmpty reports whether removing the destination would lose nothing: no message, even one on its way to the disk,
// and no subscription.
func (d *target) isEmpty() bool {
	if d.topic != nil {
		return len(d.subscribers) == 0 && d.last.get() == nil
	}
	return d.backlog.isEmpty()
}

// dropOffline deletes the durable subscriptions that have been offline for too long.
func (b *Broker) dropOffline(t *queue.Turn) {
	timeout := b.rules.Load().OfflineTimeout
	if timeout == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for key, s := range b.durables {
		if s.consumers == 0 && t.Now()-s.offlineSince >= timeout.Milliseconds() {
			b.log.Info("deleting a durable subscription that has been offline for too long", "clientId", key.clientID,
				"subscription", key.name, "messages", s.backlog.queue.Counters.Size.Load())
			b.deleteDurable(t, s, "")
		}
	}
}

// slowness is what the housekeeping has seen of a consumer.
type slowness struct {
	checkedAt, since int64
	checks           int
}

var errSlow = errors.New("one of its consumers was too slow")

// abortSlow closes the consumers that their policy finds too slow.
func (b *Broker) abortSlow(t *queue.Turn) {
	b.mu.RLock()
	consumers := b.allConsumers()
	b.mu.RUnlock()
	for _, c := range consumers {
		policy := b.rules.Load().policy(c.members[0]).AbortSlow
		switch {
		case policy == nil || isAdvisory(c.members[0]) || !due(&c.slowness.checkedAt, policy.CheckPeriod, t.Now()):
		case c.way != nil && policy.SpareBridges || !c.tooSlow(policy, t.Now()):
		case policy.Connection:
			c.connection.peer.Close(errSlow)
		default:
			c.abort(t, "it is too slow")
		}
	}
}

func (c *Consumer) tooSlow(policy *AbortSlow, nowMillis int64) bool {
	health := c.queue.Health()
	since, count := health.SlowSince, health.SlowCount
	if s := &c.slowness; policy.ByAcks {
		if policy.MaxSilence < 0 || nowMillis-health.LastAck <= policy.MaxSilence.Milliseconds() || policy.IgnoreIdle && health.InFlight == 0 {
			s.since, s.checks = 0, 0
		} else if s.checks++; s.since == 0 {
			s.since = nowMillis - policy.CheckPeriod.Milliseconds()
		}
		since, count = s.since, s.checks
	}
	return since != 0 && (policy.MaxDuration > 0 && nowMillis-since >= policy.MaxDuration.Milliseconds() ||
		policy.MaxCount > 0 && count >= policy.MaxCount)
}
