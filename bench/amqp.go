package main

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
)

var amqpClient = client{protocol: amqp, sender: onSocket(newAMQPSender), receiver: onSocket(newAMQPReceiver)}

var amqpWorkloads = []workload{
	streaming("amqp-durable", "AMQP durable queue, light client", 3, 5, stream{from: amqpClient, to: amqpClient, durable: true}),
	streaming("amqp-presettled", "AMQP presettled queue, light client", 3, 5, stream{from: amqpClient, to: amqpClient}),
}

const (
	amqpFrameBytes = 64 << 10
	// amqpCredit is the receiver's credit, which is Qpid JMS's usual prefetch.
	amqpCredit = 1000
)

// amqpLink is a connection with one session and one link.
type amqpLink struct {
	in      *bufio.Reader
	out     *bufio.Writer
	decoder wire.Decoder
	encoder wire.Encoder
	// frameBytes is the largest frame that the broker takes.
	frameBytes int
	// nextIncoming and nextOutgoing are transfer ids, and count is the link's delivery count.
	nextIncoming, nextOutgoing, count uint32
}

func attachAMQP(socket net.Conn, where target, attach *wire.Attach) (*amqpLink, error) {
	l := &amqpLink{in: bufio.NewReaderSize(socket, 2*amqpFrameBytes), out: bufio.NewWriterSize(socket, amqpFrameBytes)}
	name := where.destination()
	attach.Name, attach.Source, attach.Target = "bench", &wire.Terminus{Address: name.String()}, &wire.Terminus{Address: name.String()}
	if where.entrant == rabbitMQ {
		// It spells addresses as STOMP does, and stores a queue only if the terminus is durable.
		attach.Source = &wire.Terminus{Address: where.path(), Durable: 1}
		attach.Target = attach.Source
	}
	if !where.durable {
		attach.SenderSettles = wire.SettleAlways
	}
	if err := l.greet(wire.SASLGreeting, &wire.SASLInit{Mechanism: "ANONYMOUS", Response: []byte{}}); err != nil {
		return nil, err
	}
	if outcome, err := awaitAMQP[*wire.SASLOutcome](l); err != nil || outcome.Code != wire.SASLAdmitted {
		return nil, errors.Join(errors.New("the login failed"), err)
	}
	hello := &wire.Open{ContainerID: rand.Text(), MaxFrameSize: amqpFrameBytes}
	if err := l.greet(wire.Greeting, hello, &wire.Begin{Window: l.window()}, attach); err != nil {
		return nil, err
	}
	opened, err := awaitAMQP[*wire.Open](l)
	if err != nil {
		return nil, err
	}
	begun, err := awaitAMQP[*wire.Begin](l)
	if err != nil {
		return nil, err
	}
	l.frameBytes, l.nextIncoming = int(min(opened.MaxFrameSize, amqpFrameBytes)), begun.NextOutgoingID
	attached, err := awaitAMQP[*wire.Attach](l)
	if err == nil && attach.Receiver {
		l.count = attached.InitialDeliveryCount
	}
	return l, err
}

func (l *amqpLink) window() wire.Window {
	return wire.Window{NextOutgoingID: l.nextOutgoing, Incoming: math.MaxInt32, Outgoing: math.MaxInt32}
}

func (l *amqpLink) greet(greeting string, bodies ...wire.Performative) error {
	_, err := l.out.WriteString(greeting)
	if err = cmp.Or(err, l.write(bodies...), l.flush()); err == nil {
		_, err = l.in.Discard(len(greeting))
	}
	return err
}

func (l *amqpLink) write(bodies ...wire.Performative) error {
	data := l.out.AvailableBuffer()
	for _, body := range bodies {
		data = l.encoder.Append(data, 0, body)
	}
	_, err := l.out.Write(data)
	return err
}

func (l *amqpLink) flush() error { return l.out.Flush() }

// read returns the next frame, which is valid until the next call. It calls idle before it waits.
func (l *amqpLink) read(idle func() error) (wire.Frame, error) {
	var data []byte
	for size := len(wire.Greeting); len(data) < size; {
		var err error
		if l.in.Buffered() < size {
			err = idle()
		}
		if err == nil {
			data, err = l.in.Peek(size)
		}
		if err == nil {
			size, err = wire.FrameBytes(data, amqpFrameBytes)
		}
		if err != nil {
			return wire.Frame{}, err
		}
	}
	frame, err := l.decoder.Decode(data)
	if detach, ok := frame.Body.(*wire.Detach); ok && detach.Error != nil {
		err = detach.Error
	} else if closed, ok := frame.Body.(*wire.Close); ok && closed.Error != nil {
		err = closed.Error
	}
	_, discardErr := l.in.Discard(len(data))
	return frame, cmp.Or(err, discardErr)
}

// awaitAMQP skips frames until one of that type.
func awaitAMQP[T wire.Performative](l *amqpLink) (T, error) {
	for {
		frame, err := l.read(l.flush)
		if body, ok := frame.Body.(T); ok || err != nil {
			return body, err
		}
	}
}

