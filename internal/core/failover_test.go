package core

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/txn"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

var sharedBranch = info.Transaction{XA: true, Global: "shared"}

// workIn does a client's part of the branch.
func (c *client) workIn(id info.Transaction, m *message.Message) {
	must(c.rig.tb, c.Begin(&c.turn, id))
	must(c.rig.tb, c.post(m, id).err())
	must(c.rig.tb, c.do((*Connection).End, id))
}

// replay does it again, for a protocol that has no doubts of its own.
func (c *client) replay(id info.Transaction, m *message.Message) {
	_, err := c.Replay(&c.turn, id)
	must(c.rig.tb, err)
	c.SetDoubt(id, nil)
	c.workIn(id, m)
}

func TestASharedBranchCommitsWholeOrNotAtAll(t *testing.T) {
	for name, test := range map[string]struct {
		restarts bool
		replays  []string
		commits  bool
	}{
		"both connections are cut, and both replay": {false, []string{"a", "b"}, true},
		"both connections are cut, and one replays": {false, []string{"a"}, false},
		"the broker restarts, and one replays":      {true, []string{"a"}, false},
		"the broker restarts, and both replay":      {true, []string{"a", "b"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, nil, func(t *testing.T, r *rig) {
				a, b := r.connect("a"), r.connect("b")
				sends := map[string]*message.Message{"a": r.message("q"), "b": r.message("q")}
				a.workIn(sharedBranch, sends["a"])
				b.workIn(sharedBranch, sends["b"])
				a.disconnect()
				b.disconnect()
				if test.restarts {
					r.restart()
				}
				var c *client
				for _, name := range test.replays {
					c = r.connect(name)
					c.replay(sharedBranch, sends[name])
				}
				if err := c.do(commitNow, sharedBranch); test.commits {
					must(t, err)
					sameList(t, "the queue", r.browse("q"), 1, 2)
				} else {
					wantError(t, err, failure.ErrRolledBack)
					sameList(t, "the queue", r.browse("q"))
				}
			})
		})
	}
}

func TestJoiningABranchWhoseWorkWentWithItsConnectionDoesNotCommitTheRest(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		a, b := r.connect("a"), r.connect("b")
		a.workIn(sharedBranch, r.message("q"))
		a.disconnect()
		b.workIn(sharedBranch, r.message("q"))
		wantError(t, b.do(prepare, sharedBranch), failure.ErrRolledBack)
		r.wantNothingHeld()
	})
}

func TestBranchesThatLostNothingCommitAfterARestart(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		m, own := r.message("q"), info.Transaction{XA: true, Global: "own"}
		r.connect("a").workIn(own, m)
		r.restart()
		a := r.connect("a")
		a.replay(own, m)
		must(t, a.do(commitNow, own))
		// A protocol may take a new branch for a replayed one.
		a.replay(sharedBranch, r.message("q"))
		r.connect("b").replay(sharedBranch, r.message("q"))
		must(t, a.do(commitNow, sharedBranch))
		sameList(t, "the queue", r.browse("q"), 1, 2, 3)
	})
}

func TestAskingWhetherABranchWasSharedDoesNotMakeItSo(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		m, own := r.message("q"), info.Transaction{XA: true, Global: "own"}
		var a *client
		for range 4 {
			r.restart()
			a = r.connect("a")
			a.replay(own, m)
			must(t, a.Doubt(&a.turn, own))
		}
		must(t, a.do(commitNow, own))
		sameList(t, "the queue", r.browse("q"), 1)
	})
}

func TestAReplayHasConsumedNothingOnlyIfThisBrokerSawThat(t *testing.T) {
	for _, xa := range []bool{false, true} {
		scenario(t, nil, func(t *testing.T, r *rig) {
			c := r.connect("c")
			c.consume("in", 1)
			id := c.begin(xa)
			failOver := func() bool {
				c.disconnect()
				c = r.connect("c")
				consumedNothing, err := c.Replay(&c.turn, id)
				must(t, err)
				c.consume("in", 1)
				return consumedNothing
			}
			same(t, "with an idle consumer", failOver(), true)
			c.send(1, "in")
			same(t, "with a message in flight", failOver(), false)

			id = c.begin(xa)
			r.restart()
			r.connect("drain").consume("in", 1).drain()
			same(t, "after a restart", failOver(), false)
			same(t, "after a restart and another cut", failOver(), false)
		})
	}
}

func TestAReplayOfATransactionThatHadAcknowledgedIsRolledBack(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c, m := r.connect("c"), r.message("out")
		c.send(1, "in")
		consumer, id := c.consume("in", 1), c.begin(true)
		consumer.acknowledge(id, consumer.take()...)
		c.workIn(id, m)
		c.disconnect()
		c = r.connect("c")
		c.replay(id, m)
		wantError(t, c.do(prepare, id), txn.ErrLostAck)
		sameList(t, "in", r.browse("in"), 2)
		sameList(t, "out", r.browse("out"))
	})
}
