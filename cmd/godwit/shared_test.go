//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

const quickLocker = `<locker><shared-file-locker lockAcquireSleepInterval="10"/></locker>`

// sharing starts a master and a standby, with the store that has %s for its directory.
func sharing(t *testing.T, adapter string) (pair replicas, directory string) {
	directory = filepath.Join(t.TempDir(), "kahadb")
	pair = replicas{newSite(t, "", ""), newSite(t, "", "")}
	for _, s := range pair {
		s.useAdapter(fmt.Sprintf(adapter, directory))
	}
	pair[0].start()
	pair[1].joinAsStandby()
	return pair, directory
}

func (s *site) joinAsStandby() {
	s.standBy()
	s.await("it stands by", func() bool { return strings.Contains(s.log(), "stands by") })
	if strings.Contains(s.log(), `"url":"tcp`) {
		s.Fatalf("a standby has opened a connector:\n%s", s.log())
	}
}

// takeTurns puts the master under load and ends its tenure, so many times, and then counts every message.
func (r replicas) takeTurns(times int, depose func(master *site)) {
	orders, moves := &stream{to: "orders"}, &mover{from: reading("orders"), to: [2]string{"billed", "shipped"}}
	for round := range times {
		master, conns := r.connect("stream", fmt.Sprint("mover", round))
		goal, ended := moves.confirmed.Load()+100, make(chan error, 2)
		var load sync.WaitGroup
		load.Go(func() { ended <- orders.run(conns[0], 1<<62) })
		load.Go(func() { ended <- moves.run(master, conns[1]) })
		master.await("the load makes progress", func() bool { return len(ended) > 0 || moves.confirmed.Load() >= goal })
		if len(ended) > 0 {
			master.must(<-ended)
		}
		depose(master)
		if load.Wait(); errors.Is(errors.Join(<-ended, <-ended), errBroken) {
			master.Fatalf("round %d: a message came again after its commit", round)
		}
	}
	r.send(orders, orders.sent+1).accountFor(orders, moves)
}

// accountFor drains the queues, in which each order has to be once: where it was sent, or else where it was moved.
func (s *site) accountFor(orders *stream, moves *mover) {
	conn := s.connect("reader")
	next, other := s.drain(conn, reading("billed"), 1), s.drain(conn, reading("shipped"), 1)
	if moved := next - 1; next != other || moved%movedAtOnce != 0 || moved < moves.confirmed.Load() {
		s.Fatalf("%d were confirmed, but %d and %d were moved", moves.confirmed.Load(), moved, other-1)
	}
	if end := s.drain(conn, moves.from, next) - 1; end != orders.sent {
		s.Errorf("the orders end at %d of %d", end, orders.sent)
	}
	s.Logf("%d sent, %d moved", orders.sent, next-1)
}

func TestKillingMastersOfAFolderLosesRepeatsAndReordersNothing(t *testing.T) {
	for name, adapter := range map[string]string{
		"kahaDB": `<kahaDB directory=%q journalMaxFileLength="256kb">` + quickLocker + `</kahaDB>`,
		"mKahaDB": `<mKahaDB directory=%q journalMaxFileLength="256kb">` + quickLocker + `<filteredPersistenceAdapters>
			<filteredKahaDB perDestination="true"><persistenceAdapter><kahaDB journalMaxFileLength="256kb"/></persistenceAdapter></filteredKahaDB>
			</filteredPersistenceAdapters></mKahaDB>`,
	} {
		t.Run(name, func(t *testing.T) {
			pair, _ := sharing(t, adapter)
			pair.takeTurns(*kills/2, func(master *site) {
				master.stop(syscall.SIGKILL)
				pair.connect("probe")
				master.joinAsStandby()
			})
		})
	}
}

func TestAMasterWhoseLockFileIsDeletedStepsDown(t *testing.T) {
	pair, directory := sharing(t, `<kahaDB directory=%q journalMaxFileLength="256kb" lockKeepAlivePeriod="20">`+quickLocker+`</kahaDB>`)
	pair.takeTurns(2, func(master *site) {
		before := strings.Count(master.log(), "closed its connectors")
		master.must(os.Remove(filepath.Join(directory, "lock")))
		master.await("it steps down", func() bool { return strings.Count(master.log(), "closed its connectors") > before })
	})
}

// Each link stands for a machine that has mounted only ActiveMQ's folder.
func TestBrokersThatShareOnlyActiveMQsFolderNeverServeTwoJournals(t *testing.T) {
	shared, first, second := t.TempDir(), newSite(t, "1mb", ""), newSite(t, "1mb", "")
	for _, s := range []*site{first, second} {
		s.must(errors.Join(os.Mkdir(s.path("data"), 0o700), os.Symlink(shared, s.path("data/kahadb"))))
	}
	first.start()
	second.wantWords(second.finish(second.local("serve"), 1), "has been used with another journal")
	first.stop(syscall.SIGKILL)
	second.wantWords(second.finish(second.local("serve"), 1), "has been used with another journal")
	first.start()
}
