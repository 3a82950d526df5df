package store_test

import (
	"sync"
	"testing"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

func TestASnapshotKeepsItsMomentWhileTheStateChanges(t *testing.T) {
	workload, state := storetest.NewWorkload(1), store.NewState(store.Contents{}, new(store.DuplicateIndex))
	var readers sync.WaitGroup
	var checks []func()
	for step := range 600 {
		batch := workload.Next().Fresh()
		if _, _, err := state.Screen(batch); err != nil {
			t.Fatal(err)
		}
		state.Apply(batch)
		if step%7 != 0 {
			continue
		}
		snapshot, want := state.Snapshot(), storetest.Describe(workload.Model.Contents())
		check := func() {
			if got := storetest.Describe(snapshot()); got != want {
				t.Errorf("the snapshot of step %d has\n%s\nnot\n%s", step, got, want)
			}
		}
		if step%2 == 0 {
			readers.Go(check)
		} else {
			checks = append(checks, check)
		}
	}
	for _, check := range checks {
		check()
	}
	readers.Wait()
}
