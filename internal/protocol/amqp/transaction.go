package amqp

import (
	"encoding/binary"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// transactionIDBytes is the size of the id that a client knows a transaction by, which is its number.
const transactionIDBytes = 8

// transaction is a local transaction, which lasts no longer than the link that declared it.
type transaction struct {
	coordinator *inbound
	number      int64
	// settled and unsettled are the deliveries that it has accepted, by what the client did with them.
	settled   []delivery
	unsettled map[deliveryKey]delivery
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
		tx = &transaction{coordinator: in, number: in.number(), unsettled: map[deliveryKey]delivery{}}
		if err = in.core.Load().Begin(tx.coreID()); err == nil {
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

// acceptIn makes the acceptance of a delivery part of a transaction.
func (s *session) acceptIn(id []byte, d delivery, settled bool) {
	tx, err := s.transaction(id)
	if err != nil {
		d.link.fail(&s.turn, err)
		return
	}
	key := deliveryKey{s, d.id}
	if _, repeated := tx.unsettled[key]; repeated {
		return
	}
	if d.accept(&s.turn, tx.coreID()); settled {
		tx.settled = append(tx.settled, d)
	} else {
		tx.unsettled[key] = d
	}
}

func (tx *transaction) commit(answer func(*queue.Turn, error)) {
	c := tx.coordinator
	delete(c.transactions, uint64(tx.number))
	c.core.Load().Commit(&c.turn, tx.coreID(), func(t *queue.Turn, err error) {
		if err != nil {
			t.Defer(func(t *queue.Turn) {
				tx.undo(func(d delivery) { d.link.consumer.Release(t, queue.One(d.mark), true) })
				answer(t, err)
			})
			return
		}
		for _, d := range tx.unsettled {
			d.link.find(nil, d.id, d.id, true)
			settled := &wire.Disposition{First: d.id, Last: d.id, Settled: true, State: wire.State{Outcome: wire.Accepted}}
			c.reply(t, output{link: d.link.link, body: settled})
		}
		answer(t, nil)
	})
}

func (tx *transaction) rollBack() {
	c := tx.coordinator
	delete(c.transactions, uint64(tx.number))
	// A local transaction that is open rolls back at once, and cannot fail to.
	c.core.Load().Rollback(&c.turn, tx.coreID(), func(*queue.Turn, error) {})
	tx.undo(delivery.retry)
}

// undo follows a rollback. The client still holds what it has not settled; the rest has to be sent again.
func (tx *transaction) undo(resend func(delivery)) {
	for _, d := range tx.settled {
		resend(d)
	}
	for _, d := range tx.unsettled {
		if len(d.link.find(nil, d.id, d.id, false)) == 0 {
			resend(d)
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
