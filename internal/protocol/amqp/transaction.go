package amqp

import (
	"encoding/binary"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// transactionIDBytes is the size of the id that a client knows a transaction by, which is its number.
const transactionIDBytes = 8

// transaction is a local transaction, which lasts no longer than the link that declared it.
type transaction struct {
	coordinator *inbound
	number      int64
	// settled and unsettled are the deliveries that it has an outcome for, by what the client did with them.
	settled   []delivery
	unsettled map[deliveryKey]enlisted
	// refusals are its outcomes other than accepted, which take effect once it has committed.
	refusals adapter.Refusals
}

// enlisted is a delivery and the outcome that the commit settles it with.
type enlisted struct {
	delivery
	state wire.State
}

type deliveryKey struct {
	session *session
	id      uint32
}

// coreID returns the broker's id for the transaction, which may be nil.
func (tx *transaction) coreID() info.Transaction {
	if tx == nil {
		return info.Transaction{}
	}
	return info.Transaction{Connection: tx.coordinator.id, Local: tx.number}
}

// transaction finds an open transaction. It returns nil for a nil id.
func (c *connection) transaction(id []byte) (*transaction, error) {
	var tx *transaction
	if len(id) == transactionIDBytes {
		tx = c.transactions[binary.BigEndian.Uint64(id)]
	}
	if tx == nil && id != nil {
		return nil, refuse(unknownID, "the transaction %.16x is not open", id)
	}
	return tx, nil
}

// coordinate carries out a message to the coordinator.
func (in *inbound) coordinate(payload []byte) {
	control, err := wire.DecodeControl(payload)
	var tx *transaction
	if err == nil {
		tx, err = in.transaction(control.Transaction)
	}
	switch {
	case err != nil:
	case control.Distributed:
		err = refuse(notImplemented, "only local transactions are supported")
	case tx == nil:
		tx = &transaction{coordinator: in, number: in.number(), unsettled: map[deliveryKey]enlisted{}}
		if err = in.core.Load().Begin(&in.turn, tx.coreID()); err == nil {
			in.transactions[uint64(tx.number)] = tx
			in.answer(wire.State{Outcome: wire.Declared, Transaction: binary.BigEndian.AppendUint64(nil, uint64(tx.number))})(&in.turn, nil)
			return
		}
	case control.Fail:
		tx.rollBack()
	default:
		tx.commit(in.answer(wire.State{Outcome: wire.Accepted}))
		return
	}
	in.answer(wire.State{Outcome: wire.Accepted})(&in.turn, err)
}

// enlist makes the outcome of a delivery part of a transaction.
func (s *session) enlist(state *wire.State, d delivery, settled bool) {
	tx, err := s.transaction(state.Transaction)
	if err != nil {
		d.link.fail(&s.turn, err)
		return
	}
	key := deliveryKey{s, d.id}
	if _, repeated := tx.unsettled[key]; repeated {
		return
	}
	if state.Outcome == wire.Accepted {
		d.accept(&s.turn, tx.coreID())
	} else {
		tx.refusals.Add(&s.turn, d.link.consumer, d.tag, d.deadLetterCause(state), failed(state))
	}
	if settled {
		tx.settled = append(tx.settled, d)
	} else {
		tx.unsettled[key] = enlisted{d, wire.State{Outcome: state.Outcome, Failed: state.Failed, Undeliverable: state.Undeliverable}}
	}
}

func (tx *transaction) commit(answer func(*queue.Turn, error)) {
	c := tx.coordinator
	delete(c.transactions, uint64(tx.number))
	c.core.Load().Commit(&c.turn, tx.coreID(), func(t *queue.Turn, err error) {
		if err != nil {
			t.Defer(func(t *queue.Turn) {
				tx.undo(t, func(d delivery) { d.link.consumer.Release(t, queue.One(d.tag), true) })
				answer(t, err)
			})
			return
		}
		for _, d := range tx.unsettled {
			d.link.find(nil, d.id, d.id, true)
			c.reply(t, output{link: d.link.link, body: &wire.Disposition{First: d.id, Last: d.id, Settled: true, State: d.state}})
		}
		tx.refusals.Apply(t, c.core.Load(), answer)
	})
}

func (tx *transaction) rollBack() {
	c := tx.coordinator
	delete(c.transactions, uint64(tx.number))
	// A local transaction that is open rolls back at once, and cannot fail to.
	c.core.Load().Rollback(&c.turn, tx.coreID(), func(*queue.Turn, error) {})
	tx.undo(&c.turn, delivery.retry)
}

// undo follows a rollback. The client still holds what it has not settled; the rest has to be sent again.
func (tx *transaction) undo(t *queue.Turn, resend func(delivery)) {
	tx.refusals.Undo(t)
	for _, d := range tx.settled {
		resend(d)
	}
	for _, d := range tx.unsettled {
		if len(d.link.find(nil, d.id, d.id, false)) == 0 {
			resend(d.delivery)
		}
	}
}

func (in *inbound) rollBackAll() {
	for _, tx := range in.transactions {
		if tx.coordinator == in {
			tx.rollBack()
		}
	}
}
