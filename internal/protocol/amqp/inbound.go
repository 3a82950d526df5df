package amqp

import (
	"bytes"
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/usage"
)

// inbound is a link on which the client sends: to a destination, to whichever each message names, or to the coordinator.
//
// Its credit covers the messages that the broker is not done with. So a sender that a limit holds up runs out of credit,
// while the rest of its connection carries on.
type inbound struct {
	*link
	coordinator bool
	// firstCount is the delivery count that the client started from.
	firstCount uint32
	// begun counts the deliveries that have begun to arrive, and finished those that the broker is done with.
	begun, finished atomic.Uint64
	// finishSettled is the commit.Done of messages whose sender wants no answer.
	finishSettled commit.Done

	// The rest belongs to the reader.
	origin wire.Origin
	// qpid is nil unless the link is that of a Qpid JMS producer.
	qpid *qpidProducer
	// arriving is set between the frames of a delivery.
	arriving bool
	current  arrival
	partial  []byte
	// reserved is how much of the connection's reservation is for partial.
	reserved int
}

// arrival is a delivery from the client.
type arrival struct {
	id      uint32
	settled bool
	// transaction is the id of the one that it is part of, or nil.
	transaction []byte
	refusal     error
}

// delayedDelivery is the capability of a broker, and of a target, that can hold a message until its time.
const delayedDelivery = "DELAYED_DELIVERY"

func openInbound(l *link, theirs, ours *wire.Attach) (endpoint, error) {
	in := &inbound{link: l, firstCount: theirs.InitialDeliveryCount}
	in.finishSettled = func(t *queue.Turn, err error) {
		// There is no other way to tell such a sender that a message was lost.
		in.finish(t)
		if err != nil {
			in.fail(t, err)
		}
	}
	ours.Target, ours.MaxMessageSize = cmp.Or(ours.Target, new(wire.Terminus)), uint64(l.options.MaxFrameSize)
	target := ours.Target
	if in.coordinator = target.Coordinator; in.coordinator {
		target.Capabilities = []string{"amqp:local-transactions", "amqp:multi-txns-per-ssn", "amqp:multi-ssns-per-txn"}
		return in, nil
	}
	if slices.Contains(theirs.Desired, delayedDelivery) {
		ours.Offered = []string{delayedDelivery}
	}
	in.qpid = qpidProducerOf(theirs)
	in.origin.ID.Producer, in.origin.Transformer = l.clientID, wire.Transformers[l.options.Transformer]
	if target.Dynamic || target.Address != "" {
		var err error
		if in.origin.Destination, err = l.resolve(target); err != nil {
			return nil, err
		}
	}
	return in, l.core.Load().AddProducer(&l.turn, info.Producer{ID: l.clientID, Destination: in.origin.Destination})
}

func (in *inbound) close(bool) error {
	in.dropPartial()
	if in.coordinator {
		in.rollBackAll()
	} else {
		in.core.Load().RemoveProducer(&in.turn, in.clientID)
	}
	return nil
}

func (in *inbound) flow(flow *wire.Flow) {
	if flow.Echo {
		in.reply(&in.turn, output{kind: senderCredit, link: in.link, inbound: in})
	}
}

// finish notes that the broker is done with a delivery. Credit goes out when half of it has come free.
func (in *inbound) finish(t *queue.Turn) {
	if in.finished.Add(1)%uint64(max(in.options.ProducerCredit/2, 1)) == 0 {
		in.reply(t, output{kind: senderCredit, link: in.link, inbound: in})
	}
}

