// Package histogram counts durations in fixed buckets, cheaply enough for each message: with no lock and no allocation.
package histogram

import (
	"sync/atomic"
	"time"
)

// Bounds are the upper bounds of the buckets. One more bucket takes what is longer.
var Bounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 6 * time.Hour, 24 * time.Hour,
}

// Histogram is safe for concurrent use. The zero value is empty.
type Histogram struct {
	buckets [len(Bounds) + 1]atomic.Uint64
	// The sum is kept in two parts, as the waits of one old backlog would overflow a count of microseconds.
	seconds, microseconds atomic.Uint64
}

// Observe counts a duration, which is not negative.
func (h *Histogram) Observe(d time.Duration) {
	bucket := 0
	for bucket < len(Bounds) && d > Bounds[bucket] {
		bucket++
	}
	h.buckets[bucket].Add(1)
	if d >= time.Second {
		h.seconds.Add(uint64(d / time.Second))
	}
	if d > 0 {
		h.microseconds.Add(uint64(d % time.Second / time.Microsecond))
	}
}

// Snapshot is what a histogram has counted.
type Snapshot struct {
	// AtMost counts, for each of the Bounds, the durations up to it.
	AtMost     [len(Bounds)]uint64
	Count      uint64
	SumSeconds float64
}

// Snapshot returns the counts so far.
func (h *Histogram) Snapshot() (s Snapshot) {
	s.add(h)
	return s
}

func (s *Snapshot) add(h *Histogram) {
	var count uint64
	for i := range Bounds {
		count += h.buckets[i].Load()
		s.AtMost[i] += count
	}
	s.Count += count + h.buckets[len(Bounds)].Load()
	s.SumSeconds += float64(h.seconds.Load()) + float64(h.microseconds.Load())/1e6
}

// Striped is one histogram in several parts, so that goroutines that work on different things seldom share a cache line.
type Striped [16]Histogram

// Of returns the part for the thing with an id.
func (s *Striped) Of(id uint64) *Histogram { return &s[id%uint64(len(s))] }

// Snapshot adds up the parts.
func (s *Striped) Snapshot() (total Snapshot) {
	for i := range s {
		total.add(&s[i])
	}
	return total
}
