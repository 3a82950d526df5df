package replicated

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/store/journal/simulated"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, storetest.Subject{Durable: true, Place: func(t *testing.T, limitBytes int64) func() store.Store {
		c := newCluster(t, 3, 3)
		c.options.Journal.LimitBytes = limitBytes
		var last *machine
		// Each opening restarts the last leader, so another node has to have the contents.
		return func() store.Store {
			if c.start(c.machines...); last != nil {
				c.stop(last)
				c.start(last)
			}
			s := c.nextLeadership()
			last = s.machine
			return s
		}
	}})
}

// scenario runs a test on three peers and a spare machine.
func scenario(t *testing.T, test func(c *cluster, peers []*machine)) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 4, 3)
		test(c, c.machines[:3])
	})
}

// filled starts the peers, and stores messages in backlog 1.
func (c *cluster) filled(count int) (*storetest.Driver, *served) {
	c.start(c.machines[:3]...)
	d, s := c.lead()
	d.Define(1)
	fill(d, count)
	c.await("the group is whole", c.whole)
	return d, s
}

func body(sequence uint64) string { return fmt.Sprintf("<%d>%s", sequence, strings.Repeat("x", 500)) }

// fill goes on from a backlog that has the messages from 1 up.
func fill(d *storetest.Driver, count int) {
	for range count {
		add := d.Message("", 1)
		add.Payload = []byte(body(add.Sequence))
		d.Do(&store.Batch{Adds: []store.Add{add}})
	}
}

// expectAll checks that the next leader starts with the messages from 1 to count.
func (c *cluster) expectAll(count uint64) (*storetest.Driver, *served) {
	c.Helper()
	d, s := c.lead()
	var want []string
	for sequence := range count {
		want = append(want, body(sequence+1))
	}
	if backlog, defined := d.Contents.Backlogs[1]; !defined || !slices.Equal(d.Payloads(backlog.Keys.ToArray()...), want) {
		c.Fatalf("%s starts with %s, or changed bodies", s.machine.address, storetest.Describe(d.Contents))
	}
	return d, s
}

// expectNoLeader waits, and checks what a machine says it is waiting for.
func (c *cluster) expectNoLeader(m *machine, waiting string) {
	c.Helper()
	if time.Sleep(10 * time.Second); len(c.leaderships) > 0 {
		c.Fatalf("%s leads", (<-c.leaderships).machine.address)
	}
	if status := m.node.Status(); status.Master || !strings.Contains(status.Waiting, waiting) {
		c.Fatalf("%s has the status %+v", m.address, status)
	}
}

func (c *cluster) follower(s *served) *machine { return c.others(s.machine)[0] }

// makeLeader has the leader hand over to a follower.
func (c *cluster) makeLeader(wanted *machine) {
	c.await("the group is whole", c.whole)
	leader := c.master()
	id := wanted.node.network.self.Load().ID
	leader.node.do(func(c *core) { c.raft.TransferLeader(id) })
}

func TestANewLeaderServesSoonAfterAnyEndOfTheOld(t *testing.T) {
	for name, test := range map[string]struct {
		end    func(*cluster, *machine)
		within time.Duration
	}{
		"clean stop": {func(c *cluster, m *machine) { c.stop(m) }, 100 * time.Millisecond},
		"kill":       {func(c *cluster, m *machine) { c.crash(m, false, 0) }, 400 * time.Millisecond},
		"power cut":  {func(c *cluster, m *machine) { c.crash(m, true, 0) }, 1500 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(c *cluster, _ []*machine) {
				_, s := c.filled(20)
				start := time.Now()
				test.end(c, s.machine)
				if c.expectAll(20); time.Since(start) > test.within {
					c.Errorf("it took %v", time.Since(start))
				}
			})
		})
	}
}

