package transport

import (
	"runtime"
	"sync"
	"time"
)

// readerPatience is the longest that a free reader waits for a connection.
const readerPatience = 100 * time.Millisecond

// readers are the goroutines that read the connections that wake. Each takes one after another, as growing a new stack
// costs more than handling a message does. A connection may block its reader, or keep it for good, so a spare one is
// started whenever a connection waits and none is free.
type readers struct {
	read    func(*Conn)
	maxFree int
	running sync.WaitGroup

	mu      sync.Mutex // guards what follows, and is taken after Conn.mu
	changed sync.Cond
	woken   []*Conn
	// free counts the readers that have no connection.
	free int
	// dismissals counts the times that the waiting readers were told to end. dismissing is set while the next is due.
	dismissals         uint64
	dismissing, closed bool
}

func newReaders(read func(*Conn)) *readers {
	r := &readers{read: read, maxFree: runtime.GOMAXPROCS(0) + 1}
	r.changed.L = &r.mu
	return r
}

// add has a connection read. It does not block.
func (r *readers) add(c *Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.woken = append(r.woken, c)
	r.changed.Signal()
	r.keepSpare()
}

func (r *readers) keepSpare() {
	if r.free == 0 && len(r.woken) > 0 {
		r.free++
		r.running.Go(r.work)
	}
}

func (r *readers) work() {
	r.mu.Lock()
	for r.await() {
		c := r.woken[0]
		r.woken[0], r.woken = nil, r.woken[1:]
		r.free--
		r.keepSpare()
		r.mu.Unlock()
		r.read(c)
		r.mu.Lock()
		r.free++
	}
	r.free--
	r.mu.Unlock()
}

// await reports whether a connection has woken, or else the reader is to end. It is called with the lock held.
func (r *readers) await() bool {
	dismissals := r.dismissals
	for len(r.woken) == 0 {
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
