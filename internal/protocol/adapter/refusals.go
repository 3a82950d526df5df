package adapter

import (
	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Refusals are the messages that a client has refused within a transaction. The core's transactions know only
// acknowledgements, so these are withheld from other consumers until the commit has succeeded or failed.
type Refusals struct{ list []refusal }

type refusal struct {
	consumer *broker.Consumer
	withheld *queue.Delivery
	cause    string
	failed   bool
}

// Add withholds a message, if it is in flight. With a cause it is to be dead-lettered. Without one it is to go back to
// its queue, and counts as redelivered if failed is set.
func (r *Refusals) Add(t *queue.Turn, c *broker.Consumer, tag queue.Tag, cause string, failed bool) {
	if withheld := c.Withhold(t, tag); withheld != nil {
		r.list = append(r.list, refusal{c, withheld, cause, failed})
	}
}

// Apply carries out the refusals, and calls done when that is durable. It is for the commit.Done of a commit that has
// succeeded: dead-lettering may wait for the disk, so it leaves the core's locks for a goroutine of its own.
func (r *Refusals) Apply(t *queue.Turn, c *core.Connection, done commit.Done) {
	if len(r.list) == 0 {
		done(t, nil)
		return
	}
	c.Go(func(t *queue.Turn) {
		returned := map[bool][]*queue.Delivery{}
		for _, each := range r.list {
			if each.cause != "" {
				each.consumer.RejectWithheld(t, each.withheld, each.cause)
			} else {
				returned[each.failed] = append(returned[each.failed], each.withheld)
			}
		}
		for failed, deliveries := range returned {
			queue.Return(t, deliveries, failed)
		}
		c.Sync(t, done)
	})
}

// Undo puts the messages in flight again, after a rollback. It takes the core's locks, so a commit.Done defers it.
func (r *Refusals) Undo(t *queue.Turn) {
	withheld := make([]*queue.Delivery, len(r.list))
	for i, each := range r.list {
		withheld[i] = each.withheld
	}
	queue.Unclaim(t, withheld)
}
