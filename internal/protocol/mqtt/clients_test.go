package mqtt_test

import (
	"fmt"
	"net"
	"testing"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	paho3 "github.com/eclipse/paho.mqtt.golang"

	"github.com/godwit-mq/godwit/internal/core/retain"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt/mqtttest"
)

func (f *fixture) finish(token paho3.Token) {
	f.Helper()
	if !token.WaitTimeout(mqtttest.Patience) {
		f.Fatal("the broker did not answer")
	}
	f.must(token.Error())
}

func TestPahoResumesASessionInVersions31And311(t *testing.T) {
	f := start(t)
	for _, version := range []uint{3, 4} {
		arrived, name := make(chan paho3.Message, 3), fmt.Sprint("v", version)
		connect := func() (c paho3.Client, present bool) {
			c = paho3.NewClient(paho3.NewClientOptions().AddBroker(f.address()).SetProtocolVersion(version).SetClientID(name).
				SetCleanSession(false).SetDefaultPublishHandler(func(_ paho3.Client, m paho3.Message) { arrived <- m }))
			token, _ := c.Connect().(*paho3.ConnectToken)
			f.finish(token)
			return c, token.SessionPresent()
		}
		c, _ := connect()
		f.finish(c.Subscribe(name+"/+", 2, nil))
		c.Disconnect(1000)
		f.publish(text(name+"/away", "2", 2))
		c, present := connect()
		f.equal("present", present, version == 4)
		f.finish(c.Publish(name+"/back", 1, false, "1"))
		f.finish(c.Publish(name+"/back", 0, false, "0"))
		for _, want := range []string{"/away 2 2", "/back 1 1", "/back 0 0"} {
			m := <-arrived
			f.equal("a message", fmt.Sprintf("%s %d %s", m.Topic(), m.Qos(), m.Payload()), name+want)
		}
		c.Disconnect(1000)
	}
}

func TestPahoAsksAndIsAnsweredInVersion5(t *testing.T) {
	f := start(t)
	socket, err := net.Dial("tcp", f.address())
	f.must(err)
	arrived := make(chan *paho.Publish, 1)
	c := paho.NewClient(paho.ClientConfig{Conn: socket, OnPublishReceived: []func(paho.PublishReceived) (bool, error){
		func(r paho.PublishReceived) (bool, error) { arrived <- r.Packet; return true, nil },
	}})
	_, err = c.Connect(t.Context(), &paho.Connect{CleanStart: true, KeepAlive: 60})
	f.must(err)
	_, err = c.Subscribe(t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: "answers", QoS: 2}}})
	f.must(err)
	service := f.subscriber("service", "$share/g/questions", 2)
	_, err = c.Publish(t.Context(), &paho.Publish{Topic: "questions", QoS: 2, Payload: []byte("?"),
		Properties: &paho.PublishProperties{ResponseTopic: "answers", CorrelationData: []byte{1, 2}}})
	f.must(err)
	question := service.Receive("?").Properties
	answer := text(question.ResponseTopic, "!", 2)
	answer.Properties.CorrelationData = question.CorrelationData
	service.Publish(answer)
	got := <-arrived
	f.equal("the answer", fmt.Sprintf("%s %v", got.Payload, got.Properties.CorrelationData), "! [1 2]")
	f.must(c.Disconnect(new(paho.Disconnect)))
}

func TestAJMSConsumerGetsHeadersPropertiesAndTheRetainedMessageOnce(t *testing.T) {
	f := start(t)
	p := retained("a/v1.2", "x", 1)
	p.Properties = &packets.Properties{ResponseTopic: "re/ply", CorrelationData: []byte("id"), User: []packets.User{{Key: "colour", Value: "red"}}}
	f.publish(p, text("a/v1.2", "later", 0))
	consumer, err := f.jms().Subscribe(info.Consumer{Destination: topic("a.v1/2"), Prefetch: 10, Retroactive: true})
	f.must(err)
	for _, want := range []string{
		"x true topic://re.ply id [{ActiveMQ.MQTT.QoS 1} {colour red} {ActiveMQ.Retained true}]", "later false   [{ActiveMQ.MQTT.QoS 0}]",
	} {
		d, err := consumer.Receive(t.Context())
		f.must(err)
		m := d.Message
		body, err := m.Body()
		f.must(err)
		f.equal("the kind of body", body.Kind, message.BytesBody)
		f.equal("the message", fmt.Sprintf("%s %t %s %s %v", body.Bytes, m.Persistent, m.ReplyTo, m.CorrelationID, m.Properties()), want)
	}
}

func TestAJMSMessageArrivesWithWhatMQTTCanCarry(t *testing.T) {
	f := start(t)
	conn, c := f.jms(), f.subscriber("c", "a/+", 2)
	f.must(conn.Send(message.Content{
		Header:     message.Header{Destination: topic("a.b*"), Persistent: true, CorrelationID: "id"},
		Properties: message.Map{{Name: "n", Value: int32(7)}, {Name: "odd", Value: "\x00"}, {Name: retain.RetainProperty, Value: "true"}},
		Body:       message.Body{Kind: message.TextBody, Bytes: []byte("é")},
	}))
	got := c.Receive("é")
	f.equal("the packet", fmt.Sprintf("%s %d %s %v", got.Topic, got.QoS, got.Properties.CorrelationData, got.Properties.User), "a/b%2A 2 id [{n 7} {odd ?}]")
	f.must(conn.Send(message.Content{
		Header: message.Header{Destination: topic("a.b")},
		Body:   message.Body{Kind: message.MapBody, Map: message.Map{{Name: "k", Value: 1.5}, {Name: "l", Value: []any{true, nil}}}},
	}))
	f.equal("QoS", c.Receive("{k=1.5, l=[true, null]}").QoS, byte(0))
	f.equal("the retain flag", f.subscriber("late", "a/+", 0).Expect("é").Retain, true)
}
