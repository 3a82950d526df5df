package sharded

import (
	"testing"
	"testing/synctest"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal/simulated"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

func TestRestartAfterAShardsFailedSyncConfirmsNothingThatAPowerCutUndoes(t *testing.T) {
	for _, name := range names {
		for after := range 6 {
			synctest.Test(t, func(t *testing.T) {
				m := newMachine()
				failed := mustOpen(t, m.options(byID, Main))
				d := storetest.Drive(t, failed)
				d.Define(1, 2, 3)
				m[name].FailSync(after)
				for d.Try(&store.Batch{Adds: []store.Add{d.Message("to every shard", 1, 2, 3)}}) == nil {
					synctest.Wait()
				}
				if failed.Close() == nil {
					t.Fatal("the failure was not reported")
				}
				d = storetest.Drive(t, mustOpen(t, m.options(byID, Main)))
				defer d.Stop()
				d.Send("confirmed", 1, 2, 3)
				var want store.Snapshot
				d.Do(&store.Batch{Snapshot: &want})

				left := machine{}
				for name, disk := range m {
					left[name] = simulated.Locked(disk, disk.AfterWorstPowerCut)
				}
				rebooted := storetest.Drive(t, mustOpen(t, left.options(byID, Main)))
				defer rebooted.Stop()
				if got := storetest.Describe(rebooted.Contents); got != storetest.Describe(want()) {
					t.Errorf("sync %d of shard %q failed: recovered\n%s", after, name, got)
				}
			})
		}
	}
}
