package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// table is a group of figures that are better in the same direction.
type table struct {
	title          string
	higherIsBetter bool
}

var (
	rateTable      = &table{title: "Messages a second", higherIsBetter: true}
	brokerCPUTable = &table{title: "Broker CPU per message (µs)"}
	clientCPUTable = &table{title: "Client CPU per message (µs)"}
	costTable      = &table{title: "Latency, start-up and memory"}
	bystanderTable = &table{title: "A bystander's wait for its confirmation"}
	growthTable    = &table{title: "Broker CPU per delivery"}
	coresTable     = &table{title: "Share of the broker's CPU (%)"}
	estimateTable  = &table{title: "Capacity", higherIsBetter: true}
)

// report renders the figures that any broker has samples of, as Markdown.
func report(measured *results, chosen []workload) string {
	present := filter(contestants, func(c contestant) bool { return len(measured.Samples[c])+len(measured.Failures[c]) > 0 })
	header := []string{"Workload"}
	for _, entrant := range present {
		header = append(header, products[entrant].title)
	}
	header = append(header, "Over stock", "Target", "Over best rival", "Rival target")

	var text string
	for _, group := range []*table{rateTable, brokerCPUTable, clientCPUTable, costTable, bystanderTable, growthTable, coresTable, estimateTable} {
		var rows [][]string
		for _, w := range chosen {
			for _, f := range w.figures {
				if line := measured.row(w, f); f.table == group && len(line.samples)+len(line.failures) > 0 {
					rows = append(rows, line.cells(present))
				}
			}
		}
		if len(rows) > 0 {
			text += "\n### " + group.title + "\n\n" + markdownTable(header, rows)
		}
	}
	if text == "" {
		return ""
	}
	for _, c := range comparisons {
		text += c.table(measured, chosen)
	}
	return measured.preamble() + text
}

func (r *results) preamble() string {
	count := func(n int) string { return humanize.Comma(int64(n)) }
	text := fmt.Sprintf("Bodies of %s bytes; %s idle connections; a backlog of %s messages, and of %s for Godwit's peak memory.\n",
		count(r.Sizes.BodyBytes), count(r.Sizes.Connections), count(r.Sizes.Backlog), count(r.Sizes.GodwitBacklog))
	text += "Each figure is a median, ± half the range of its runs. A ratio above 1 favours Godwit.\n"
	if r.Sizes.Secure {
		text += "Connections use TLS and a login, and destinations are authorized.\n"
	}
	if r.Sizes.JDBC != "" {
		text += "Messages are stored in a database, whose CPU is not counted.\n"
	}
	if r.Sizes.Store != "" {
		text += "The store is " + r.Sizes.Store + ".\n"
	}
	if r.Sizes.SyncDelay > 0 {
		text += fmt.Sprintf("Each sync takes %v longer than the disk does.\n", r.Sizes.SyncDelay)
	}
	if r.Sizes.Scale > 1 {
		text += fmt.Sprintf("Properties, consumers, queues and cold messages on the wide rows are %d times as many as usual.\n", r.Sizes.Scale)
	}
	if r.merged {
		text += "Some figures were saved by earlier invocations, so the ratios include the machine's drift.\n"
	}
	for _, note := range r.notes {
		text += note + "\n"
	}
	return text
}

// row is a figure with the samples of the brokers that have any.
type row struct {
	figure
	samples  map[contestant]samples
	failures map[contestant]string
	// durable is set if a broker that confirms what it has not stored is no rival here.
	durable bool
}

func (r row) isUnequal(entrant contestant) bool {
	return r.durable && products[entrant].volatile && len(r.samples[entrant]) > 0
}

func (r *results) row(w workload, f figure) row {
	line := row{figure: f, samples: map[contestant]samples{}, failures: map[contestant]string{}, durable: w.durable}
	if r.Sizes.SyncDelay == slowSync {
		line.overStock = cmp.Or(f.onSlowDisk, f.overStock)
	}
	for _, entrant := range contestants {
		if values := r.Samples[entrant][sampleKey(w, f)]; len(values) > 0 {
			line.samples[entrant] = values
		} else if outcome := r.Failures[entrant][sampleKey(w, f)]; outcome != "" {
			line.failures[entrant] = outcome
		}
	}
	return line
}

