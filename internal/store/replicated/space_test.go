package replicated

import (
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal/simulated"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

const plenty = 1 << 40

// crowd leaves the disks only so many free bytes, as another program might.
func crowd(free int64, machines ...*machine) {
	for _, m := range machines {
		m.disk.Mutex.Lock()
		m.disk.Capacity = m.disk.Used() + free
		m.disk.Mutex.Unlock()
	}
}

func (c *cluster) followers(s *served) []*machine { return c.others(s.machine, c.machines[3]) }

func large(d *storetest.Driver, bytes int) *store.Batch {
	return &store.Batch{Adds: []store.Add{d.Message(strings.Repeat("x", bytes), 1)}}
}

// fillDisks leaves some machines no free space, and then sends as fill does until it is refused.
func (c *cluster) fillDisks(d *storetest.Driver, machines ...*machine) (sent uint64) {
	time.Sleep(5 * time.Second)
	crowd(0, machines...)
	for ; ; sent++ {
		add := d.Message("", 1)
		add.Payload = []byte(body(add.Sequence))
		err := d.Try(&store.Batch{Adds: []store.Add{add}})
		if errors.Is(err, store.ErrFull) {
			return sent
		}
		c.must(err)
	}
}

func (c *cluster) awaitCaughtUp(m *machine) {
	c.Helper()
	c.await(m.address+" has caught up", func() bool {
		master := c.master()
		return master != nil && c.whole() && hasAll(master.node.Status().Members[m.address[0]-'a'])
	})
}

func (c *cluster) expectStalled(m *machine) {
	c.Helper()
	c.await(m.address+" waits for space", func() bool { return strings.Contains(m.node.Status().Waiting, "space on this replica's disk") })
}

func TestASendThatFitsOnlyTheLeaderIsRefused(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		d, s := c.filled(3)
		crowd(100<<10, c.followers(s)...)
		time.Sleep(time.Second)
		if err := d.Try(large(d, 200<<10)); !errors.Is(err, store.ErrFull) {
			c.Fatalf("it ended with %v", err)
		}
		// The second comes before the followers can tell of the first.
		d.Do(large(d, 60<<10))
		if err := d.Try(large(d, 60<<10)); !errors.Is(err, store.ErrFull) {
			c.Fatalf("the second ended with %v", err)
		}
		fill(d, 3)
		if len(s.stopped) > 0 || !c.whole() {
			c.Error("the group has changed")
		}
	})
}

func TestFullFollowersKeepRoomForDraining(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		d, s := c.filled(30)
		time.Sleep(5 * time.Second)
		crowd(0, c.followers(s)...)
		time.Sleep(time.Second)
		move := large(d, 500)
		move.Purpose = store.Moving
		d.Do(move)
	})
}

func TestAnEntryThatNoMajorityCanStoreIsWithdrawn(t *testing.T) {
	for name, disturb := range map[string]func(*cluster, *served){
		"by its leader":          func(*cluster, *served) {},
		"with one follower down": func(c *cluster, s *served) { c.stop(c.followers(s)[0]) },
		"by a leader that finds it in its log": func(c *cluster, s *served) {
			c.crash(s.machine, false, 0)
			c.start(s.machine)
			s.machine.node.do(func(c *core) { c.campaignIn(4) })
			for _, m := range c.followers(s) {
				m.node.do(func(c *core) { c.fail(c.raft.ForgetLeader()); c.campaignIn(100) })
			}
			c.await("it leads again", func() bool { return s.machine.node.Status().Leader == s.machine.address })
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(c *cluster, _ []*machine) {
				d, s := c.filled(3)
				crowd(100<<10, c.followers(s)...)
				outcome, batch := make(chan error, 1), large(d, 200<<10)
				go func() { outcome <- d.Try(batch) }()
				time.Sleep(tickPeriod)
				disturb(c, s)
				if err := <-outcome; err == nil || errors.Is(err, store.ErrFull) {
					c.Fatalf("it ended with %v", err)
				}
				d, _ = c.expectAll(3)
				time.Sleep(time.Second)
				fill(d, 3)
				c.start(c.machines[:3]...)
				c.awaitCaughtUp(s.machine)
			})
		})
	}
}

