package journal

import (
	"errors"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

func TestAFullDiskKeepsRoomForEachWayOfDraining(t *testing.T) {
	for name, free := range map[string]int64{"filled by senders": 300_000, "filled by another program": 0} {
		t.Run(name, func(t *testing.T) {
			options := simulatedOptions(64 << 10)
			simulate(t, options, func(t *testing.T, r *rig) {
				keys := r.sendMany(100, 1)
				r.rest()
				r.crowd(free)
				keys = append(keys, r.FillEachPurpose(store.Completing, kilobyte, 1)...)
				r.rest()
				r = start(t, r.kill(), options)
				if got := len(r.Payloads(keys...)); got != len(keys) {
					t.Fatalf("read %d of %d messages", got, len(keys))
				}
				r.consume(1, keys)
				r.rest()
				r.expectIntact(r.sendMany(20, 1))
			})
		})
	}
}

func TestABacklogThatFillsTheDiskCanBeMovedWhole(t *testing.T) {
	simulate(t, simulatedOptions(64<<10), func(t *testing.T, r *rig) {
		r.crowd(600_000)
		keys := r.Fill(kilobyte)
		for i, key := range keys {
			move := func() error {
				return r.Try(&store.Batch{Adds: []store.Add{r.Message(kilobyte, 2)}, Removes: []store.Ref{{Backlog: 1, Key: key}}, Purpose: store.Moving})
			}
			err := move()
			if errors.Is(err, store.ErrFull) {
				time.Sleep(time.Second)
				err = move()
			}
			if err != nil {
				t.Fatalf("move %d of %d ended with %v", i, len(keys), err)
			}
		}
	})
}

func TestSendsLeaveSpaceForOtherJournalsOnASharedDisk(t *testing.T) {
	simulate(t, simulatedOptions(16<<10), func(t *testing.T, r *rig) {
		r.journal.ShareDisk()
		r.crowd(600_000)
		r.Fill(kilobyte)
		free, err := r.disk.FreeBytes()
		if usage := r.journal.Usage(); err != nil || usage < 300_000 || free < usage*2/5 {
			t.Errorf("uses %d bytes and leaves %d free, with error %v", usage, free, err)
		}
	})
}

// A consumer's step cannot be tried again later, so it must not find the disk full of a copy that is about to go.
func TestAStepThatFindsNoRoomWaitsForTheCheckpoint(t *testing.T) {
	simulate(t, simulatedOptions(64<<10), func(t *testing.T, r *rig) {
		checkpoints := 0
		r.intercept(func(operation, name string) error {
			if rewriting := &r.journal.writer.disk.rewriting; operation == "sync" && name == checkpointName+temporarySuffix {
				if checkpoints++; rewriting.TryLock() {
					rewriting.Unlock()
					t.Error("the room can be measured while there are two checkpoints")
				}
			}
			return nil
		})
		r.sendMany(100, 1)
		r.rest()
		if r.intercept(nil); checkpoints == 0 {
			t.Error("no checkpoint was written")
		}
	})
}
