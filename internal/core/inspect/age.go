package inspect

import (
	"errors"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/store"
)

// readingTime bounds how long one pass over all backlogs reads the store. What it has read is remembered, so after a
// restart each pass gets further.
const readingTime = time.Second

// Age is how long ago a backlog's oldest message reached the broker. It is 0 if there is none.
type Age struct {
	Duration time.Duration
	// Known is clear if that message has not been read.
	Known bool
}

// ages is one pass over backlogs.
type ages struct {
	now time.Time
	// storeIsAway is set once a read has failed, so that no other waits in vain.
	storeIsAway bool
}

func (a *ages) of(bl *broker.Backlog) Age {
	if bl.Queue.Counters.Size.Load() == 0 {
		return Age{Known: true}
	}
	millis, err := bl.Queue.Oldest(!a.storeIsAway && time.Since(a.now) < readingTime)
	if errors.Is(err, store.ErrAway) {
		a.storeIsAway = true
	}
	if err != nil || millis <= 0 {
		return Age{Known: err == nil}
	}
	return Age{max(a.now.Sub(time.UnixMilli(millis)), 0).Truncate(time.Millisecond), true}
}

// SubscriptionAges visits the durable subscriptions that are wanted, in no order. It may read the oldest message of each.
func (in *Inspector) SubscriptionAges(wanted func(*SubscriptionState) bool, visit func(*SubscriptionState, Age)) {
	var states []SubscriptionState
	var backlogs []*broker.Backlog
	r := in.broker.RLock()
	for s := range r.Durables() {
		states, backlogs = append(states, subscriptionState(s)), append(backlogs, s.Backlog)
	}
	r.RUnlock()
	pass := ages{now: time.Now()}
	for i, bl := range backlogs {
		if wanted(&states[i]) {
			visit(&states[i], pass.of(bl))
		}
	}
}