func TestAWriteThatFindsTheDiskFullStopsNoReplica(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		d, s := c.filled(3)
		m := c.follower(s)
		intercept := func(before func(operation, name string) error) {
			m.disk.Mutex.Lock()
			defer m.disk.Mutex.Unlock()
			m.disk.Before = before
		}
		time.Sleep(10 * time.Second)
		intercept(func(operation, name string) error {
			if operation == "write" && strings.Contains(name, ".log") {
				return syscall.ENOSPC
			}
			return nil
		})
		fill(d, 3)
		time.Sleep(tickPeriod)
		intercept(nil)
		c.awaitCaughtUp(m)
		c.makeLeader(m)
		c.expectAll(6)
	})
}

func TestAFollowerThatHasFilledItsDiskCatchesUpOnceEnoughIsConsumed(t *testing.T) {
	for name, cacheBytes := range map[string]int{"beyond the leader's cache": 16 << 10, "within it": 16 << 20} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(c *cluster, _ []*machine) {
				c.options.cacheBytes = cacheBytes
				d, s := c.filled(1)
				small := c.follower(s)
				crowd(100<<10, small)
				id := small.node.network.self.Load().ID
				for range 399 {
					fill(d, 1)
					time.Sleep(time.Millisecond)
				}
				c.expectStalled(small)
				used := func() int64 { return simulated.Locked(small.disk, small.disk.Used) }
				brim := used()
				// Every tenth stays, so no segment empties by itself.
				var consumed store.Batch
				var want []store.Key
				for key := range store.Key(400) {
					if key%10 == 0 {
						want = append(want, key+1)
					} else {
						consumed.Removes = append(consumed.Removes, store.Ref{Backlog: 1, Key: key + 1})
					}
				}
				d.Do(&consumed)

				// It loses its power after it has freed space for a copy, and before it has that.
				c.await("it has freed space", func() bool { return used() < brim/2 })
				c.expectStalled(small)
				capacity := small.disk.Capacity
				c.crash(small, true, 0)
				small.disk.Capacity = capacity
				c.start(small)
				time.Sleep(time.Second)
				c.awaitCaughtUp(small)
				if small.node.network.self.Load().ID != id {
					c.Error("it has lost its vote")
				}
				c.makeLeader(small)
				d, _ = c.lead()
				if got := d.Contents.Backlogs[1].Keys.GetCardinality(); got != uint64(len(want)) {
					c.Fatalf("it has %d messages", got)
				}
				for i, payload := range d.Payloads(want...) {
					if payload != body(want[i]) {
						c.Errorf("message %d is %.8q", want[i], payload)
					}
				}
			})
		})
	}
}

func TestALeaderWhoseDiskIsFullHandsOver(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		d, s := c.filled(30)
		count := 30 + c.fillDisks(d, s.machine)
		d, next := c.expectAll(count)
		if next.machine == s.machine {
			c.Fatal("it leads again")
		}
		fill(d, 30)
		c.expectStalled(s.machine)
		crowd(plenty, s.machine)
		c.awaitCaughtUp(s.machine)
		c.makeLeader(s.machine)
		c.expectAll(count + 30)
	})
}

func TestAFullLeaderStaysIfNoMajorityHasRoomWithoutIt(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		d, s := c.filled(30)
		c.fillDisks(d, s.machine, c.follower(s))
		time.Sleep(10 * time.Second)
		d.Do(&store.Batch{Removes: []store.Ref{{Backlog: 1, Key: 1}}})
	})
}

func TestAMemberThatTellsNoRoomIsJudgedByWhetherItIsFull(t *testing.T) {
	for text, fits := range map[string]bool{`{"id":1,"full":false}`: true, `{"id":1,"full":true}`: false} {
		p, err := readNodeInfo(strings.NewReader(string([]byte{byte(len(text)), 0, 0, 0, byte(nodeInfoFrame)}) + text))
		if room := p.roomAfter(1 << 30); err != nil || room[store.Sending] > 0 != fits {
			t.Errorf("%s has the room %v, with error %v", text, room, err)
		}
	}
}

func TestDamageToTheLastAcknowledgedEntryIsNotTakenForATornWrite(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		d, s := c.filled(5)
		stale, hurt := c.followers(s)[0], c.followers(s)[1]
		c.stop(stale)
		fill(d, 1)
		c.crash(hurt, false, 0)
		c.crash(s.machine, true, 0)
		spoil(hurt.disk, "<6>")
		c.start(stale, hurt)
		c.expectNoLeader(hurt, "damaged")
		c.start(s.machine)
		c.expectAll(6)
	})
}
