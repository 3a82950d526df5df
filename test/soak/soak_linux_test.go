package soak

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/testkit"
	"github.com/godwit-mq/godwit/internal/testkit/disks"
)

var (
	length = flag.Duration("length", 0, "how long the soak runs, with faults that end the broker in the first half; without it, three short rounds")
	seed   = flag.Uint64("seed", 1, "the seed of the messages, the faults and the clients' choices")
	rate   = flag.Int("rate", 700, "the most messages that are sent in a second, with -length")
)

const (
	roundLength = 15 * time.Second
	producers   = 6
	// recoveryPeriod is how long branches are left in doubt, while they hold up producers.
	recoveryPeriod = 200 * time.Millisecond
	// isolatedVariable is set for a test that is in its own namespace.
	isolatedVariable = "GODWIT_SOAK_ISOLATED"
)

type soak struct {
	*broker
	ledger *ledger
	// random is for the test's goroutine.
	random  *rand.Rand
	streams []*stream
	// churning are the readers that come and go during a round, and all include those that only a drain reads.
	// listeners are plain subscribers that stay.
	churning, all, listeners []reader
	// rationed is the queue whose senders wait at a quota, so its reader stays as long as they do.
	rationed reader
	// traced is the stream whose history is checked.
	traced *stream
	// batches hands out the sizes of the sends.
	batches chan int
	audit   audit

	coordinator coordinator
	// isShortOfDisk is set from a fault that fills the disk until the round ends. wasShortOfDisk is for the round after.
	isShortOfDisk  atomic.Bool
	wasShortOfDisk bool
	// ballast has the bodies that a flood has left in its queue.
	ballast [][]byte

	mutex sync.Mutex // guards tally
	tally map[string]map[string]int
}

func (s *soak) count(p *protocol, what string, n int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.tally[p.name][what] += n
}

func queue(name string) reader {
	return reader{name: name, from: destination.Parse(name, destination.Queue)}
}

func newSoak(t *testing.T, sizes sizes) *soak {
	s := &soak{
		broker: newBroker(t, sizes), ledger: newLedger(*seed), random: rand.New(rand.NewPCG(*seed, 1)),
		batches: make(chan int), tally: map[string]map[string]int{}, coordinator: coordinator{inDoubt: map[*branch]bool{}},
	}
	events := &stream{to: destination.Parse("events", destination.Topic), share: 1}
	orders := &stream{to: destination.Parse("VirtualTopic.orders", destination.Topic), share: 3}
	orders.readers = []string{"Consumer.A." + orders.to.Path, "Consumer.B." + orders.to.Path}
	s.streams = []*stream{events, orders}
	for _, name := range append(orders.readers, deadLetters) {
		s.churning = append(s.churning, queue(name))
	}
	for _, q := range []struct {
		name string
		stream
	}{
		{"work", stream{share: 10}},
		{"cold", stream{share: 1}},
		{"volatile", stream{share: 4, volatile: true}},
		{"later", stream{share: 2, delay: 500 * time.Millisecond}},
		{"perishable", stream{share: 2, lifetime: 300 * time.Millisecond}},
		{"fleeting", stream{share: 2, lifetime: 300 * time.Millisecond, dropsExpired: true}},
		{"rationed", stream{share: 2}},
		{"capped", stream{share: 2, capped: true}},
		{"traced", stream{share: 2}},
	} {
		r := queue(q.name)
		q.to, q.readers, r.rejects = r.from, []string{q.name}, q.name == "work" || q.name == "traced"
		s.streams = append(s.streams, &q.stream)
		switch q.name {
		case "cold":
			s.all = append(s.all, r)
		case "rationed":
			r.holdsUpSenders = true
			s.all, s.rationed = append(s.all, r), r
		case "traced":
			s.churning, s.traced = append(s.churning, r), &q.stream
		default:
			s.churning = append(s.churning, r)
		}
	}
	for _, p := range protocols {
		s.tally[p.name] = map[string]int{}
		if r := (reader{name: "plain-" + p.name, from: events.to, protocol: p}); p.can(listen) {
			s.listeners, events.readers = append(s.listeners, r), append(events.readers, r.name)
			s.ledger.listen(r.name, 0)
		}
		if r := (reader{name: "durable-" + p.name, from: events.to, protocol: p, durable: true}); p.can(collect) {
			s.churning, events.readers = append(s.churning, r), append(events.readers, r.name)
			(&actor{s, s.random, s.ctx}).consume(r, manner{prefetch: 1})
		}
	}
	s.all = append(s.all, s.churning...)
	s.churning = append(s.churning, queue("work"), queue("work"), reader{name: passerBy, from: events.to})
	s.must(nil)
	return s
}

func roles(readers []reader, role func(reader) func(*actor)) (all []func(*actor)) {
	for _, r := range readers {
		all = append(all, role(r))
	}
	return all
}

