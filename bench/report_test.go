package main

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestRowsJudgeGodwitAgainstStockAndTheBestRival(t *testing.T) {
	for name, c := range map[string]struct {
		figure  figure
		samples map[contestant]samples
		want    []string
	}{
		"a higher rate is better": {
			figure{table: rateTable, overStock: 4, overBest: 2},
			map[contestant]samples{stock: {900, 1000, 1100}, tuned: {2500}, godwit: {4000}},
			[]string{"1,000 ±10%", "2,500", "4,000", "4.00×", "4× met", "1.60×", "2× **missed**"},
		},
		"less CPU is better, and stock may be the best rival": {
			figure{table: brokerCPUTable, overStock: 8, overBest: 2},
			map[contestant]samples{stock: {30}, tuned: {40}, godwit: {7.5}},
			[]string{"30.0", "40.0", "7.50", "4.00×", "8× **missed**", "4.00×", "2× met"},
		},
		"a ceiling needs no rival": {
			figure{table: costTable, ceiling: 128},
			map[contestant]samples{godwit: {128}},
			[]string{"", "", "128", "", "under 128 **missed**", "", ""},
		},
		"there is no verdict without Godwit": {
			figure{table: costTable, overStock: 6},
			map[contestant]samples{stock: {111}},
			[]string{"111", "", "", "", "6×", "", ""},
		},
		"there is no verdict on a figure too small to measure": {
			figure{table: brokerCPUTable, overStock: 3},
			map[contestant]samples{stock: {30}, godwit: {0, 0}},
			[]string{"30.0", "", "0.00", "", "3×", "", ""},
		},
	} {
		if got := (row{figure: c.figure, samples: c.samples}).cells([]contestant{stock, tuned, godwit})[1:]; !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestReportHasOnlyTheRowsAndColumnsThatWereMeasured(t *testing.T) {
	measured := newResults(Sizes{})
	measured.add(stock, "start/time", 1500)
	measured.add(godwit, "start/time", 40, 50, 60)
	_, got, _ := strings.Cut(report(measured, workloads), "###")
	want := ` Latency, start-up and memory

| Workload                       | ActiveMQ stock |    Godwit | Over stock |          Target | Over best rival |
| ------------------------------ | -------------: | --------: | ---------: | --------------: | --------------: |
| Start to first connection (ms) |          1,500 | 50.0 ±20% |     30.00× | 100× **missed** |          30.00× |
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestEveryFigureHasAKeyOfItsOwn(t *testing.T) {
	seen := map[string]bool{}
	for _, w := range workloads {
		for _, f := range w.figures {
			key := sampleKey(w, f)
			if seen[key] {
				t.Errorf("%s is used twice", key)
			}
			seen[key] = true
		}
	}
}

func TestABrokerThatStoresNothingIsMarkedAndNoRivalOnADurableRow(t *testing.T) {
	line := row{figure: figure{table: rateTable}, samples: map[contestant]samples{artemis: {100}, mosquitto: {800}, godwit: {400}}}
	for durable, want := range map[bool][]string{true: {"800 (not durable)", "", "", "4.00×", ""}, false: {"800", "", "", "0.50×", ""}} {
		line.durable = durable
		if got := line.cells([]contestant{mosquitto})[1:]; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAFailureHidesEarlierSamplesAndIsSavedAndShown(t *testing.T) {
	folder, w := t.TempDir(), workloads[0]
	saved := newResults(Sizes{})
	saved.add(stock, sampleKey(w, w.figures[0]), 1234)
	earlier := saved.save(folder, time.Unix(0, 0))
	saved.fail(stock, w, "over 1m0s")
	merged := newResults(Sizes{})
	if err := errors.Join(earlier, saved.save(folder, time.Unix(1, 0)), merged.mergeSaved(folder, nil)); err != nil {
		t.Fatal(err)
	}
	if got := report(merged, workloads); !strings.Contains(got, "over 1m0s") || strings.Contains(got, "1,234") {
		t.Errorf("got\n%s", got)
	}
}
