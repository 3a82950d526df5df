package journal

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal/simulated"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

var kilobyte = strings.Repeat("x", 1000)

// rig is a running journal on a simulated disk.
type rig struct {
	*storetest.Driver
	t       *testing.T
	disk    *simulated.Disk
	journal *Journal
}

func start(t *testing.T, disk *simulated.Disk, options Options) *rig {
	t.Helper()
	j, err := open(disk, options)
	if err != nil {
		t.Fatal(err)
	}
	r := drive(t, j)
	r.disk = disk
	return r
}

func drive(t *testing.T, j *Journal) *rig {
	t.Cleanup(func() {
		if err := j.Close(); err != nil && j.writer.options.OnFailure == nil {
			t.Error(err)
		}
	})
	return &rig{Driver: storetest.Drive(t, j), t: t, journal: j}
}

// simulate runs a test in a synctest bubble, on a new journal with backlogs 1 and 2.
func simulate(t *testing.T, options Options, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, simulated.New(), options)
		r.Define(1, 2)
		test(t, r)
	})
}

// rest lets the journal finish all its housekeeping.
func (r *rig) rest() { time.Sleep(time.Minute) }

// kill returns what a new process would find, were this one killed now.
func (r *rig) kill() *simulated.Disk {
	synctest.Wait()
	return simulated.Locked(r.disk, r.disk.AfterKill)
}

func (r *rig) count(operation string) int {
	synctest.Wait()
	return simulated.Locked(r.disk, func() int { return r.disk.Counts[operation] })
}

func (r *rig) intercept(before func(operation, name string) error) {
	r.disk.Mutex.Lock()
	defer r.disk.Mutex.Unlock()
	r.disk.Before = before
}

// sendMany sends messages of a kilobyte that start with their key.
func (r *rig) sendMany(count int, backlog store.BacklogID) (keys []store.Key) {
	for range count {
		add := r.Message(kilobyte, backlog)
		copy(add.Payload, label(add.Sequence))
		r.Do(&store.Batch{Adds: []store.Add{add}})
		keys = append(keys, add.Sequence)
	}
	return keys
}

func label(key store.Key) string { return fmt.Sprintf("<message %d>", key) }

func (r *rig) expectIntact(keys []store.Key) {
	r.t.Helper()
	payloads := r.Payloads(keys...)
	for i, key := range keys {
		if len(payloads) != len(keys) || !strings.HasPrefix(payloads[i], label(key)) {
			r.t.Fatalf("message %d is missing or wrong, among %d read of %d", key, len(payloads), len(keys))
		}
	}
}

func (r *rig) consume(backlog store.BacklogID, keys []store.Key) {
	for _, key := range keys {
		r.Remove(store.Ref{Backlog: backlog, Key: key})
	}
}

func TestContract(t *testing.T)              { checkContract(t, false) }
func TestContractWithAdmission(t *testing.T) { checkContract(t, true) }

func checkContract(t *testing.T, admit bool) {
	storetest.Run(t, storetest.Subject{Durable: true, Admits: admit, Place: func(t *testing.T, limitBytes int64) func() store.Store {
		options := simulatedOptions(16 << 10)
		options.Directory, options.LimitBytes, options.Admit = t.TempDir(), limitBytes, admit
		return func() store.Store {
			j, err := Open(options)
			if err != nil {
				t.Fatal(err)
			}
			return j
		}
	}})
}

