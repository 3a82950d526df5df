package storetest

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

// Pending is a batch that has been appended.
type Pending struct {
	*store.Batch
	done chan struct{}
}

// Offer appends an unhurried batch of one message that asks to be admitted, and does not wait for it.
func (d *Driver) Offer(add store.Add, origin, after store.Origin) Pending {
	add.Origin = origin
	return d.Begin(&store.Batch{Adds: []store.Add{add}, After: after, Admit: true, Unhurried: true})
}

// Begin appends a batch, and does not wait for it.
func (d *Driver) Begin(batch *store.Batch) Pending {
	done := make(chan struct{})
	batch.Owner = func() { close(done) }
	d.Append(batch)
	return Pending{batch, done}
}

// Wait returns the outcome of the batch.
func (p Pending) Wait() error {
	<-p.done
	return p.Err
}

// IsComplete needs a synctest bubble. It lets the store do all that takes no time.
func (p Pending) IsComplete() bool {
	synctest.Wait()
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

var none store.Origin

func (s Subject) admitsOnlyWhatItWillStore(t *testing.T, d *Driver) {
	offers := []struct {
		origin, after          int64
		isDuplicate, isRefused bool
	}{
		{origin: 1}, {origin: 2, after: 1}, {origin: 2, isDuplicate: true},
		{origin: 4, after: 3, isRefused: true}, {origin: 5, after: 4, isRefused: true},
	}
	var pending []Pending
	for _, offer := range offers {
		after := none
		if offer.after > 0 {
			after = Origin("a", offer.after)
		}
		pending = append(pending, d.Offer(d.Message("m", 1), Origin("a", offer.origin), after))
	}
	for i, offer := range offers {
		p := pending[i]
		err := p.Wait()
		wantAdmitted := s.Admits && !offer.isDuplicate && !offer.isRefused
		if p.Admitted != wantAdmitted || errors.Is(err, store.ErrFull) != offer.isRefused || p.Adds[0].Duplicate != offer.isDuplicate {
			t.Errorf("%+v has Admitted %t and Duplicate %t, and ended with %v", offer, p.Admitted, p.Adds[0].Duplicate, err)
		}
	}
	if d.Do(&store.Batch{Adds: []store.Add{d.Message("not asked", 1)}}).Admitted {
		t.Error("a batch was admitted that had not asked for it")
	}
}

// A message that is too large to be admitted is judged later. Those behind it must not be judged without it.
func admitsNoResendOfAnUndecidedMessage(t *testing.T, d *Driver) {
	d.Offer(d.Message(strings.Repeat("x", 5<<20), 1), Origin("a", 1), none)
	resent := d.Offer(d.Message("again", 1), Origin("a", 1), none)
	if err := resent.Wait(); err != nil || resent.Admitted || !resent.Adds[0].Duplicate {
		t.Errorf("it has Admitted %t and Duplicate %t, and ended with %v", resent.Admitted, resent.Adds[0].Duplicate, err)
	}
}

func knowsAnAdmittedMessageAtOnce(t *testing.T, d *Driver) {
	written := d.Send("written", 1)
	first, second := d.Message("first", 1), d.Message("second", 1)
	d.Offer(first, none, none)
	if last := d.Offer(second, none, none); !last.Admitted || last.IsComplete() {
		t.Fatalf("it has Admitted %t, or did not wait", last.Admitted)
	}
	expect(t, d.Payloads(second.Sequence, written, second.Sequence+1, first.Sequence, written), "second", "written", "first", "written")
	d.Remove(store.Ref{Backlog: 1, Key: first.Sequence})
	var snapshot store.Snapshot
	d.Do(&store.Batch{Snapshot: &snapshot})
	if contents := snapshot(); contents.Backlogs[1].Keys.Contains(first.Sequence) || !contents.Backlogs[1].Keys.Contains(second.Sequence) {
		t.Errorf("the snapshot is %s", Describe(contents))
	}
}

func syncsAnUnhurriedBatchInTime(t *testing.T, d *Driver) {
	alone := d.Offer(d.Message("alone", 1), none, none)
	if alone.IsComplete() {
		t.Error("it had a sync of its own")
	}
	time.Sleep(store.UnhurriedDelay)
	if !alone.IsComplete() {
		t.Error("it had no sync in time")
	}
	// A sharded store keeps the two backlogs apart.
	for _, backlogs := range [][]store.BacklogID{{1}, {2}, {1, 2}} {
		unhurried := d.Offer(d.Message("unhurried", 1), none, none)
		hurried := d.Begin(&store.Batch{Adds: []store.Add{d.Message("hurried", backlogs...)}})
		if !unhurried.Admitted || !unhurried.IsComplete() || !hurried.IsComplete() {
			t.Errorf("it was not admitted, or held up a send to %v", backlogs)
		}
	}
}

func refusesNothingThatItHasAdmitted(t *testing.T, d *Driver) {
	const limitBytes = 64 << 10
	var pending []Pending
	for i := range 1000 {
		pending = append(pending, d.Offer(d.Message(strings.Repeat("x", 100), 1), none, none))
		if i%3 == 0 {
			time.Sleep(store.UnhurriedDelay)
		}
	}
	admitted, refused := 0, 0
	for _, p := range pending {
		err := p.Wait()
		switch {
		case p.Admitted && err != nil:
			t.Fatalf("an admitted batch ended with %v", err)
		case p.Admitted:
			admitted++
		case err != nil:
			refused++
		}
	}
	if admitted == 0 || refused == 0 || d.Usage() > limitBytes+1000 {
		t.Errorf("%d were admitted and %d refused, and %d bytes are in use", admitted, refused, d.Usage())
	}
}
