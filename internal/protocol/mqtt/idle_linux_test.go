package mqtt_test

import (
	"fmt"
	"io"
	"net"
	"runtime"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt"
)

func liveHeapBytes() int64 {
	runtime.GC()
	runtime.GC() // Pools keep their content through one collection.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// It measures the whole process, so it does not run in parallel. Of the test's own clients, it keeps only the sockets.
func TestIdleSubscriberIsSmall(t *testing.T) {
	const clients, mostHeapBytes = 400, 9<<10 + 512
	f := &fixture{T: t, options: mqtt.DefaultOptions(), settings: policy.DefaultSettings(), folder: t.TempDir()}
	f.open()
	defer f.close()
	f.subscriber("first", "devices/first", 1)
	objects := f.broker.Quota.Objects
	goroutines, heapBytes, chargedBytes := runtime.NumGoroutine(), liveHeapBytes(), objects.Used()

	sockets := make([]net.Conn, clients)
	for i := range clients {
		sockets[i] = subscribeBare(f, fmt.Sprint("device-", i), fmt.Sprint("devices/", i))
	}
	f.await("the clients to do without goroutines", func() bool { return runtime.NumGoroutine() < goroutines+clients/10 })
	heapBytes = (liveHeapBytes() - heapBytes) / clients
	chargedBytes = (objects.Used() - chargedBytes) / clients
	t.Logf("each client takes %d bytes, and is charged %d", heapBytes, chargedBytes)
	if heapBytes > mostHeapBytes {
		t.Errorf("each client takes %d bytes of heap, want at most %d", heapBytes, mostHeapBytes)
	}
	if fitting := objects.Limit() / chargedBytes; fitting < 100_000 {
		t.Errorf("only %d clients fit the default limits", fitting)
	}
	f.publish(text("devices/0", "wake up", 0))
	packet, err := packets.ReadPacket(sockets[0])
	f.must(err)
	f.equal("what a client at rest receives", packet.PacketType(), "PUBLISH")
}

// subscribeBare returns the socket of a new subscriber, as an mqtttest.Client is larger than the broker's end.
func subscribeBare(f *fixture, clientID, filter string) net.Conn {
	socket, err := net.Dial("tcp", f.address())
	f.must(err)
	f.Cleanup(func() { _ = socket.Close() })
	f.must(socket.SetDeadline(time.Now().Add(time.Minute)))
	for _, request := range []io.WriterTo{
		&packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: clientID, CleanStart: true, KeepAlive: 600, Properties: new(packets.Properties)},
		&packets.Subscribe{PacketID: 1, Subscriptions: []packets.SubOptions{{Topic: filter, QoS: 1}}, Properties: new(packets.Properties)},
	} {
		_, err := request.WriteTo(socket)
		f.must(err)
		_, err = packets.ReadPacket(socket)
		f.must(err)
	}
	return socket
}
