package main

import (
	"fmt"
)

// comparison is a table of how one contestant fares beside one other. A ratio above 1 favours the first.
type comparison struct {
	title      string
	own, other contestant
	// judged chooses the figures that have the target, which is a ratio to reach. The others are only shown.
	judged func(workload, figure) bool
	target float64
}

// noWorse allows for being 5% behind.
const noWorse = 0.95

// guardedTarget allows a shared broker's checks to cost 10%.
const guardedTarget = 0.9

// historyTarget allows history to cost 20% of what storing first achieves.
const historyTarget = 0.8

var comparisons = []comparison{
	{"Godwit over the baseline", godwit, baseline, func(_ workload, f figure) bool { return f.table != clientCPUTable }, noWorse},
	{"Godwit over itself, storing first", godwit, storeFirst, func(w workload, f figure) bool { return w.slowConsumers && f.table == rateTable }, noWorse},
	{"With history, over storing first", withHistory, storeFirst, func(_ workload, f figure) bool { return f.table == rateTable }, historyTarget},
	{"With logins, rights, a quota and the audit log, over without", guarded, godwit, func(_ workload, f figure) bool { return f.table == rateTable }, guardedTarget},
	{"Godwit over NATS", godwit, nats, func(w workload, f figure) bool { return !w.durable && f.table != clientCPUTable }, 1},
	{"Three replicas on one machine, over one node", replicas, godwit, func(_ workload, f figure) bool { return f.table == rateTable }, replicaTarget},
	{"Three replicas 1 ms apart, over one node", distantReplicas, godwit, func(workload, figure) bool { return false }, 0},
	{"Three replicas through a follower, over their leader", relayedReplicas, replicas, func(_ workload, f figure) bool { return f.table == rateTable }, relayTarget},
}

// table is empty unless both were measured.
func (c comparison) table(measured *results, chosen []workload) string {
	var rows [][]string
	for _, w := range chosen {
		for _, f := range w.figures {
			ratio, known := measured.row(w, f).advantage(c.own, c.other)
			if !known {
				continue
			}
			target := ""
			if c.judged(w, f) {
				target = fmt.Sprintf("%g×", c.target) + verdict(ratio >= c.target)
			}
			rows = append(rows, []string{sampleKey(w, f), fmt.Sprintf("%.2f×", ratio), target})
		}
	}
	if len(rows) == 0 {
		return ""
	}
	return "\n### " + c.title + "\n\n" + markdownTable([]string{"Figure", "Ratio", "Target"}, rows)
}
