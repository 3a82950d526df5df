package sharded

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/store/journal/simulated"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

var crashSeeds = flag.Int("crash-seeds", 1, "how many workloads the power-cut test plays")

// machine has a disk for each shard.
type machine map[string]*simulated.Disk

var names = []string{Main, "a", "b"}

func newMachine() machine {
	return machine{Main: simulated.New(), "a": simulated.New(), "b": simulated.New()}
}

func byID(definition store.Definition) string { return names[definition.Backlog%3] }

// options never has the shard named lazy sync by itself.
func (m machine) options(place func(store.Definition) string, lazy string) Options {
	return m.sizedOptions(place, lazy, 4096)
}

// admittingSegmentBytes gives a journal enough of a reserve to admit a few messages.
const admittingSegmentBytes = 16 << 10

func (m machine) sizedOptions(place func(store.Definition) string, lazy string, segmentBytes int64) Options {
	return Options{Place: place, Open: func(name string) (*journal.Journal, int64, error) {
		opened, err := journal.Open(journal.Options{
			Directory: "shard " + name, Folder: m[name], SegmentBytes: segmentBytes, NoSync: name == lazy && lazy != Main, Admit: true,
			Logger: slog.New(slog.DiscardHandler),
		})
		return opened, 0, err
	}}
}

func (m machine) afterPowerCut(seed uint64) machine {
	left := machine{}
	for name, disk := range m {
		left[name] = simulated.Locked(disk, func() *simulated.Disk { return disk.AfterPowerCut(rand.New(rand.NewPCG(seed, 0))) })
	}
	return left
}

