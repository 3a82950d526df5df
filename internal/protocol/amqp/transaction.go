package amqp

import (
	"encoding/binary"

	"github.com/godwit-mq/godwit/internal/core/broker"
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
	// settled and unsettled are the deliveries that it has an outcome for, by what the client did with them.
	settled   []delivery
	unsettled map[deliveryKey]enlisted
	// refusals are its outcomes other than accepted, which take effect once it has committed.
	refusals []refusal
}

// enlisted is a delivery and the outcome that the commit settles it with.
type enlisted struct {
	delivery
	state wire.State
}

// refusal is a message that is dead-lettered, or without a cause goes back to its queue.
type refusal struct {
	consumer *broker.Consumer
	withheld *queue.Delivery
	cause    string
	failed   bool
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
	} else if withheld := d.link.consumer.Withhold(&s.turn, d.mark); withheld != nil {
		tx.refusals = append(tx.refusals, refusal{d.link.consumer, withheld, d.deadLetterCause(state), failed(state)})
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
				tx.undo(t, func(d delivery) { d.link.consumer.Release(t, queue.One(d.mark), true) })
				answer(t, err)
			})
			return
		}
		for _, d := range tx.unsettled {
			d.link.find(nil, d.id, d.id, true)
			c.reply(t, output{link: d.link.link, body: &wire.Disposition{First: d.id, Last: d.id, Settled: true, State: d.state}})
		}
		if len(tx.refusals) == 0 {
			answer(t, nil)
			return
		}
		c.core.Load().Go(func(t *queue.Turn) {
			tx.refuse(t)
			c.core.Load().Sync(t, answer)
		})
	})
}

// refuse carries out the refusals. It may block.
func (tx *transaction) refuse(t *queue.Turn) {
	returned := map[bool][]*queue.Delivery{}
	for _, r := range tx.refusals {
		if r.cause != "" {
			r.consumer.RejectWithheld(t, r.withheld, r.cause)
		} else {
			returned[r.failed] = append(returned[r.failed], r.withheld)
		}
	}
	for failed, deliveries := range returned {
		queue.Return(t, deliveries, failed)
	}
}

func (tx *transaction) rollBack() {
	c := tx.coordinator
	delete(c.transactions, uint64(tx.number))
	// A local transaction that is open rolls back at once, and cannot fail to.
	c.core.Load().Rollback(&c.turn, tx.coreID(), func(*queue.Turn, error) {})
	tx.undo(&c.turn, delivery.retry)
}

// unclaimRefused takes the refusals back. The broker's own rollback does not know of them.
func (tx *transaction) unclaimRefused(t *queue.Turn) {
	withheld := make([]*queue.Delivery, len(tx.refusals))
	for i, r := range tx.refusals {
		withheld[i] = r.withheld
	}
	queue.Unclaim(t, withheld)
}

// undo follows a rollback. The client still holds what it has not settled; the rest has to be sent again.
func (tx *transaction) undo(t *queue.Turn, resend func(delivery)) {
	tx.unclaimRefused(t)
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
