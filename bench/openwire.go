package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	jms "github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

var openWireClient = client{
	protocol: openWire,
	sender: func(ctx context.Context, address string, to target) (sender, error) {
		return newOpenWireSender(ctx, address, to.durable, to.destination())
	},
	receiver: func(ctx context.Context, address string, from target) (receiver, error) {
		conn, err := dialOpenWire(ctx, address, "")
		if err != nil {
			return nil, err
		}
		return subscribeOpenWire(ctx, conn, info.Consumer{Destination: from.destination(), Prefetch: openWirePrefetch})
	},
}

// openWirePrefetch is the Java client's for a queue.
const openWirePrefetch = 1000

func dialOpenWire(ctx context.Context, address, clientID string) (*jms.Conn, error) {
	return jms.Dial(ctx, jms.Options{URL: "tcp://" + address, ClientID: clientID})
}

// openWireSender sends to each of its destinations in turn.
type openWireSender struct {
	conn    *jms.Conn
	durable bool
	to      []destination.Name
	// producer sends the messages that want no answer, which the connection's own producer cannot.
	producer    message.ClientID
	sent        int
	unconfirmed []jms.Reply
}

func newOpenWireSender(ctx context.Context, address string, durable bool, to ...destination.Name) (*openWireSender, error) {
	conn, err := dialOpenWire(ctx, address, "")
	if err != nil {
		return nil, err
	}
	session := message.ClientID{Connection: conn.ID(), Session: 2}
	s := &openWireSender{conn: conn, durable: durable, to: to, producer: session}
	s.producer.Value = 1
	return s, cmp.Or(conn.Post(&wire.SessionInfo{ID: session}), conn.Request(&wire.ProducerInfo{Producer: info.Producer{ID: s.producer}}))
}

// next gives the next message its destination.
func (s *openWireSender) next(body []byte) message.Content {
	const usualPriority = 4
	header := message.Header{Destination: s.to[s.sent%len(s.to)], Persistent: s.durable, Priority: usualPriority}
	s.sent++
	return message.Content{Header: header, Body: message.Body{Kind: message.BytesBody, Bytes: body}}
}

func (s *openWireSender) send(body []byte) error {
	const bytesMessage = 24
	content := s.next(body)
	if s.durable {
		s.unconfirmed = append(s.unconfirmed, s.conn.Pipeline(content))
		return nil
	}
	content.ID = message.ID{Producer: s.producer, Sequence: int64(s.sent)}
	return s.conn.Post(&wire.Envelope{Header: content.Header, Type: bytesMessage, Producer: s.producer, Content: body})
}

func (s *openWireSender) flush() error { return nil }

func (s *openWireSender) confirmations() (int, error) {
	oldest := s.unconfirmed[0]
	s.unconfirmed = s.unconfirmed[1:]
	return 1, oldest.Wait()
}

type openWireReceiver struct {
	ctx      context.Context
	conn     *jms.Conn
	consumer *jms.Consumer
}

func subscribeOpenWire(ctx context.Context, conn *jms.Conn, described info.Consumer) (*openWireReceiver, error) {
	consumer, err := conn.Subscribe(described)
	return &openWireReceiver{ctx: ctx, conn: conn, consumer: consumer}, err
}

// receive returns a body that stays valid.
func (r *openWireReceiver) receive() ([]byte, error) {
	delivery, err := r.consumer.Receive(r.ctx)
	if delivery == nil {
		return nil, cmp.Or(err, errors.New("a dispatch came without a message"))
	}
	body, err := delivery.Message.Body()
	return body.Bytes, cmp.Or(err, r.conn.Acknowledge(delivery))
}

func (r *openWireReceiver) finish() error { return r.conn.Close() }
