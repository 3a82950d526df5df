package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

const blockedSenders = 5000

// blockedWorkload is named as the queue whose small memory limit activemq.xml.tmpl sets.
var blockedWorkload = workload{name: "blocked", alone: blockSenders, protocols: []protocol{stomp}, godwitOnly: true, figures: []figure{
	{name: "cpu", table: costTable, title: "5,000 blocked senders (% of a core)", ceiling: 2},
}}

// blockSenders has each of many connections send one message to a full queue, and measures the broker while they wait.
func blockSenders(t *turn, record func(int, float64)) error {
	// The first few fill the queue.
	const fillers, bodyBytes = 100, 1024
	return t.broker.with(func() error {
		ctx, cancel := context.WithCancel(t.broker.ctx)
		defer cancel()
		body := newBodies(bodyBytes).write(nil, 0)
		var senders []sender
		for range fillers + blockedSenders {
			out, err := stompClient.sender(ctx, t.broker.addresses[stomp], target{name: t.current.name, durable: true})
			if err != nil {
				return err
			}
			senders = append(senders, out)
		}
		var answered atomic.Int64
		for i, out := range senders {
			if i == fillers {
				time.Sleep(settling) // The rest are to find the queue full.
			}
			go func() {
				_ = sendConfirmed(out, body) // A sender that fails is no more blocked than one that succeeds.
				answered.Add(1)
			}()
		}
		time.Sleep(settling)
		for range t.runs {
			// With one message a run, the first two figures are runs a second and the CPU of each.
			samples, err := t.timed(func() (int, error) {
				time.Sleep(t.duration)
				return 1, nil
			})
			if err != nil {
				return err
			}
			const microsecondsInAPercent = 1e4
			record(0, samples[0]*samples[1]/microsecondsInAPercent)
		}
		if count := answered.Load(); count > fillers {
			return fmt.Errorf("%d senders were not blocked", count)
		}
		return nil
	})
}