func mustOpen(t testing.TB, options Options) *Store {
	t.Helper()
	s, err := Open(options)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestContract(t *testing.T) {
	storetest.Run(t, storetest.Subject{Durable: true, Unlimited: true, Admits: true, Place: func(t *testing.T, _ int64) func() store.Store {
		options := newMachine().sizedOptions(byID, "b", admittingSegmentBytes)
		return func() store.Store { return mustOpen(t, options) }
	}})
}

// crash must recover to a state from the steps confirmed to the steps issued.
type crash struct {
	machine
	confirmed, issued int
}

// cutPower takes a crash of all disks before each change to any.
func (m machine) cutPower(random *rand.Rand, steps func() (confirmed, issued int)) (taken func() []crash) {
	var mutex sync.Mutex
	var crashes []crash
	// All disks are locked in one order, so the one that is about to change is let go first.
	for _, disk := range m {
		disk.Before = func(string, string) error {
			disk.Mutex.Unlock()
			mutex.Lock()
			defer mutex.Unlock()
			for _, name := range names {
				m[name].Mutex.Lock()
			}
			left := crash{machine: machine{}}
			left.confirmed, left.issued = steps()
			for _, name := range names {
				if left.machine[name] = m[name].AfterPowerCut(random); m[name] != disk {
					m[name].Mutex.Unlock()
				}
			}
			crashes = append(crashes, left)
			return nil
		}
	}
	return func() []crash { return crashes }
}

// history has what each shard holds after each number of steps.
type history struct {
	steps  []storetest.Step
	states []map[string]string
	model  *storetest.Model
}

func byShard(contents store.Contents) map[string]string {
	described := map[string]string{}
	for _, name := range names {
		own := maps.Clone(contents.Backlogs)
		maps.DeleteFunc(own, func(id store.BacklogID, _ store.Backlog) bool { return byID(store.Definition{Backlog: id}) != name })
		described[name] = storetest.Describe(store.Contents{Backlogs: own})
	}
	return described
}

// newHistory has no lone removals, which a crash may undo out of turn.
func newHistory(seed uint64) *history {
	workload := storetest.NewWorkload(seed)
	h := &history{model: workload.Model, states: []map[string]string{byShard(workload.Model.Contents())}}
	for range 100 {
		h.steps = append(h.steps, storetest.Step{Batch: workload.Next().Batch})
		h.states = append(h.states, byShard(workload.Model.Contents()))
	}
	return h
}

// allows reports whether each shard is as it was after some step, with no step that changed several shards torn between them.
func (h *history) allows(got map[string]string, from, to int) bool {
	seen := map[string]bool{}
	for at := from; at <= to; at++ {
		changed := 0
		for _, name := range names {
			if at > from && h.states[at][name] != h.states[at-1][name] {
				changed++
			}
		}
		if changed > 1 {
			clear(seen)
		}
		for _, name := range names {
			if got[name] == h.states[at][name] {
				seen[name] = true
			}
		}
		if len(seen) == len(names) {
			return true
		}
	}
	return false
}

// readable lets the model read a Reader.
type readable struct {
	store.Store
	reader store.Reader
}

func (r readable) Read(keys []store.Key, visit func(store.Key, byte, []byte) bool) error {
	return r.reader.Read(keys, visit)
}

// inspect describes what a Reader finds.
func (h *history) inspect(m machine) (map[string]string, error) {
	r, err := OpenReader(nil, func(name string) (store.Reader, error) {
		return journal.OpenReader(journal.Options{Directory: "shard " + name, Folder: m[name], Logger: slog.New(slog.DiscardHandler)})
	})
	if errors.Is(err, os.ErrNotExist) {
		return h.states[0], nil
	} else if err != nil {
		return nil, err
	}
	return byShard(r.Contents()), errors.Join(h.model.CheckPayloads(readable{reader: r}, r.Contents()), r.Close())
}

func (h *history) check(t *testing.T, c crash) error {
	var inspected map[string]string
	if c.issued%4 == 0 { // To keep the test quick.
		var err error
		if inspected, err = h.inspect(c.machine); err != nil {
			return err
		}
	}
	s, err := Open(c.options(byID, Main))
	if err != nil {
		return err
	}
	d := storetest.Drive(t, s)
	defer d.Stop()
	if !h.allows(byShard(d.Contents), c.confirmed, c.issued) {
		return fmt.Errorf("between steps %d and %d, recovered\n%s", c.confirmed, c.issued, storetest.Describe(d.Contents))
	}
	if inspected != nil && !maps.Equal(inspected, byShard(d.Contents)) {
		return fmt.Errorf("a reader found %v, and a start\n%s", inspected, storetest.Describe(d.Contents))
	}
	return h.model.CheckPayloads(d, d.Contents)
}

func cutPowerThroughout(t *testing.T, seed uint64, deaf string, segmentBytes int64) (err error) {
	h, m, random := newHistory(seed), newMachine(), rand.New(rand.NewPCG(seed, 1))
	m["a"].Deaf = deaf
	var confirmed, issued atomic.Int64
	crashes := m.cutPower(rand.New(rand.NewPCG(seed, 2)), func() (int, int) { return int(confirmed.Load()), int(issued.Load()) })
	d := storetest.Drive(t, mustOpen(t, m.sizedOptions(byID, Main, segmentBytes)))
	for i, step := range h.steps {
		issued.Store(int64(i + 1))
		if d.Play(step, func() { confirmed.Store(int64(i + 1)) }); random.IntN(3) == 0 {
			time.Sleep(100 * time.Millisecond)
		}
	}
	d.Stop()
	if segmentBytes == admittingSegmentBytes && d.Admissions == 0 {
		t.Error("nothing was admitted")
	}
	for i, c := range crashes() {
		again := func() []crash { return nil }
		if i%20 == 0 { // Some recoveries are interrupted in their turn.
			again = c.cutPower(random, func() (int, int) { return c.confirmed, c.issued })
		}
		err = h.check(t, c)
		for _, second := range again() {
			err = errors.Join(err, h.check(t, second))
		}
		if err != nil {
			return err
		}
	}
	t.Log(len(crashes()), "crashes")
	return nil
}

func TestPowerCutAtEveryChangeTearsNoBatchAndLosesNoneConfirmed(t *testing.T) {
	for seed := range uint64(*crashSeeds) {
		for _, segmentBytes := range []int64{4096, admittingSegmentBytes} {
			synctest.Test(t, func(t *testing.T) {
				if err := cutPowerThroughout(t, seed, "", segmentBytes); err != nil {
					t.Fatalf("seed %d, segments of %d bytes: %v", seed, segmentBytes, err)
				}
			})
		}
	}
}

func TestPowerCutTestFailsWhenOneDiskDoesNotSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if cutPowerThroughout(t, 0, "sync", 4096) == nil {
			t.Error("nothing was lost")
		}
	})
}

