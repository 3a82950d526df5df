package amqp

import (
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// replyBytes is about the size of a frame that carries no message.
const replyBytes = 64

// kind tells what the writer is to do.
type kind uint8

const (
	// framing writes the body. Without one, the frame only shows that the broker is alive.
	framing kind = iota
	// greeting writes a protocol header: that of SASL, if number is not 0.
	greeting
	// delivering sends the dispatch.
	delivering
	// accepting settles the client's delivery of that number.
	accepting
	// drained reports that a drain has left number of the credit unused.
	drained
	// windowOpened sends what the session holds.
	windowOpened
	// sessionState, senderCredit and receiverCredit write a flow: of the session, of an inbound, of an outbound.
	sessionState
	senderCredit
	receiverCredit
	// detaching and ending write the body, which is the last frame of its link or its session.
	detaching
	ending
)

// output is an item of the outbox. It is dropped if its link or its session has had its last frame.
type output struct {
	kind    kind
	channel uint16
	number  uint32
	body    wire.Performative
	// session may be nil if link is not.
	session  *session
	link     *link
	inbound  *inbound
	outbound *outbound
	dispatch queue.Dispatch
}

// writer belongs to whoever is writing. Its performatives are reused, so that the usual frames cost no allocation.
type writer struct {
	encoder  wire.Encoder
	turn     queue.Turn
	transfer wire.Transfer
	tag      [4]byte
	flow     wire.Flow
	// accepted is the last frame written, from acceptedStart of the buffer on, unless acceptedIn is nil.
	accepted      wire.Disposition
	acceptedIn    *session
	acceptedStart int
	// ended is set when nothing more may be written, so no presettled message is given up in vain.
	ended bool
}

// reply queues an item that no credit holds back.
func (c *connection) reply(t *queue.Turn, item output) {
	bytes := replyBytes
	if attach, ok := item.body.(*wire.Attach); ok {
		bytes += attach.Size()
	}
	c.outbox.Reply(t, item, bytes)
}

func (c *connection) push(t *queue.Turn, channel uint16, body wire.Performative) {
	c.reply(t, output{channel: channel, body: body})
}

func (c *connection) greet(header string) {
	item := output{kind: greeting}
	if header == wire.SASLGreeting {
		item.number = 1
	}
	c.reply(&c.turn, item)
}

// Encode implements transport.Encoder.
func (c *connection) Encode(data []byte, item *output) []byte {
	w, s, l := &c.writer, item.session, item.link
	if l != nil {
		s = l.session
	}
	if item.kind != accepting || len(data) == 0 {
		w.acceptedIn = nil
	}
	if w.ended || s != nil && (s.ended || l != nil && l.detached) {
		return data
	}
	switch item.kind {
	case framing:
	case greeting:
		return append(data, [...]string{wire.Greeting, wire.SASLGreeting}[item.number]...)
	case delivering:
		return s.deliver(data, item.outbound, &item.dispatch)
	case accepting:
		return w.accept(data, s, item.number)
	case drained:
		item.outbound.unused += item.number
		item.outbound.drained = true
		return item.outbound.appendDrained(data)
	case windowOpened:
		return s.release(data)
	case sessionState:
		return s.appendFlow(data, wire.Flow{})
	case senderCredit:
		return item.inbound.appendCredit(data)
	case receiverCredit:
		return item.outbound.appendCredit(data, false)
	case detaching:
		l.detached = true
	case ending:
		s.ended = true
		s.dropHeld()
	}
	if s != nil {
		item.channel = s.channel
	}
	return w.encoder.Append(data, item.channel, item.body)
}

// accept settles a delivery, by widening the last frame if that settled the one before.
func (w *writer) accept(data []byte, s *session, id uint32) []byte {
	if w.acceptedIn == s && w.accepted.Last+1 == id {
		data, w.accepted.Last = data[:w.acceptedStart], id
	} else {
		w.accepted = wire.Disposition{Receiver: true, First: id, Last: id, Settled: true, State: wire.State{Outcome: wire.Accepted}}
		w.acceptedIn, w.acceptedStart = s, len(data)
	}
	return w.encoder.Append(data, s.channel, &w.accepted)
}

// appendFlow completes a flow with the state of the session.
func (s *session) appendFlow(data []byte, flow wire.Flow) []byte {
	flow.NextIncomingID = wire.Some(s.nextIncoming.Load())
	flow.Window = wire.Window{NextOutgoingID: s.nextOutgoing, Incoming: window, Outgoing: window}
	s.writer.flow = flow
	return s.writer.encoder.Append(data, s.channel, &s.writer.flow)
}

func (in *inbound) appendCredit(data []byte) []byte {
	limit, begun := in.finished.Load()+uint64(in.options.ProducerCredit), in.begun.Load()
	return in.appendFlow(data, wire.Flow{
		Handle: wire.Some(in.handle), DeliveryCount: wire.Some(in.firstCount + uint32(begun)), Credit: wire.Some(uint32(limit - min(begun, limit))),
	})
}

func (o *outbound) appendCredit(data []byte, drain bool) []byte {
	return o.appendFlow(data, wire.Flow{Handle: wire.Some(o.handle), DeliveryCount: wire.Some(o.sent), Credit: wire.Some(o.creditAt(o.sent)), Drain: drain})
}

// appendDrained reports a drain that has ended, once the deliveries before it have been written.
func (o *outbound) appendDrained(data []byte) []byte {
	if !o.drained || o.waiting > 0 || o.detached {
		return data
	}
	o.sent, o.unused, o.drained = o.sent+o.unused, 0, false
	return o.appendCredit(data, true)
}

// Failed implements transport.Encoder. The counts of the link and the session are in doubt, so the connection ends.
func (c *connection) Failed(item *output, cause error) {
	c.writer.ended = true
	queue.InTurn(func(t *queue.Turn) { broker.Undeliverable(t, item.dispatch, cause) })
	c.Close(cause)
}

// Relieved implements transport.Encoder.
func (c *connection) Relieved() { adapter.Resume(c.core.Load()) }
