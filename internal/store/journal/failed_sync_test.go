package journal

import (
	"testing"
	"testing/synctest"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal/simulated"
)

// failedSyncs covers those of groups, seals, new segments and checkpoints.
const failedSyncs = 30

func TestRestartAfterAFailedSyncConfirmsNothingThatAPowerCutUndoes(t *testing.T) {
	options := simulatedOptions(4 << 10)
	options.OnFailure = func(error) {}
	for after := range failedSyncs {
		simulate(t, options, func(t *testing.T, r *rig) {
			synctest.Wait()
			r.disk.FailSync(after)
			for r.Try(&store.Batch{Adds: []store.Add{r.Message(kilobyte, 1)}}) == nil {
				synctest.Wait()
			}
			r = start(t, r.kill(), options)
			recovered := r.Contents.Backlogs[1].Keys.ToArray()
			confirmed := r.sendMany(1, 2)
			synctest.Wait()

			r = start(t, simulated.Locked(r.disk, r.disk.AfterWorstPowerCut), options)
			r.expectKeys(2, confirmed)
			if got := r.Payloads(recovered...); len(got) != len(recovered) {
				t.Errorf("sync %d failed: %d of %d recovered messages are left", after, len(got), len(recovered))
			}
		})
	}
}

func TestReplicaRestartedAfterAFailedSyncKeepsAllThatItAcknowledges(t *testing.T) {
	appendNext := func(l *Log) error {
		index := l.Last().Index + 1
		batch := &store.Batch{Adds: []store.Add{{Sequence: index, Payload: []byte(kilobyte)}}}
		if err := l.Append([]Entry{entryOf(2, index, batch)}, index-1); err != nil {
			return err
		}
		return l.Commit(index)
	}
	for after := range failedSyncs {
		synctest.Test(t, func(t *testing.T) {
			disk := simulated.New()
			failed := openReplica(t, disk)
			disk.FailSync(after)
			for appendNext(failed) == nil {
				synctest.Wait()
			}
			if failed.Close() == nil {
				t.Fatal("the failure was not reported")
			}
			disk = disk.AfterKill()
			restarted := openReplica(t, disk)
			succeed(t, appendNext(restarted))
			synctest.Wait()

			rebooted := openReplica(t, simulated.Locked(disk, disk.AfterWorstPowerCut))
			if got, want := rebooted.Last(), restarted.Last(); got != want {
				t.Errorf("sync %d failed: the log ends at %v, want %v", after, got, want)
			}
			succeed(t, restarted.Close(), rebooted.Close())
		})
	}
}