func TestALeaderThatIsCutOffConfirmsNothingAndComesBackAsAStandby(t *testing.T) {
	for _, cut := range [][2]bool{{true, true}, {true, false}, {false, true}} {
		scenario(t, func(c *cluster, _ []*machine) {
			d, s := c.filled(3)
			c.isolate(s.machine, cut[0], cut[1])
			start := time.Now()
			outcome := make(chan error, 1)
			go func() { outcome <- d.Try(&store.Batch{Defines: []store.Definition{{Backlog: 2}}}) }()
			if err := <-s.stopped; !errors.Is(err, store.ErrDeposed) || time.Since(start) > time.Second || s.machine.node.Status().Master {
				c.Errorf("stopped after %v with %v", time.Since(start), err)
			}
			for _, err := range []error{d.Try(&store.Batch{}), <-outcome} {
				if !errors.Is(err, store.ErrDeposed) {
					c.Fatalf("a batch ended with %v", err)
				}
			}
			d, next := c.expectAll(3)
			fill(d, 3)
			c.heal()
			c.await("the old leader follows", func() bool { return s.machine.node.Status().Leader == next.machine.address && c.whole() })
			c.makeLeader(s.machine)
			c.expectAll(6)
		})
	}
}

func TestALeaderThatHangsIsDeposedWhileItHangs(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		_, s := c.filled(3)
		release := make(chan struct{})
		go s.machine.node.do(func(*core) { <-release })
		time.Sleep(2 * time.Second)
		deposed := len(s.stopped) > 0 && errors.Is(<-s.stopped, store.ErrDeposed) && !s.machine.node.Status().Master
		if close(release); !deposed {
			c.Fatal("it is the master beside the next")
		}
		d, next := c.expectAll(3)
		fill(d, 3)
		c.await("the old leader follows", func() bool { return s.machine.node.Status().Leader == next.machine.address })
		c.makeLeader(s.machine)
		c.expectAll(6)
	})
}

func TestAFollowerThatIsFarBehindTakesOnlyWhatItLacks(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		d, s := c.filled(400)
		behind := c.follower(s)
		c.stop(behind)
		fill(d, 100)
		time.Sleep(2 * time.Second)
		members := s.machine.node.Status().Members
		if m := members[behind.address[0]-'a']; m.Lag != 100 || m.Reachable || !m.Voting {
			c.Errorf("the leader reports %+v", members)
		}
		sent := 0
		c.fabric.mutex.Lock()
		c.fabric.tap = func(data []byte) { sent += len(data) }
		c.fabric.mutex.Unlock()
		c.start(behind)
		c.await("it has caught up", func() bool { return hasAll(s.machine.node.Status().Members[behind.address[0]-'a']) })
		c.fabric.mutex.Lock()
		if c.fabric.tap = nil; sent > 250*len(body(0)) || !c.log.Has("takes a copy") {
			c.Errorf("100 messages took %d bytes", sent)
		}
		c.fabric.mutex.Unlock()
		c.makeLeader(behind)
		c.expectAll(500)
	})
}

func TestALostDiskCannotHelpAStaleReplicaToWin(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		d, s := c.filled(5)
		stale, wiped := c.others(s.machine)[0], c.others(s.machine)[1]
		c.stop(stale)
		fill(d, 5)
		c.crash(s.machine, true, 0)
		c.wipe(wiped)
		c.start(stale, wiped)
		c.expectNoLeader(stale, wiped.address+" has lost its data")
		c.start(s.machine)
		c.expectAll(10)
		c.makeLeader(wiped)
		c.expectAll(10)
	})
}

func TestTwoLostDisksNeverOutvoteTheThirdWhichCanSeedANewGroup(t *testing.T) {
	scenario(t, func(c *cluster, peers []*machine) {
		c.filled(30)
		c.stop(peers...)
		<-time.After(time.Second)
		for len(c.leaderships) > 0 {
			<-c.leaderships
		}
		c.wipe(peers[0])
		c.wipe(peers[1])
		c.start(peers[:2]...)
		c.expectNoLeader(peers[0], "all peers to answer")
		c.start(peers[2])
		c.expectNoLeader(peers[0], "the leader of the group at c:1")
		c.stop(peers[2])
		if _, err := journal.Open(c.journalOf(peers[2])); !errors.Is(err, journal.ErrReplica) {
			c.Errorf("a replica opens as a plain journal with %v", err)
		}
		c.must(peers[2].disk.Remove("replica"))
		c.start(peers[2])
		c.expectAll(30)
	})
}

func (c *cluster) givePlainJournal(m *machine, count int) {
	plain, err := journal.Open(c.journalOf(m))
	c.must(err)
	d := storetest.Drive(c.T, plain)
	d.Define(1)
	fill(d, count)
	d.Stop()
}

