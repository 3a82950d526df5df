package journal

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal/simulated"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

var crashSeeds = flag.Int("crash-seeds", 6, "how many workloads the power-cut test plays")

// crash is a disk that must recover to the state after some number of steps, from confirmed to issued.
type crash struct {
	disk              *simulated.Disk
	confirmed, issued int
	story             string
}

// crashTest plays a workload, and takes a crash before every change that the journal makes to its disk. It recovers each
// crash, checks it and plays on from there, which gives the next generation of crashes.
type crashTest struct {
	t       *testing.T
	options Options
	random  *rand.Rand
	deaf    string
	// gullible takes completed batches for durable even with NoSync.
	gullible bool

	model *storetest.Model
	steps []storetest.Step
	// states describes the contents after each number of steps.
	states []string
	// seen counts the changes that were interrupted, by operation and by file name without its number.
	seen map[string]int
}

func newCrashTest(t *testing.T, seed uint64) *crashTest {
	workload := storetest.NewWorkload(seed)
	c := &crashTest{t: t, options: simulatedOptions(2048), random: rand.New(rand.NewPCG(seed, 1)), model: workload.Model, seen: map[string]int{}}
	c.options.Admit = seed%2 == 1
	c.states = []string{storetest.Describe(workload.Model.Contents())}
	for range 250 {
		c.steps = append(c.steps, workload.Next())
		c.states = append(c.states, storetest.Describe(workload.Model.Contents()))
	}
	return c
}

func simulatedOptions(segmentBytes int64) Options {
	return Options{Directory: "simulated", SegmentBytes: segmentBytes, Logger: slog.New(slog.DiscardHandler)}
}

func (c *crashTest) run() error {
	crashes, err := c.live(crash{disk: simulated.New()}, len(c.steps), true)
	for _, first := range crashes {
		if err != nil {
			break
		}
		// A tenth of the recoveries are interrupted in their turn.
		var again []crash
		again, err = c.live(first, 1+c.random.IntN(4), c.random.IntN(10) == 0)
		for _, second := range again {
			if err == nil {
				_, err = c.live(second, 0, false)
			}
		}
	}
	return err
}

// live recovers and checks a crash, and plays up to count more steps.
func (c *crashTest) live(from crash, count int, interrupted bool) (crashes []crash, err error) {
	var confirmed, issued atomic.Int64
	confirmed.Store(int64(from.confirmed))
	issued.Store(int64(from.issued))
	d := from.disk
	d.Deaf = c.deaf
	if interrupted {
		random := rand.New(rand.NewPCG(c.random.Uint64(), 0))
		d.Before = func(operation, name string) error {
			c.seen[operation+" "+strings.Map(withoutDigits, name)]++
			if _, to, _ := strings.Cut(name, " "); strings.HasSuffix(to, segmentSuffix) && d.Names[to] != nil {
				c.seen["compaction"]++
			}
			left, kind := d.AfterPowerCut(random), "power cut"
			if random.IntN(5) == 0 {
				left, kind = d.AfterKill(), "kill"
			}
			story := fmt.Sprintf("%s%s before %s %s; ", from.story, kind, operation, name)
			crashes = append(crashes, crash{left, int(confirmed.Load()), int(issued.Load()), story})
			return nil
		}
	}
	j, err := open(d, c.options)
	if err != nil {
		return nil, fmt.Errorf("%s%w", from.story, err)
	}
	j.writer.allowance.maxBytes = 4096 // The reserve of such small segments would allow no message.
	driver := storetest.Drive(c.t, j)
	at, err := c.check(driver, from)
	if err == nil {
		confirmed.Store(int64(at))
		issued.Store(int64(at))
		end := min(at+count, len(c.steps))
		c.play(driver, at, end, &confirmed, &issued)
		simulated.Locked(d, func() bool { c.seen["admission"] += driver.Admissions; return true })
		if !interrupted {
			err = c.checkDuplicates(driver, end)
		}
	}
	if err = errors.Join(err, j.Close()); err != nil {
		return nil, fmt.Errorf("%s%w", from.story, err)
	}
	if d.OpenFiles != 0 {
		return nil, fmt.Errorf("%s%d files were left open", from.story, d.OpenFiles)
	}
	return crashes, nil
}

