package network

import (
	"cmp"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/queue"
)

// pace keeps a subscription within a policy's rateLimit. What is over the limit waits, or goes to another consumer.
// The transfers' lock guards it.
type pace struct {
	policy.Rate
	// sent counts the messages of the period that lasts until end.
	sent int
	end  time.Time
	// waking is set while a timer waits for that end.
	waking bool
}

// count notes that a message has been sent, which may begin a period.
func (p *pace) count() {
	if p.Messages == 0 {
		return
	}
	if now := time.Now(); !now.Before(p.end) {
		p.sent, p.end = 0, now.Add(cmp.Or(p.Period, time.Second))
	}
	p.sent++
}

// isWithinRate reports whether another message may be sent. If not, dispatch resumes when the period ends.
// The transfers are locked.
func (s *subscription) isWithinRate() bool {
	p := &s.pace
	if p.Messages == 0 || p.sent < p.Messages || !time.Now().Before(p.end) {
		return true
	}
	if !p.waking {
		p.waking = true
		time.AfterFunc(time.Until(p.end), func() { queue.InTurn(s.resumeAfterPeriod) })
	}
	return false
}

func (s *subscription) resumeAfterPeriod(t *queue.Turn) {
	s.bridge.transfersMu.Lock()
	s.pace.waking = false
	s.bridge.transfersMu.Unlock()
	s.core().Resume(t)
}
