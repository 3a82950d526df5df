// Package storetest checks a store against the contract of package store, and has the parts for further tests: a
// model, a seeded workload and a driver.
package storetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

// Subject is a kind of store. Unless it has Settle, the tests run in a synctest bubble, so its timers cost no time.
type Subject struct {
	// Place makes somewhere new to keep a store, and returns a function that opens the store there.
	Place func(t *testing.T, limitBytes int64) (open func() store.Store)
	// Durable says that the store has its contents when it is opened again.
	Durable bool
	// Unlimited says that the store cannot be given a limit, so its own tests have to fill its disk.
	Unlimited bool
	// Admits says that the store answers Batch.Admit. It must then run in a bubble.
	Admits bool
	// Settle is for a store that cannot run in a bubble, such as one that uses sockets.
	// It returns when the store has finished what it does in the background.
	Settle func(t *testing.T, s store.Store)
}

func (s Subject) run(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		if s.Settle != nil {
			test(t)
		} else {
			synctest.Test(t, test)
		}
	})
}

// rest lets a store work in the background: for so long, or until it has settled.
func (s Subject) rest(t *testing.T, d *Driver, duration time.Duration) {
	if s.Settle == nil {
		time.Sleep(duration)
	} else if duration > 0 {
		s.Settle(t, d.Store)
	}
}

// Run checks the whole contract.
func Run(t *testing.T, subject Subject) {
	const limitBytes = 64 << 10
	type contractTest struct {
		name       string
		limitBytes int64
		run        func(*testing.T, *Driver)
	}
	tests := []contractTest{
		{"reads in the order asked and skips unknown keys", 0, readsInOrder},
		{"keeps a payload while any backlog holds it", 0, subject.sharesPayloads},
		{"keeps none of the caller's memory", 0, copiesInput},
		{"recognises exactly the origins that it stored", 0, recognisesDuplicates},
		{"lets no message pass one that it has not stored", 0, keepsOrder},
		{"takes a snapshot in its turn", 0, takesSnapshot},
		{"completes in order and may be called back", 0, completesInOrder},
		{"completes all before Close and refuses all after", 0, closes},
		{"stops at a sequence number that does not rise", 0, stopsAtOldSequence},
		{"refuses only messages when full and recovers", limitBytes, subject.refusesWhenFull},
		{"admits only what it will store", 0, subject.admitsOnlyWhatItWillStore},
	}
	if subject.Admits {
		tests = append(tests, []contractTest{
			{"admits no resend of a message that it has yet to judge", 0, admitsNoResendOfAnUndecidedMessage},
			{"reads and removes an admitted message at once", 0, knowsAnAdmittedMessageAtOnce},
			{"syncs an unhurried batch with the next, or in time", 0, syncsAnUnhurriedBatchInTime},
			{"refuses nothing that it has admitted", limitBytes, refusesNothingThatItHasAdmitted},
		}...)
	}
	for _, test := range tests {
		if subject.Unlimited && test.limitBytes > 0 {
			continue
		}
		subject.run(t, test.name, func(t *testing.T) {
			d := Drive(t, subject.Place(t, test.limitBytes)())
			defer func() { t.Log("Close:", d.Close()) }()
			d.Define(1, 2)
			test.run(t, d)
		})
	}
	for seed := range uint64(4) {
		subject.run(t, fmt.Sprint("matches the model with seed ", seed), func(t *testing.T) { matchesModel(t, subject, seed) })
	}
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %.40q, want %.40q", got, want)
	}
}

func readsInOrder(t *testing.T, d *Driver) {
	large := strings.Repeat("large", 1<<19)
	first, empty, unstored, last := d.Send("first", 1), d.Send("", 1), d.Message("").Sequence, d.Send(large, 1)
	expect(t, d.Payloads(last, 0, first, first, unstored, empty, last+1), large, "first", "first", "")
	visits := 0
	err := d.Read([]store.Key{first, empty, last}, func(store.Key, byte, []byte) bool {
		visits++
		return false
	})
	if err != nil || visits != 1 {
		t.Errorf("made %d visits after being told to stop at the first, and returned %v", visits, err)
	}
}

