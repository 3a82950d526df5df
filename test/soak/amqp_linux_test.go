package soak

import (
	"context"
	"fmt"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/godwit-mq/godwit/internal/destination"
)

type amqpLink struct {
	*session
	conn     *amqp.Conn
	channel  *amqp.Session
	senders  map[destination.Name]*amqp.Sender
	receiver *amqp.Receiver
	// releases is set if some messages are handed back unread, and deliveries counts all.
	releases   bool
	deliveries int
}

func openAMQP(s *session) (link, error) {
	socket, err := s.dial()
	if err != nil {
		return nil, err
	}
	l := &amqpLink{session: s, senders: map[destination.Name]*amqp.Sender{}}
	if l.conn, err = amqp.NewConn(s.ctx, socket, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous(), ContainerID: s.clientID}); err == nil {
		l.channel, err = l.conn.NewSession(s.ctx, nil)
	}
	return l, err
}

func (l *amqpLink) sender(to destination.Name) (*amqp.Sender, error) {
	if address := to.String(); l.senders[to] == nil {
		if to == temporary {
			address = l.receiver.Address()
		}
		sender, err := l.channel.NewSender(l.ctx, address, nil)
		if err != nil {
			return nil, err
		}
		// If the connection ends while this client is writing a frame, it can wait for ever for the link to be closed.
		go func() {
			<-l.conn.Done()
			_ = sender.Close(l.ctx)
		}()
		l.senders[to] = sender
	}
	return l.senders[to], nil
}

func (l *amqpLink) send(parcels []parcel) error {
	sender, err := l.sender(parcels[0].to)
	if err != nil {
		return err
	}
	receipts := make([]amqp.SendReceipt, len(parcels))
	for i, p := range parcels {
		m := &amqp.Message{Header: &amqp.MessageHeader{Durable: p.persistent, Priority: 4, TTL: p.lifetime}, Data: [][]byte{p.body}}
		if p.lifetime > 0 {
			m.Properties = &amqp.MessageProperties{AbsoluteExpiryTime: new(time.Now().Add(p.lifetime))}
		}
		if p.delay > 0 {
			m.Annotations = amqp.Annotations{"x-opt-delivery-delay": p.delay.Milliseconds()}
		}
		if receipts[i], err = sender.SendWithReceipt(l.ctx, m, nil); err != nil {
			return err
		}
	}
	for _, receipt := range receipts {
		state, err := receipt.Wait(l.ctx)
		if err != nil {
			return err
		}
		if _, accepted := state.(*amqp.StateAccepted); !accepted {
			return fmt.Errorf("the outcome is %v", state)
		}
	}
	return nil
}

func (l *amqpLink) subscribe(from destination.Name, prefetch int) (err error) {
	options := &amqp.ReceiverOptions{Credit: int32(prefetch), DynamicAddress: from == temporary, Name: l.clientID}
	if l.clientID != "" {
		options.SourceDurability, options.SourceExpiryPolicy = amqp.DurabilityUnsettledState, amqp.ExpiryPolicyNever
	}
	l.releases = from != temporary
	l.receiver, err = l.channel.NewReceiver(l.ctx, from.String(), options)
	return err
}

// closesLink is false for a durable subscription, which that would delete. This client cannot merely detach.
func (l *amqpLink) closesLink() bool { return l.receiver != nil && l.clientID == "" }

func (l *amqpLink) receive(ctx context.Context) (delivery, error) {
	m, err := l.receiver.Receive(ctx, nil)
	if err != nil {
		return delivery{}, err
	}
	if l.deliveries++; l.releases && l.deliveries%20 == 0 {
		if err := l.receiver.ReleaseMessage(l.ctx, m); err != nil {
			return delivery{}, err
		}
		return l.receive(ctx)
	}
	body := m.GetData()
	if text, isText := m.Value.(string); isText {
		body = []byte(text)
	}
	return delivery{body, func(reject bool) error {
		if reject {
			return l.receiver.RejectMessage(l.ctx, m, nil)
		}
		return l.receiver.AcceptMessage(l.ctx, m)
	}, l.closesLink()}, nil
}

func (l *amqpLink) leave() error {
	if l.closesLink() {
		if err := l.receiver.Close(l.ctx); err != nil {
			return err
		}
	}
	_ = l.conn.Close() // It does not wait for the broker, so it confirms nothing.
	return nil
}
