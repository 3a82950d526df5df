package core

import (
	"testing"
	"testing/synctest"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
)

func TestAClientIsCutOffBeforeItHearsOfAnUnknownOutcome(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c, bystander := r.connect("sender"), r.connect("bystander")
		c.send(1, "orders")
		r.disk.set(func(d *disk) { d.full = true })
		wantError(t, c.try(r.message("orders")), failure.ErrLimit)
		must(t, c.reason)

		r.disk.set(func(d *disk) { d.full, d.cutIn, d.cutLate = false, 1, true })
		var reason error
		c.Send(&c.turn, r.message("orders"), broker.SendOptions{}, func(*queue.Turn, error) { reason = c.reason })
		c.rest()
		wantError(t, reason, errPowerCut)
		must(t, bystander.reason)
	})
}

func TestABranchWhosePrepareIsInDoubtIsNotCalledUnknown(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c, manager := r.connect("worker"), r.connect("manager")
		c.send(2, "in")
		id := move(c, true)
		r.disk.set(func(d *disk) { d.cutIn, d.cutLate = 1, true })
		wantError(t, c.do(prepare, id), errPowerCut)
		wantError(t, manager.do(rollback, id), errPowerCut)
		wantError(t, manager.reason, errPowerCut)

		r.restart()
		sameList(t, "the next master's branches", r.connect("manager").inDoubt(), id)
	})
}

// The store stands for one that another master has taken, which this broker finds out only when it next writes.
func TestAMasterThatWasReplacedSettlesNothingFromMemory(t *testing.T) {
	unknown := info.Transaction{XA: true, Global: "unknown"}
	questions := map[string]func(c *client, prepared info.Transaction) error{
		"roll back an unknown branch":  func(c *client, _ info.Transaction) error { return c.do(rollback, unknown) },
		"commit an unknown branch":     func(c *client, _ info.Transaction) error { return c.do(commitPrepared, unknown) },
		"commit one in one phase":      func(c *client, _ info.Transaction) error { return c.do(commitNow, unknown) },
		"prepare an unknown branch":    func(c *client, _ info.Transaction) error { return c.do(prepare, unknown) },
		"roll back an active branch":   func(c *client, _ info.Transaction) error { return c.do(rollback, c.begin(true)) },
		"commit an active branch":      func(c *client, _ info.Transaction) error { return c.do(commitPrepared, c.begin(true)) },
		"prepare a read-only branch":   func(c *client, _ info.Transaction) error { return c.do(prepare, c.begin(true)) },
		"prepare a branch again":       func(c *client, id info.Transaction) error { return c.do(prepare, id) },
		"commit a replay without work": func(c *client, _ info.Transaction) error { return c.do((*Connection).CommitReplayed, c.begin(true)) },
		"recover": func(c *client, _ info.Transaction) error {
			_, err := c.Recover(&c.turn)
			return err
		},
		"unsubscribe": func(c *client, _ info.Transaction) error {
			return c.DeleteSubscription(&c.turn, "unknown", info.Sharing{})
		},
		"look up a subscription": func(c *client, _ info.Transaction) error {
			_, err := c.FindSubscription(&c.turn, "unknown", info.Sharing{})
			return err
		},
	}
	for name, ask := range questions {
		t.Run(name, func(t *testing.T) {
			scenario(t, nil, func(t *testing.T, r *rig) {
				c := r.connect("manager")
				c.send(2, "in")
				id := move(c, true)
				must(t, c.do(prepare, id))
				r.disk.set(func(d *disk) { d.dead = true })
				same(t, "answered as if all were well", ask(c, id) == nil, false)
				wantError(t, c.reason, errPowerCut)
				wantError(t, r.Transactions.ResolveBranch(unknown, false), errPowerCut)
			})
		})
	}
}

// A manager that missed the branch in this list could take it for committed, and delete its decision.
func TestABranchIsListedUntilItsCommitIsStored(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c, manager := r.connect("worker"), r.connect("manager")
		c.send(2, "in")
		id := move(c, true)
		must(t, c.do(prepare, id))
		r.disk.set(func(d *disk) { d.stalled = true })
		listed := make(chan []info.Transaction)
		go func() {
			ids, _ := manager.Recover(&manager.turn) // A failure lists nothing.
			listed <- ids
		}()
		synctest.Wait()
		// The manager's question is stored, and the commit, which came after it, is not.
		wantError(t, c.do(commitPrepared, id), errUnanswered)
		r.disk.completeFirst()
		sameList(t, "while the commit is under way", <-listed, id)

		r.disk.set(func(d *disk) { d.stalled = false })
		synctest.Wait()
		sameList(t, "after the commit", manager.inDoubt())
	})
}

// completeFirst completes the oldest batch that a stalled disk has been given.
func (d *disk) completeFirst() {
	d.set(func(d *disk) {
		d.completer.Complete(d.waiting[0])
		d.waiting = d.waiting[1:]
	})
}
