package journal

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal/simulated"
)

// churn sends and consumes messages, and returns the one in each hundred that it leaves in backlog 2.
func (r *rig) churn(hundreds int) (lingering []store.Key) {
	for range hundreds {
		lingering = append(lingering, r.sendMany(1, 2)...)
		r.consume(1, r.sendMany(99, 1))
		time.Sleep(tickPeriod)
	}
	return lingering
}

func TestLingeringMessagesPinNoSpace(t *testing.T) {
	const segmentBytes = 64 << 10
	simulate(t, simulatedOptions(segmentBytes), func(t *testing.T, r *rig) {
		lingering := r.churn(40)
		if usage := r.journal.Usage(); usage > 8*segmentBytes {
			t.Errorf("uses %d bytes while serving", usage)
		}
		r.rest()
		sizes, err := r.disk.List()
		if err != nil {
			t.Fatal(err)
		}
		if used := simulated.Locked(r.disk, r.disk.Used) - sizes[reserveName]; used > int64(len(lingering))*1500 {
			t.Errorf("%d messages take %d bytes: %v", len(lingering), used, sizes)
		}
		r.expectIntact(lingering)
		start(t, r.kill(), simulatedOptions(segmentBytes)).expectIntact(lingering)

		r.Do(&store.Batch{Drops: []store.BacklogID{2}})
		r.rest()
		if usage := r.journal.Usage(); usage > segmentBytes/16 {
			t.Errorf("uses %d bytes with no messages", usage)
		}
	})
}

func TestOneLargeDeadMessageAmongSmallLiveOnesIsFreed(t *testing.T) {
	simulate(t, simulatedOptions(1<<20), func(t *testing.T, r *rig) {
		keys := r.sendMany(50, 1)
		r.Remove(store.Ref{Backlog: 2, Key: r.Send(strings.Repeat("x", 1<<20), 2)})
		r.rest()
		if usage := r.journal.Usage(); usage > 60_000 {
			t.Errorf("uses %d bytes", usage)
		}
		r.expectIntact(keys)
	})
}

func TestSteadyTrafficReusesSegments(t *testing.T) {
	simulate(t, simulatedOptions(16<<10), func(t *testing.T, r *rig) {
		var created atomic.Int64
		r.intercept(func(operation, name string) error {
			if operation == "create" && strings.Contains(name, segmentSuffix) {
				created.Add(1)
			}
			return nil
		})
		for range 500 {
			r.consume(1, r.sendMany(1, 1))
			time.Sleep(time.Millisecond)
		}
		if created.Load() > 3 {
			t.Errorf("created %d files for more than 30 segments", created.Load())
		}
	})
}

func TestReadersAreUndisturbedByReclaiming(t *testing.T) {
	options := simulatedOptions(4 << 10)
	options.Directory, options.NoSync = t.TempDir(), true
	j, err := Open(options)
	if err != nil {
		t.Fatal(err)
	}
	r := drive(t, j)
	r.Define(1, 2)
	var mutex sync.Mutex
	var all, lingering []store.Key
	var stop atomic.Bool
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop.Store(true)
	for range 2 {
		readers.Go(func() {
			for !stop.Load() {
				mutex.Lock()
				keys, wanted := all, lingering
				mutex.Unlock()
				err := j.Read(keys, func(key store.Key, _ byte, payload []byte) bool {
					if len(wanted) > 0 && wanted[0] == key && strings.HasPrefix(string(payload), label(key)) {
						wanted = wanted[1:]
					}
					return true
				})
				if err != nil || len(wanted) > 0 {
					t.Errorf("missed %v, with error %v", wanted, err)
					return
				}
			}
		})
	}
	for range 50 {
		kept, passing := r.sendMany(1, 2), r.sendMany(9, 1)
		mutex.Lock()
		all, lingering = append(append(all, kept...), passing...), append(lingering, kept...)
		mutex.Unlock()
		r.consume(1, passing)
	}
}

// crowd leaves the disk only so many free bytes, as another program might.
func (r *rig) crowd(free int64) {
	r.disk.Mutex.Lock()
	defer r.disk.Mutex.Unlock()
	r.disk.Capacity = r.disk.Used() + free
}

func TestFullDiskRefusesSendsWhileConsumingFreesIt(t *testing.T) {
	options := simulatedOptions(64 << 10)
	simulate(t, options, func(t *testing.T, r *rig) {
		// No segment will empty, so all the space must come from rewriting them.
		var lingering, passing []store.Key
		for range 100 {
			lingering, passing = append(lingering, r.sendMany(2, 2)...), append(passing, r.sendMany(1, 1)...)
		}
		r.rest()
		keptForDraining := options.SegmentBytes / 2
		r.crowd(100_000 + keptForDraining)
		if keys := r.Fill(kilobyte); len(keys) < 70 {
			t.Errorf("took only %d messages", len(keys))
		}
		r.rest()
		r.crowd(0)
		r = start(t, r.kill(), options)
		r.crowd(0)
		if err := r.Try(&store.Batch{Adds: []store.Add{r.Message(kilobyte, 1)}}); !errors.Is(err, store.ErrFull) {
			t.Fatalf("a send ended with %v", err)
		}
		r.Define(3)
		for _, key := range passing {
			r.expectIntact([]store.Key{key})
			r.Do(&store.Batch{Removes: []store.Ref{{Backlog: 1, Key: key}}})
		}
		r.rest()
		if keys := r.Fill(kilobyte); len(keys) < 50 {
			t.Errorf("took only %d messages after %d were consumed", len(keys), len(passing))
		}
		start(t, r.kill(), options).expectIntact(lingering)
	})
}

func TestDiskThatFillsBetweenTheCheckAndTheWriteFailsNothing(t *testing.T) {
	simulate(t, simulatedOptions(64<<10), func(_ *testing.T, r *rig) {
		keys := r.sendMany(200, 1)
		r.rest()
		var once sync.Once
		r.intercept(func(operation, _ string) error {
			if operation == "write" {
				once.Do(func() { r.disk.Capacity = r.disk.Used() })
			}
			return nil
		})
		r.Send(strings.Repeat("x", 40<<10), 2)
		r.Fill(kilobyte)
		r.consume(1, keys)
		r.rest()
		r.expectIntact(r.sendMany(50, 1))
	})
}

func TestALargeCheckpointIsNotPutOffUntilTheLimitIsMet(t *testing.T) {
	const segmentBytes, limitBytes = 16 << 10, 256 << 10
	options := simulatedOptions(segmentBytes)
	options.Headroom = func(usageBytes int64) int64 { return limitBytes - usageBytes }
	simulate(t, options, func(t *testing.T, r *rig) {
		for id := range store.BacklogID(1000) {
			r.Define(3 + id)
		}
		r.rest()
		for sent := range 1000 {
			r.consume(1, r.sendMany(1, 1))
			time.Sleep(time.Millisecond)
			if usage := r.journal.Usage(); usage >= limitBytes {
				t.Fatalf("%d consumed messages take %d bytes", sent, usage)
			}
		}
	})
}
