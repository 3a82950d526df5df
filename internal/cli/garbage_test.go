package cli

import "testing"

func TestTheLimitOnGarbageStaysAboveWhatIsNeededUnlessTheProcessHasNoMore(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "")
	t.Setenv("GOGC", "")
	var g garbageLimit
	g.set(64<<20, 1000<<20)
	for neededMiB, wantMiB := range map[int64]int64{20: 160, 400: 450, 950: 1000} {
		if got := g.limitFor(neededMiB<<20) >> 20; got != wantMiB {
			t.Errorf("a need of %d MiB gives a limit of %d, not %d", neededMiB, got, wantMiB)
		}
	}
	if needed := neededBytes(); needed <= 0 {
		t.Errorf("%d bytes are needed", needed)
	}
}