func TestAShardThatNeverSyncsKeepsItsSideOfATransaction(t *testing.T) {
	m := newMachine()
	d := storetest.Drive(t, mustOpen(t, m.options(byID, "b")))
	d.Define(1, 2, 3)
	key := d.Send("both", 1, 2)
	d.Send("replaces the record", 1, 3)
	for seed := range uint64(20) {
		after := storetest.Drive(t, mustOpen(t, m.afterPowerCut(seed).options(byID, "b")))
		if after.Stop(); !after.Contents.Backlogs[2].Keys.Contains(key) {
			t.Fatalf("seed %d: recovered %s", seed, storetest.Describe(after.Contents))
		}
	}
	d.Stop()
}

func TestABacklogMovesOnlyOnceItIsEmpty(t *testing.T) {
	m := newMachine()
	var deleted []string
	reopen := func(name string) (*Store, *storetest.Driver) {
		options := m.options(func(store.Definition) string { return name }, Main)
		options.Delete = func(name string) error {
			deleted = append(deleted, name)
			return nil
		}
		s := mustOpen(t, options)
		return s, storetest.Drive(t, s)
	}
	_, d := reopen("a")
	d.Define(1, 2)
	key := d.Send("kept", 1)
	d.Stop()
	s, d := reopen("b")
	if got := d.Payloads(key); !slices.Equal(got, []string{"kept"}) || s.owners[1].name != "a" || s.owners[2].name != "b" || deleted != nil {
		t.Errorf("read %q from %q, and deleted %q", got, s.owners[1].name, deleted)
	}
	d.Remove(store.Ref{Backlog: 1, Key: key})
	d.Stop()
	for range 2 {
		s, d = reopen("b")
		if d.Stop(); s.owners[1].name != "b" || !slices.Equal(deleted, []string{"a"}) || d.Contents.LastSequence != key {
			t.Errorf("deleted %q, and has %s", deleted, storetest.Describe(d.Contents))
		}
	}
}

func TestAMissingJournalStopsTheStart(t *testing.T) {
	for lost, words := range map[string]string{"a": "files are missing", Main: "main journal is empty"} {
		m := newMachine()
		options := m.options(byID, Main)
		d := storetest.Drive(t, mustOpen(t, options))
		d.Define(1, 2)
		d.Send("both", 1, 2)
		d.Stop()
		m[lost], options.Found = simulated.New(), []string{"b"}
		if _, err := Open(options); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("without %q: %v", lost, err)
		}
	}
}

func TestAJournalThatGoesMissingRightAfterItsMakingStopsTheStart(t *testing.T) {
	m := newMachine()
	options := m.options(byID, Main)
	d := storetest.Drive(t, mustOpen(t, options))
	d.Define(1)
	d.Send("confirmed", 1)
	d.Stop()
	m["a"] = simulated.New()
	if _, err := Open(options); err == nil || !strings.Contains(err.Error(), "files are missing") {
		t.Errorf("got %v", err)
	}
}

func TestABatchWithoutMessagesMakesTheRemovalsOfAllShardsDurable(t *testing.T) {
	for _, last := range []*store.Batch{{}, {Removes: []store.Ref{{Backlog: 2, Key: 9}}}, {Snapshot: new(store.Snapshot)}} {
		m := newMachine()
		d := storetest.Drive(t, mustOpen(t, m.options(byID, Main)))
		d.Define(1, 2)
		d.Remove(store.Ref{Backlog: 1, Key: d.Send("consumed", 1)})
		d.Do(last)
		for seed := range uint64(10) {
			after := storetest.Drive(t, mustOpen(t, m.afterPowerCut(seed).options(byID, Main)))
			if after.Stop(); !after.Contents.Backlogs[1].Keys.IsEmpty() {
				t.Fatalf("after %+v, seed %d recovered %s", last, seed, storetest.Describe(after.Contents))
			}
		}
		d.Stop()
	}
}