func TestAPlainJournalSeedsAGroup(t *testing.T) {
	scenario(t, func(c *cluster, peers []*machine) {
		c.givePlainJournal(peers[1], 50)
		c.start(peers...)
		_, s := c.expectAll(50)
		c.await("the group is whole", c.whole)
		c.wipe(s.machine)
		c.expectAll(50)
	})
}

func TestAPlainJournalIsRefusedAndKeptWhereThereAreOtherMessages(t *testing.T) {
	scenario(t, func(c *cluster, peers []*machine) {
		c.filled(5)
		c.wipe(peers[0])
		c.givePlainJournal(peers[0], 9)
		c.start(peers[0])
		if err := <-peers[0].failure; err == nil || !strings.Contains(err.Error(), "a group starts from one journal") {
			c.Errorf("it ended with %v", err)
		}
		c.stop(peers[0])
		plain, err := journal.Open(c.journalOf(peers[0]))
		c.must(err)
		d := storetest.Drive(c.T, plain)
		if d.Stop(); d.Contents.LastSequence != 9 {
			c.Errorf("the journal has %s", storetest.Describe(d.Contents))
		}
	})
}

func spoil(disk *simulated.Disk, text string) {
	disk.Mutex.Lock()
	defer disk.Mutex.Unlock()
	for name, file := range disk.Names {
		if at := bytes.Index(file.Data, []byte(text)); at >= 0 && !strings.HasSuffix(name, ".spare") {
			file.Data[at] ^= 1
		}
	}
}

func TestADamagedMessageIsReadFromAnotherReplicaAndCopiedIntact(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		d, s := c.filled(50)
		spoil(s.machine.disk, "<7>")
		if got := d.Payloads(6, 7, 8); !slices.Equal(got, []string{body(6), body(7), body(8)}) {
			c.Errorf("read %.8q", got)
		}
		wiped, good := c.others(s.machine)[0], c.others(s.machine)[1]
		c.wipe(wiped)
		c.start(wiped)
		c.await("the group is whole", c.whole)

		// While the only good copy is out of reach, the message must not be given up.
		spoil(s.machine.disk, "<9>")
		spoil(wiped.disk, "<9>")
		c.stop(good)
		visit := func(store.Key, byte, []byte) bool { return true }
		if err := d.Read([]store.Key{9}, visit); err == nil || errors.Is(err, store.ErrDamaged) {
			c.Errorf("reading ended with %v", err)
		}
		if got := d.Payloads(7); !slices.Equal(got, []string{body(7)}) {
			c.Errorf("the new copy has %.8q", got)
		}
		spoil(good.disk, "<9>")
		c.start(good)
		c.await("the message is given up", func() bool { return errors.Is(d.Read([]store.Key{9}, visit), store.ErrDamaged) })
	})
}

func TestAReplicaThatCannotBeRecoveredIsKeptUntilALeaderCanReplaceIt(t *testing.T) {
	scenario(t, func(c *cluster, peers []*machine) {
		_, s := c.filled(20)
		hurt := c.follower(s)
		c.stop(c.others(s.machine)...)
		c.stop(s.machine)
		spoil(hurt.disk, "backlog")
		before := bytes.Clone(hurt.disk.Names["checkpoint"].Data)
		c.start(hurt, s.machine)
		if c.expectNoLeader(hurt, "damaged"); !bytes.Equal(hurt.disk.Names["checkpoint"].Data, before) {
			c.Error("the damaged replica was changed")
		}
		if c.log.Has("godwit repair") {
			c.Error("the log advises a repair")
		}
		c.start(peers...)
		c.expectAll(20)
		c.makeLeader(hurt)
		c.expectAll(20)
	})
}

func TestAnOldOrBorrowedDirectoryRejoinsAsANewMember(t *testing.T) {
	for _, from := range []int{0, 1} {
		scenario(t, func(c *cluster, _ []*machine) {
			d, s := c.filled(5)
			m, source := c.follower(s), c.others(s.machine)[from].disk
			copied := simulated.Locked(source, source.AfterKill)
			fill(d, 5)
			time.Sleep(time.Second)
			c.stop(m)
			m.disk = copied
			c.start(m)
			fill(d, 5)
			time.Sleep(time.Second)
			if c.makeLeader(m); !c.log.Has("counts as a new member") {
				c.Error("it kept its id")
			}
			c.expectAll(15)
		})
	}
}

