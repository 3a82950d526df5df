package replicated

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/store/storetest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

var backlog = flag.Int("backlog", 2_000_000, "how many messages BenchmarkNewLeader stores")

// trio is three nodes on loopback and on real disks.
type trio struct {
	*testing.B
	options [3]Options
	nodes   [3]*Node
}

func newTrio(b *testing.B) *trio {
	g := &trio{B: b}
	var peers []string
	for i := range g.options {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		g.must(err)
		peers = append(peers, listener.Addr().String())
		g.options[i] = Options{
			Journal:  journal.Options{Directory: b.TempDir(), Logger: slog.New(slog.DiscardHandler)},
			Listener: listener, Address: peers[i], Key: []byte("key"),
		}
	}
	for i := range g.options {
		g.options[i].Peers = peers
		g.open(i)
	}
	b.Cleanup(func() {
		for _, node := range g.nodes {
			g.must(node.Close())
		}
	})
	return g
}

func (g *trio) must(err error) {
	if err != nil {
		g.Fatal(err)
	}
}

func (g *trio) open(i int) {
	node, err := Open(g.options[i])
	g.must(err)
	g.nodes[i] = node
}

// lead returns the store of the next leader.
func (g *trio) lead() (acquired store.Store, leader int) {
	ctx, cancel := context.WithCancel(g.Context())
	defer cancel()
	ended := make(chan struct{})
	for i, node := range g.nodes {
		go func() {
			if s, err := node.Acquire(ctx, func(error) {}); err == nil {
				acquired, leader = s, i
				cancel()
			}
			ended <- struct{}{}
		}()
	}
	for range g.nodes {
		<-ended
	}
	return acquired, leader
}

// BenchmarkAppend compares three replicas on one machine with a plain journal, for messages of 1 KiB that are consumed.
func BenchmarkAppend(b *testing.B) {
	for _, outstanding := range []int{1, 16, 256} {
		for _, replicas := range []int{1, 3} {
			b.Run(fmt.Sprintf("outstanding=%d/replicas=%d", outstanding, replicas), func(b *testing.B) {
				var s store.Store
				if replicas == 3 {
					s, _ = newTrio(b).lead()
				} else if plain, err := journal.Open(journal.Options{Directory: b.TempDir()}); err != nil {
					b.Fatal(err)
				} else {
					s = plain
				}
				b.ReportAllocs()
				b.ResetTimer()
				storetest.Pump(b, s, b.N, outstanding, 1024, true)
				testkit.NoError(b, s.Close())
				b.StopTimer()
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msg/s")
			})
		}
	}
}

// BenchmarkNewLeader times how long it takes, from the sudden end of a leader with a large backlog, until the next has
// confirmed a batch.
func BenchmarkNewLeader(b *testing.B) {
	g := newTrio(b)
	s, leader := g.lead()
	storetest.Pump(b, s, *backlog, 1024, 100, false)
	testkit.NoError(b, s.Close())
	for b.Loop() {
		killed := leader
		g.nodes[killed].do(func(c *core) { c.fail(errors.New("killed")) })
		s, leader = g.lead()
		d := storetest.Drive(b, s)
		d.Do(&store.Batch{})

		b.StopTimer()
		if got := d.Contents.Backlogs[1].Keys.GetCardinality(); got != uint64(*backlog) {
			b.Fatalf("the new leader has %d messages", got)
		}
		d.Stop()
		g.must(g.nodes[killed].Close())
		var err error
		g.options[killed].Listener, err = net.Listen("tcp", g.options[killed].Address)
		g.must(err)
		g.open(killed)
		time.Sleep(time.Second)
		b.StartTimer()
	}
}