func (in *inbound) transfer(transfer *wire.Transfer, payload []byte) error {
	if !in.arriving {
		if !transfer.DeliveryID.Set {
			return refuse(invalidField, "the first transfer of a delivery has no delivery-id")
		}
		in.current = arrival{id: transfer.DeliveryID.Value}
		if in.begun.Add(1)-in.finished.Load() > uint64(in.options.ProducerCredit) {
			in.fail(&in.turn, refuse(creditExceeded, "the sender has no credit"))
		}
		if transfer.MessageFormat != 0 {
			in.current.refusal = refuse(notImplemented, "the message format %#x is not supported", transfer.MessageFormat)
		}
	}
	a := &in.current
	a.settled, in.arriving = a.settled || transfer.Settled, transfer.More && !transfer.Aborted
	if transfer.State.Transaction != nil {
		a.transaction = bytes.Clone(transfer.State.Transaction)
	}
	if a.refusal == nil {
		a.refusal = in.admit(int64(len(payload)))
	}
	if a.refusal != nil {
		in.dropPartial()
	} else if in.arriving || in.partial != nil {
		if cap(in.partial)-len(in.partial) < len(payload) { // Left to itself, append would copy a large message five times over.
			room := min(int64(3*len(in.partial)+len(payload)), in.options.MaxFrameSize)
			if err := in.enlargePartial(int(room)); err != nil {
				return err
			}
		}
		in.partial, in.partialBytes = append(in.partial, payload...), in.partialBytes+int64(len(payload))
		payload = in.partial
	}
	if in.arriving {
		return nil
	}
	defer in.dropPartial()
	if transfer.Aborted {
		in.finish(&in.turn)
	} else {
		in.receive(payload)
	}
	return nil
}

// admit checks that the link takes so many more bytes of the current message.
func (in *inbound) admit(bytes int64) error {
	limit := in.options.MaxFrameSize
	switch {
	case in.failed.Load():
		return refuse(detachForced, "the link has been detached")
	case int64(len(in.partial))+bytes > limit:
		return refuse(sizeExceeded, "a message may have at most %d bytes, as wireFormat.maxFrameSize says", limit)
	case in.arriving && (in.partialBytes+bytes)/2 > limit:
		return refuse(limitExceeded, "a connection's unfinished messages may have at most twice %d bytes", limit)
	default:
		return nil
	}
}

// enlargePartial waits for room, unless all of the connection's unfinished messages are small together.
func (in *inbound) enlargePartial(room int) error {
	if in.partialBytes+int64(room-len(in.partial)) > usage.LargeBytes || in.reserved > 0 {
		in.turn.Finish()
		if err := in.Reserve(room - in.reserved); err != nil {
			return err
		}
		in.reserved = room
	}
	in.partial = append(make([]byte, 0, room), in.partial...)
	return nil
}

func (in *inbound) dropPartial() {
	in.Unreserve(in.reserved)
	in.reserved = 0
	in.partialBytes -= int64(len(in.partial))
	in.partial = nil
}

// receive takes a whole message.
func (in *inbound) receive(payload []byte) {
	t, core, a := &in.turn, in.core.Load(), &in.current
	tx, err := in.transaction(a.transaction)
	if err = cmp.Or(a.refusal, err); err == nil && in.coordinator {
		in.coordinate(payload)
		return
	}
	done := in.answer(wire.State{Outcome: wire.Accepted, Transaction: a.transaction})
	if err == nil {
		in.origin.ID.Sequence++
		in.origin.InTime = t.Now()
		m, refusal := wire.Accept(payload, &in.origin)
		if err = refusal; err == nil {
			in.send(m, tx, done)
			return
		}
	}
	core.Doom(tx.coreID(), err)
	done(t, err)
}

// send hands a message to the broker. No transaction outlasts its connection, so what is sent in one is never resent.
func (in *inbound) send(m *message.Message, tx *transaction, done commit.Done) {
	options := broker.SendOptions{Transaction: tx.coreID()}
	if id, numbered := in.qpid.idOf(m); numbered {
		options.ClientID = id
	}
	in.core.Load().Send(&in.turn, m, options, done)
}

// answer returns what settles the current delivery: with that state, unless it fails.
func (in *inbound) answer(success wire.State) commit.Done {
	id := in.current.id
	if in.current.settled {
		return in.finishSettled
	}
	if success.Transaction == nil {
		return func(t *queue.Turn, err error) {
			if err == nil {
				in.outbox.Push(t, output{kind: accepting, link: in.link, number: id}, replyBytes)
			} else {
				in.settle(t, id, wire.State{Outcome: wire.Rejected, Error: condition(err)})
			}
			in.finish(t)
		}
	}
	return func(t *queue.Turn, err error) {
		state := success
		if err != nil {
			state.Outcome, state.Error = wire.Rejected, condition(err)
		}
		in.settle(t, id, state)
		in.finish(t)
	}
}

func (in *inbound) settle(t *queue.Turn, id uint32, state wire.State) {
	in.reply(t, output{link: in.link, body: &wire.Disposition{Receiver: true, First: id, Last: id, Settled: true, State: state}})
}
