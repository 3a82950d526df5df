package journal

import (
	"errors"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal/simulated"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

// Another program takes all space, the reserve's too, before each write in turn: an entry, a proof of a sync, or a seal.
func TestAReplicaOutlastsADiskThatFillsAtAnyWrite(t *testing.T) {
	for spared := range 120 {
		synctest.Test(t, func(t *testing.T) {
			disk, workload := simulated.New(), storetest.NewWorkload(1)
			l := openReplica(t, disk)
			writesLeft := spared
			disk.Before = func(operation, _ string) error {
				if operation != "write" {
					return nil
				}
				if writesLeft == 0 {
					return syscall.ENOSPC
				}
				writesLeft--
				return nil
			}
			for index := uint64(2); index < 60; index++ {
				step := workload.Next()
				added := []Entry{entryOf(2, index, &step.Batch)}
				err := l.Append(added, index-1)
				if errors.Is(err, store.ErrFull) {
					for range 3 {
						time.Sleep(tickPeriod)
						synctest.Wait()
						succeed(t, l.Maintain())
					}
					simulated.Locked(disk, func() int { writesLeft = -1; return 0 })
					err = l.Append(added, index-1)
				}
				succeed(t, err, l.Commit(index))
			}
			succeed(t, l.Close())

			l = openReplica(t, disk.AfterKill())
			succeed(t, l.Commit(l.Last().Index))
			if got, want := storetest.Describe(l.Contents()), storetest.Describe(workload.Model.Contents()); got != want {
				t.Errorf("with %d writes spared, the replica has\n%s\nand not\n%s", spared, got, want)
			}
			succeed(t, l.Close())
		})
	}
}
