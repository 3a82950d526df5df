package histogram

import (
	"math"
	"testing"
	"time"
)

func TestEachBucketCountsWhatIsAtMostItsBound(t *testing.T) {
	var h Striped
	observed := []time.Duration{0, 1000 * time.Hour}
	for _, bound := range Bounds {
		observed = append(observed, bound, bound+time.Microsecond)
	}
	var sum time.Duration
	for i, d := range observed {
		h.Of(uint64(i)).Observe(d)
		sum += d
	}
	s := h.Snapshot()
	for i, count := range s.AtMost {
		if want := uint64(2 + 2*i); count != want {
			t.Errorf("%d durations are at most %v, want %d", count, Bounds[i], want)
		}
	}
	if s.Count != uint64(len(observed)) || math.Abs(s.SumSeconds-sum.Seconds()) > 1e-7 {
		t.Errorf("got %d durations of %f s, want %d of %f s", s.Count, s.SumSeconds, len(observed), sum.Seconds())
	}
}

func TestTheSumHoldsMoreThanADurationCan(t *testing.T) {
	const year, count = 365 * 24 * time.Hour, 1000
	var h Histogram
	for range count {
		h.Observe(year)
	}
	if got, want := h.Snapshot().SumSeconds, count*year.Seconds(); got != want {
		t.Errorf("the sum is %f, want %f", got, want)
	}
}

func BenchmarkObserve(b *testing.B) {
	var h Striped
	b.ReportAllocs()
	for b.Loop() {
		h.Of(1).Observe(0)
	}
}
