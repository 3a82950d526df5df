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

// pump sends so many messages to backlog 1, with some waiting for their confirmation at a time.
func pump(b *testing.B, s store.Store, count, outstanding, size int, consume bool) {
	payload, done := make([]byte, size), make(chan error, 1)
	sent, completed := 0, 0
	send := func(batch *store.Batch) {
		if sent < count {
			sent++
			batch.Adds[0].Sequence, batch.Adds[0].Origin.Sequence = uint64(sent), batch.Adds[0].Origin.Sequence+1
			s.Append(batch)
		}
	}
	var failure error
	s.Start(func(batches []*store.Batch) {
		for _, batch := range batches {
			if batch.Err != nil {
				failure = batch.Err
			}
			for producer := range outstanding * len(batch.Defines) {
				origin := storetest.Origin(fmt.Sprint("ID:benchmark-40000-1700000000000-1:", producer), 0)
				send(&store.Batch{Adds: []store.Add{{Payload: payload, Targets: []store.Target{{Backlog: 1}}, Origin: origin}}})
			}
			for _, add := range batch.Adds {
				if consume {
					s.Remove(store.Ref{Backlog: 1, Key: add.Sequence})
				}
				send(batch)
				if completed++; completed == count {
					done <- failure
				}
			}
		}
	})
	s.Append(&store.Batch{Defines: []store.Definition{{Backlog: 1}}})
	if err := errors.Join(<-done, s.Close()); err != nil {
		b.Fatal(err)
	}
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
				pump(b, s, b.N, outstanding, 1024, true)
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
	pump(b, s, *backlog, 1024, 100, false)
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
