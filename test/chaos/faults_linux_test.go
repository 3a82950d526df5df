package chaos

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// fault is one thing that goes wrong. It lasts until the group is healed.
type fault struct {
	name   string
	strike func(g *group, victim *node, random *rand.Rand)
	// longest is the most time that passes before the next fault. An election after silence takes about a second.
	longest time.Duration
	// losesData is set if a group is only promised to outlast this fault on one replica at a time.
	losesData bool
}

const brief, long = 400 * time.Millisecond, 2 * time.Second

var (
	kill      = fault{name: "kill", longest: brief, strike: func(_ *group, n *node, _ *rand.Rand) { n.end(syscall.SIGKILL) }}
	pause     = fault{name: "pause", longest: long, strike: func(_ *group, n *node, _ *rand.Rand) { n.signal(syscall.SIGSTOP) }}
	isolation = fault{name: "isolate", longest: long, strike: func(g *group, n *node, _ *rand.Rand) { sever([]*node{n}, g.except(n)) }}
)

// deck is dealt in a new order again and again, so that even a short run has every fault.
var deck = []fault{
	kill, pause, isolation,
	{name: "full disk", longest: long, strike: fillDisk},
	{name: "failed sync", longest: brief, strike: failSyncs},
	{name: "stop", longest: brief, strike: func(_ *group, n *node, _ *rand.Rand) { n.end(syscall.SIGTERM) }},
	{name: "kill all", longest: brief, strike: func(g *group, _ *node, _ *rand.Rand) {
		for _, n := range g.nodes {
			if n.broker != nil {
				n.end(syscall.SIGKILL)
			}
		}
	}},
	{name: "drop outgoing", longest: long, strike: func(g *group, n *node, _ *rand.Rand) { drop([]*node{n}, g.except(n)) }},
	{name: "drop incoming", longest: long, strike: func(g *group, n *node, _ *rand.Rand) { drop(g.except(n), []*node{n}) }},
	{name: "split", longest: long, strike: func(g *group, n *node, random *rand.Rand) {
		minority := append(shuffled(g.except(n), random)[:len(g.nodes)/2-1], n)
		sever(minority, g.except(minority...))
	}},
	// One node still reaches both sides.
	{name: "split but for one", longest: long, strike: func(g *group, n *node, random *rand.Rand) {
		others, half := shuffled(g.except(n), random), len(g.nodes)/2
		sever(append([]*node{n}, others[1:half]...), others[half:])
	}},
	{name: "wipe", longest: brief, losesData: true, strike: func(g *group, n *node, _ *rand.Rand) {
		n.end(syscall.SIGKILL)
		must(g.t, os.RemoveAll(n.path(data)))
		g.damaged = nil
		n.start()
	}},
	{name: "damage", longest: brief, losesData: true, strike: damage},
}

func shuffled[T any](items []T, random *rand.Rand) []T {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

func drop(from, to []*node) {
	for _, sender := range from {
		for _, receiver := range to {
			sender.dropTo(receiver.host)
		}
	}
}

func sever(some, others []*node) {
	drop(some, others)
	drop(others, some)
}

// failSyncs ends a broker, which has to stop by itself at its next sync. One that has nothing to sync is killed.
func failSyncs(g *group, n *node, _ *rand.Rand) {
	n.disk.Failing.Store(true)
	defer n.disk.Failing.Store(false)
	select {
	case <-n.exited:
		g.stoppedBySync++
	case <-time.After(long):
		_ = n.broker.Process.Kill() // It may just have ended.
	}
	n.awaitExit()
}

// damage flips bytes in up to three files of a journal. The broker is stopped cleanly, since damage to the last write
// before a crash cannot be told from an incomplete write.
func damage(g *group, n *node, random *rand.Rand) {
	n.end(syscall.SIGTERM)
	files, err := filepath.Glob(n.path(data + "/store/godwit/journal/*[0-9].*"))
	must(g.t, err)
	segments := slices.DeleteFunc(slices.Clone(files), func(name string) bool { return filepath.Ext(name) != ".log" })
	if len(segments) == 0 {
		g.t.Fatalf("%s has no segment to damage", n.address)
	}
	// Damage to the last two is mostly found at the start, and to the others only when a message is read.
	choices := []string{
		segments[random.IntN(len(segments))], files[random.IntN(len(files))], segments[random.IntN(len(segments))],
		segments[len(segments)-1], n.path(data + "/store/godwit/journal/checkpoint"),
	}
	for _, name := range shuffled(choices, random)[:1+random.IntN(3)] {
		data, err := os.ReadFile(name)
		must(g.t, err)
		if used := len(bytes.TrimRight(data, "\x00")); used > 0 {
			for range 3 {
				data[random.IntN(used)] ^= 1 << random.IntN(8)
			}
		}
		must(g.t, os.WriteFile(name, data, 0o600))
	}
	g.damaged = n
	n.start()
}

// play is strike, with the upgrades of a group that has started on an earlier release. They are spread over the first
// third of the faults. A mirror, if one is wanted, comes after them.
func (w *workload) play(seed uint64, count int) map[string]int {
	atMirror := rand.New(rand.NewPCG(seed, 0))
	return w.strike(seed, count, func(done int) {
		for i, n := range w.nodes {
			if n.binary != w.current && done >= count*(i+1)/(3*len(w.nodes)) {
				w.restore()
				w.t.Logf("upgrading %s", n.address)
				n.end(syscall.SIGTERM)
				n.binary = w.current
				w.restore()
			}
		}
		if *mirrored {
			w.disturbMirror(atMirror)
		}
	})
}

// strike plays so many faults, mostly at the leader, and returns how often each. A third of them may come on top of those
// before. The seed fixes their order and their times, but not who is elected. Between is told how many are done.
func (w *workload) strike(seed uint64, count int, between func(done int)) map[string]int {
	schedule, struck := rand.New(rand.NewPCG(seed, 0)), map[string]int{}
	var hand []fault
	for i := range count {
		between(i)
		if len(hand) == 0 {
			hand = shuffled(deck, schedule)
		}
		f, afresh, atLeader := hand[0], schedule.IntN(3) > 0, schedule.IntN(4) > 0
		hand = hand[1:]
		if afresh || f.losesData || len(w.running()) == 0 {
			w.restore()
		}
		random := rand.New(rand.NewPCG(seed, uint64(i+1)))
		victim := shuffled(w.running(), random)[0]
		if leader := w.leader(); atLeader && slices.Contains(w.running(), leader) {
			victim = leader
		}
		if f.losesData {
			if w.awaitWhole(); w.damaged != nil {
				victim = w.damaged
			}
		}
		w.t.Logf("%s fault %d: %s, at %s", time.Now().Format("15:04:05.000"), i+1, f.name, victim.address)
		f.strike(w.group, victim, random)
		struck[f.name]++
		time.Sleep(f.longest - time.Duration(schedule.Int64N(int64(f.longest)/2)))
	}
	w.restore()
	return struck
}

// restore heals the group, and waits until it serves.
func (w *workload) restore() {
	w.heal()
	w.allCurrent.Store(!slices.ContainsFunc(w.nodes, func(n *node) bool { return n.binary != w.current }))
	healed := w.now()
	w.await("the healed group confirms", func() bool { return w.latest().Began > healed })
}
