// Package usage measures how much of a limited resource is in use, and lets callers wait for room.
package usage

import (
	"sync"
	"sync/atomic"
)

// Meter counts bytes against a limit. It never refuses: callers ask Full first, so the limit is passed by at most what
// they admit at the same moment.
type Meter struct {
	parent      *Meter
	limit, used atomic.Int64

	// waiters counts the callers of Await, and awaited is set while there is a room channel.
	waiters atomic.Int32
	awaited atomic.Bool
	mu      sync.Mutex // guards room
	room    chan struct{}
}

// NewMeter returns a meter whose bytes also count towards parent, if that is not nil. A limit of 0 is no limit.
func NewMeter(limit int64, parent *Meter) *Meter {
	m := &Meter{parent: parent}
	m.limit.Store(limit)
	return m
}

// Limit returns the limit in bytes.
func (m *Meter) Limit() int64 { return m.limit.Load() }

// SetLimit changes the limit.
func (m *Meter) SetLimit(limit int64) {
	m.limit.Store(limit)
	m.Add(0)
}

// Used returns the bytes in use.
func (m *Meter) Used() int64 { return m.used.Load() }

// Add counts bytes, or gives them back if negative.
func (m *Meter) Add(bytes int64) {
	for ; m != nil; m = m.parent {
		if m.used.Add(bytes); m.awaited.Load() && !m.Full() {
			m.wake()
		}
	}
}

// Full reports whether the meter's own limit is reached.
func (m *Meter) Full() bool { return m.Above(100) }

// Above reports whether that percentage of the meter's own limit is reached.
func (m *Meter) Above(percent int) bool {
	limit := m.Limit()
	return limit > 0 && float64(m.Used())*100 >= float64(limit)*float64(percent)
}

// Room returns a channel that is closed once the meter is not full.
func (m *Meter) Room() <-chan struct{} {
	m.mu.Lock()
	if m.room == nil {
		m.room = make(chan struct{})
	}
	room := m.room
	m.awaited.Store(true)
	m.mu.Unlock()
	if !m.Full() {
		m.wake()
	}
	return room
}

// Await blocks while the meter is full. It reports false if abandon was closed first.
func (m *Meter) Await(abandon <-chan struct{}) bool {
	if !m.Full() {
		return true
	}
	m.waiters.Add(1)
	defer m.waiters.Add(-1)
	select {
	case <-m.Room():
		return true
	case <-abandon:
		return false
	}
}

// Awaited reports whether anybody is blocked in Await.
func (m *Meter) Awaited() bool { return m.waiters.Load() > 0 }

func (m *Meter) wake() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.room != nil {
		close(m.room)
		m.room = nil
	}
	m.awaited.Store(false)
}
