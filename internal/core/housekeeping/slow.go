package housekeeping

import (
	"errors"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/queue"
)

var errSlow = errors.New("one of its consumers was too slow")

// slowness is what the checks have seen of a consumer.
type slowness struct {
	checkedAt int64
	// silentSince is when it was first found not to acknowledge, and silentChecks how many checks have found that.
	silentSince  int64
	silentChecks int
}

// abortSlow closes the consumers that their policy finds too slow.
func (h *Housekeeper) abortSlow(t *queue.Turn) {
	r := h.broker.RLock()
	consumers := r.Consumers()
	r.RUnlock()
	before := h.slowness
	h.slowness = map[*broker.Consumer]slowness{}
	for _, c := range consumers {
		p, seen := h.broker.Rules().Policy(c.Members[0]).AbortSlow, before[c]
		if p == nil || c.Members[0].IsAdvisory() || c.Forwarding != nil && p.SpareBridges {
			continue
		}
		wasSilent := seen.silentChecks > 0
		tooSlow := isDue(seen.checkedAt, p.CheckPeriod, t.Now()) && seen.check(c.Queue.Health(), p, t.Now())
		if !wasSilent && seen.silentChecks > 0 {
			h.broker.Emit(t, broker.Event{Kind: broker.SlowConsumer, Where: c.Info().Destination, Consumer: c})
		}
		switch {
		case !tooSlow:
		case p.Connection:
			c.Connection.Peer.Close(errSlow)
		default:
			c.Abort(t, "it is too slow")
		}
		h.slowness[c] = seen
	}
}

// check reports whether the consumer is too slow.
func (s *slowness) check(health queue.Health, p *policy.AbortSlow, nowMillis int64) bool {
	s.checkedAt = nowMillis
	since, count := health.SlowSince, health.SlowCount
	if p.ByAcks {
		if p.MaxSilence < 0 || nowMillis-health.LastAck <= p.MaxSilence.Milliseconds() || p.IgnoreIdle && health.InFlight == 0 {
			s.silentSince, s.silentChecks = 0, 0
			return false
		}
		if s.silentChecks == 0 {
			s.silentSince = nowMillis - p.CheckPeriod.Milliseconds()
		}
		s.silentChecks++
		since, count = s.silentSince, s.silentChecks
	}
	return since != 0 && (p.MaxDuration > 0 && nowMillis-since >= p.MaxDuration.Milliseconds() || p.MaxCount > 0 && count >= p.MaxCount)
}