type amqpSender struct {
	*amqpLink
	durable bool
	// limit is the delivery count at which credit ends, and confirmed counts the confirmations not yet reported.
	limit     uint32
	confirmed int
	transfer  wire.Transfer
	sections  []byte
}

func newAMQPSender(socket net.Conn, to target) (sender, error) {
	l, err := attachAMQP(socket, to, new(wire.Attach))
	return &amqpSender{amqpLink: l, durable: to.durable}, err
}

// listen takes one frame from the broker.
func (s *amqpSender) listen() error {
	frame, err := s.read(s.flush)
	switch body := frame.Body.(type) {
	case *wire.Flow:
		if body.Credit.Set {
			s.limit = body.DeliveryCount.Value + body.Credit.Value
		}
	case *wire.Disposition:
		if s.confirmed += int(body.Last-body.First) + 1; body.State.Outcome != wire.Accepted {
			return fmt.Errorf("a message was not accepted: %+v", body.State)
		}
	}
	return err
}

func (s *amqpSender) send(body []byte) error {
	const durableHeader, dataSection = "\x00\x53\x70\xc0\x02\x01\x41", "\x00\x53\x75\xb0"
	for int32(s.limit-s.count) <= 0 {
		if err := s.listen(); err != nil {
			return err
		}
	}
	if s.sections = s.sections[:0]; s.durable {
		s.sections = append(s.sections, durableHeader...)
	}
	s.sections = append(binary.BigEndian.AppendUint32(append(s.sections, dataSection...), uint32(len(body))), body...)
	s.transfer = wire.Transfer{DeliveryID: wire.Some(s.count), Tag: binary.BigEndian.AppendUint32(s.transfer.Tag[:0], s.count), Settled: !s.durable}
	s.count++
	data := s.out.AvailableBuffer()
	for rest := s.sections; rest != nil; s.nextOutgoing++ {
		var part []byte
		data, part, rest = s.encoder.AppendTransfer(data, 0, &s.transfer, rest, s.frameBytes)
		data = append(data, part...)
	}
	_, err := s.out.Write(data)
	return err
}

func (s *amqpSender) confirmations() (count int, err error) {
	for s.confirmed == 0 && err == nil {
		err = s.listen()
	}
	count, s.confirmed = s.confirmed, 0
	return count, err
}

type amqpReceiver struct {
	*amqpLink
	// owed, if it is Settled, accepts the deliveries that have not been answered yet.
	owed     wire.Disposition
	sections []byte
	origin   wire.Origin
}

func newAMQPReceiver(socket net.Conn, from target) (receiver, error) {
	l, err := attachAMQP(socket, from, &wire.Attach{Receiver: true})
	if err != nil {
		return nil, err
	}
	r := &amqpReceiver{amqpLink: l, origin: wire.Origin{Destination: destination.Name{Kind: destination.Queue, Path: from.name}}}
	return r, r.grant()
}

func (r *amqpReceiver) grant() error {
	flow := &wire.Flow{
		NextIncomingID: wire.Some(r.nextIncoming), Window: r.window(),
		Handle: wire.Some(0), DeliveryCount: wire.Some(r.count), Credit: wire.Some(amqpCredit),
	}
	return cmp.Or(r.write(flow), r.acknowledge())
}

func (r *amqpReceiver) acknowledge() (err error) {
	if r.owed.Settled {
		err = r.write(&r.owed)
		r.owed.Settled = false
	}
	return cmp.Or(err, r.flush())
}

func (r *amqpReceiver) receive() ([]byte, error) {
	var id uint32
	for r.sections = r.sections[:0]; ; {
		frame, err := r.read(r.acknowledge)
		if err != nil {
			return nil, err
		}
		transfer, ok := frame.Body.(*wire.Transfer)
		if !ok {
			continue
		}
		if r.nextIncoming++; transfer.DeliveryID.Set {
			id = transfer.DeliveryID.Value
		}
		if r.sections = append(r.sections, frame.Payload...); !transfer.More {
			return r.take(id, transfer.Settled)
		}
	}
}

// take returns the body of the delivery that has just arrived.
func (r *amqpReceiver) take(id uint32, settled bool) ([]byte, error) {
	if !r.owed.Settled {
		r.owed = wire.Disposition{Receiver: true, First: id, Settled: !settled, State: wire.State{Outcome: wire.Accepted}}
	}
	r.owed.Last = id
	m, err := wire.Accept(r.sections, &r.origin)
	if r.count++; err == nil && r.count%(amqpCredit/2) == 0 {
		err = r.grant()
	}
	if err != nil {
		return nil, err
	}
	body, err := m.Body()
	return body.Bytes, err
}

func (r *amqpReceiver) finish() error {
	if err := cmp.Or(r.acknowledge(), r.write(&wire.Detach{Closed: true})); err != nil {
		return err
	}
	_, err := awaitAMQP[*wire.Detach](r.amqpLink)
	return err
}
