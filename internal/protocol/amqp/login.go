package amqp

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/transport"
)

var (
	errNoLogin = errors.New("the client did not log in in time")
	errNoSASL  = errors.New("the client skipped SASL, which takes wireFormat.allowNonSaslConnections=true")
)

// olderVersions names the protocols that were called AMQP before 1.0, by their greetings.
var olderVersions = map[string]string{
	"AMQP\x00\x00\x09\x01": "0-9-1, as for RabbitMQ", "AMQP\x01\x01\x00\x09": "0-9",
	"AMQP\x01\x01\x08\x00": "0-8", "AMQP\x01\x01\x00\x0a": "0-10",
}

// StartReading implements transport.Adapter. It leads the client through the greetings, SASL and open.
func (c *connection) StartReading() error {
	defer c.CloseAfter(c.options.ConnectTimeout, errNoLogin)()
	greeting, err := c.readGreeting()
	login := adapter.Login(c.Conn, "", "", c.options.AllowLinkStealing)
	if greeting != wire.Greeting || !c.options.AllowNonSASL {
		if greeting == wire.Greeting {
			err = errNoSASL
		}
		if !transport.HungUp(err) {
			c.greet(wire.SASLGreeting)
		}
		if err == nil {
			err = c.authenticate(&login)
		}
		if err == nil {
			greeting, err = c.readGreeting()
		}
		if err != nil {
			return err
		}
	}
	c.greet(wire.Greeting)
	if greeting != wire.Greeting {
		return errors.New("the client began SASL a second time")
	}
	open, err := expect[*wire.Open](c)
	if err != nil {
		return err
	}
	return c.open(open, login)
}

func (c *connection) readGreeting() (string, error) {
	for {
		sent := string(c.Buffered()[:min(len(c.Buffered()), len(wire.Greeting))])
		if sent != wire.Greeting[:len(sent)] && sent != wire.SASLGreeting[:len(sent)] {
			if other := transport.Recognise(c.Buffered()); other != transport.Unknown && other != transport.AMQP {
				return "", fmt.Errorf("the client speaks %s, not AMQP", other)
			}
			if version := olderVersions[sent]; version != "" {
				return "", fmt.Errorf("the client speaks AMQP %s, which is another protocol than AMQP 1.0; use a library for 1.0", version)
			}
			return "", fmt.Errorf("the client does not speak AMQP 1.0; it sent %q", sent)
		}
		if len(sent) == len(wire.Greeting) {
			c.Take(len(sent))
			return sent, nil
		}
		c.PauseReading()
		if err := c.Fill(len(wire.Greeting)); err != nil {
			return "", err
		}
	}
}

// expect reads a frame that can be of only one type.
func expect[T wire.Performative](c *connection) (T, error) {
	frame, err := transport.NextFrame(c.Conn, c)
	body, ok := frame.Body.(T)
	if err == nil && !ok {
		err = fmt.Errorf("the client sent a %T where a %T belongs", frame.Body, body)
	}
	return body, err
}

func (c *connection) authenticate(login *broker.Login) error {
	offered := []string{"PLAIN", "ANONYMOUS"}
	if len(login.Credentials.Certificates) > 0 {
		offered = append(offered, "EXTERNAL")
	}
	c.push(&c.turn, 0, &wire.SASLMechanisms{Names: offered})
	chosen, err := expect[*wire.SASLInit](c)
	if err != nil {
		return err
	}
	if !slices.Contains(offered, chosen.Mechanism) {
		err = fmt.Errorf("the client chose the SASL mechanism %.40q, which is not among %s", chosen.Mechanism, offered)
	} else if chosen.Mechanism == "PLAIN" {
		err = c.readPassword(chosen.Response, login)
	}
	if err == nil {
		err = c.broker.Authenticate(&c.turn, login)
	}
	outcome := &wire.SASLOutcome{Code: wire.SASLAdmitted}
	if errors.Is(err, security.ErrUnavailable) {
		outcome.Code = wire.SASLUnavailable
	} else if err != nil {
		outcome.Code = wire.SASLRefused
	}
	c.push(&c.turn, 0, outcome)
	c.loginRefused = err != nil
	return err
}

// readPassword takes the response of the mechanism PLAIN, and asks for it if the client has not sent it yet.
func (c *connection) readPassword(response []byte, login *broker.Login) error {
	if len(response) == 0 {
		c.push(&c.turn, 0, &wire.SASLChallenge{Challenge: []byte{}})
		answer, err := expect[*wire.SASLResponse](c)
		if err != nil {
			return err
		}
		response = answer.Response
	}
	fields := strings.SplitN(strings.ToValidUTF8(string(response), "\uFFFD"), "\x00", 3)
	if len(fields) != 3 || len(response) > maxNameBytes {
		return errors.New("the client's SASL PLAIN response is not a user name and a password")
	}
	login.User, login.Credentials.User, login.Credentials.Password = fields[1], fields[1], fields[2]
	return nil
}

// open answers the client's open. A refusal too starts with an open, which says that a close follows.
func (c *connection) open(theirs *wire.Open, login broker.Login) error {
	c.id, c.frameLimit = message.NewID(), uint32(c.options.MaxAMQPFrameSize)
	c.frameBytes = int(max(min(theirs.MaxFrameSize, c.frameLimit), wire.MinFrameBytes))
	c.LimitMessages(c.frameBytes) // Qpid JMS takes no WebSocket frame that is larger than its AMQP frames.
	login.ID, login.ClientID = c.id, cmp.Or(theirs.ContainerID, c.id)
	ours := &wire.Open{
		ContainerID: c.broker.Name(), MaxFrameSize: c.frameLimit, ChannelMax: lastChannel,
		// The specification advises asking for twice as many signs of life as are needed.
		IdleTimeoutMillis: uint32(min(c.options.IdleTimeout.Milliseconds()/2, math.MaxInt32)),
		Offered:           []string{"ANONYMOUS-RELAY", delayedDelivery, "SHARED-SUBS"},
		Properties: message.Map{
			{Name: "product", Value: "Godwit"},
			{Name: "version", Value: c.options.Version},
			{Name: "platform", Value: "Go"},
			{Name: "queue-prefix", Value: destination.Name{Kind: destination.Queue}.String()},
			{Name: "topic-prefix", Value: destination.Name{Kind: destination.Topic}.String()},
		},
	}
	core, err := c.connect(login)
	if err != nil {
		ours.Properties = ours.Properties.With("amqp:connection-establishment-failed", true)
	} else {
		c.core.Store(core)
		c.Watch(transport.Heartbeat{
			Interval: time.Duration(theirs.IdleTimeoutMillis) * time.Millisecond / 2, MaxSilence: c.options.IdleTimeout, Required: true,
			Beat: func() { queue.InTurn(func(t *queue.Turn) { c.push(t, 0, nil) }) },
		})
	}
	c.opened = true
	c.push(&c.turn, 0, ours)
	return err
}

func (c *connection) connect(login broker.Login) (*core.Connection, error) {
	if len(login.ClientID) > maxNameBytes {
		return nil, refuse(invalidField, "a container id may be at most %d bytes long", maxNameBytes)
	}
	return c.broker.Connect(&c.turn, login, c)
}
