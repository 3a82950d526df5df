package main

import (
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

// subscribeDeafly opens a consumer with the largest prefetch, on a socket that is never read.
func (s *site) subscribeDeafly(name string) {
	announced, err := s.connect("watcher").Subscribe(reading("topic://ActiveMQ.Advisory.Consumer.>"))
	s.must(err)
	socket, err := net.Dial("tcp", strings.TrimPrefix(s.url, "tcp://"))
	s.must(err)
	s.Cleanup(func() { s.must(socket.Close()) })
	for _, command := range []wire.Command{
		wire.Offer{}.Info(),
		&wire.ConnectionInfo{Connection: info.Connection{ID: "deaf", ClientID: "deaf"}},
		&wire.ConsumerInfo{Consumer: info.Consumer{ID: message.ClientID{Connection: "deaf"}, Destination: named(name), Prefetch: 1<<31 - 1}},
	} {
		frame, err := new(wire.Encoder).Append(nil, command, wire.NewestVersion)
		s.must(err)
		_, err = socket.Write(frame)
		s.must(err)
	}
	_, err = announced.Receive(s.ctx)
	s.must(err)
}

func (s *site) peakResidentMiB() int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.broker.Process.Pid))
	s.must(err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	_, err = fmt.Sscan(line, &kibibytes)
	s.must(err)
	return kibibytes >> 10
}

func TestMemoryStaysNearItsLimitUnderAnEndlessProducerAndADeafConsumer(t *testing.T) {
	// The broker runs until the disk's limit stops it, having taken many times what memory may hold.
	// Beside the limit it has a cache, writes under way and parked sends, and the collector lets the heap double.
	const limitMiB, diskMiB, allowedMiB = 8, 256, 144
	for _, c := range []struct {
		to, stoppedBy string
		persistent    bool
	}{{"q", "storeUsage", true}, {"q", "tempUsage", false}, {"topic://t", "tempUsage", false}} {
		t.Run(fmt.Sprint(c.to, " ", c.stoppedBy), func(t *testing.T) {
			s := newSite(t, "8mb", fmt.Sprintf(`<systemUsage><systemUsage><memoryUsage><memoryUsage limit="%d mb"/></memoryUsage>
				<storeUsage><storeUsage limit="%[2]d mb"/></storeUsage><tempUsage><tempUsage limit="%[2]d mb"/></tempUsage>
				</systemUsage></systemUsage>`, limitMiB, diskMiB))
			s.start()
			s.subscribeDeafly(c.to)
			conn := s.connect("producer")
			var producing sync.WaitGroup
			defer producing.Wait()
			defer conn.Abort()
			var sent atomic.Int64
			producing.Go(func() {
				send := wire.Envelope{Type: 24, Header: message.Header{Destination: named(c.to), Persistent: c.persistent}, Content: make([]byte, 8<<10)}
				for send.ID.Producer.Connection = conn.ID(); conn.Post(&send) == nil; send.ID.Sequence++ {
					sent.Add(1)
				}
			})
			s.await("a limit is reached", func() bool { return strings.Contains(s.log(), c.stoppedBy) })
			// What follows the limit waits in the broker, until it stops reading.
			for last := int64(-1); sent.Load() != last; time.Sleep(100 * time.Millisecond) {
				last = sent.Load()
			}
			s.must(s.connect("other").Request(new(wire.FlushCommand)))
			if peak := s.peakResidentMiB(); peak > allowedMiB {
				t.Errorf("%d MiB were resident", peak)
			} else {
				t.Logf("%d MiB were resident after %d messages", peak, sent.Load())
			}
		})
	}
}
