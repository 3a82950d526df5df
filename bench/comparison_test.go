package main

import (
	"regexp"
	"testing"
)

func TestTwoBinariesAreComparedRowByRow(t *testing.T) {
	measured := newResults(Sizes{})
	for key, values := range map[string][2]float64{"topic/rate": {100, 96}, "topic/broker-cpu": {10, 11}} {
		measured.add(baseline, key, values[0])
		measured.add(godwit, key, values[1])
	}
	text := report(measured, workloads)
	for _, want := range []string{`topic/rate +\| 0.96× \| +0.95× met`, `topic/broker-cpu \| 0.91× \| 0.95× \*\*missed`} {
		if !regexp.MustCompile(want).MatchString(text) {
			t.Errorf("no %s in\n%s", want, text)
		}
	}
}

func TestASlowDiskHasTargetsOfItsOwn(t *testing.T) {
	w := workloads[0]
	for sizes, want := range map[Sizes]float64{{}: 2.3, {SyncDelay: slowSync}: 10} {
		if got := newResults(sizes).row(w, w.figures[0]).overStock; got != want {
			t.Errorf("with a delay of %v the target is %v", sizes.SyncDelay, got)
		}
	}
}
