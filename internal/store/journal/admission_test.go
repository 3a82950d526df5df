package journal

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal/simulated"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

func admittingOptions(segmentBytes int64) Options {
	options := simulatedOptions(segmentBytes)
	options.Admit = true
	return options
}

func (r *rig) offer(payload string, sequence int64) storetest.Pending {
	return r.Offer(r.Message(payload, 1), storetest.Origin("a", sequence), store.Origin{})
}

func TestUnhurriedBatchesShareOneWriteAndOneSync(t *testing.T) {
	simulate(t, admittingOptions(4<<20), func(t *testing.T, r *rig) {
		writes, syncs := r.count("write"), r.count("sync")
		for i := range int64(50) {
			if p := r.offer(kilobyte, i); !p.Admitted || p.IsComplete() {
				t.Fatalf("message %d has Admitted %t, or did not wait", i, p.Admitted)
			}
		}
		time.Sleep(store.UnhurriedDelay)
		if writes, syncs = r.count("write")-writes, r.count("sync")-syncs; writes != 1 || syncs != 1 {
			t.Errorf("they took %d writes and %d syncs", writes, syncs)
		}
	})
}

func TestAdmissionDoesNotWaitForASync(t *testing.T) {
	simulate(t, admittingOptions(1<<20), func(t *testing.T, r *rig) {
		release := r.holdNext("sync")
		defer release(nil)
		if r.Begin(&store.Batch{Adds: []store.Add{r.Message("held", 1)}}).IsComplete() {
			t.Fatal("the sync was not held")
		}
		p := r.offer("behind", 1)
		if got := r.Payloads(p.Adds[0].Sequence); !p.Admitted || len(got) != 1 || got[0] != "behind" {
			t.Errorf("it has Admitted %t, and reads as %q", p.Admitted, got)
		}
	})
}

func TestAdmissionKnowsTheOriginsFromBeforeARestart(t *testing.T) {
	options := admittingOptions(1 << 20)
	simulate(t, options, func(t *testing.T, r *rig) {
		succeed(t, r.offer("first", 1).Wait())
		r = start(t, r.kill(), options)
		r.Define(3)
		resent, next := r.offer("first", 1), r.offer("second", 2)
		succeed(t, next.Wait())
		if resent.Admitted || !resent.Adds[0].Duplicate || !next.Admitted {
			t.Errorf("the resend has Admitted %t and Duplicate %t, and the next Admitted %t", resent.Admitted, resent.Adds[0].Duplicate, next.Admitted)
		}
	})
}

func TestWhatWasAdmittedIsStoredThoughAnotherProgramFillsTheDisk(t *testing.T) {
	simulate(t, admittingOptions(1<<20), func(t *testing.T, r *rig) {
		payload := strings.Repeat(kilobyte, 20)
		// This ends just short of the padding, so the next message needs more blocks.
		r.Send(strings.Repeat("x", paddingBytes-1000), 1)
		r.rest()
		simulated.Locked(r.disk, func() bool { r.disk.Capacity = r.disk.Used(); return true })
		admitted := r.offer(payload, 1)
		if err := admitted.Wait(); !admitted.Admitted || err != nil {
			t.Fatalf("it has Admitted %t, and ended with %v", admitted.Admitted, err)
		}
		next := r.offer(payload, 2)
		if err := next.Wait(); next.Admitted || !errors.Is(err, store.ErrFull) {
			t.Errorf("the next has Admitted %t, and ended with %v", next.Admitted, err)
		}
		simulated.Locked(r.disk, func() bool { r.disk.Capacity = 1 << 30; return true })
		if resent := r.offer(payload, 2); resent.Wait() != nil || resent.Adds[0].Duplicate {
			t.Error("a refused message counted as stored")
		}
		if !r.offer(payload, 3).Admitted {
			t.Error("nothing is admitted, though there is space again")
		}
	})
}

func TestAFailedJournalAdmitsNothing(t *testing.T) {
	options := admittingOptions(1 << 20)
	options.OnFailure = func(error) {}
	simulate(t, options, func(t *testing.T, r *rig) {
		r.disk.FailSync(0)
		if first := r.offer("first", 1); first.Wait() == nil {
			t.Fatal("the sync did not fail")
		}
		if p := r.offer("second", 2); p.Admitted || p.Wait() == nil {
			t.Errorf("it has Admitted %t, and ended with %v", p.Admitted, p.Err)
		}
	})
}
