package replicated

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

// produce runs producers that each wait for a confirmation, and then pause for up to 0.4 ms as a client would. It returns
// their sends per second, by the bubble's clock.
func produce(t *testing.T, s store.Store, producers, sendsEach int) float64 {
	d := storetest.Drive(t, s)
	d.Define(1)
	var sequencer sync.Mutex
	var running sync.WaitGroup
	start := time.Now()
	for producer := range producers {
		running.Go(func() {
			random, confirmed := rand.New(rand.NewPCG(uint64(producer), 0)), make(chan struct{}, 1)
			for range sendsEach {
				time.Sleep(time.Duration(random.IntN(400)) * time.Microsecond)
				sequencer.Lock()
				batch := large(d, 100)
				batch.Owner = func() { confirmed <- struct{}{} }
				d.Append(batch)
				sequencer.Unlock()
				<-confirmed
				if batch.Err != nil {
					t.Error(batch.Err)
				}
			}
		})
	}
	running.Wait()
	return float64(producers*sendsEach) / time.Since(start).Seconds()
}

// rateOf returns that of 16 producers on a plain journal, or on three replicas with so many entries in flight at most.
func rateOf(t *testing.T, slow delays, replicated bool, maxInFlight int) (rate float64) {
	const producers, sendsEach = 16, 50
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 3, 3)
		c.setDelays(slow)
		c.options.Journal.SegmentBytes = 4 << 20
		c.options.maxInFlight = maxInFlight
		if replicated {
			c.start(c.machines...)
			c.await("the group is whole", c.whole)
			rate = produce(t, c.nextLeadership(), producers, sendsEach)
			return
		}
		plain, err := journal.Open(c.journalOf(c.machines[0]))
		c.must(err)
		rate = produce(t, plain, producers, sendsEach)
		c.must(plain.Close())
	})
	return rate
}

func TestPipeliningHidesTheTimeOnTheLinks(t *testing.T) {
	for _, test := range []struct {
		delays
		// leastGain is over one entry in flight.
		leastGain float64
	}{
		{delays{sync: time.Millisecond, link: 25 * time.Microsecond}, 1},
		{delays{sync: time.Millisecond, link: time.Millisecond}, 1.4},
		{delays{sync: 200 * time.Microsecond, link: time.Millisecond}, 1.6},
	} {
		t.Run(fmt.Sprintf("sync %v, link %v", test.sync, test.link), func(t *testing.T) {
			alone := rateOf(t, test.delays, false, 0)
			serial := rateOf(t, test.delays, true, 1)
			pipelined := rateOf(t, test.delays, true, 0)
			t.Logf("sends a second: one node %.0f, one entry in flight %.0f (%.2f), pipelined %.0f (%.2f)",
				alone, serial, serial/alone, pipelined, pipelined/alone)
			if pipelined < serial*test.leastGain {
				t.Errorf("want %v times the rate with one entry in flight", test.leastGain)
			}
		})
	}
}

func TestTheLeaderSyncsWhileItsFollowersDo(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		c.setDelays(delays{sync: 5 * time.Millisecond, link: time.Millisecond})
		d, _ := c.filled(1)
		time.Sleep(10 * time.Second)
		start := time.Now()
		fill(d, 1)
		if took := time.Since(start); took != 7*time.Millisecond {
			c.Errorf("a send took %v, not one sync and one round trip", took)
		}
	})
}

// stream appends a message every half millisecond, waiting for none, and returns the batches once all have ended.
func stream(d *storetest.Driver, count int) (batches []*store.Batch) {
	var pending sync.WaitGroup
	for range count {
		add := d.Message("", 1)
		add.Payload = []byte(body(add.Sequence))
		batch := &store.Batch{Adds: []store.Add{add}, Owner: pending.Done}
		batches = append(batches, batch)
		pending.Add(1)
		d.Append(batch)
		time.Sleep(500 * time.Microsecond)
	}
	pending.Wait()
	return batches
}

