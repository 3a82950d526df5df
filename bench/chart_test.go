package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheChartNeedsEveryRateAndDrawsThemInProportion(t *testing.T) {
	measured, path := newResults(Sizes{}), filepath.Join(t.TempDir(), "chart.svg")
	if err := measured.writeChart(path); err == nil || !strings.Contains(err.Error(), "-merge") {
		t.Errorf("got %v", err)
	}
	for _, headline := range headlines {
		for entrant, rate := range map[contestant]float64{godwit: 2000, stock: 1000, artemis: 4000, rabbitMQ: 400} {
			measured.add(entrant, headline.workload+"/rate", rate)
		}
	}
	if err := measured.writeChart(path); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var chart struct {
		Bars []struct {
			Width float64 `xml:"width,attr"`
		} `xml:"g>g>rect"`
	}
	if err := xml.Unmarshal(text, &chart); err != nil || len(chart.Bars) != 21 || chart.Bars[0].Width != 2*chart.Bars[1].Width {
		t.Errorf("got %v, %v", chart.Bars, err)
	}
}
