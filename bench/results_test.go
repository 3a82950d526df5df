package main

import (
	"reflect"
	"testing"
	"time"
)

func TestMedianAndSpread(t *testing.T) {
	for _, c := range []struct {
		values         samples
		median, spread float64
	}{
		{samples{7}, 7, 0},
		{samples{130, 80, 100}, 100, 0.25},
		{samples{40, 10, 30, 20}, 25, 0.6},
	} {
		if median, spread := c.values.median(), c.values.spread(); median != c.median || spread != c.spread {
			t.Errorf("%v: got %v ± %v, want %v ± %v", c.values, median, spread, c.median, c.spread)
		}
	}
}

func TestMergeTakesTheLatestComparableSamplesOfBrokersThatDidNotRun(t *testing.T) {
	folder := t.TempDir()
	sizes := Sizes{BodyBytes: 1024, GodwitBacklog: 10}
	for minute, saved := range []results{
		{Sizes: sizes, Samples: map[contestant]map[string]samples{stock: {"a": {1}, "b": {2}}, godwit: {"b": {3}}}},
		{Sizes: Sizes{BodyBytes: 1024, GodwitBacklog: 99}, Samples: map[contestant]map[string]samples{stock: {"a": {4, 5}}}},
		{Sizes: Sizes{BodyBytes: 64}, Samples: map[contestant]map[string]samples{stock: {"a": {6}}, tuned: {"a": {7}}}},
	} {
		if err := saved.save(folder, time.Date(2026, 1, 1, 0, minute, 0, 0, time.UTC)); err != nil {
			t.Fatal(err)
		}
	}
	measured := newResults(sizes)
	measured.add(godwit, "a", 8)
	if err := measured.mergeSaved(folder, []contestant{godwit}); err != nil {
		t.Fatal(err)
	}
	want := map[contestant]map[string]samples{stock: {"a": {4, 5}, "b": {2}}, godwit: {"a": {8}}}
	if !reflect.DeepEqual(measured.Samples, want) {
		t.Errorf("got %v, want %v", measured.Samples, want)
	}
}

func TestMergeWithNothingSavedIsAnError(t *testing.T) {
	if err := newResults(Sizes{}).mergeSaved(t.TempDir(), nil); err == nil {
		t.Error("got no error")
	}
}
