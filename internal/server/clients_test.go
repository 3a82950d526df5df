package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/stomptest"
)

// letter is what every protocol can say of a persistent message. Its fields are exported to be compared.
type letter struct {
	Body, CorrelationID string
	Binary              bool
	// ReplyTopic is the name of a topic, and Colour the value of a property.
	ReplyTopic, Colour string
}

// peer is a client that has logged in. Topics have names without dots or slashes.
type peer interface {
	subscribe(topic string) error
	// send waits for the broker's answer.
	send(topic string, l letter) error
	receive() (letter, error)
}

// visit is one client's way in.
type visit struct {
	*testing.T
	port           port
	user, password string
}

type logIn func(v visit) (peer, error)

func topicNamed(path string) destination.Name {
	return destination.Name{Kind: destination.Topic, Path: path}
}

type openWirePeer struct {
	ctx      context.Context
	conn     *client.Conn
	consumer *client.Consumer
}

func logInOpenWire(v visit) (peer, error) {
	options := client.Options{URL: "tcp://" + v.port.address, User: v.user, Password: v.password, TLS: v.port.tls}
	if options.TLS != nil {
		options.URL = "ssl://" + v.port.address
	}
	conn, err := client.Dial(v.port.ctx, options)
	return &openWirePeer{ctx: v.port.ctx, conn: conn}, err
}

func (p *openWirePeer) subscribe(topic string) (err error) {
	p.consumer, err = p.conn.Subscribe(info.Consumer{Destination: topicNamed(topic), Prefetch: 1000})
	return err
}

func (p *openWirePeer) send(topic string, l letter) error {
	body := message.Body{Kind: message.TextBody, Bytes: []byte(l.Body)}
	if l.Binary {
		body.Kind = message.BytesBody
	}
	return p.conn.Send(message.Content{
		Header:     message.Header{Destination: topicNamed(topic), ReplyTo: topicNamed(l.ReplyTopic), CorrelationID: l.CorrelationID, Persistent: true},
		Properties: message.Map{{Name: "colour", Value: l.Colour}}, Body: body,
	})
}

func (p *openWirePeer) receive() (letter, error) {
	d, err := p.consumer.Receive(p.ctx)
	if err != nil {
		return letter{}, err
	}
	m := d.Message
	body, err := m.Body()
	return letter{
		Body: string(body.Bytes), Binary: body.Kind == message.BytesBody, CorrelationID: m.CorrelationID,
		ReplyTopic: strings.TrimPrefix(m.ReplyTo.String(), "topic://"), Colour: m.Property("colour").String,
	}, err
}

type stompPeer struct{ *stomptest.Client }

func logInSTOMP(v visit) (peer, error) {
	c := stomptest.New(v.T, v.port.dial(v.T, "v12.stomp"))
	if answer := c.Connect("accept-version:1.2", "login:"+v.user, "passcode:"+v.password); answer.Command != "CONNECTED" {
		return nil, errors.New(answer.Get("message"))
	}
	return stompPeer{c}, nil
}

func (p stompPeer) subscribe(topic string) error {
	return p.Try("SUBSCRIBE", "", "id:1", "destination:/topic/"+topic)
}

func (p stompPeer) send(topic string, l letter) error {
	headers := []string{
		"destination:/topic/" + topic, "persistent:true", "correlation-id:" + l.CorrelationID, "reply-to:/topic/" + l.ReplyTopic, "colour:" + l.Colour,
	}
	if l.Binary {
		headers = append(headers, fmt.Sprint("content-length:", len(l.Body)))
	}
	return p.Try("SEND", l.Body, headers...)
}

func (p stompPeer) receive() (letter, error) {
	f := p.Next()
	if f == nil {
		return letter{}, net.ErrClosed
	}
	return letter{
		Body: string(f.Body), Binary: f.Get("content-length") != "", CorrelationID: f.Get("correlation-id"),
		ReplyTopic: strings.TrimPrefix(f.Get("reply-to"), "/topic/"), Colour: f.Get("colour"),
	}, nil
}

type amqpPeer struct {
	ctx      context.Context
	session  *amqp.Session
	receiver *amqp.Receiver
}

