package server_test

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/coder/websocket"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/stomptest"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
)

func addressOf(s *servertest.Server) string { return strings.TrimPrefix(s.URLs()[0], "auto://") }

func amqpReceiver(s *servertest.Server, from string, mode amqp.SenderSettleMode) *amqp.Receiver {
	conn, err := amqp.Dial(s.Context(), "amqp://"+addressOf(s), &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous(), ContainerID: rand.Text()})
	s.Must(err)
	s.Cleanup(func() { _ = conn.Close() }) // The broker may have closed it.
	session, err := conn.NewSession(s.Context(), nil)
	s.Must(err)
	receiver, err := session.NewReceiver(s.Context(), from, &amqp.ReceiverOptions{Credit: 10, RequestedSenderSettleMode: &mode})
	s.Must(err)
	return receiver
}

func TestAStopDeliversAMessageToNoFurtherConsumer(t *testing.T) {
	var first server.Options
	s := servertest.Start(t, func(options *server.Options) { first = *options })
	s.Send("q", "job")
	holder := s.STOMP()
	holder.Do("SUBSCRIBE", "", "id:1", "destination:/queue/q", "ack:client")
	holder.Expect("job")
	var others []*stomptest.Client
	for range 8 {
		other := s.STOMP()
		other.Do("SUBSCRIBE", "", "id:1", "destination:/queue/q", "ack:client")
		others = append(others, other)
	}
	s.Stop()
	for _, other := range others {
		if last := other.Next(); last.Command != "ERROR" || last.Get("message") != "the broker is stopping" {
			t.Errorf("a consumer got %q", *last)
		}
	}

	s = servertest.Start(t, func(options *server.Options) { *options = first })
	m, err := amqpReceiver(s, "q", amqp.SenderSettleModeUnsettled).Receive(t.Context(), nil)
	if s.Must(err); m.Header.DeliveryCount != 1 {
		t.Errorf("the delivery count is %d", m.Header.DeliveryCount)
	}
}

func TestAStopSendsEachProtocolsClose(t *testing.T) {
	s := servertest.Start(t, func(options *server.Options) {
		web := options.Connectors[0]
		web.Name, web.Scheme = "web", "ws"
		options.Connectors = append(options.Connectors, web)
	})
	receiver := amqpReceiver(s, "q", amqp.SenderSettleModeUnsettled)

	upgraded, _, err := websocket.Dial(t.Context(), s.URLs()[1], &websocket.DialOptions{Subprotocols: []string{"v12.stomp"}}) //nolint:bodyclose // The library does.
	s.Must(err)
	browser := stomptest.New(t, websocket.NetConn(t.Context(), upgraded, websocket.MessageText))
	browser.Connect("accept-version:1.2")

	socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", addressOf(s))
	s.Must(err)
	defer func() { _ = socket.Close() }() // All has been read.
	greeting, err := new(wire.Encoder).Append(nil, wire.Offer{}.Info(), wire.NewestVersion)
	s.Must(err)
	_, err = socket.Write(greeting)
	s.Must(err)
	const brokerInfo, shutdownInfo = 2, 11
	awaitCommand(s, socket, brokerInfo)

	s.Stop()
	_, err = receiver.Receive(t.Context(), nil)
	if closed, ok := errors.AsType[*amqp.ConnError](err); !ok || closed.RemoteErr == nil || closed.RemoteErr.Condition != amqp.ErrCondConnectionForced {
		t.Errorf("AMQP ended with %v", err)
	}
	if last := browser.Next(); last.Command != "ERROR" {
		t.Errorf("STOMP over a WebSocket ended with %q", *last)
	}
	awaitCommand(s, socket, shutdownInfo)
}

// awaitCommand reads OpenWire's frames up to one of that type.
func awaitCommand(s *servertest.Server, socket net.Conn, code byte) {
	s.Helper()
	for found := false; !found; {
		frame := make([]byte, 4)
		_, err := io.ReadFull(socket, frame)
		s.Must(err)
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
		_, err = io.ReadFull(socket, frame[4:])
		s.Must(err)
		found = frame[4] == code
	}
}
