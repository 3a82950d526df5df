package admin

import (
	"context"
	"time"

	"github.com/godwit-mq/godwit/internal/queue"
)

// Count is how many messages an operation on a Selection would find now.
type Count struct {
	// Waiting counts those that it would act on, and InFlight those that it would leave with their consumers.
	Waiting  int64 `json:"waiting"`
	InFlight int64 `json:"inFlight"`
	// Total is the size of the backlog. Partial is set if only Scanned of them could be examined in time.
	Total   int64 `json:"total"`
	Scanned int64 `json:"scanned"`
	Partial bool  `json:"partial"`
}

// countingTime is how long Count goes on.
const countingTime = 5 * time.Second

// Count counts the selected messages of a backlog, or all if the selection has no condition. It changes nothing.
func (a *Admin) Count(ctx context.Context, from Backlog, which Selection) (Count, error) {
	f, err := newFilter(which)
	if err != nil {
		return Count{}, err
	}
	backlog, err := a.backlog("count", from)
	if err != nil {
		return Count{}, err
	}
	if which.Damaged {
		f.narrow(backlog.Damaged())
	}
	c, start := Count{Total: backlog.Size()}, time.Now()
	err = each(ctx, backlog, queue.Scope{Only: f.keys, KeysOnly: !f.needsMessages(), InFlight: true}, func(l queue.Listed) bool {
		c.Partial = time.Since(start) > countingTime
		if c.Partial {
			return false
		}
		c.Scanned++
		switch {
		case !f.selects(l):
		case l.Consumer != nil:
			c.InFlight++
		default:
			c.Waiting++
		}
		return !f.exhausted()
	})
	if f.byContent() {
		a.recordReading("count", from.String(), int(c.Waiting+c.InFlight))
	}
	return c, err
}
