package txn

import (
	"cmp"

	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
)

// This file keeps a master that is being replaced from misleading a transaction manager.
//
// The manager forgets a branch once it hears that the branch is unknown, read-only or rolled back. Memory alone cannot
// tell that: a prepare that failed here may be stored all the same, and another master may have prepared the branch since.
// So each answer about a branch that is not the outcome of a stored batch waits for an empty one. If that fails, the
// connection is closed unanswered, and the manager asks the next master.

// Verify gives done an outcome that was read from memory, once the store has shown that it is still this broker's.
func (c *Client) Verify(t *queue.Turn, outcome error, done commit.Done) {
	c.connection.Sync(t, func(t *queue.Turn, err error) { done(t, cmp.Or(err, outcome)) })
}

// verifying returns a Done that verifies each outcome. As a Done may run under a lock, it defers that.
func (c *Client) verifying(done commit.Done) commit.Done {
	return func(t *queue.Turn, outcome error) {
		t.Defer(func(t *queue.Turn) { c.Verify(t, outcome, done) })
	}
}

// verifyingFailure is verifying for a step whose success comes from the store. A local transaction needs none of this,
// as no master keeps it for the next.
func (c *Client) verifyingFailure(id info.Transaction, done commit.Done) commit.Done {
	if !id.XA {
		return done
	}
	return func(t *queue.Turn, err error) {
		if err != nil {
			c.verifying(done)(t, err)
		} else {
			done(t, nil)
		}
	}
}
