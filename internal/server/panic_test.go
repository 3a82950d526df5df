package server_test

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/panics"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	engine "github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/server/servertest"
)

// faulty panics when a message's properties are read. What is read back from the store is sound.
type faulty struct{ message.Format }

func (faulty) Properties(*message.Message) message.Map         { panic("a fault in the format") }
func (faulty) Property(*message.Message, string) message.Value { panic("a fault in the format") }

func spoilProperties(m *message.Message) { m.Format, m.Plain = faulty{wire.Format}, true }
func spoilDirectives(m *message.Message) { m.Format, m.Plain = faulty{wire.Format}, false }

type faultyBody struct{ message.Format }

func (faultyBody) Body(*message.Message) (message.Body, error) { panic("a fault in the format") }

type idlePeer struct{ context.Context } //nolint:containedctx // It lends its Done.

func (idlePeer) Close(error)                                {}
func (idlePeer) ConsumerClosed(*engine.Turn, info.Consumer) {}

// sendFaulty sends a persistent message, which the journal's goroutine dispatches.
func sendFaulty(s *servertest.Server, to string, spoil func(*message.Message)) error {
	term, id := s.Join(), rand.Text()
	defer term.Leave()
	var t engine.Turn
	defer t.Finish()
	c, err := term.Broker.Connect(&t, broker.Login{Connection: info.Connection{ID: id, ClientID: id}}, idlePeer{s.Context()})
	s.Must(err)
	defer c.Close(&t, engine.Delivered{})
	m, err := wire.Format.Compose(message.Content{
		Header: message.Header{ID: message.ID{Producer: message.ClientID{Connection: id}, Sequence: 1},
			Destination: destination.Parse(to, destination.Queue), Persistent: true},
		Body: message.Body{Kind: message.TextBody, Bytes: []byte("faulty")},
	})
	s.Must(err)
	spoil(m)
	sent := make(chan error, 1)
	c.Send(&t, m, broker.SendOptions{}, func(_ *engine.Turn, err error) { sent <- err })
	t.Finish()
	return <-sent
}

func TestAPanicInAnEncoderDeadLettersTheMessage(t *testing.T) {
	for name, consume := range map[string]func(*servertest.Server){
		"STOMP": func(s *servertest.Server) {
			s.STOMP().Do("SUBSCRIBE", "", "id:1", "destination:/queue/q", "ack:client")
		},
		"AMQP": func(s *servertest.Server) {
			receiver := amqpReceiver(s, "q", amqp.SenderSettleModeSettled)
			s.Send("q", "shows that the credit has arrived")
			_, err := receiver.Receive(s.Context(), nil)
			s.Must(err)
		},
		"OpenWire": func(s *servertest.Server) {
			_, err := s.Connect("").Subscribe(info.Consumer{Destination: destination.Parse("q", destination.Queue), Prefetch: 1})
			s.Must(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := servertest.Start(t)
			consume(s)
			s.Must(sendFaulty(s, "q", spoilProperties))
			c := s.STOMP()
			c.Do("SUBSCRIBE", "", "id:1", "destination:/queue/ActiveMQ.DLQ")
			if cause := c.Expect("faulty").Get(message.CauseProperty); !strings.Contains(cause, "a fault in the format") {
				t.Errorf("the cause is %q", cause)
			}
			c.Do("SUBSCRIBE", "", "id:2", "destination:/queue/q")
			s.Send("q", "sound")
			c.Expect("sound")
		})
	}
}

func TestAPanicInASelectorOnlyKeepsTheMessageFromThatConsumer(t *testing.T) {
	for _, selector := range []string{"colour = 'red'", "colour LIKE 'r%'"} {
		s, before := servertest.Start(t), panics.Count()
		c := s.STOMP()
		c.Do("SUBSCRIBE", "", "id:1", "destination:/queue/q", "selector:"+selector)
		s.Must(sendFaulty(s, "q", spoilProperties))
		s.Post("q", "sound", "colour=red")
		c.Expect("sound")
		c.Do("SUBSCRIBE", "", "id:2", "destination:/queue/q")
		c.Expect("faulty", "subscription:2")
		if panics.Count() == before {
			t.Error("the panic was not counted")
		}
	}
}

func TestAPanicInRoutingRefusesOnlyThatSend(t *testing.T) {
	s := servertest.Start(t)
	if err := sendFaulty(s, "b", spoilDirectives); !errors.Is(err, panics.ErrPanic) {
		t.Errorf("the send ended with %v", err)
	}
	s.Send("b", "sound")
	c := s.STOMP()
	c.Do("SUBSCRIBE", "", "id:1", "destination:/queue/b")
	c.Expect("sound")
}

func TestABodyThatCannotBeReadReachesSTOMPAsTheWholeMessage(t *testing.T) {
	s := servertest.Start(t)
	c := s.STOMP()
	c.Do("SUBSCRIBE", "", "id:1", "destination:/queue/q")
	s.Must(sendFaulty(s, "q", func(m *message.Message) { m.Format = faultyBody{wire.Format} }))
	if got := c.Next(); !strings.Contains(string(got.Body), "faulty") || got.Get("transformation-error") == "" {
		t.Errorf("it came as %q", *got)
	}
}
