//go:build unix

package core

import (
	"fmt"
	"syscall"
	"testing"
	"time"
)

// processTime is the CPU time so far, which other processes disturb less than they do the clock.
func processTime(b *testing.B) time.Duration {
	b.Helper()
	var used syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

// atTenTimes measures the CPU for a delivery after grow has been called count times, and ten times as often.
// It includes the collector and the housekeeping, so give it -benchtime 10s or more.
func atTenTimes(b *testing.B, count int, grow func(x *bench, i int)) {
	b.Helper()
	for _, scale := range []int{count, 10 * count} {
		b.Run(fmt.Sprint(scale), func(b *testing.B) {
			r := newRig(b)
			r.start()
			x := &bench{client: r.connect("bench")}
			for i := range scale {
				if i%100 == 0 {
					x.client = r.connect(fmt.Sprint("bench-", i))
				}
				grow(x, i)
			}
			for range scale {
				x.cycle()
			}
			b.ReportAllocs()
			began := processTime(b)
			for b.Loop() {
				x.cycle()
			}
			b.ReportMetric(float64(processTime(b)-began)/float64(b.N), "cpu-ns/delivery")
		})
	}
}

func BenchmarkWideConsumers(b *testing.B) {
	atTenTimes(b, 1000, func(x *bench, i int) {
		if i == 0 {
			x.prepare("q")
		}
		x.add("q", "", 100)
	})
}

func BenchmarkWideQueues(b *testing.B) {
	atTenTimes(b, 10_000, func(x *bench, i int) {
		x.prepare(fmt.Sprint("q", i))
		x.add(fmt.Sprint("q", i), "", 100)
	})
}