func (s Subject) sharesPayloads(t *testing.T, d *Driver) {
	const undefined = 3
	key := d.Send("shared", 1, 2, undefined)
	for _, id := range []store.BacklogID{1, 1, undefined} {
		d.Remove(store.Ref{Backlog: id, Key: key})
	}
	d.Do(&store.Batch{Defines: []store.Definition{{Backlog: 2, Data: []byte("redefined")}}, Drops: []store.BacklogID{1}})
	s.rest(t, d, time.Minute)
	expect(t, d.Payloads(key), "shared")
}

func copiesInput(t *testing.T, d *Driver) {
	add := d.Do(&store.Batch{Adds: []store.Add{d.Message("before", 1)}}).Adds[0]
	copy(add.Payload, "after!")
	expect(t, d.Payloads(add.Sequence), "before")
}

func recognisesDuplicates(t *testing.T, d *Driver) {
	composite := store.Batch{Adds: []store.Add{d.Message("one", 1), d.Message("two", 2)}}
	composite.Adds[0].Origin, composite.Adds[1].Origin = Origin("a", 5), Origin("a", 5)
	d.Do(&composite)
	expect(t, d.Payloads(composite.Adds[0].Sequence, composite.Adds[1].Sequence), "one", "two")
	d.Do(&store.Batch{Drops: []store.BacklogID{1}})

	resent := d.Message("again", 2)
	resent.Origin = Origin("a", 5)
	if !d.Do(&store.Batch{Adds: []store.Add{resent}}).Adds[0].Duplicate {
		t.Error("a resent message was taken for new")
	}
	expect(t, d.Payloads(resent.Sequence))
	for _, origin := range []store.Origin{Origin("a", 7), Origin("a", 4), Origin("a", 6), Origin("b", 5), {}, {}} {
		if d.IsDuplicate(origin) {
			t.Errorf("%v was taken for a duplicate", origin)
		}
	}
}

func takesSnapshot(t *testing.T, d *Driver) {
	removed, kept := d.Send("removed", 1), d.Send("kept", 1)
	d.Remove(store.Ref{Backlog: 1, Key: removed})
	var snapshot store.Snapshot
	d.Do(&store.Batch{Snapshot: &snapshot})
	d.Send("later", 1)
	contents := snapshot()
	if got := contents.Backlogs[1].Keys.ToArray(); !slices.Equal(got, []store.Key{kept}) || len(contents.Backlogs) != 2 {
		t.Errorf("the snapshot is %s", Describe(contents))
	}
}

func completesInOrder(t *testing.T, d *Driver) {
	var order []int
	var pending sync.WaitGroup
	for i := range 500 {
		pending.Add(1)
		batch := &store.Batch{}
		if i%3 > 0 {
			batch.Adds = []store.Add{d.Message("ordered", 1)}
		}
		batch.Owner = func() {
			order = append(order, i)
			d.Remove(store.Ref{Backlog: 1, Key: store.Key(i)})
			d.Append(&store.Batch{Owner: pending.Done})
		}
		d.Append(batch)
	}
	pending.Wait()
	if len(order) != 500 || !slices.IsSorted(order) {
		t.Errorf("completed in the order %v", order)
	}
}

func closes(t *testing.T, d *Driver) {
	completed := false
	early := &store.Batch{Adds: []store.Add{d.Message("early", 1)}, Owner: func() { completed = true }}
	d.Append(early)
	d.Stop()
	if !completed || early.Err != nil {
		t.Errorf("Close left a batch with completed %t and error %v", completed, early.Err)
	}
	d.Remove(store.Ref{Backlog: 1, Key: 1})
	if err := d.Try(&store.Batch{}); !errors.Is(err, store.ErrClosed) {
		t.Errorf("a batch after Close ended with %v", err)
	}
}

