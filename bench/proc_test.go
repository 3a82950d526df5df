package main

import "testing"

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
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := parseMemoryMiB(text, peakMemory); err == nil && got < 0 {
			t.Errorf("memory %v", got)
		}
	})
}
