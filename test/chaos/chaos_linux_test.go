package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

var (
	faults    = flag.Int("faults", len(deck), "how many faults strike")
	seed      = flag.Uint64("seed", 1, "the seed of their schedule")
	nodes     = flag.Int("nodes", 3, "how many brokers there are: 3 or 5")
	planted   = flag.Bool("planted", false, "check that a bug which is planted in the broker is caught")
	previous  = flag.String("upgrade-from", "", "the commit on which the group starts, and from which it is upgraded among the faults")
	failovers = flag.Int("failovers", 0, "how many failovers of each kind are timed")
)

const (
	smallSegments = `journalMaxFileLength="256kb"`
	// longRun is so many faults that each kind must have had its effect.
	longRun = 200
)

// run plays a schedule under load, and returns what is wrong with the history.
func run(t *testing.T, first, binary string, count int) Findings {
	w := newWorkload(newGroup(t, setup{first: first, current: binary, attributes: smallSegments, faultyDisks: true}))
	stop := w.start()
	w.restore()
	struck := w.play(*seed, count)
	w.awaitWhole()
	stop()
	var history History
	if w.mirror == nil {
		history = w.conclude()
	} else {
		var atMirror History
		history, atMirror = w.concludeAtBothSites()
		expectNone(t, "the mirror", atMirror.Check())
	}
	t.Cleanup(func() {
		if t.Failed() {
			text, err := json.Marshal(history)
			must(t, errors.Join(err, os.WriteFile(filepath.Join(w.folder, "history.json"), text, 0o600)))
		}
	})

	confirmed, unanswered, terms := map[Kind]int{}, map[Kind]int{}, map[uint64]bool{}
	relayed := 0
	for _, o := range history.Operations {
		if o.Confirmed && o.Relayed {
			relayed++
		}
		if o.Confirmed {
			confirmed[o.Kind]++
			terms[o.Term] = true
		} else {
			unanswered[o.Kind]++
		}
	}
	t.Logf("seed %d, %d nodes, %v, %d faults: %v", *seed, *nodes, w.now().Round(time.Second), count, struck)
	t.Logf("confirmed %v in %d terms, unanswered %v, %d messages in the end", confirmed, len(terms), unanswered, len(history.Final))
	t.Logf("%d full disks, %d sends refused for space, %d prepares unanswered", w.disksFilled, w.refusedSends.Load(), w.inDoubt)
	for _, covered := range []struct {
		what  string
		count int
	}{
		{"confirmed through a follower", relayed},
		{"branches prepared", w.prepared},
		{"branches committed on a later connection", w.recovered},
		{"brokers stopped by a failed sync", w.stoppedBySync},
		{"full disks were felt by a broker", w.disksFelt},
	} {
		t.Logf("%d %s", covered.count, covered.what)
		if covered.count == 0 && count >= longRun {
			t.Errorf("a long run proves too little with 0 %s", covered.what)
		}
	}
	t.Logf("%d copies taken, %d damaged replicas replaced, %d read damaged messages from others",
		w.logged("takes a copy"), w.logged("deleting this damaged replica"), w.logged("has damaged messages"))
	return history.Check()
}

func TestFaultsLoseRepeatReorderAndInventNothing(t *testing.T) {
	if *nodes != 3 && *nodes != 5 {
		t.Fatal("-nodes is 3 or 5")
	}
	first := ""
	if *previous != "" {
		first = release(t, *previous)
	}
	if binary := isolate(t); binary != "" {
		expectNone(t, "the group", run(t, first, binary, *faults))
	}
}

func expectNone(t *testing.T, site string, findings Findings) {
	t.Helper()
	for verdict, cases := range findings {
		t.Errorf("%s at %s, %d times:\n%s", verdict, site, len(cases), strings.Join(cases[:min(len(cases), 10)], "\n"))
	}
}