func stopsAtOldSequence(t *testing.T, d *Driver) {
	old := d.Message("old", 1)
	d.Send("new", 1)
	for _, batch := range []*store.Batch{{Adds: []store.Add{old}}, {}} {
		if err := d.Try(batch); err == nil || errors.Is(err, store.ErrFull) {
			t.Errorf("ended with %v", err)
		}
	}
}

func keepsOrder(t *testing.T, d *Driver) {
	after := func(sequence, previous int64, to store.BacklogID) *store.Batch {
		batch := &store.Batch{Adds: []store.Add{d.Message("m", to)}, After: Origin("a", previous)}
		batch.Adds[0].Origin = Origin("a", sequence)
		return batch
	}
	d.IsDuplicate(Origin("a", 1))
	// Message 5 is missing. A sharded store keeps the two backlogs apart.
	batches := []*store.Batch{after(2, 1, 1), after(3, 2, 1), after(4, 3, 2), after(6, 5, 2), after(7, 6, 2), after(2, 7, 1)}
	for _, batch := range batches {
		batch.Owner = func() {}
		d.Append(batch)
	}
	d.Do(new(store.Batch))
	for i, refused := range []bool{false, false, false, true, true, false} {
		if err := batches[i].Err; errors.Is(err, store.ErrFull) != refused {
			t.Errorf("batch %d ended with %v", i, err)
		}
	}
	if d.IsDuplicate(Origin("a", 7)) {
		t.Error("a refused message counted as stored")
	}
}

func (s Subject) refusesWhenFull(t *testing.T, d *Driver) {
	payload := strings.Repeat("x", 1000)
	d.IsDuplicate(Origin("a", 1))
	keys := d.Fill(payload)
	if len(keys) < 50 || len(keys) > 65 {
		t.Fatalf("64 KiB took %d messages of 1000 bytes", len(keys))
	}
	// A full store may win back the overhead of its writes at any moment, so this is larger than all of that.
	refused := &store.Batch{Adds: []store.Add{d.Message(strings.Repeat(payload, 16), 2)}, Drops: []store.BacklogID{1}}
	refused.Adds[0].Origin = Origin("a", 2)
	if err := d.Try(refused); !errors.Is(err, store.ErrFull) {
		t.Fatalf("ended with %v", err)
	}
	if !d.IsDuplicate(Origin("a", 1)) {
		t.Error("a full store did not recognise a resent message")
	}
	d.Define(3)
	s.rest(t, d, time.Minute)
	if got := len(d.Payloads(keys...)); got != len(keys) {
		t.Errorf("read %d of %d messages", got, len(keys))
	}
	for _, key := range keys {
		d.Remove(store.Ref{Backlog: 1, Key: key})
	}
	s.rest(t, d, time.Minute)
	if d.IsDuplicate(Origin("a", 2)) {
		t.Error("a refused message counted as stored")
	}
	if again := d.Fill(payload); len(again) < 50 {
		t.Errorf("took only %d messages after all were consumed", len(again))
	}
}

func matchesModel(t *testing.T, subject Subject, seed uint64) {
	open, workload := subject.Place(t, 0), NewWorkload(seed)
	d := Drive(t, open())
	defer func() { d.Stop() }()
	for round := range 12 {
		for range 150 {
			d.Play(workload.Next(), func() {})
		}
		want := workload.Model.Contents()
		if subject.Durable && round%3 == 2 {
			d.Stop()
			d = Drive(t, open())
			if Describe(d.Contents) != Describe(want) {
				t.Fatalf("opened with\n%s\nwant\n%s", Describe(d.Contents), Describe(want))
			}
		}
		d.Do(&store.Batch{})
		subject.rest(t, d, time.Duration(round%4)*3*time.Second)
		if err := workload.Model.CheckPayloads(d, want); err != nil {
			t.Fatal(err)
		}
	}
}
