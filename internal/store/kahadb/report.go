package kahadb

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// report tells the visitor what the replay has left. A transaction that is not prepared is rolled back.
func (b *backlogs) report(outcomes decisions) error {
	open := slices.SortedFunc(maps.Keys(b.transactions), func(x, y transactionID) int {
		return b.transactions[x].operations[0].at.compare(b.transactions[y].operations[0].at)
	})
	for _, id := range open {
		switch tx := b.transactions[id]; {
		case !tx.prepared:
		case outcomes != nil && id.Format == localFormat:
			if outcomes[id.XID] {
				b.commit(tx, never)
			}
		default:
			if err := b.reportBranch(id.XID, tx); err != nil {
				return err
			}
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(b.byName), func(x, y Destination) int { return cmp.Compare(x.Name, y.Name) }) {
		if err := b.reportBacklog(b.byName[name]); err != nil {
			return err
		}
	}
	return nil
}

func (b *backlogs) reportBranch(id XID, tx *transaction) error {
	if err := b.visitor.Branch(id); err != nil {
		return err
	}
	for _, op := range tx.operations {
		if op.typ == typeAdd {
			c, err := b.message(op.at)
			if err == nil {
				err = b.visitor.PreparedSend(c.bytes[4], op.in, id)
			}
			if err != nil {
				return err
			}
		} else if bl := b.byName[op.in]; bl != nil && bl.byKey[op.key] != nil {
			put(&bl.byKey[op.key].prepared, op.id, &id)
		}
	}
	return nil
}

func (b *backlogs) reportBacklog(bl *backlog) (err error) {
	for _, r := range bl.readers {
		if bl.Topic {
			err = b.visitor.Subscription(r.key, r.frame)
		} else {
			err = b.visitor.Queue(bl.Name)
		}
		if err != nil {
			return err
		}
	}
	var awaiting []*reader
	err = b.walkMessages(bl, func(sequence int64, text []byte, at location) error {
		id := b.digestOf(text)
		position, added := bl.positions[id]
		at = cmp.Or(bl.updated[id], at)
		if added {
			at = bl.added[position]
		}
		awaiting = awaiting[:0]
		for _, r := range bl.readers {
			if added && r.added.CheckedRemove(position) || r.awaitsIndexed(sequence, id) {
				awaiting = append(awaiting, r)
			}
		}
		return b.reportMessage(bl, text, at, awaiting)
	})
	for position := 0; position < len(bl.added) && err == nil; position++ {
		awaiting = awaiting[:0]
		for _, r := range bl.readers {
			if r.added.Contains(uint32(position)) {
				awaiting = append(awaiting, r)
			}
		}
		err = b.reportMessage(bl, nil, bl.added[position], awaiting)
	}
	return err
}

// reportMessage is given the id only for a message of the index.
func (b *backlogs) reportMessage(bl *backlog, id []byte, at location, awaiting []*reader) error {
	if len(awaiting) == 0 {
		return nil
	}
	c, err := b.message(at)
	if err == nil && id != nil && !bytes.Equal(id, c.bytes[3]) {
		err = damaged("%s has another message", at)
	}
	if errors.Is(err, ErrDamaged) && !b.stoppedCleanly() && at.follows(b.last) && at.follows(b.indexed) {
		b.visitor.Remark(fmt.Sprintf("the message %q in %s is left out: ActiveMQ ended before it had written it", id, bl))
		return nil
	}
	if err != nil {
		return b.damage(fmt.Errorf("the message %q in %s is lost: %w", id, bl, err))
	}
	b.debts = b.debts[:0]
	for _, r := range awaiting {
		b.debts = append(b.debts, Debt{Subscription: r.key})
		if r.prepared != nil {
			b.debts[len(b.debts)-1].AckedBy = r.prepared[b.digestOf(c.bytes[3])]
		}
	}
	return b.visitor.Message(c.bytes[4], bl.Destination, b.debts)
}

// message returns the add or update at a location. It is valid until the next call.
func (r *reading) message(at location) (*command, error) {
	c, err := r.commandAt(at)
	if err == nil && c.typ != typeAdd && c.typ != typeUpdate {
		err = damaged("%s has no message", at)
	}
	return c, err
}

func (r *reading) commandAt(at location) (*command, error) {
	record, err := r.journal.record(at)
	if err == nil {
		err = r.command.parse(record, at)
	}
	return &r.command, err
}