func (r row) cells(present []contestant) []string {
	cells := []string{r.title}
	for _, entrant := range present {
		cell := cmp.Or(r.failures[entrant], formatSamples(r.samples[entrant]))
		if r.isUnequal(entrant) {
			cell += " (not durable)"
		}
		cells = append(cells, cell)
	}
	overStock, stockTarget := r.compare([]contestant{stock}, r.overStock)
	if r.ceiling > 0 {
		stockTarget = fmt.Sprintf("under %g", r.ceiling)
		if own := r.samples[godwit]; len(own) > 0 {
			stockTarget += verdict(own.median() < r.ceiling)
		}
	}
	// The target beside core NATS is only to be level, and is in a table of its own.
	isRival := func(entrant contestant) bool { return !r.isUnequal(entrant) && (entrant != nats || r.durable) }
	overBest, bestTarget := r.compare(filter(rivals, isRival), r.overBest)
	return append(cells, overStock, stockTarget, overBest, bestTarget)
}

// compare gives Godwit's advantage over the best of some brokers, and the target with its verdict.
func (r row) compare(others []contestant, target float64) (ratioCell, targetCell string) {
	if target > 0 {
		targetCell = fmt.Sprintf("%g×", target)
	}
	var advantages []float64
	for _, other := range others {
		if ratio, known := r.advantage(godwit, other); known {
			advantages = append(advantages, ratio)
		}
	}
	if len(advantages) == 0 {
		return "", targetCell
	}
	least := slices.Min(advantages)
	if target > 0 {
		targetCell += verdict(least >= target)
	}
	return fmt.Sprintf("%.2f×", least), targetCell
}

// advantage is the factor by which one broker is better than another.
func (r row) advantage(one, other contestant) (ratio float64, known bool) {
	own, theirs := r.samples[one], r.samples[other]
	// A median of zero is below the resolution of the measurement, and gives no ratio.
	if len(own) == 0 || len(theirs) == 0 || own.median() == 0 || theirs.median() == 0 {
		return 0, false
	}
	if r.table.higherIsBetter {
		return own.median() / theirs.median(), true
	}
	return theirs.median() / own.median(), true
}

func verdict(met bool) string {
	if met {
		return " met"
	}
	return " **missed**"
}

func formatSamples(values samples) string {
	switch {
	case len(values) == 0:
		return ""
	case len(values) == 1 || values.median() == 0:
		return formatNumber(values.median())
	}
	return fmt.Sprintf("%s ±%.0f%%", formatNumber(values.median()), 100*values.spread())
}

func formatNumber(value float64) string {
	if value < 10 {
		return fmt.Sprintf("%.2f", value)
	}
	if value < 100 {
		return fmt.Sprintf("%.1f", value)
	}
	return humanize.Comma(int64(math.Round(value)))
}

// markdownTable pads its cells, so that the table also reads well in a terminal, and leaves out empty columns.
func markdownTable(header []string, rows [][]string) string {
	lines := slices.Repeat([]string{"|"}, len(rows)+2)
	for column, title := range header {
		width := 0
		for _, cells := range rows {
			width = max(width, len([]rune(cells[column])))
		}
		if width == 0 {
			continue
		}
		width = max(width, len(title))
		layout, rule := " %*s |", strings.Repeat("-", width-1)+":"
		if column == 0 {
			layout, rule = " %-*s |", strings.Repeat("-", width)
		}
		lines[0] += fmt.Sprintf(layout, width, title)
		lines[1] += fmt.Sprintf(layout, width, rule)
		for i, cells := range rows {
			lines[i+2] += fmt.Sprintf(layout, width, cells[column])
		}
	}
	return strings.Join(lines, "\n") + "\n"
}
