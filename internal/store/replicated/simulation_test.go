package replicated

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

var (
	seeds     = flag.Int("seeds", 2, "how many schedules of faults the simulation plays")
	firstSeed = flag.Uint64("first-seed", 0, "the first of them")
)

// simulation plays one workload on whichever machine is the master, while faults come. Each leadership must start from the
// model's state after some step that lies between the last confirmed and the last issued, and goes on from there.
type simulation struct {
	*cluster
	// forgetful is a planted bug: the model takes a step for confirmed when it is issued.
	forgetful bool

	mutex    sync.Mutex // guards the fields below
	workload *storetest.Workload
	steps    []storetest.Step
	// states has the fingerprint of the contents after each number of steps.
	states            []string
	confirmed, issued int
	// starts has, for each leadership, the most steps that its first state can stand for.
	starts   []int
	resting  bool
	problems []string
}

func (s *simulation) blame(format string, values ...any) {
	s.problems = append(s.problems, fmt.Sprintf(format, values...))
}

// describe is storetest.Describe, but cheap.
func describe(contents store.Contents) string {
	text := fmt.Sprint(contents.LastSequence, contents.LastBacklog)
	for _, id := range slices.Sorted(maps.Keys(contents.Backlogs)) {
		var sum uint64
		for keys := contents.Backlogs[id].Keys.Iterator(); keys.HasNext(); {
			sum = sum*1099511628211 + keys.Next()
		}
		text += fmt.Sprintf(" %d:%x:%x", id, contents.Backlogs[id].Definition, sum)
	}
	return text
}

// begin checks a new leadership, and returns its number and the step that it is to go on from.
func (s *simulation) begin(d *storetest.Driver) (number, at int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	got := describe(d.Contents)
	if at = slices.Index(s.states[s.confirmed:s.issued+1], got); at < 0 {
		s.blame("a leader starts with %s, which is no state from step %d to %d", got, s.confirmed, s.issued)
		return 0, -1
	}
	at += s.confirmed
	most := at
	for most < s.issued && s.states[most+1] == got {
		most++
	}
	s.starts = append(s.starts, most)
	return len(s.starts) - 1, at
}

func (s *simulation) issue(at int) (step storetest.Step, ok bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if at == len(s.steps) {
		if s.resting {
			return step, false
		}
		s.steps = append(s.steps, s.workload.Next())
		s.states = append(s.states, describe(s.workload.Model.Contents()))
	}
	if s.issued = max(s.issued, at+1); s.forgetful {
		s.confirmed = s.issued
	}
	return s.steps[at], true
}

func (s *simulation) complete(leadership, at int, step storetest.Step, batch *store.Batch) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if batch.Err != nil {
		return
	}
	if s.confirmed = max(s.confirmed, at+1); leadership+1 < len(s.starts) && at+1 > s.starts[leadership+1] {
		s.blame("two leaders: step %d was confirmed by one, after the next had started from %d", at, s.starts[leadership+1])
	}
	for i, add := range batch.Adds {
		if add.Duplicate != step.Batch.Adds[i].Duplicate {
			s.blame("message %d has Duplicate %t", add.Sequence, add.Duplicate)
		}
	}
}

// checkPayloads compares what a store has under some contents with the steps.
func (s *simulation) checkPayloads(contents store.Contents, read func([]store.Key, func(store.Key, byte, []byte) bool) error) error {
	payloads := map[uint64]string{}
	s.mutex.Lock()
	for _, step := range s.steps {
		for _, add := range step.Batch.Adds {
			payloads[add.Sequence] = string(add.Payload)
		}
	}
	s.mutex.Unlock()
	for _, backlog := range contents.Backlogs {
		right := uint64(0)
		if err := read(backlog.Keys.ToArray(), func(key store.Key, _ byte, payload []byte) bool {
			if payloads[store.SequenceOf(key)] == string(payload) {
				right++
			}
			return true
		}); err != nil {
			return err
		} else if right != backlog.Keys.GetCardinality() {
			return fmt.Errorf("%w: only %d of %d are right", store.ErrDamaged, right, backlog.Keys.GetCardinality())
		}
	}
	return nil
}

