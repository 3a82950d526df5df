package userlimit

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/security"
)

// usualShares is how many shares a send can check without allocating.
const usualShares = 4

// rate is a leaky bucket that holds one second's messages. A transaction passes whole if there is room for one message,
// and later sends wait for the excess to leak away.
type rate struct {
	perSecond int64

	mu    sync.Mutex // guards what follows
	level float64
	at    time.Time
}

// add returns the level after so many more messages.
func (r *rate) add(messages int) float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	leaked := now.Sub(r.at).Seconds() * float64(r.perSecond)
	r.level, r.at = max(r.level-leaked, 0)+float64(messages), now
	return r.level
}

// used returns the messages that still count. r may be nil.
func (r *rate) used() int64 {
	if r == nil {
		return 0
	}
	return int64(math.Ceil(r.add(0)))
}

// AdmitSends implements broker.Limiter.
func (l *Limiter) AdmitSends(by *security.Principal, first *message.Message, count int) error {
	t := l.table.Load()
	if t == nil {
		return nil
	}
	shares := t.appendShares(make([]*share, 0, usualShares), by)
	shares = slices.DeleteFunc(shares, func(s *share) bool { return s.rate == nil })
	for _, s := range shares {
		if s.rate.used() >= s.rate.perSecond {
			return l.limitOf(s, first)
		}
	}
	for _, s := range shares {
		s.rate.add(count)
	}
	return nil
}

func (l *Limiter) limitOf(s *share, m *message.Message) *quota.Limit {
	reached := &quota.Limit{
		Reached:     quota.Reached{Bound: quota.Bound{Setting: quota.SendRateSetting, Owner: s.String(), Bytes: s.rate.perSecond, Of: s}, Used: s.rate.used},
		Destination: m.Destination.Clone(), Policy: l.broker.Rules().Policy(m.Destination), Account: &l.broker.Quota.Unattributed,
	}
	if d := l.broker.Lookup(m.Destination); d != nil {
		reached.Account = &d.Account
	}
	return reached
}