func logInAMQP(v visit) (peer, error) {
	options := &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(v.user, v.password)}
	conn, err := amqp.NewConn(v.port.ctx, v.port.dial(v.T, "amqp"), options)
	if err != nil {
		return nil, err
	}
	session, err := conn.NewSession(v.port.ctx, nil)
	return &amqpPeer{ctx: v.port.ctx, session: session}, err
}

func (p *amqpPeer) subscribe(topic string) (err error) {
	p.receiver, err = p.session.NewReceiver(p.ctx, "topic://"+topic, &amqp.ReceiverOptions{Credit: 1000})
	return err
}

func (p *amqpPeer) send(topic string, l letter) error {
	sender, err := p.session.NewSender(p.ctx, "topic://"+topic, nil)
	if err != nil {
		return err
	}
	m := &amqp.Message{
		Header: &amqp.MessageHeader{Durable: true}, ApplicationProperties: map[string]any{"colour": l.Colour},
		Properties: &amqp.MessageProperties{CorrelationID: l.CorrelationID, ReplyTo: new("topic://" + l.ReplyTopic)},
	}
	if l.Binary {
		m.Data = [][]byte{[]byte(l.Body)}
	} else {
		m.Value = l.Body
	}
	return sender.Send(p.ctx, m, nil)
}

func (p *amqpPeer) receive() (letter, error) {
	m, err := p.receiver.Receive(p.ctx, nil)
	if err != nil {
		return letter{}, err
	}
	text, isText := m.Value.(string)
	return letter{
		Body: text + string(m.GetData()), Binary: !isText, CorrelationID: fmt.Sprint(m.Properties.CorrelationID),
		ReplyTopic: strings.TrimPrefix(*m.Properties.ReplyTo, "topic://"), Colour: fmt.Sprint(m.ApplicationProperties["colour"]),
	}, p.receiver.AcceptMessage(p.ctx, m)
}

type mqttPeer struct {
	ctx      context.Context
	client   *paho.Client
	received chan *paho.Publish
}

func logInMQTT(v visit) (peer, error) {
	p := &mqttPeer{ctx: v.port.ctx, received: make(chan *paho.Publish, 1000)}
	p.client = paho.NewClient(paho.ClientConfig{
		Conn: packets.NewThreadSafeConn(v.port.dial(v.T, "mqtt")),
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(r paho.PublishReceived) (bool, error) {
			p.received <- r.Packet
			return true, nil
		}},
	})
	answer, err := p.client.Connect(p.ctx, &paho.Connect{
		CleanStart: true, Username: v.user, UsernameFlag: true, Password: []byte(v.password), PasswordFlag: true,
	})
	if err != nil && answer != nil {
		err = fmt.Errorf("reason code %#x", answer.ReasonCode)
	}
	return p, err
}

func (p *mqttPeer) subscribe(topic string) error {
	answer, err := p.client.Subscribe(p.ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: topic, QoS: 1}}})
	if err != nil && answer != nil {
		err = fmt.Errorf("reason code %#x", answer.Reasons[0])
	}
	return err
}

func (p *mqttPeer) send(topic string, l letter) error {
	properties := &paho.PublishProperties{
		CorrelationData: []byte(l.CorrelationID), ResponseTopic: l.ReplyTopic, User: paho.UserProperties{{Key: "colour", Value: l.Colour}},
	}
	if !l.Binary {
		properties.PayloadFormat = new(byte(1))
	}
	answer, err := p.client.Publish(p.ctx, &paho.Publish{Topic: topic, QoS: 1, Payload: []byte(l.Body), Properties: properties})
	if err != nil && answer != nil {
		err = fmt.Errorf("reason code %#x", answer.ReasonCode)
	}
	return err
}

func (p *mqttPeer) receive() (letter, error) {
	select {
	case m := <-p.received:
		return letter{
			Body: string(m.Payload), Binary: m.Properties.PayloadFormat == nil, CorrelationID: string(m.Properties.CorrelationData),
			ReplyTopic: m.Properties.ResponseTopic, Colour: m.Properties.User.Get("colour"),
		}, nil
	case <-p.ctx.Done():
		return letter{}, p.ctx.Err()
	}
}