func (s *simulation) play(_ *machine, leadership *served) {
	d := storetest.Drive(s.T, leadership)
	number, at := s.begin(d)
	// Any other error is that of a peer or of the leadership, which may come at any time.
	if err := s.checkPayloads(d.Contents, d.Read); errors.Is(err, store.ErrDamaged) && len(leadership.stopped) == 0 {
		s.mutex.Lock()
		s.blame("a leader cannot read its messages: %v", err)
		s.mutex.Unlock()
	}
	for random := rand.New(rand.NewPCG(uint64(number), 2)); len(leadership.stopped) == 0 && leadership.ctx.Err() == nil; {
		if random.IntN(4) == 0 {
			time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		} else if random.IntN(2) == 0 {
			// The next step makes an entry of its own, while the last is in flight.
			time.Sleep(s.fabric.latency / 4)
		}
		if at < 0 {
			continue
		}
		step, ok := s.issue(at)
		if !ok {
			continue
		}
		batch, position := step.Fresh(), at
		batch.Owner = func() { s.complete(number, position, step, batch) }
		if at++; step.Lone && random.IntN(2) == 0 {
			d.Remove(step.Batch.Removes[0])
		} else {
			d.Append(batch)
		}
	}
}

// fault makes one, mostly at the master. Disks are lost only while the group is whole, and only one is ever damaged.
func (s *simulation) fault() {
	victim, master := s.machines[s.random.IntN(len(s.machines))], s.master()
	if master != nil && s.random.IntN(2) == 0 {
		victim = master
	}
	switch choice := s.random.IntN(24); {
	case choice < 3:
		// All lose their power, and the last leader is the last to come back.
		s.restore()
		master = s.master()
		for _, m := range s.machines {
			s.crash(m, true, 0)
		}
		s.start(s.others(master)...)
	case choice < 7:
		s.crash(victim, choice%2 == 0, s.random.IntN(12))
	case choice < 8:
		s.stop(victim)
	case choice < 11:
		s.isolate(victim, choice != 8, choice != 9)
	case choice < 12:
		s.cut(victim, s.machines[s.random.IntN(len(s.machines))], true, true)
	case choice < 14:
		s.restore()
		s.wipe(victim)
		s.start(victim)
		time.Sleep(time.Duration(s.random.IntN(400)) * time.Millisecond)
		s.crash(victim, true, s.random.IntN(40))
	case choice < 15:
		s.restore()
		s.stop(s.machines[0])
		s.damage(s.machines[0])
	case choice < 17:
		s.restore()
		s.changeMembers(victim)
	case choice < 19:
		// A node that comes back may need a snapshot, and loses its power while it takes that.
		s.start(victim)
		s.crash(victim, true, s.random.IntN(40))
	case choice < 21:
		s.restore()
		s.fillFollower(victim)
	default:
		s.heal()
		s.start(s.machines...)
	}
}

func (s *simulation) restore() {
	s.heal()
	s.start(s.machines...)
	time.Sleep(time.Second)
	s.await("the group is whole again", s.whole)
}

// fillFollower fills a disk for a while, and may then cut the power. The model has no refusals, so a majority keeps its room.
func (s *simulation) fillFollower(m *machine) {
	if m == s.master() {
		return
	}
	crowd(s.random.Int64N(8<<10), m)
	time.Sleep(time.Duration(s.random.IntN(8000)) * time.Millisecond)
	if s.random.IntN(2) == 0 {
		s.crash(m, true, s.random.IntN(20))
	}
	crowd(plenty, m)
	s.restore()
}

