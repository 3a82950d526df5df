package stomp

import (
	"fmt"
	"slices"

	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// transaction remembers what its ACKs and NACKs named, so that the client may name it again after an ABORT.
type transaction struct {
	id            info.Transaction
	acked, nacked map[*subscription][]unacked
}

// identity is zero for nil, which is no transaction.
func (tx *transaction) identity() info.Transaction {
	if tx == nil {
		return info.Transaction{}
	}
	return tx.id
}

func (tx *transaction) note(s *subscription, taken []unacked, refused bool) {
	notes := tx.acked
	if refused {
		notes = tx.nacked
	}
	notes[s] = append(notes[s], taken...)
}

// hasAcked reports whether the transaction, which may be nil, has acknowledged the message of that key.
func (tx *transaction) hasAcked(s *subscription, key uint64) bool {
	return tx != nil && slices.ContainsFunc(tx.acked[s], func(u unacked) bool { return u.key == key })
}

func restore(notes map[*subscription][]unacked) {
	for s, taken := range notes {
		s.restore(taken)
	}
}

// transactionOf returns the transaction that a frame is part of, or nil.
func (l *link) transactionOf(f *wire.Frame) (*transaction, error) {
	name, found := f.Lookup("transaction")
	if !found {
		return nil, nil
	}
	if tx := l.transactions[name]; tx != nil {
		return tx, nil
	}
	return nil, fmt.Errorf("invalid transaction id: %.100s", name)
}

func (l *link) begin(f *wire.Frame) error {
	name, found := f.Lookup("transaction")
	if !found {
		return missing(f, "transaction")
	}
	if l.transactions[name] != nil {
		return fmt.Errorf("the transaction was already started: %.100s", name)
	}
	id := info.Transaction{Connection: l.id, Local: l.nextNumber()}
	if err := l.connection.Begin(&l.turn, id); err != nil {
		return err
	}
	l.transactions[name] = &transaction{id: id, acked: map[*subscription][]unacked{}, nacked: map[*subscription][]unacked{}}
	l.answer(&l.turn, l.receipt, nil)
	return nil
}

// complete carries out a COMMIT or an ABORT.
func (l *link) complete(f *wire.Frame) error {
	tx, err := l.transactionOf(f)
	if err != nil {
		return err
	}
	if tx == nil {
		return missing(f, "transaction")
	}
	delete(l.transactions, f.Get("transaction"))
	answer := l.pending()
	if f.Command == "ABORT" {
		restore(tx.acked)
		restore(tx.nacked)
		l.connection.Rollback(&l.turn, tx.id, answer)
		return nil
	}
	l.commit(tx, answer)
	return nil
}

// commit carries out the NACKs only once the rest has been committed, as that may fail.
func (l *link) commit(tx *transaction, answer commit.Done) {
	var refusals adapter.Refusals
	for s, taken := range tx.nacked {
		for _, u := range taken {
			refusals.Add(&l.turn, s.core, u.tag, nackCause, false)
		}
	}
	l.connection.Commit(&l.turn, tx.id, func(t *queue.Turn, err error) {
		if err == nil {
			refusals.Apply(t, l.connection, answer)
			return
		}
		restore(tx.acked)
		restore(tx.nacked)
		t.Defer(refusals.Undo)
		answer(t, err)
	})
}