// Each mix of the two releases meets faults, which go on until both have led it.
func TestAGroupIsUpgradedOneMemberAtATime(t *testing.T) {
	if *previous == "" {
		t.Skip("this test needs -upgrade-from")
	}
	old := release(t, *previous)
	binary := isolate(t)
	if binary == "" {
		return
	}
	w := newWorkload(newGroup(t, setup{first: old, current: binary, attributes: smallSegments, faultyDisks: true}))
	stop := w.start()
	w.restore()
	for upgraded, n := range w.nodes {
		n.end(syscall.SIGTERM)
		n.binary = binary
		w.restore()
		mixed := upgraded+1 < len(w.nodes)
		hasLed := map[string]bool{}
		for round := uint64(0); round < 2 || mixed && len(hasLed) < 2; round++ {
			if round == 30 {
				t.Fatal("one of the releases never leads")
			}
			w.awaitWhole()
			w.restore()
			hasLed[w.leader().binary] = true
			t.Logf("%d upgraded, and the leader runs %s", upgraded+1, w.leader().binary)
			w.strike(*seed+100*uint64(upgraded)+round, 1, func(int) {})
		}
		w.awaitWhole()
	}
	stop()
	history := w.conclude()
	t.Logf("%d messages in the end", len(history.Final))
	expectNone(t, "the group", history.Check())
}

func TestALeaderThatConfirmsWithoutAMajorityIsCaught(t *testing.T) {
	if !*planted {
		t.Skip("this test needs -planted")
	}
	const line = "c.deliver(c.afterSync)"
	const bug = "for l := c.leadership; l != nil && !l.pipeline.isEmpty(); { l.complete(l.pipeline.inFlight[0].id) }; " + line
	original, err := filepath.Abs("../../internal/store/replicated/ready.go")
	must(t, err)
	source, err := os.ReadFile(original)
	if must(t, err); strings.Count(string(source), line) != 1 {
		t.Fatalf("%s no longer has one %s", original, line)
	}
	changed, overlay := filepath.Join(t.TempDir(), "ready.go"), filepath.Join(t.TempDir(), "overlay.json")
	must(t, os.WriteFile(changed, []byte(strings.Replace(string(source), line, bug, 1)), 0o600))
	must(t, os.WriteFile(overlay, fmt.Appendf(nil, `{"Replace": {%q: %q}}`, original, changed), 0o600))
	if binary := isolate(t, "-overlay", overlay); binary != "" {
		found := run(t, "", binary, max(*faults, 3*len(deck)))
		for verdict, cases := range found {
			t.Logf("%s, %d times, such as: %s", verdict, len(cases), cases[0])
		}
		if len(found[Lost]) == 0 {
			t.Error("no message was found to be lost")
		}
	}
}

// The time runs from the fault until another leader has confirmed a send, to a client that keeps trying the other brokers.
func TestFailoverTime(t *testing.T) {
	if *failovers == 0 {
		t.Skip("this test needs -failovers")
	}
	binary := isolate(t)
	if binary == "" {
		return
	}
	w, probe := newWorkload(newGroup(t, setup{current: binary})), Label{Producer: "probe"}
	confirmAfter := func(term uint64, brokers []*node) {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		if !w.failover(ctx, probe.Producer, brokers, patience, func(s *session) (err error) {
			for more := true; more; more = err == nil && s.server.term <= term {
				probe.Number++
				_, err = s.send(probe)
			}
			return err
		}) {
			t.Fatal("no broker confirms")
		}
	}
	terminate := func(_ *group, n *node, _ *rand.Rand) { n.signal(syscall.SIGTERM) }
	for _, f := range []fault{kill, isolation, {name: "stop", strike: terminate}} {
		var times []time.Duration
		for range *failovers {
			// The links are given time to settle, and the fault comes anywhere between two heartbeats.
			time.Sleep(time.Second + rand.N(time.Second))
			confirmAfter(0, w.nodes)
			leader, term := w.leader(), w.latest().Term
			hangUp := leader.connectDeafClient()
			began := time.Now()
			f.strike(w.group, leader, nil)
			confirmAfter(term, w.except(leader))
			times = append(times, time.Since(began).Round(time.Millisecond))
			if f.name == "stop" {
				leader.awaitExit()
			}
			hangUp()
			w.heal()
			w.awaitWhole()
		}
		slices.Sort(times)
		t.Logf("%s: median %v, worst %v of %v", f.name, times[len(times)/2], slices.Max(times), times)
	}
}

// connectDeafClient adds one that takes no notice of a broker's goodbye, as some of a large broker's clients will.
func (n *node) connectDeafClient() (hangUp func()) {
	socket, err := new(net.Dialer).DialContext(n.t.Context(), "tcp", n.address+":5672")
	must(n.t, err)
	_, err = socket.Write([]byte("AMQP\x03\x01\x00\x00"))
	must(n.t, err)
	_, err = socket.Read(make([]byte, 1))
	must(n.t, err)
	return func() { must(n.t, socket.Close()) }
}