func TestAGroupOutlastsAStartAtTheWrongAddresses(t *testing.T) {
	scenario(t, func(c *cluster, peers []*machine) {
		c.filled(5)
		swap := func() {
			for _, m := range peers {
				c.crash(m, false, 0)
			}
			peers[0].disk, peers[1].disk = peers[1].disk, peers[0].disk
			c.start(peers...)
		}
		swap()
		c.expectNoLeader(peers[0], "not a member")
		swap()
		c.expectAll(5)
	})
}

func TestMembersComeAndGoWhileTheLeaderServes(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		d, s := c.filled(50)
		leader, added := s.machine.node, c.machines[3]
		refused := func(err error, text string) {
			c.Helper()
			if err == nil || !strings.Contains(err.Error(), text) {
				c.Errorf("it ended with %v, not %q", err, text)
			}
		}
		refused(leader.AddMember(c.Context(), added.address), "start the broker at d:1 first")
		refused(leader.AddMember(c.Context(), "d"), "has the form")
		refused(leader.RemoveMember(c.Context(), added.address), "is not a member")
		refused(c.follower(s).node.AddMember(c.Context(), added.address), "only the leader")
		c.options.Peers = append(c.options.Peers, added.address)
		c.start(added)
		c.must(leader.AddMember(c.Context(), "tcp://"+added.address))
		fill(d, 5)

		gone, kept := c.others(s.machine)[0], c.others(s.machine)[1]
		c.stop(gone)
		c.must(leader.RemoveMember(c.Context(), gone.address))
		c.stop(kept)
		time.Sleep(time.Second)
		refused(leader.RemoveMember(c.Context(), added.address), "no majority")
		fill(d, 5)
		c.start(kept)
		c.await("the group is whole", c.whole)
		c.must(leader.RemoveMember(c.Context(), s.machine.address))
		if _, next := c.expectAll(60); len(next.machine.node.Status().Members) != 2 || !errors.Is(<-s.stopped, store.ErrDeposed) {
			c.Errorf("the group is %+v", next.machine.node.Status().Members)
		}
	})
}

func TestAStrangerCanNeitherJoinNorRead(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		var seen []byte
		c.fabric.tap = func(data []byte) { seen = append(seen, data...) }
		key := c.options.Key
		d, s := c.filled(5)
		stranger := c.follower(s)
		c.wipe(stranger)
		c.options.Key = []byte("another key")
		c.start(stranger)
		fill(d, 5)
		c.expectNoLeader(stranger, "give all the same secret")
		if status := stranger.node.Status(); status.Leader != "" || stranger.node.log.Usage() > 100 {
			c.Errorf("the stranger knows %+v", status)
		}
		c.stop(c.machines...)
		for _, secret := range []string{string(key), "xxxxxxxx", s.machine.address + `"`} {
			if len(seen) == 0 || bytes.Contains(seen, []byte(secret)) {
				c.Errorf("%q was on the wire", secret)
			}
		}
	})
}

func TestALargeEntryOnASlowNetworkCausesNoElection(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		d, s := c.filled(1)
		const size = 2 * largeEntryBytes
		c.fabric.mutex.Lock()
		c.fabric.delayPerByte = 1500 * time.Millisecond / size
		c.fabric.mutex.Unlock()
		d.Send(strings.Repeat("x", size), 1)
		if time.Sleep(5 * time.Second); len(s.stopped)+len(c.leaderships) > 0 {
			c.Error("the leader has changed")
		}
	})
}

func TestFullFollowersRefuseSendsUntilConsumersHaveMadeRoom(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		d, s := c.filled(1)
		for _, m := range c.others(s.machine) {
			simulated.Locked(m.disk, func() int64 { m.disk.Capacity = 64 << 10; return 0 })
		}
		for range 2 {
			var sent store.Batch
			for {
				batch := &store.Batch{Adds: []store.Add{d.Message(body(0), 1)}}
				if err := d.Try(batch); errors.Is(err, store.ErrFull) {
					break
				} else if err != nil {
					c.Fatal(err)
				}
				sent.Removes = append(sent.Removes, store.Ref{Backlog: 1, Key: batch.Adds[0].Sequence})
				time.Sleep(tickPeriod)
			}
			if len(sent.Removes) < 50 {
				c.Fatalf("only %d were taken", len(sent.Removes))
			}
			d.Do(&sent)
			time.Sleep(10 * time.Second)
		}
		if !c.whole() {
			c.Error("a follower has stopped")
		}
	})
}
