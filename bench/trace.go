package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/exp/trace"
)

const (
	// sampleTime is the CPU time that one sample of a Go profile stands for.
	sampleTime = 10 * time.Millisecond
	// manyCores is the size of the machine that the estimate is for.
	manyCores = 16
)

// cpuUse is what an execution trace says of where a process's time went.
type cpuUse struct {
	// total includes the scheduler's time, which is no goroutine's.
	total      time.Duration
	goroutines map[trace.GoID]time.Duration
	// entries names the function that each goroutine was started for.
	entries map[trace.GoID]string
	// contended is the time in which at least one goroutine waited for a lock.
	contended time.Duration
	// waits adds up the waits for locks, by the function that waited.
	waits map[string]time.Duration

	waiting        map[trace.GoID]lockWait
	contendedSince trace.Time
}

type lockWait struct {
	caller string
	since  trace.Time
}

func newCPUUse() *cpuUse {
	return &cpuUse{
		goroutines: map[trace.GoID]time.Duration{}, entries: map[trace.GoID]string{},
		waits: map[string]time.Duration{}, waiting: map[trace.GoID]lockWait{},
	}
}

func readTrace(name string) (_ *cpuUse, err error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	reader, err := trace.NewReader(bufio.NewReader(file))
	if err != nil {
		return nil, err
	}
	used := newCPUUse()
	for {
		event, err := reader.ReadEvent()
		switch {
		case errors.Is(err, io.EOF) && len(used.goroutines) > 0:
			return used, nil
		case err != nil:
			return nil, fmt.Errorf("reading the CPU samples of %s: %w", name, err)
		}
		used.take(event)
	}
}

func (u *cpuUse) take(event trace.Event) {
	if event.Kind() == trace.EventStackSample {
		u.sample(event.Goroutine(), functions(event.Stack()))
	}
	if event.Kind() != trace.EventStateTransition {
		return
	}
	change := event.StateTransition()
	if change.Resource.Kind != trace.ResourceGoroutine {
		return
	}
	// Wait groups and conditions have reasons of their own, or do not end in Lock.
	if _, to := change.Goroutine(); to != trace.GoWaiting {
		u.endWait(change.Resource.Goroutine(), event.Time())
	} else if change.Reason == "sync" {
		u.beginWait(change.Resource.Goroutine(), event.Time(), functions(change.Stack))
	}
}

// functions lists a stack, the innermost first.
func functions(stack trace.Stack) (names []string) {
	for frame := range stack.Frames() {
		names = append(names, frame.Func)
	}
	return names
}

// firstOwn returns the first function that is not the runtime's or of package sync.
func firstOwn(names []string) string {
	for _, name := range names {
		if library, _, _ := strings.Cut(path.Base(name), "."); library != "runtime" && library != "sync" {
			return path.Base(name)
		}
	}
	return ""
}

func (u *cpuUse) sample(goroutine trace.GoID, stack []string) {
	u.total += sampleTime
	if goroutine == trace.NoGoroutine {
		return
	}
	u.goroutines[goroutine] += sampleTime
	if u.entries[goroutine] == "" {
		slices.Reverse(stack)
		u.entries[goroutine] = firstOwn(stack)
	}
}

func (u *cpuUse) beginWait(goroutine trace.GoID, now trace.Time, stack []string) {
	if !slices.ContainsFunc(stack, func(name string) bool { return strings.Contains(name, "Mutex).") }) {
		return
	}
	if len(u.waiting) == 0 {
		u.contendedSince = now
	}
	u.waiting[goroutine] = lockWait{firstOwn(stack), now}
}

func (u *cpuUse) endWait(goroutine trace.GoID, now trace.Time) {
	wait, waited := u.waiting[goroutine]
	if !waited {
		return
	}
	u.waits[wait.caller] += now.Sub(wait.since)
	delete(u.waiting, goroutine)
	if len(u.waiting) == 0 {
		u.contended += now.Sub(u.contendedSince)
	}
}

func (u *cpuUse) percent(part time.Duration) float64 { return 100 * part.Seconds() / u.total.Seconds() }

// figures are those of tracedWorkload. Goroutines run beside each other, so the ceiling is set by the busiest one, or by
// the locks, whose contended time is taken for serial work.
func (u *cpuUse) figures() []float64 {
	started := map[string]int{}
	for _, entry := range u.entries {
		started[entry]++
	}
	var busiest, serial time.Duration
	for goroutine, used := range u.goroutines {
		busiest = max(busiest, used)
		if entry := u.entries[goroutine]; entry != "" && started[entry] == 1 {
			serial += used
		}
	}
	ceiling := min(manyCores, 100/u.percent(max(busiest, u.contended)))
	return []float64{u.percent(busiest), u.percent(serial), u.percent(u.contended), ceiling}
}

// log names the busiest goroutines, and the functions that waited longest for a lock.
func (u *cpuUse) log() {
	for _, goroutine := range longest(u.goroutines) {
		log.Printf("  %4.1f%% of the CPU: %s", u.percent(u.goroutines[goroutine]), cmp.Or(u.entries[goroutine], "the runtime"))
	}
	for _, caller := range longest(u.waits) {
		log.Printf("  %v of waits for a lock: %s", u.waits[caller].Round(time.Millisecond), caller)
	}
}

// longest returns the keys of the five longest times.
func longest[K comparable](times map[K]time.Duration) []K {
	keys := slices.SortedFunc(maps.Keys(times), func(a, b K) int { return cmp.Compare(times[b], times[a]) })
	return keys[:min(len(keys), 5)]
}