// round sends so many messages, no faster than one for each interval. The faults strike meanwhile.
func (s *soak) round(messages int, interval time.Duration, faults ...func()) {
	began := time.Now()
	dismissListeners := s.cast(roles(s.listeners, reader.steady)...)
	defer dismissListeners()
	dismissConsumers := s.cast(append(roles(s.churning, reader.fickle), (*actor).converse)...)
	defer dismissConsumers()
	dismissRationed := s.cast(s.rationed.fickle())
	defer dismissRationed()
	dismissProducers := s.cast(slices.Repeat([]func(*actor){(*actor).produce}, producers)...)
	defer dismissProducers()

	s.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	stretch := messages / (len(faults) + 2)
	for _, strike := range faults {
		s.send(stretch, interval)
		strike()
		s.recoverBranches()
	}
	s.send(stretch, interval)
	// The last stretch leaves something to browse everywhere.
	dismissConsumers()
	s.send(stretch, interval)
	s.recovering(dismissProducers)
	dismissRationed()
	s.await(s.compareCounters)
	s.dropBallast()

	dismissDrains := s.cast(roles(s.all, reader.steady)...)
	defer dismissDrains()
	s.await(s.checkDrained)
	dismissDrains()
	dismissListeners()
	s.await(s.checkIdle)
	// History gives way to a full disk, and takes a few seconds to find that there is room again.
	isShort := s.isShortOfDisk.Load()
	s.await(func() error { return s.checkHistory(began, !isShort && !s.wasShortOfDisk) })
	s.wasShortOfDisk = isShort
	s.awaitRoom()
	s.ledger.endRound()
}

// recovering waits for something that needs the producers to get on. Branches in doubt may hold a quota that they wait for.
func (s *soak) recovering(wait func()) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		wait()
	}()
	for {
		select {
		case <-ended:
			return
		case <-time.After(recoveryPeriod):
			s.recoverBranches()
		}
	}
}

func (s *soak) send(messages int, interval time.Duration) {
	defer s.remark("sending", time.Now())
	for due := time.Now(); messages > 0; {
		time.Sleep(time.Until(due))
		size := min(1+s.random.IntN(largestBatch), messages)
		s.recovering(func() {
			select {
			case s.batches <- size:
			case <-s.ctx.Done():
			case <-time.After(patience):
				s.fail(fmt.Errorf("no send has been answered for %v", patience))
			}
		})
		s.must(nil)
		messages, due = messages-size, due.Add(time.Duration(size)*interval)
	}
}

func (s *soak) kill()      { s.restart(syscall.SIGKILL) }
func (s *soak) terminate() { s.restart(syscall.SIGTERM) }

// finish stops the broker, and says what the run has done.
func (s *soak) finish() {
	s.stop(syscall.SIGTERM)
	s.t.Logf("seed %d: %d messages, %d restarts, %d reloads, warnings %v", *seed, s.ledger.next(), s.life-1, s.reloads, s.warnings)
	for _, name := range slices.Sorted(maps.Keys(s.tally)) {
		s.t.Logf("%-12s %v", name, s.tally[name])
	}
}

func TestEveryMessageIsAccountedFor(t *testing.T) {
	if *length > 0 {
		t.Skip("the soak runs instead")
	}
	const messages = 700
	s := newSoak(t, sizes{segmentBytes: 256 << 10, historyBytes: 8 * mebibyte})
	s.round(messages, 0, s.kill, s.kill, s.reload)
	s.round(messages, 0, s.kill, s.terminate, s.reload)
	s.round(messages, 0, s.reload)
	s.finish()
}

func TestSoak(t *testing.T) {
	if *length == 0 {
		t.Skip("this test needs -length")
	}
	if deadline, set := t.Deadline(); *rate < 10 || *length < 0 || set && time.Until(deadline) < *length+patience {
		t.Fatalf("-rate must be at least 10, -length positive, and -timeout %v longer than that", patience)
	}
	if os.Getenv(isolatedVariable) == "" {
		test := disks.Rerun(t)
		test.Env = append(os.Environ(), isolatedVariable+"=1")
		testkit.NoError(t, test.Run())
		return
	}
	// Even a short run gets enough rounds to compare.
	interval := time.Second / time.Duration(*rate)
	messages := int(min(roundLength, *length/20) / interval)
	// A message has 3.5 KiB on average, so a round's load alone leaves the half of the disk that history wants.
	diskBytes := 96*mebibyte + uint64(messages)*16<<10
	s := newSoak(t, sizes{segmentBytes: 4 * mebibyte, historyBytes: diskBytes / 24, diskBytes: diskBytes})
	s.fillDuplicateIndex()
	s.printHeading()
	var quiet []sample
	began := time.Now()
	for round, printed := 0, began; time.Since(began) < *length; round++ {
		faults, stormy := []func(){s.reload, s.reload}, time.Since(began) < *length/2
		if stormy {
			faults = append(faults, s.kill, s.kill, s.kill, s.terminate)
		}
		switch round % 6 {
		case 1:
			faults = append(faults, s.flood)
		case 2:
			faults = append(faults, s.squeeze)
		}
		s.round(messages, interval, faults...)
		now := s.measure()
		if !stormy {
			quiet = append(quiet, now)
		}
		if time.Since(printed) > *length/30 {
			printed = time.Now()
			s.print(printed.Sub(began), now)
		}
	}
	s.checkLevel(quiet)
	s.finish()
	for _, what := range []string{"prepared", "recovered", "over quota", "over disk"} {
		if !slices.ContainsFunc(protocols, func(p *protocol) bool { return s.tally[p.name][what] > 0 }) {
			t.Errorf("the run is too short or too slow: it has counted nothing as %q", what)
		}
	}
}
