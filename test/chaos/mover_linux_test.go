package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
)

// mover is what the consumer remembers from one connection to the next, as a transaction manager's log would.
// Every second transaction of its is an XA branch, which it commits in two phases.
type mover struct {
	transactions int
	// promised, unless it is empty, names a branch whose prepare was confirmed, and whose commit was not.
	promised string
	// abandoned are the branches whose prepare was not confirmed.
	abandoned []abandonedBranch
	// prepared counts the confirmed prepares, and recovered those that outlasted their connections.
	prepared, recovered int
	// inDoubt counts the prepares that were not confirmed.
	inDoubt int
}

type abandonedBranch struct {
	name string
	// term is that in which it was to be prepared.
	term uint64
}

// move takes messages from the first queue to the second in transactions, until it has moved the last.
func (s *session) move(last Label) error {
	if err := s.commitPromised(); err != nil {
		return err
	}
	if err := s.rollBackAbandoned(); err != nil {
		return err
	}
	consumer, err := s.conn.Subscribe(info.Consumer{Destination: destination.Parse(firstQueue, destination.Queue), Prefetch: 200, Exclusive: true})
	for moved := []Label(nil); err == nil && !slices.Contains(moved, last); {
		moved, err = s.moveSome(consumer, last)
	}
	return err
}

// unknownBranch is what the broker says of one that was completed, or never prepared.
const unknownBranch = "has not been started"

// commitPromised completes the branch that an earlier connection has left. If the broker has forgotten it, the messages
// come again, and the history has them consumed twice.
func (s *session) commitPromised() error {
	if s.promised == "" {
		return nil
	}
	err := s.conn.Branch(s.promised).CommitPrepared()
	if err == nil {
		s.recovered++
	} else if !isRefusal(err, unknownBranch) {
		return err
	}
	s.promised = ""
	return nil
}

// rollBackAbandoned forgets a branch at the first answer. If the branch is prepared all the same, its messages stay
// there, and the history has them lost. The first release may not know one that its successor finds stored, so while
// that may be answering, each is rolled back until a later leader has answered too.
func (s *session) rollBackAbandoned() error {
	trusted := s.allCurrent.Load()
	for _, branch := range s.abandoned {
		if err := s.conn.Branch(branch.name).Rollback(); err != nil && !isRefusal(err, unknownBranch) {
			return err
		}
	}
	s.abandoned = slices.DeleteFunc(s.abandoned, func(branch abandonedBranch) bool { return trusted || branch.term < s.server.term })
	return nil
}

func (s *session) moveSome(consumer *client.Consumer, last Label) (taken []Label, err error) {
	d, err := consumer.Receive(s.ctx)
	if err != nil {
		return nil, err
	}
	s.transactions++
	twoPhases, global := s.transactions%2 == 0, fmt.Sprint("move-", s.transactions)
	branch := s.conn.Branch(global)
	tx := branch.Transaction
	if twoPhases {
		err = branch.Begin()
	} else {
		tx, err = s.conn.Begin()
	}
	gathering, cancel := context.WithTimeout(s.ctx, rest)
	defer cancel()
	for err == nil && d != nil {
		label := labelOf(d)
		taken, s.moves = append(taken, label), s.moves+1
		err = errors.Join(tx.Acknowledge(d), tx.Send(s.content(secondQueue, s.moves, label)))
		if d = nil; label != last && len(taken) < 50 {
			d, _ = consumer.Receive(gathering) // The commit finds out whether the connection has ended.
		}
	}
	o := s.begin(Move, taken...)
	switch {
	case err != nil:
	case twoPhases:
		err = branch.Prepare()
		if err == nil {
			s.promised = global
		} else {
			s.inDoubt++
			s.abandoned = append(s.abandoned, abandonedBranch{global, s.server.term})
		}
	default:
		err = tx.Commit()
	}
	s.record(o, err)
	if err != nil {
		return taken, err
	}
	s.heard()
	if twoPhases {
		err = s.secondPhase(branch)
	}
	return taken, err
}

// secondPhase comes after a rest, so that faults find branches prepared.
func (s *session) secondPhase(branch client.Branch) error {
	s.prepared++
	time.Sleep(rest)
	err := branch.CommitPrepared()
	if err == nil {
		s.promised = ""
	}
	return err
}
