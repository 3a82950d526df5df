package journal

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal/simulated"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

var largePayload = strings.Repeat("large", overlapBytes/4)

func TestPreparedAndBorrowedPayloadsAreEncodedLikeAnyOther(t *testing.T) {
	batch := seedBatch()
	for i, size := range []int{minBorrowedBytes, 0, minBorrowedBytes - 1, minBorrowedBytes + 1} {
		batch.Adds = append(batch.Adds, store.Add{Sequence: uint64(1000 + i), Payload: []byte(largePayload[i:][:size])})
	}
	plain, borrowing := encoder{salt: 7}, encoder{salt: 7, mayBorrow: true}
	wantEntries := plain.batch(batch, 100, nil)
	batch.Prepare()
	entries := borrowing.batch(batch, 100, nil)
	if got := slices.Concat(slices.Collect(borrowing.pieces)...); !bytes.Equal(got, plain.data) || !slices.Equal(entries, wantEntries) {
		t.Errorf("got %d bytes with the entries %v, want %d with %v", len(got), entries, len(plain.data), wantEntries)
	}
	if len(borrowing.borrowed) != 2 {
		t.Errorf("%d payloads were borrowed", len(borrowing.borrowed))
	}
}

func TestARefusedLargeBatchLeavesNothingInItsGroup(t *testing.T) {
	options := simulatedOptions(1 << 20)
	options.LimitBytes = minBorrowedBytes
	simulate(t, options, func(t *testing.T, r *rig) {
		release := r.holdNext("sync")
		r.begin("held")
		synctest.Wait()
		before, refused, after := r.begin("before"), r.begin(largePayload), r.begin("after")
		release(nil)
		succeed(t, before.Wait(), after.Wait())
		if !errors.Is(refused.Err, store.ErrFull) {
			t.Errorf("it ended with %v", refused.Err)
		}
		killed := r.kill()
		r.Stop()
		// One start replays the log, and the other loads a checkpoint.
		for _, disk := range []*simulated.Disk{killed, r.disk} {
			again := start(t, disk, options)
			keys := again.Contents.Backlogs[1].Keys.ToArray()
			if got := again.Payloads(keys...); len(keys) != 3 || !slices.Equal(got, []string{"held", "before", "after"}) {
				t.Errorf("recovered %v as %.20q", keys, got)
			}
		}
	})
}

// holdNext has the next such operation on the disk last until release is called, which gives it its outcome.
func (r *rig) holdNext(wanted string) (release func(error)) {
	outcome := make(chan error)
	r.disk.Mutex.Lock()
	defer r.disk.Mutex.Unlock()
	r.disk.Before = func(operation, _ string) error {
		if operation != wanted {
			return nil
		}
		r.disk.Before = nil
		r.disk.Mutex.Unlock()
		defer r.disk.Mutex.Lock()
		return <-outcome
	}
	return func(err error) { outcome <- err }
}

func (r *rig) begin(payload string) storetest.Pending {
	return r.Begin(&store.Batch{Adds: []store.Add{r.Message(payload, 1)}})
}

// overlap returns two batches of which the second has been written during the sync of the first, which is held.
func (r *rig) overlap() (first, second storetest.Pending, release func(error)) {
	releaseWrite := r.holdNext("write")
	first = r.begin("first")
	synctest.Wait()
	second = r.begin(largePayload)
	release = r.holdNext("sync")
	releaseWrite(nil)
	synctest.Wait()
	if got := r.Payloads(second.Adds[0].Sequence); !slices.Equal(got, []string{largePayload}) {
		r.t.Error("the second was not written during the sync of the first")
	}
	return first, second, release
}

func TestAGroupThatIsWrittenDuringASyncWaitsForItsOwn(t *testing.T) {
	simulate(t, simulatedOptions(16<<20), func(t *testing.T, r *rig) {
		first, second, releaseFirst := r.overlap()
		third := r.begin("third")
		releaseSecond := r.holdNext("sync")
		syncs := r.count("sync")
		releaseFirst(nil)
		if !first.IsComplete() || second.IsComplete() {
			t.Error("the first sync did not complete just the first batch")
		}
		releaseSecond(nil)
		succeed(t, first.Err, second.Wait(), third.Wait())
		if more := r.count("sync") - syncs; more != 1 {
			t.Errorf("the second and the third took %d syncs", more)
		}
	})
}

func TestAPowerCutDuringAnOverlapIsNotTakenForDamage(t *testing.T) {
	options := simulatedOptions(16 << 20)
	simulate(t, options, func(t *testing.T, r *rig) {
		confirmed := r.Send("confirmed", 1)
		_, _, release := r.overlap()
		defer release(nil)
		for seed := range uint64(40) {
			left := simulated.Locked(r.disk, func() *simulated.Disk { return r.disk.AfterPowerCut(rand.New(rand.NewPCG(seed, 0))) })
			again := start(t, left, options)
			got := again.Payloads(again.Contents.Backlogs[1].Keys.ToArray()...)
			if len(got) == 0 || !slices.Equal(got, []string{"confirmed", "first", largePayload}[:len(got)]) {
				t.Errorf("seed %d: after message %d, recovered %.20q", seed, confirmed, got)
			}
			again.Stop()
		}
	})
}

func TestAFailedSyncAlsoFailsWhatWasWrittenDuringIt(t *testing.T) {
	options := simulatedOptions(16 << 20)
	options.OnFailure = func(error) {}
	simulate(t, options, func(t *testing.T, r *rig) {
		first, second, release := r.overlap()
		release(syscall.EIO)
		if !errors.Is(first.Wait(), syscall.EIO) || !errors.Is(second.Wait(), syscall.EIO) {
			t.Errorf("they ended with %v and %v", first.Err, second.Err)
		}
	})
}

func TestNoConfirmationWaitsForTheApplier(t *testing.T) {
	simulate(t, simulatedOptions(16<<20), func(t *testing.T, r *rig) {
		busy := make(chan struct{})
		r.journal.writer.applier.jobs <- applierJob{new([]byte), func(*store.State) { <-busy }}
		var snapshot store.Snapshot
		key := r.Send("fanned out", slices.Repeat([]store.BacklogID{1, 2}, outlineBytes)...)
		r.Do(&store.Batch{Snapshot: &snapshot})
		r.Send("later", 1)
		close(busy)
		if contents := snapshot(); !slices.Equal(contents.Backlogs[1].Keys.ToArray(), []store.Key{key}) {
			t.Errorf("the snapshot is %s", storetest.Describe(contents))
		}
	})
}
