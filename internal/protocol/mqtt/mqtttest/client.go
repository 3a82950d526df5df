// Package mqtttest has a client of MQTT 5 for tests that must say each packet themselves. It uses Paho's codec, so that
// the broker's is checked against another.
package mqtttest

import (
	"bufio"
	"io"
	"net"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/godwit-mq/godwit/internal/transport"
)

// Patience is how long a test waits for what must happen.
const Patience = time.Minute

// Client fails its test if the broker does not answer as expected.
type Client struct {
	net.Conn
	// Accepted is the answer to Connect.
	Accepted *packets.Connack

	t      testing.TB
	reader *bufio.Reader
}

// Option changes a CONNECT.
type Option func(*packets.Connect)

// Lingering resumes the session, and has it last so long after the connection.
func Lingering(seconds uint32) Option {
	return func(c *packets.Connect) { c.CleanStart, c.Properties.SessionExpiryInterval = false, &seconds }
}

// Durable resumes the session, and has it last.
var Durable = Lingering(1<<32 - 1)

// Will leaves a message of QoS 1.
func Will(topic, payload string, delaySeconds uint32) Option {
	return func(c *packets.Connect) {
		c.WillFlag, c.WillTopic, c.WillMessage, c.WillQOS = true, topic, []byte(payload), 1
		c.WillProperties = &packets.Properties{WillDelayInterval: &delaySeconds}
	}
}

// Dial opens a socket, which ends with the test.
func Dial(t testing.TB, address string) *Client {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	c := &Client{Conn: socket, t: t, reader: bufio.NewReader(socket)}
	c.must(err)
	t.Cleanup(c.Abort)
	c.must(socket.SetDeadline(time.Now().Add(Patience)))
	return c
}

// Connect dials and sends CONNECT, which the broker may refuse.
func Connect(t testing.TB, address, clientID string, options ...Option) *Client {
	t.Helper()
	request := &packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: clientID, CleanStart: true, Properties: new(packets.Properties)}
	for _, option := range options {
		option(request)
	}
	c := Dial(t, address)
	c.Send(request)
	c.Accepted = Next[*packets.Connack](c)
	return c
}

func (c *Client) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Abort closes the socket without a word.
func (c *Client) Abort() { _ = c.Close() }

// Leave disconnects, and waits until the broker has done so too.
func (c *Client) Leave() {
	c.t.Helper()
	c.Send(&packets.Disconnect{Properties: new(packets.Properties)})
	c.must(c.drain())
	c.Abort()
}

func (c *Client) drain() error {
	_, err := io.Copy(io.Discard, c.reader)
	return err
}

// Send writes packets.
func (c *Client) Send(all ...io.WriterTo) {
	c.t.Helper()
	for _, packet := range all {
		_, err := packet.WriteTo(c.Conn)
		c.must(err)
	}
}

// Read returns the next packet, or nil if the broker has hung up.
func (c *Client) Read() packets.Packet {
	c.t.Helper()
	packet, err := packets.ReadPacket(c.reader)
	if transport.HungUp(err) {
		return nil
	}
	c.must(err)
	return packet.Content
}

// Rest returns all that the broker sends until it hangs up.
func (c *Client) Rest() []byte {
	c.t.Helper()
	rest, err := io.ReadAll(c.reader)
	c.must(err)
	c.Abort()
	return rest
}

// Next returns the next packet, which must be of that type.
func Next[T packets.Packet](c *Client) T {
	c.t.Helper()
	packet := c.Read()
	typed, ok := packet.(T)
	if !ok {
		c.t.Fatalf("expected a %T, and got %T %.200v", typed, packet, packet)
	}
	return typed
}

// Subscribe subscribes to one filter, which must be granted.
func (c *Client) Subscribe(filter string, qos byte) {
	c.t.Helper()
	if reason := c.SubscribeWith(packets.SubOptions{Topic: filter, QoS: qos}, nil); reason != qos {
		c.t.Fatalf("the subscription to %s got %#x", filter, reason)
	}
}

// SubscribeWith returns the reason code. identifier may be nil.
func (c *Client) SubscribeWith(options packets.SubOptions, identifier *int) byte {
	c.t.Helper()
	c.Send(&packets.Subscribe{PacketID: 1, Subscriptions: []packets.SubOptions{options}, Properties: &packets.Properties{SubscriptionIdentifier: identifier}})
	return Next[*packets.Suback](c).Reasons[0]
}

// Unsubscribe returns the reason code.
func (c *Client) Unsubscribe(filter string) byte {
	c.t.Helper()
	c.Send(&packets.Unsubscribe{PacketID: 1, Topics: []string{filter}, Properties: new(packets.Properties)})
	return Next[*packets.Unsuback](c).Reasons[0]
}

// Message makes a PUBLISH with the identifier 1.
func Message(topic, payload string, qos byte) *packets.Publish {
	return &packets.Publish{Topic: topic, Payload: []byte(payload), QoS: qos, PacketID: 1, Properties: new(packets.Properties)}
}

// Retained is like Message, with the retain flag.
func Retained(topic, payload string, qos byte) *packets.Publish {
	p := Message(topic, payload, qos)
	p.Retain = true
	return p
}

// Offer sends a message, completes its exchange, and returns the reason code.
func (c *Client) Offer(p *packets.Publish) (reason byte) {
	c.t.Helper()
	c.Send(p)
	switch p.QoS {
	case 1:
		reason = Next[*packets.Puback](c).ReasonCode
	case 2:
		if reason = Next[*packets.Pubrec](c).ReasonCode; reason == 0 {
			c.Send(&packets.Pubrel{PacketID: p.PacketID})
			reason = Next[*packets.Pubcomp](c).ReasonCode
		}
	}
	return reason
}

// Publish is Offer for messages that must be accepted.
func (c *Client) Publish(all ...*packets.Publish) {
	c.t.Helper()
	for _, p := range all {
		if reason := c.Offer(p); reason != 0 {
			c.t.Fatalf("the message to %s got %#x", p.Topic, reason)
		}
	}
}

// Expect reads a message, which must have that payload, and leaves it unacknowledged.
func (c *Client) Expect(payload string) *packets.Publish {
	c.t.Helper()
	p := Next[*packets.Publish](c)
	if string(p.Payload) != payload {
		c.t.Fatalf("expected %.80q, and got %.80q on %s", payload, p.Payload, p.Topic)
	}
	return p
}

// Acknowledge completes the exchange of a message.
func (c *Client) Acknowledge(p *packets.Publish) {
	c.t.Helper()
	switch p.QoS {
	case 1:
		c.Send(&packets.Puback{PacketID: p.PacketID})
	case 2:
		c.Send(&packets.Pubrec{PacketID: p.PacketID})
		c.Complete(p.PacketID)
	}
}

// Complete reads the PUBREL of a message, and answers it.
func (c *Client) Complete(id uint16) {
	c.t.Helper()
	if release := Next[*packets.Pubrel](c); release.PacketID != id || release.ReasonCode != 0 {
		c.t.Fatalf("expected the release of %d, and got %v", id, release)
	}
	c.Send(&packets.Pubcomp{PacketID: id})
}

// Receive is Expect and Acknowledge.
func (c *Client) Receive(payload string) *packets.Publish {
	c.t.Helper()
	p := c.Expect(payload)
	c.Acknowledge(p)
	return p
}

// Ping shows that the broker has read all that came before, and has sent nothing else meanwhile.
func (c *Client) Ping() {
	c.t.Helper()
	c.Send(new(packets.Pingreq))
	Next[*packets.Pingresp](c)
}
