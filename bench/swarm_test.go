package main

import (
	"strings"
	"testing"
)

func TestAHiveWaitsForEveryCopyAndNoticesStraysAndRepeats(t *testing.T) {
	type delivery struct{ consumer, number int }
	for want, c := range map[string]struct {
		ownQueues  bool
		copies     int
		deliveries []delivery // only the last completes a message, or fails
	}{
		"":                 {false, 2, []delivery{{0, 0}, {0, 1}, {1, 0}}},
		"twice":            {false, 2, []delivery{{0, 0}, {0, 0}}},
		"out of order":     {false, 2, []delivery{{0, 1}, {0, 0}}},
		"of another queue": {true, 1, []delivery{{0, 1}}},
	} {
		h := hive{swarm: swarm{consumers: 2, ownQueues: c.ownQueues}, copies: c.copies, content: newBodies(64), least: make([]uint64, 2), got: map[uint64]int{}}
		for i, d := range c.deliveries {
			complete, err := h.take(arrival{consumer: d.consumer, body: h.content.write(nil, uint64(d.number))})
			last := i == len(c.deliveries)-1
			if complete != (last && want == "") || (err != nil) != (last && want != "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%q: delivery %d gave %t and %v", want, i, complete, err)
			}
		}
	}
}
