package soak

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
)

// branch is an XA branch, as its transaction manager knows it.
type branch struct {
	global string
	// prepared is set once the broker has confirmed the first phase. Without that, the branch is to be rolled back.
	prepared bool
	// onCommit is set if the branch is to commit. It tells the ledger, just before the broker is first asked.
	onCommit func()
	// asked is set once the second phase has been asked for, so the branch may have gone.
	asked bool
	// since is the number of the next message when its client left it in doubt.
	since int64
}

// id returns the name that the API has for the branch.
func (b *branch) id() string { return fmt.Sprintf("1:%x:%x", b.global, "1") }

// complete asks for the second phase.
func (b *branch) complete(conn *client.Conn) error {
	isFirst := !b.asked
	b.asked = true
	if b.onCommit == nil {
		return conn.Branch(b.global).Rollback()
	}
	if isFirst {
		b.onCommit()
	}
	return conn.Branch(b.global).CommitPrepared()
}

// coordinator is the transaction manager. It has the branches that their clients have left in doubt.
type coordinator struct {
	mutex   sync.Mutex // guards the fields below
	begun   int
	inDoubt map[*branch]bool
}

func (c *coordinator) newBranch() *branch {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.begun++
	return &branch{global: strconv.Itoa(c.begun)}
}

func (c *coordinator) setInDoubt(b *branch, isInDoubt bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if isInDoubt {
		c.inDoubt[b] = true
	} else {
		delete(c.inDoubt, b)
	}
}

func (c *coordinator) allInDoubt() []*branch {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Collect(maps.Keys(c.inDoubt))
}

// begin starts a transaction, which is sometimes a branch.
func (a *actor) begin(p *protocol, l link, mayBranch bool) (*branch, error) {
	if !mayBranch || !p.can(useXA) || a.oneIn(3) {
		return nil, l.(transactor).begin()
	}
	b := a.coordinator.newBranch()
	return b, l.(*openWireLink).beginBranch(b.global)
}

// commitInTwoPhases prepares a branch. Then it commits it, rolls it back, or dies and leaves either to recovery.
// It returns nil only after a commit.
func (a *actor) commitInTwoPhases(p *protocol, l link, b *branch, onCommit func()) (err error) {
	via, isComplete := l.(*openWireLink), false
	defer func() {
		if !isComplete {
			b.since = a.ledger.present()
			a.coordinator.setInDoubt(b, true)
		}
	}()
	if err := via.prepare(b.global); err != nil {
		return err
	}
	a.count(p, "prepared", 1)
	b.prepared = true
	if !a.oneIn(10) {
		b.onCommit = onCommit
	}
	if a.oneIn(8) {
		return errDying
	}
	if err := b.complete(via.conn); err != nil {
		return err
	}
	isComplete = true
	if b.onCommit == nil {
		return errDying // What it has acknowledged would stay with the session.
	}
	return nil
}

// recoverBranches completes those in doubt that the broker lists, over a new connection. One whose client got no answer
// is looked for until the ledger forgets its round, as the broker may still be at work on it.
func (s *soak) recoverBranches() {
	inDoubt := s.coordinator.allInDoubt()
	if len(inDoubt) == 0 {
		return
	}
	listed := query[admin.List[admin.Transaction]](s.broker, "/transactions?limit=1000").Items
	inDoubt = slices.DeleteFunc(inDoubt, func(b *branch) bool {
		isListed := slices.ContainsFunc(listed, func(tx admin.Transaction) bool { return tx.ID == b.id() })
		switch {
		case isListed:
		case b.prepared && !b.asked:
			s.must(fmt.Errorf("%w: the prepared branch %s", errLost, b.id()))
		case s.ledger.hasForgotten(b.since):
			s.coordinator.setInDoubt(b, false)
		}
		return !isListed
	})
	if len(inDoubt) == 0 {
		return
	}
	s.visitByOpenWire(func(l *openWireLink) error {
		for _, b := range inDoubt {
			mayBeUnderWay := b.asked
			if err := b.complete(l.conn); err == nil {
				s.coordinator.setInDoubt(b, false)
				s.count(l.protocol, "recovered", 1)
			} else if !mayBeUnderWay || !isGoneOrBusy(err) {
				return err
			}
		}
		return nil
	})
}

// isGoneOrBusy reports whether an error is XAER_NOTA or XAER_PROTO.
func isGoneOrBusy(err error) bool {
	return strings.Contains(err.Error(), "xaErrorCode:-4") || strings.Contains(err.Error(), "xaErrorCode:-6")
}