func withoutDigits(r rune) rune {
	if r >= '0' && r <= '9' {
		return -1
	}
	return r
}

// check returns the number of steps that the journal has recovered.
func (c *crashTest) check(driver *storetest.Driver, from crash) (int, error) {
	got := storetest.Describe(driver.Contents)
	at := slices.Index(c.states[from.confirmed:from.issued+1], got)
	if at < 0 {
		return 0, fmt.Errorf("recovered\n%s\nwhich is no state from step %d to %d, of which the first is\n%s",
			got, from.confirmed, from.issued, c.states[from.confirmed])
	}
	return from.confirmed + at, c.model.CheckPayloads(driver, driver.Contents)
}

func (c *crashTest) play(driver *storetest.Driver, from, to int, confirmed, issued *atomic.Int64) {
	for i := from; i < to; i++ {
		issued.Store(int64(i + 1))
		driver.Play(c.steps[i], func() {
			if !c.options.NoSync || c.gullible {
				confirmed.Store(int64(i + 1))
			}
		})
		switch pause := c.random.IntN(100); {
		case pause < 1:
			time.Sleep(10 * time.Second)
		case pause < 5:
			time.Sleep(time.Second)
		case pause < 50:
			time.Sleep(2 * removeDelay)
		}
	}
}

// checkDuplicates sends every origin of the workload again. Those of the first steps, and no others, must be duplicates.
func (c *crashTest) checkDuplicates(driver *storetest.Driver, steps int) error {
	var resends store.Batch
	stored := map[store.Origin]bool{}
	for i, step := range c.steps {
		for _, add := range step.Batch.Adds {
			if add.Origin != (store.Origin{}) {
				stored[add.Origin] = stored[add.Origin] || i < steps
				resends.Adds = append(resends.Adds, store.Add{Sequence: 1<<20 + add.Sequence, Origin: add.Origin})
			}
		}
	}
	for _, add := range driver.Do(&resends).Adds {
		if add.Duplicate != stored[add.Origin] {
			return fmt.Errorf("after step %d, %v has Duplicate %t", steps, add.Origin, add.Duplicate)
		}
	}
	return nil
}

func TestPowerCutAtEveryChangeLosesNothingConfirmed(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(*crashSeeds) {
		synctest.Test(t, func(t *testing.T) {
			c := newCrashTest(t, seed)
			c.seen = seen
			if err := c.run(); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		})
	}
	for _, change := range []string{
		"rename checkpoint.tmp checkpoint", "rename .log .spare", "rename .spare .log", "write .spare", "remove .log",
		"write .index", "truncate .log", "remove .log.tmp", "compaction", "admission",
	} {
		if seen[change] == 0 {
			t.Errorf("no crash came at %q", change)
		}
	}
}

func TestPowerCutWithoutSyncsLeavesAnEarlierWholeState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrashTest(t, 100)
		c.options.NoSync = true
		if err := c.run(); err != nil {
			t.Fatal(err)
		}
	})
}

func TestCrashTestFailsWhenASyncIsRemoved(t *testing.T) {
	for _, operation := range []string{"sync", "syncDirectory"} {
		synctest.Test(t, func(t *testing.T) {
			c := newCrashTest(t, 0)
			c.deaf = operation
			if c.run() == nil {
				t.Errorf("nothing was lost without %s", operation)
			}
		})
	}
	synctest.Test(t, func(t *testing.T) {
		c := newCrashTest(t, 0)
		c.options.NoSync, c.gullible = true, true
		if err := c.run(); err == nil || !strings.Contains(err.Error(), "is no state") {
			t.Errorf("without the sync of each group, the outcome was: %v", err)
		}
	})
}
