package transport

import (
	"runtime"
	"sync"
	"time"
)

const (
	// readerPatience is the longest that a free reader waits for a connection.
	readerPatience = 100 * time.Millisecond
	// placesPerCore bounds the connections that are being read at once, and placePeriod is how long one keeps its place.
	placesPerCore, placePeriod = 16, 10 * time.Millisecond
)

// readers are the goroutines that read the connections that wake. Each takes one after another, as growing a new stack
// costs more than handling a message does. A connection may block its reader, or keep it for good, so a spare one is
// started whenever a connection waits and none is free.
//
// When thousands of clients send at once and meet at a lock, that would give each a stack and a buffer. So a connection
// needs one of a few places to be read. All places are freed after placePeriod, so those who block hold up nobody for long.
type readers struct {
	read            func(*Conn)
	maxFree, places int
	running         sync.WaitGroup

	mu      sync.Mutex // guards what follows, and is taken after Conn.mu
	changed sync.Cond
	woken   []*Conn
	// free counts the readers that have no connection.
	free int
	// taken counts the places that are in use, and period the times that all were freed, last at periodStart.
	taken       int
	period      uint64
	periodStart time.Time
	// dismissals counts the times that the waiting readers were told to end.
	dismissals uint64
	// dismissing and renewing are set while a timer is due to call dismiss or renew.
	dismissing, renewing, closed bool
}

func newReaders(read func(*Conn)) *readers {
	cores := runtime.GOMAXPROCS(0)
	r := &readers{read: read, maxFree: cores + 1, places: cores * placesPerCore, periodStart: time.Now()}
	r.changed.L = &r.mu
	return r
}

// add has a connection read in its turn. It does not block.
func (r *readers) add(c *Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.woken = append(r.woken, c)
	r.callReader()
}

// startFor has a connection read at once, for its farewell has a deadline.
func (r *readers) startFor(c *Conn) { r.running.Go(func() { r.read(c) }) }

// callReader sees to it that a reader comes for the next connection.
func (r *readers) callReader() {
	switch {
	case !r.hasWork():
	case r.free > 0:
		r.changed.Signal()
	default:
		r.free++
		r.running.Go(r.work)
	}
}

// hasWork reports whether a connection waits, and has a place. If only the place is lacking, renew will follow.
func (r *readers) hasWork() bool {
	if len(r.woken) == 0 || r.taken < r.places {
		return len(r.woken) > 0
	}
	left := placePeriod - time.Since(r.periodStart)
	if left <= 0 {
		r.period++
		r.taken, r.periodStart = 0, time.Now()
		return true
	}
	if !r.renewing {
		r.renewing = true
		time.AfterFunc(left, r.renew)
	}
	return false
}

func (r *readers) renew() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.renewing = false
	r.callReader()
}

func (r *readers) work() {
	r.mu.Lock()
	for r.await() {
		c, period := r.woken[0], r.period
		r.woken[0], r.woken = nil, r.woken[1:]
		r.free--
		r.taken++
		r.callReader()
		r.mu.Unlock()
		r.read(c)
		r.mu.Lock()
		r.free++
		if period == r.period {
			r.taken--
		}
	}
	r.free--
	r.mu.Unlock()
}

// await reports whether there is a connection to read, or else the reader is to end. It is called with the lock held.
func (r *readers) await() bool {
	dismissals := r.dismissals
	for !r.hasWork() {
		if r.closed || r.free > r.maxFree || r.dismissals != dismissals {
			return false
		}
		if !r.dismissing {
			r.dismissing = true
			time.AfterFunc(readerPatience, r.dismiss)
		}
		r.changed.Wait()
	}
	return true
}

func (r *readers) dismiss() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dismissals++
	r.dismissing = false
	r.changed.Broadcast()
}

// close is called when all connections have ended.
func (r *readers) close() {
	r.mu.Lock()
	r.closed = true
	r.changed.Broadcast()
	r.mu.Unlock()
	r.running.Wait()
}
