package transport

import (
	"runtime"
	"sync"
)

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
	free   int
	closed bool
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
	for len(r.woken) > 0 || !r.closed && r.free <= r.maxFree {
		if len(r.woken) == 0 {
			r.changed.Wait()
			continue
		}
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

// close is called when all connections have ended.
func (r *readers) close() {
	r.mu.Lock()
	r.closed = true
	r.changed.Broadcast()
	r.mu.Unlock()
	r.running.Wait()
}
