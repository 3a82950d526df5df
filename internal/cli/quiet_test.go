package cli

import "testing"

func TestMemoryIsReleasedOnceAfterABurst(t *testing.T) {
	const mebibyte, liveBytes = 1 << 20, 160 << 20
	var d quietDetector
	var allocated uint64
	for _, step := range []struct {
		what      string
		mebibytes uint64
		want      bool
	}{
		{"during a burst", 50, false}, {"as it goes on", 5, false}, {"after it", 1, true}, {"later", 0, false},
		{"during a small burst", 10, false}, {"after that, which is not worth a collection", 0, false},
	} {
		allocated += step.mebibytes * mebibyte
		if got := d.shouldRelease(allocated, liveBytes); got != step.want {
			t.Errorf("%s: got %v", step.what, got)
		}
	}
}
