package server

import (
	"log/slog"
	"net"
	"testing"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestTheStoreIsReleasedBeforeADeafClientHasHungUp(t *testing.T) {
	offer, err := new(wire.Encoder).Append(nil, wire.Offer{}.Info(), wire.NewestVersion)
	must(t, err)
	for protocol, greeting := range map[string]string{"OpenWire": string(offer), "AMQP": "AMQP\x03\x01\x00\x00", "STOMP": "CONNECT\n\n\x00"} {
		t.Run(protocol, func(t *testing.T) {
			// On a slow machine the broker may give the client up before it has closed the store.
			testkit.Await(t, "the client is still connected at the release", func() bool { return openAtRelease(t, greeting) == 1 })
		})
	}
}

// openAtRelease stops a broker whose client greets it and then ignores it. It counts the connections as the store is released.
func openAtRelease(t *testing.T, greeting string) (open int) {
	options, auto := testOptions(t), DefaultConnector()
	auto.Scheme, auto.Listen = "auto", options.Connectors[0].Listen
	options.Connectors[0] = auto
	s, err := standBy(options, slog.New(slog.DiscardHandler))
	must(t, err)
	defer func() { must(t, s.Close()) }()
	must(t, (<-s.acquire(t.Context(), 0))())

	listener := s.ports.list()[0].listener
	socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Address().String())
	must(t, err)
	_, err = socket.Write([]byte(greeting))
	must(t, err)
	_, err = socket.Read(make([]byte, 1))
	must(t, err)
	must(t, s.stepDown(func() {
		open = listener.State().Open
		must(t, socket.Close())
	}))
	return open
}