func (s *simulation) damage(m *machine) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(m.disk.Names)), func(name string) bool {
		return name == "reserve" || strings.HasSuffix(name, ".spare") || len(m.disk.Names[name].Data) == 0
	})
	file := m.disk.Names[names[s.random.IntN(len(names))]]
	file.Data[s.random.IntN(len(file.Data))] ^= 1
	file.Settle()
}

// changeMembers adds or removes a machine, and sometimes crashes the leader meanwhile.
func (s *simulation) changeMembers(m *machine) {
	master := s.master()
	members, change := master.node.Status().Members, master.node.AddMember
	if slices.ContainsFunc(members, func(member store.Member) bool { return member.Address == m.address }) {
		if change = master.node.RemoveMember; len(members) == 3 {
			return
		}
	}
	var changing sync.WaitGroup
	changing.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		_ = change(ctx, m.address) // Either outcome must be safe.
	})
	if s.random.IntN(2) == 0 {
		s.crash(master, true, s.random.IntN(6))
	}
	changing.Wait()
}

// finish lets the group settle, and compares every member's disk with the model.
func (s *simulation) finish() {
	s.restore()
	s.mutex.Lock()
	s.resting = true
	s.mutex.Unlock()
	time.Sleep(10 * time.Second)
	s.await("the group is whole", s.whole)
	master := s.master()
	members := master.node.Status().Members
	s.stop(s.others(master)...)
	s.stop(master)
	for _, member := range members {
		m := s.machines[member.Address[0]-'a']
		log, err := journal.OpenLog(s.journalOf(m))
		s.must(err)
		if log.Damage() != nil && m == s.machines[0] {
			s.must(log.Close())
			continue
		}
		s.must(log.Damage())
		if got := describe(log.Contents()); got != s.states[len(s.steps)] {
			s.blame("%s ends with %s, not %s", m.address, got, s.states[len(s.steps)])
		}
		if err := s.checkPayloads(log.Contents(), func(keys []store.Key, visit func(store.Key, byte, []byte) bool) error {
			return log.Read(keys, func(key store.Key, _ []byte, message *store.Add) bool { return visit(key, 0, message.Payload) })
		}); err != nil && (m != s.machines[0] || !errors.As(err, new(*journal.DamageError))) {
			s.blame("%s: %v", m.address, err)
		}
		s.must(log.Close())
	}
}

func simulate(t *testing.T, seed uint64, faults int, forgetful bool) *simulation {
	peers := 3 + 2*int(seed%2)
	s := &simulation{cluster: newCluster(t, 4+int(seed%2), peers), workload: storetest.NewWorkload(seed), forgetful: forgetful}
	s.random, s.serve = rand.New(rand.NewPCG(seed, 1)), s.play
	if seed%3 != 1 {
		// Entries overlap only if links take time, and if segments are large enough to hold several between two drains.
		s.setDelays(delays{sync: time.Millisecond, link: 20 * time.Millisecond})
		s.options.Journal.SegmentBytes = 32 << 10
	}
	s.states = []string{describe(s.workload.Model.Contents())}
	s.restore()
	for range faults {
		s.fault()
		time.Sleep(time.Duration(s.random.IntN(2000)) * time.Millisecond)
		s.mutex.Lock()
		failed := len(s.problems) > 0
		if s.mutex.Unlock(); failed {
			s.stop(s.machines...)
			return s
		}
	}
	s.finish()
	return s
}

func TestFaultsLoseNothingConfirmedAndLeaveEqualReplicas(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+uint64(*seeds); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := simulate(t, seed, 30, false)
				for _, problem := range s.problems {
					t.Error(problem)
				}
				t.Logf("%d steps, %d leaderships, %d snapshots", s.confirmed, len(s.starts), strings.Count(s.log.String(), "takes a copy"))
			})
		})
	}
}

func TestTheSimulationNoticesAConfirmationWithoutAMajority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if s := simulate(t, 0, 60, true); len(s.problems) == 0 {
			t.Error("it found no problem")
		}
	})
}
