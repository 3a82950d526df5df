package network_test

import (
	"encoding/binary"
	"io"
	"net"
	"testing"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

func TestAStoppingBrokerTellsThePeerThatHasDialledIt(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.bridges = `<networkConnector uri="static:(` + b.door.URL() + `)?initialReconnectDelay=3600000&amp;maxReconnectDelay=3600000"/>`
	start(b, a)
	b.user().subscribe("q")
	a.awaitDemand("q", 1)
	must(t, b.Close())
	b.Server = nil
	a.awaitError("the other end has shut down")
}

func TestAStoppingBrokerTellsThePeerThatItHasDialled(t *testing.T) {
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, listener.Close()) }()
	a, b := pair(t)
	b.listensAt("tcp://" + listener.Addr().String())
	a.dials(b, "")
	start(a)
	peer, err := listener.Accept()
	must(t, err)
	defer func() { _ = peer.Close() }() // All has been read.
	for _, command := range []wire.Command{wire.Offer{}.Info(), &wire.BrokerInfo{BrokerID: "b", Name: "b"}} {
		frame, err := new(wire.Encoder).Append(nil, command, wire.NewestVersion)
		must(t, err)
		_, err = peer.Write(frame)
		must(t, err)
	}
	awaitCommand := func(code byte) {
		for found := false; !found; {
			var size uint32
			must(t, binary.Read(peer, binary.BigEndian, &size))
			frame := make([]byte, size)
			_, err := io.ReadFull(peer, frame)
			must(t, err)
			found = frame[0] == code
		}
	}
	const brokerInfo, shutdownInfo = 2, 11
	awaitCommand(brokerInfo)
	a.stop()
	awaitCommand(shutdownInfo)
}
