package main

import (
	"testing"
	"time"
)

func TestCPUTimeAddsUserAndSystemTicksWhateverTheProgramIsCalled(t *testing.T) {
	got, err := parseCPUTime("42 (a) b (c)) S 1 42 42 0 -1 4194304 900 11 3 0 250 37 7 9 20 0 12 0 5000\n")
	if want := 2870 * time.Millisecond; err != nil || got != want {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestMalformedProcessStatIsAnError(t *testing.T) {
	for _, stat := range []string{"", "42 (java) S 1 42", "42 (java) S 1 42 42 0 -1 0 0 0 0 0 250 -3"} {
		if got, err := parseCPUTime(stat); err == nil {
			t.Errorf("%q gave %v", stat, got)
		}
	}
}

const status = "Name:\tjava\nVmPeak:\t 9999999 kB\nVmHWM:\t  131072 kB\nVmRSS:\t    1536 kB\nThreads:\t12\n"

func TestMemoryComesFromTheNamedLine(t *testing.T) {
	for name, want := range map[string]float64{peakMemory: 128, residentMemory: 1.5} {
		if got, err := parseMemoryMiB(status, name); err != nil || got != want {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, want)
		}
	}
}

func TestAProcessThatHasEndedHasNoMemoryFigure(t *testing.T) {
	if got, err := parseMemoryMiB("Name:\tjava\nState:\tZ (zombie)\n", residentMemory); err == nil {
		t.Errorf("got %v", got)
	}
}

func FuzzProcessFilesNeverGiveNegativeFigures(f *testing.F) {
	f.Add(status)
	f.Add("42 (java) S 1 42 42 0 -1 0 0 0 0 0 250 3")
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := parseCPUTime(text); err == nil && got < 0 {
			t.Errorf("CPU time %v", got)
		}
		if got, err := parseMemoryMiB(text, peakMemory); err == nil && got < 0 {
			t.Errorf("memory %v", got)
		}
	})
}
