package main

import (
	"slices"
	"testing"
	"time"

	"golang.org/x/exp/trace"
)

func TestCPUIsSharedOutByGoroutineAndOverlappingLockWaitsCountOnce(t *testing.T) {
	used := newCPUUse()
	for goroutine, c := range map[trace.GoID]struct {
		entry   string
		samples int
	}{1: {"journal.write", 40}, 2: {"stomp.read", 25}, 3: {"stomp.read", 25}, 4: {"journal.compact", 5}, trace.NoGoroutine: {"runtime.mcall", 5}} {
		for range c.samples {
			used.sample(goroutine, []string{"syscall.Write", "example.com/" + c.entry, "sync.(*WaitGroup).Go.func1", "runtime.goexit"})
		}
	}
	const ms = trace.Time(time.Millisecond)
	lock := []string{"sync.(*Mutex).Lock", "example.com/queue.add"}
	used.beginWait(4, 0, []string{"sync.(*WaitGroup).Wait", "example.com/journal.compact"})
	used.beginWait(2, 100*ms, lock)
	used.beginWait(3, 150*ms, lock)
	used.endWait(2, 200*ms)
	used.endWait(3, 350*ms)
	used.endWait(4, 900*ms)
	if got, want := used.figures(), []float64{40, 45, 25, 2.5}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := used.waits["queue.add"]; got != 300*time.Millisecond {
		t.Errorf("the waits add up to %v", got)
	}
}
