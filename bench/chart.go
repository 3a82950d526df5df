package main

import (
	"bytes"
	"fmt"
	"os"
	"slices"
)

// headlines are the workloads whose rates the chart shows, with titles that fit a panel.
var headlines = []struct{ workload, title string }{
	{"persistent-16-4", "JMS, persistent, 16 producers"},
	{"stomp-persistent", "STOMP, persistent"},
	{"transacted", "JMS, persistent, transacted"},
	{"amqp-durable", "AMQP, durable"},
	{"non-persistent", "JMS, non-persistent"},
	{"mqtt-qos1", "MQTT, QoS 1"},
}

var charted = []struct {
	entrant contestant
	label   string
}{{godwit, "Godwit"}, {stock, "ActiveMQ"}, {artemis, "Artemis"}, {rabbitMQ, "RabbitMQ"}}

// panel is one workload in chart.svg.tmpl. Its longest bar fills it.
type panel struct {
	X, Y  int
	Title string
	Bars  []bar
}

type bar struct {
	Y            int
	Width        float64
	Label, Value string
	Own          bool
}

// writeChart draws the headlines as SVG. A broker that does not speak a workload's protocol has no bar there.
func (r *results) writeChart(path string) error {
	const columns, panelWidth, panelHeight, barPitch, longestBar = 2, 380, 116, 20, 220
	var panels []panel
	for i, headline := range headlines {
		w := workloads[slices.IndexFunc(workloads, func(w workload) bool { return w.name == headline.workload })]
		rates, best := r.row(w, w.figures[0]).samples, 0.0
		p := panel{X: i % columns * panelWidth, Y: i / columns * panelHeight, Title: headline.title}
		for _, c := range charted {
			if !c.entrant.takesPart(w) {
				continue
			}
			if len(rates[c.entrant]) == 0 {
				return fmt.Errorf("-chart: %s has no results of %s; run it, or add -merge", c.entrant, w.name)
			}
			rate := rates[c.entrant].median()
			best = max(best, rate)
			p.Bars = append(p.Bars, bar{Y: len(p.Bars) * barPitch, Width: rate, Label: c.label, Value: formatNumber(rate), Own: c.entrant == godwit})
		}
		for i := range p.Bars {
			p.Bars[i].Width *= longestBar / best
		}
		panels = append(panels, p)
	}
	var text bytes.Buffer
	if err := templates.ExecuteTemplate(&text, "chart.svg.tmpl", map[string]any{"Panels": panels, "BodyBytes": formatNumber(float64(r.Sizes.BodyBytes))}); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o644)
}
