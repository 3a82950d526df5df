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
	// inDoubt, unless it is empty, names a branch that may be prepared. It is to be committed if that was confirmed.
	inDoubt  string
	promised bool
	// prepared counts the confirmed prepares, and recovered those that outlasted their connections.
	prepared, recovered int
}

// move takes messages from the first queue to the second in transactions, until it has moved the last.
func (s *session) move(last Label) error {
	if err := s.recoverBranch(); err != nil {
		return err
	}
	consumer, err := s.conn.Subscribe(info.Consumer{Destination: destination.Parse(firstQueue, destination.Queue), Prefetch: 200, Exclusive: true})
	for moved := []Label(nil); err == nil && !slices.Contains(moved, last); {
		moved, err = s.moveSome(consumer, last)
	}
	return err
}

// recoverBranch completes the branch that an earlier connection has left. The broker does not know one that was completed,
// or never prepared. If it has forgotten a promise, the messages come again, and the history has them consumed twice.
func (s *session) recoverBranch() error {
	if s.inDoubt == "" {
		return nil
	}
	branch := s.conn.Branch(s.inDoubt)
	complete := branch.Rollback
	if s.promised {
		complete = branch.CommitPrepared
	}
	err := complete()
	if err != nil && !isRefusal(err, "has not been started") {
		return err
	}
	if err == nil && s.promised {
		s.recovered++
	}
	s.inDoubt = ""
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
		s.inDoubt, s.promised = global, err == nil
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
		s.inDoubt = ""
	}
	return err
}
