package amqp

import (
	"encoding/binary"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// transmission is a delivery that is being written. All in this file belongs to the writer.
type transmission struct {
	delivery
	// rest is what remains to be written, and begun is set once the delivery has its id.
	rest  []byte
	begun bool
	// kept is all of the message, while it is charged for waiting in session.held.
	kept []byte
}

// deliver writes a message, or holds it if the client's window is closed. No more are dispatched meanwhile.
func (s *session) deliver(data []byte, o *outbound, d *queue.Dispatch) []byte {
	m, err := converted(d.Message)
	if err != nil {
		s.Failed(&output{dispatch: *d}, err)
		return data
	}
	x := transmission{
		delivery: delivery{link: o, tag: queue.Tag{Sequence: d.Sequence, Destination: d.Destination}, redeliveries: d.Redeliveries},
		rest:     wire.Sections(m, d.Destination, d.Redeliveries),
	}
	if o.maxMessageBytes > 0 && uint64(len(x.rest)) > o.maxMessageBytes {
		o.refuseLarge(len(x.rest))
		return data
	}
	x.kept = x.rest
	whole := false
	if len(s.held) == 0 {
		data, whole = s.transmit(data, &x)
	}
	if whole {
		return data
	}
	o.waiting++
	s.Hold(x.kept)
	s.held = append(s.held, x)
	// The reader tells of a wider window only once it can see this, so the window is looked at again.
	s.stalled.Store(true)
	return s.release(data)
}

// refuseLarge ends a link whose next message is more than its client takes. That message and those behind it go back to
// their queue once the client has answered, for another receiver.
func (o *outbound) refuseLarge(bytes int) {
	o.stop()
	queue.InTurn(func(t *queue.Turn) {
		o.fail(t, refuse(sizeExceeded, "the next message has %d bytes, and the receiver's max-message-size is %d", bytes, o.maxMessageBytes))
	})
}

// converted returns a message in AMQP's format. A body that cannot be read, which its own protocol passes on unseen,
// goes out as the bytes of the whole message: the receiver can then reject it, and nothing is lost.
func converted(m *message.Message) (*message.Message, error) {
	own, err := m.In(wire.Format)
	if err == nil {
		return own, nil
	}
	return wire.Format.Compose(message.Content{
		Header: m.Header, Properties: m.Properties().With("conversionFailure", err.Error()),
		Body: message.Body{Kind: message.BytesBody, Bytes: m.Wire},
	})
}

// release writes what the session holds, as far as the window allows, and lets dispatch go on once nothing is left.
func (s *session) release(data []byte) []byte {
	for len(s.held) > 0 {
		var whole bool
		data, whole = s.transmit(data, &s.held[0])
		if !whole {
			return data
		}
		o := s.held[0].link
		s.LetGo(s.held[0].kept)
		s.held[0], s.held = transmission{}, s.held[1:]
		o.waiting--
		data = o.appendDrained(data)
	}
	s.held = nil
	if s.stalled.Swap(false) {
		s.Relieved()
	}
	return data
}

// dropHeld forgets what a session that has ended was holding.
func (s *session) dropHeld() {
	for _, x := range s.held {
		s.LetGo(x.kept)
	}
	s.held = nil
}

// transmit writes frames while the window is open, and reports whether the transmission is over.
func (s *session) transmit(data []byte, x *transmission) (_ []byte, over bool) {
	w, o := &s.writer, x.link
	if o.presettled {
		defer w.turn.Finish()
	}
	o.transmitting.Lock()
	defer o.transmitting.Unlock()
	for !o.detached && !o.stopped.Load() {
		if int32(s.windowEnd.Load()-s.nextOutgoing) <= 0 {
			return data, false
		}
		if !x.begun {
			s.start(x)
		}
		binary.BigEndian.PutUint32(w.tag[:], x.id)
		w.transfer = wire.Transfer{Handle: o.handle, DeliveryID: wire.Some(x.id), Tag: w.tag[:], Settled: o.presettled}
		s.nextOutgoing++
		head, part, rest := w.encoder.AppendTransfer(data, s.channel, &w.transfer, x.rest, s.frameBytes)
		data, x.rest = s.outbox.Splice(head, part), rest
		if rest != nil {
			continue
		}
		if o.presettled {
			x.accept(&w.turn, info.Transaction{})
		}
		break
	}
	return data, true
}

// start numbers a delivery.
func (s *session) start(x *transmission) {
	o := x.link
	s.mu.Lock()
	defer s.mu.Unlock()
	x.id, x.begun = s.nextDelivery, true
	if !o.presettled {
		s.unsettled[x.id] = x.delivery
	}
	s.nextDelivery++
	o.sent++
}