func TestReplicasSealTheirSegmentsUnderAnUnbrokenStream(t *testing.T) {
	scenario(t, func(c *cluster, peers []*machine) {
		const segmentBytes = 128 << 10
		c.setDelays(delays{sync: time.Millisecond, link: time.Millisecond})
		c.options.Journal.SegmentBytes = segmentBytes
		d, _ := c.filled(1)
		stream(d, 1000)
		c.stop(peers...)
		for _, m := range peers {
			for name, file := range m.disk.Names {
				if strings.HasSuffix(name, ".log") && len(file.Data) > segmentBytes*5/4 {
					c.Errorf("%s on %s has %d bytes", name, m.address, len(file.Data))
				}
			}
		}
	})
}

func TestAPowerCutWithEntriesInFlightLosesNothingConfirmed(t *testing.T) {
	for changes := range 5 {
		scenario(t, func(c *cluster, peers []*machine) {
			c.setDelays(delays{sync: time.Millisecond, link: 2 * time.Millisecond})
			c.options.Journal.SegmentBytes = 256 << 10
			d, s := c.filled(1)
			ended := make(chan []*store.Batch)
			go func() { ended <- stream(d, 60) }()
			time.Sleep(15 * time.Millisecond)
			c.crash(s.machine, true, changes)
			for _, m := range peers {
				c.crash(m, true, 0)
			}
			batches := <-ended
			c.start(c.followers(s)...)
			d, _ = c.lead()
			stored := d.Contents.Backlogs[1].Keys
			for _, batch := range batches {
				if sequence := batch.Adds[0].Sequence; batch.Err == nil && !stored.Contains(sequence) {
					c.Errorf("message %d was confirmed, and is lost", sequence)
				}
			}
			if batches[0].Err != nil || batches[len(batches)-1].Err == nil {
				c.Error("the power cut did not come within the stream")
			}
		})
	}
}

func TestEntriesInFlightOutlastAMomentWithoutSpaceAtTheFollowers(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		c.setDelays(delays{sync: time.Millisecond, link: 2 * time.Millisecond})
		c.options.Journal.SegmentBytes = 256 << 10
		d, s := c.filled(1)
		time.Sleep(10 * time.Second)
		from := time.Now().Add(10 * time.Millisecond)
		for _, m := range c.followers(s) {
			m.disk.Mutex.Lock()
			m.disk.Before = func(operation, name string) error {
				if since := time.Since(from); since >= 0 && since < 5*time.Millisecond && operation == "write" && strings.Contains(name, ".log") {
					return syscall.ENOSPC
				}
				return nil
			}
			m.disk.Mutex.Unlock()
		}
		for _, batch := range stream(d, 40) {
			c.must(batch.Err)
		}
		if !c.log.Has("disk is full") {
			c.Error("no follower has met the full disk")
		}
		c.crash(s.machine, true, 0)
		c.expectAll(41)
	})
}

func TestALeaderWhoseSyncHangsConfirmsNothingAndIsReplaced(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		d, s := c.filled(3)
		s.machine.syncDelay.Store(int64(10 * time.Second))
		outcome := make(chan error, 1)
		go func() { outcome <- d.Try(&store.Batch{Defines: []store.Definition{{Backlog: 2}}}) }()
		time.Sleep(2 * time.Second)
		s.machine.syncDelay.Store(0)
		if len(outcome) > 0 {
			c.Error("the batch has ended before the leader's sync")
		}
		if len(s.stopped) == 0 || !errors.Is(<-s.stopped, store.ErrDeposed) {
			c.Error("the leader was not deposed")
		}
		next, _ := c.expectAll(3)
		// Once its sync ends, the old leader may find that the followers had acknowledged the entry.
		_, kept := next.Contents.Backlogs[2]
		if <-outcome == nil && !kept {
			c.Error("the batch was confirmed, and is lost")
		}
	})
}

func TestALeaderWhoseSyncFailsConfirmsNothing(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		d, s := c.filled(3)
		time.Sleep(10 * time.Second)
		// The followers answer first.
		s.machine.syncDelay.Store(int64(time.Millisecond))
		s.machine.disk.FailSync(0)
		if err := d.Try(&store.Batch{Defines: []store.Definition{{Backlog: 2}}}); err == nil {
			c.Error("the batch was confirmed")
		}
		c.expectAll(3)
		c.crash(s.machine, false, 0)
	})
}