func TestAFullDiskRefusesAWholeTransactionButNoAcknowledgement(t *testing.T) {
	m := newMachine()
	d := storetest.Drive(t, mustOpen(t, m.options(byID, Main)))
	defer d.Stop()
	d.Define(1, 2)
	key := d.Send("both", 1, 2)
	simulated.Locked(m["b"], func() bool { m["b"].Capacity = m["b"].Used() + 8192; return true })
	if err := d.Try(&store.Batch{Adds: []store.Add{d.Message(strings.Repeat("x", 20_000), 1, 2)}}); !errors.Is(err, store.ErrFull) {
		t.Errorf("ended with %v", err)
	}
	var snapshot store.Snapshot
	d.Do(&store.Batch{Removes: []store.Ref{{Backlog: 1, Key: key}, {Backlog: 2, Key: key}}, Snapshot: &snapshot})
	contents := snapshot()
	if !contents.Backlogs[1].Keys.IsEmpty() || !contents.Backlogs[2].Keys.IsEmpty() {
		t.Error(storetest.Describe(contents))
	}
}

func TestABacklogWhoseJournalCannotBeMadeGoesToTheMainOne(t *testing.T) {
	m := newMachine()
	m["a"].Capacity = 100
	d := storetest.Drive(t, mustOpen(t, m.options(byID, Main)))
	defer d.Stop()
	d.Define(1)
	if got := d.Payloads(d.Send("kept", 1)); !slices.Equal(got, []string{"kept"}) {
		t.Errorf("read %q", got)
	}
}

// The encoding goes by the names of fields, also those of other packages, and would skip one that has been renamed.
func TestARecordOfFormat1IsReadWhole(t *testing.T) {
	want := record{Round: 1, Shards: []string{"a"}, LastSequence: 2, LastBacklog: 3, Payloads: map[uint64][]byte{4: {5}}, Parts: map[string]part{"a": {
		First: true, Defines: []store.Definition{{Backlog: 6, Data: []byte{7}}}, Removes: []store.Ref{{Backlog: 8, Key: 9}}, Drops: []store.BacklogID{10},
		Adds: []partAdd{{Sequence: 4, Format: 11, Targets: []store.Target{{Backlog: 6, Rank: 1}},
			Origin: message.ID{Producer: message.ClientID{Connection: "c", Session: 12, Value: 13}, Sequence: 14}}},
	}}}
	data, err := os.ReadFile("testdata/record-1")
	if err != nil {
		t.Fatal(err)
	}
	got, err := recordIn(store.Contents{Backlogs: map[store.BacklogID]store.Backlog{recordID: {Definition: data}}})
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and %v", got, err)
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(record{Round: 1, Parts: map[string]part{"a": {Adds: []partAdd{{Sequence: 1}}}}, Payloads: map[uint64][]byte{1: {1}}}.encode().Data)
	f.Fuzz(func(t *testing.T, data []byte) {
		contents := store.Contents{Backlogs: map[store.BacklogID]store.Backlog{recordID: {Definition: data}}}
		if _, err := recordIn(contents); err == nil && !strings.HasPrefix(string(data), recordPrefix) {
			t.Error("a record of no known version was read")
		}
	})
}

// BenchmarkAppend has 64 sends under way, without syncs where they can be left out, so that the store's own work shows.
func BenchmarkAppend(b *testing.B) {
	for _, kind := range []string{"plain journal", "one shard", "two shards"} {
		b.Run(kind, func(b *testing.B) {
			folder := b.TempDir()
			open := func(name string) (*journal.Journal, int64, error) {
				opened, err := journal.Open(journal.Options{Directory: filepath.Join(folder, "j"+name), NoSync: true})
				return opened, 0, err
			}
			var s store.Store = mustOpen(b, Options{Place: byID, Open: open})
			if kind == "plain journal" {
				plain, _, err := open("plain")
				if err = errors.Join(err, s.Close()); err != nil {
					b.Fatal(err)
				}
				s = plain
			}
			d, free := storetest.Drive(b, s), make(chan *store.Batch, 64)
			defer d.Stop()
			d.Define(1, 2)
			for range cap(free) {
				batch := &store.Batch{Adds: []store.Add{d.Message(strings.Repeat("x", 1024), 1)}}
				if batch.Owner = func() { free <- batch }; kind == "two shards" {
					batch.Adds[0].Targets = append(batch.Adds[0].Targets, store.Target{Backlog: 2})
				}
				free <- batch
			}
			b.ReportAllocs()
			for n := int64(1); b.Loop(); n++ {
				batch := <-free
				batch.Adds[0].Sequence, batch.Adds[0].Origin = uint64(n), storetest.Origin("producer", n)
				d.Append(batch)
			}
		})
	}
}