func TestDirectoryIsLockedUntilClose(t *testing.T) {
	options := Options{Directory: filepath.Join(t.TempDir(), "made", "here")}
	first, err := Open(options)
	if err != nil {
		t.Fatal(err)
	}
	_, openErr := Open(options)
	_, repairErr := Repair(options.Directory)
	for _, err := range []error{openErr, repairErr} {
		if !errors.Is(err, ErrLocked) || !strings.Contains(err.Error(), options.Directory) {
			t.Errorf("got %v", err)
		}
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	if report, err := Repair(options.Directory); err != nil || len(report.Damage) > 0 {
		t.Errorf("got %v and %v", report, err)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for _, options := range []Options{
		{},
		{Directory: t.TempDir(), SegmentBytes: MinSegmentBytes - 1},
		{Directory: t.TempDir(), SegmentBytes: MaxSegmentBytes + 1},
		{Directory: t.TempDir(), LimitBytes: -1},
	} {
		if _, err := Open(options); err == nil {
			t.Errorf("%+v was accepted", options)
		}
	}
}

func TestBatchesThatGatherShareOneWriteAndOneSync(t *testing.T) {
	simulate(t, simulatedOptions(1<<20), func(t *testing.T, r *rig) {
		key := r.Send("first", 1)
		writes, syncs := r.count("write"), r.count("sync")
		// The writer is busy for as long as a completion runs.
		r.Append(&store.Batch{Owner: func() {
			for range 100 {
				r.Append(&store.Batch{Adds: []store.Add{r.Message(kilobyte, 1)}, Owner: func() {}})
				r.Remove(store.Ref{Backlog: 1, Key: key})
			}
		}})
		if writes, syncs = r.count("write")-writes, r.count("sync")-syncs; writes != 1 || syncs != 1 {
			t.Errorf("made %d writes and %d syncs", writes, syncs)
		}
	})
}

func TestRemovalsAreWrittenSoonAndSyncedOnlyWhenIdle(t *testing.T) {
	simulate(t, simulatedOptions(1<<20), func(t *testing.T, r *rig) {
		keys := r.sendMany(50, 1)
		writes, syncs := r.count("write"), r.count("sync")
		r.consume(1, keys)
		time.Sleep(2 * removeDelay)
		if r.count("write") != writes+1 || r.count("sync") != syncs {
			t.Errorf("made %d writes and %d syncs", r.count("write")-writes, r.count("sync")-syncs)
		}
		if left := start(t, r.kill(), simulatedOptions(1<<20)).Contents.Backlogs[1].Keys; !left.IsEmpty() {
			t.Errorf("a kill brought back %v", left)
		}
		time.Sleep(3 * tickPeriod)
		r.Do(&store.Batch{})
		if r.count("sync") != syncs+1 {
			t.Errorf("going idle and an empty batch made %d syncs", r.count("sync")-syncs)
		}
	})
}

func TestIdleJournalSetsNoTimer(t *testing.T) {
	simulate(t, simulatedOptions(8<<10), func(t *testing.T, r *rig) {
		r.consume(1, r.sendMany(50, 1)[1:])
		r.rest()
		synctest.Wait()
		if w := r.journal.writer; w.pace.timer.Stop() || w.inbox.timer.Stop() {
			t.Error("a timer was running")
		}
	})
}

func TestLargeBatchesMakeBoundedGroupsAndLeaveNoLargeBuffer(t *testing.T) {
	simulate(t, simulatedOptions(16<<20), func(t *testing.T, r *rig) {
		syncs := r.count("sync")
		r.Append(&store.Batch{Owner: func() {
			for range 9 {
				r.Append(&store.Batch{Adds: []store.Add{r.Message(strings.Repeat("x", maxGroupBytes/4), 1)}, Owner: func() {}})
			}
		}})
		if syncs = r.count("sync") - syncs; syncs != 3 {
			t.Errorf("made %d groups", syncs)
		}
		large := strings.Repeat("y", 17<<20)
		key := r.Send(large, 1)
		if got := start(t, r.kill(), simulatedOptions(16<<20)).Payloads(key); len(got) != 1 || got[0] != large {
			t.Error("a message larger than a segment did not come back")
		}
		if size := cap(r.journal.writer.group.data); size > 2*maxGroupBytes {
			t.Errorf("kept a buffer of %d bytes", size)
		}
	})
}

func TestFailureStopsTheJournalForGood(t *testing.T) {
	broken := errors.New("broken disk")
	for _, target := range []string{"sync 0", "write 0", "sync checkpoint", "syncDirectory "} {
		var failures []error
		options := simulatedOptions(8 << 10)
		options.OnFailure = func(err error) { failures = append(failures, err) }
		simulate(t, options, func(t *testing.T, r *rig) {
			keys := r.sendMany(3, 1)
			var once sync.Once
			r.intercept(func(operation, name string) (err error) {
				if strings.HasPrefix(operation+" "+name, target) {
					once.Do(func() { err = broken })
				}
				return err
			})
			first := r.Try(&store.Batch{Adds: []store.Add{r.Message("doomed", 1)}})
			if strings.HasSuffix(target, "0") && !errors.Is(first, broken) {
				t.Errorf("%s: the batch ended with %v", target, first)
			}
			r.rest()
			syncs := r.count("sync")
			r.consume(1, keys)
			r.expectIntact(keys)
			for _, err := range []error{r.Try(&store.Batch{}), r.Try(&store.Batch{Drops: []store.BacklogID{1}}), r.Close()} {
				if !errors.Is(err, broken) {
					t.Errorf("%s: got %v afterwards", target, err)
				}
			}
			if len(failures) != 1 || r.count("sync") != syncs {
				t.Errorf("%s: reported %v, and synced %d times more", target, failures, r.count("sync")-syncs)
			}
			start(t, r.kill(), options).expectIntact(keys)
		})
	}
}

func TestRunningOutOfFileDescriptorsStopsNothing(t *testing.T) {
	simulate(t, simulatedOptions(8<<10), func(t *testing.T, r *rig) {
		keys := r.sendMany(20, 1)
		r.intercept(func(operation, _ string) error {
			if operation == "create" || operation == "syncDirectory" {
				return syscall.EMFILE
			}
			return nil
		})
		keys = append(keys, r.sendMany(20, 1)...)
		r.rest()
		r.intercept(nil)
		keys = append(keys, r.sendMany(20, 1)...)
		start(t, r.kill(), simulatedOptions(8<<10)).expectKeys(1, keys)
	})
}

func TestReadAfterCloseFails(t *testing.T) {
	simulate(t, simulatedOptions(8<<10), func(t *testing.T, r *rig) {
		keys := r.sendMany(1, 1)
		r.Stop()
		if err := r.Read(keys, func(store.Key, byte, []byte) bool { return true }); !errors.Is(err, store.ErrClosed) {
			t.Errorf("got %v", err)
		}
	})
}

func TestReadCoalescesAndStopsEarly(t *testing.T) {
	simulate(t, simulatedOptions(1<<20), func(t *testing.T, r *rig) {
		keys := r.sendMany(2000, 1)
		reads := r.count("read")
		r.expectIntact(keys)
		if reads = r.count("read") - reads; reads > 30 {
			t.Errorf("made %d reads", reads)
		}
		before := r.disk.BytesRead
		if err := r.Read(keys, func(store.Key, byte, []byte) bool { return false }); err != nil {
			t.Fatal(err)
		}
		if read := r.disk.BytesRead - before; read > firstReadBytes+pageBytes {
			t.Errorf("read %d bytes for one message", read)
		}
	})
}

func TestOpenFilesAreBounded(t *testing.T) {
	simulate(t, simulatedOptions(2<<10), func(t *testing.T, r *rig) {
		keys := r.sendMany(10*maxOpenSegments, 1)
		r.rest()
		r.expectIntact(keys)
		if count := r.disk.OpenFiles; count > 2*maxOpenSegments+1 {
			t.Errorf("%d files are open", count)
		}
	})
}

func TestTenThousandBacklogsShareOneBody(t *testing.T) {
	options := simulatedOptions(1 << 20)
	simulate(t, options, func(t *testing.T, r *rig) {
		ids := make([]store.BacklogID, 10_000)
		var own store.Batch
		shared := r.Message(strings.Repeat("x", 100_000))
		for i := range ids {
			ids[i] = store.BacklogID(i + 1)
			shared.Targets = append(shared.Targets, store.Target{Backlog: ids[i]})
			own.Adds = append(own.Adds, r.Message(fmt.Sprint(ids[i]), ids[i]))
		}
		r.Define(ids...)
		r.Do(&store.Batch{Adds: []store.Add{shared}})
		r.rest()
		r.Do(&own)
		if usage := r.journal.Usage(); usage > 1<<20 {
			t.Errorf("uses %d bytes", usage)
		}
		again := start(t, r.kill(), options)
		for _, id := range ids {
			keys := again.Contents.Backlogs[id].Keys.ToArray()
			if len(keys) != 2 || keys[0] != shared.Sequence || again.Payloads(keys[1])[0] != fmt.Sprint(id) {
				t.Fatalf("backlog %d has %v", id, keys)
			}
		}
	})
}
