package usage

import (
	"slices"
	"sync"
)

// Budget is a limit for holders that need more before they can let go of any, such as the readers of long frames.
// If all of them waited for room, none would finish. So one at a time has the overdraft: it takes what it needs,
// outside the limit, and the others share the limit. The zero value has no limit.
type Budget struct {
	mu          sync.Mutex // guards what follows, and the reservations
	limit, used int64
	overdraft   *Reservation
	waiters     []*waiter // in the order of their coming
}

// Reservation is what one holder has of a budget. The zero value has nothing.
type Reservation struct{ bytes int64 }

type waiter struct {
	reservation *Reservation
	bytes       int64
	granted     chan struct{}
}

// SetLimit changes the limit. A limit of 0 is no limit.
func (b *Budget) SetLimit(limit int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit = limit
	b.serveWaiters()
}

// Limit returns the limit.
func (b *Budget) Limit() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.limit
}

// Used returns the bytes that are reserved, with the overdraft.
func (b *Budget) Used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.overdraft != nil {
		return b.used + b.overdraft.bytes
	}
	return b.used
}

// Awaited reports whether anybody waits for room.
func (b *Budget) Awaited() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiters) > 0
}

// Reserve adds bytes to a reservation, waiting for room. It reports false if abandon was closed first.
func (b *Budget) Reserve(r *Reservation, bytes int64, abandon <-chan struct{}) bool {
	b.mu.Lock()
	if b.grant(r, bytes) {
		b.mu.Unlock()
		return true
	}
	w := &waiter{r, bytes, make(chan struct{})}
	b.waiters = append(b.waiters, w)
	b.mu.Unlock()
	select {
	case <-w.granted:
		return true
	case <-abandon:
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	place := slices.Index(b.waiters, w)
	if place < 0 {
		return true
	}
	b.waiters = slices.Delete(b.waiters, place, place+1)
	return false
}

// Release takes bytes from a reservation. The overdraft passes on when its holder has nothing left.
func (b *Budget) Release(r *Reservation, bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r.bytes -= bytes
	if b.overdraft != r {
		b.used -= bytes
	} else if r.bytes == 0 {
		b.overdraft = nil
	}
	b.serveWaiters()
}

func (b *Budget) grant(r *Reservation, bytes int64) bool {
	switch {
	case b.overdraft == r:
	case b.limit == 0 || b.used+bytes <= b.limit:
		b.used += bytes
	case b.overdraft == nil:
		b.overdraft = r
		b.used -= r.bytes
	default:
		return false
	}
	r.bytes += bytes
	return true
}

func (b *Budget) serveWaiters() {
	b.waiters = slices.DeleteFunc(b.waiters, func(w *waiter) bool {
		granted := b.grant(w.reservation, w.bytes)
		if granted {
			close(w.granted)
		}
		return granted
	})
}
