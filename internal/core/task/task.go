// Package task runs the core's background work, so that all of it has ended once the broker has stopped.
package task

import (
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/queue"
)

// Group owns goroutines and timers.
type Group struct {
	stopping chan struct{}
	mu       sync.Mutex // orders Enter before Stop
	running  sync.WaitGroup
}

// NewGroup returns a group that takes work until Stop.
func NewGroup() *Group { return &Group{stopping: make(chan struct{})} }

// Stop refuses new work, and waits for what is running.
func (g *Group) Stop() {
	g.mu.Lock()
	close(g.stopping)
	g.mu.Unlock()
	g.running.Wait()
}

// Stopping is closed by Stop.
func (g *Group) Stopping() <-chan struct{} { return g.stopping }

// IsStopping reports whether Stop has been called.
func (g *Group) IsStopping() bool {
	select {
	case <-g.stopping:
		return true
	default:
		return false
	}
}

// Enter makes Stop wait until the caller calls Leave. It reports false if the group is stopping.
func (g *Group) Enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.IsStopping() {
		return false
	}
	g.running.Add(1)
	return true
}

// Leave undoes Enter.
func (g *Group) Leave() { g.running.Done() }

// Go runs work on a goroutine of its own, and reports true, unless the group is stopping.
func (g *Group) Go(work func()) bool {
	if !g.Enter() {
		return false
	}
	go func() {
		defer g.Leave()
		work()
	}()
	return true
}

// After runs work when the delay has passed, unless the group is stopping by then.
func (g *Group) After(delay time.Duration, work func(*queue.Turn)) *time.Timer {
	return time.AfterFunc(delay, func() { g.Go(func() { queue.InTurn(work) }) })
}

// Sleep waits, and reports whether the group is still running.
func (g *Group) Sleep(duration time.Duration) bool {
	select {
	case <-g.stopping:
		return false
	case <-time.After(duration):
		return true
	}
}

// Every runs work at a period that may change, as a reload changes it. A period of 0 is never.
func (g *Group) Every(period func() time.Duration, work func(*queue.Turn)) {
	const shortestSleep, longestSleep = 10 * time.Millisecond, 5 * time.Second
	g.Go(func() {
		for last := time.Now(); !g.IsStopping(); {
			wanted := period()
			switch left := wanted - time.Since(last); {
			case wanted == 0:
				g.Sleep(longestSleep)
			case left > 0:
				g.Sleep(min(max(left, shortestSleep), longestSleep))
			default:
				last = time.Now()
				queue.InTurn(work)
			}
		}
	})
}
