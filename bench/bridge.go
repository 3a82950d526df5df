package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/network/networktest"
)

var bridgeWorkloads = []workload{
	bridging("bridge", "Persistent backlog over a bridge", 0),
	bridging("bridge-delayed", "Persistent backlog over a bridge, 20 ms each way", 20*time.Millisecond),
}

func bridging(name, title string, delay time.Duration) workload {
	const target = 3
	return workload{
		name: name, protocols: []protocol{stomp}, durable: true, bridged: true,
		figures: []figure{{name: "rate", table: rateTable, title: title, overStock: target}},
		alone:   func(t *turn, record func(int, float64)) error { return bridged(t, delay, record) },
	}
}

// bridged starts the turn's broker, and a second that forwards to it over a link with the delay.
func bridged(t *turn, delay time.Duration, record func(figure int, sample float64)) error {
	far, near := t.broker, new(*t.broker)
	near.logPath = strings.TrimSuffix(far.logPath, ".log") + "-near.log"
	near.name = "near"
	measure := func(farURL string) error {
		near.bridges = []string{"static:(" + farURL + ")"}
		return near.with(func() error {
			return t.warmedRuns(record, func() ([]float64, error) {
				rate, err := forward(t, near)
				return []float64{rate}, err
			})
		})
	}
	return far.with(func() error {
		if delay == 0 {
			return measure("tcp://" + far.addresses[openWire])
		}
		link, err := networktest.NewProxy(delay)
		if err != nil {
			return err
		}
		link.Switch(far.addresses[openWire])
		return errors.Join(measure(link.URL()), link.Close())
	})
}

// forward fills a queue at the near broker, and returns the messages a second that a consumer at the far one then gets.
func forward(t *turn, near *broker) (float64, error) {
	ctx, cancel := context.WithTimeout(near.ctx, t.duration+patience)
	defer cancel()
	// A new queue for each run, as the last one's demand may not have ended yet.
	where := target{entrant: near.entrant, name: fmt.Sprint(t.current.name, "-", time.Now().UnixMilli()), durable: true}
	out, err := stompClient.sender(ctx, near.addresses[stomp], where)
	if err != nil {
		return 0, err
	}
	x := newTransfer(t.BodyBytes, true)
	x.batches = make(chan struct{}, math.MaxInt32) // The sender may be any way ahead.
	if err := x.produce(ctx, out, time.Now().Add(t.duration)); err != nil {
		return 0, err
	}
	began := time.Now()
	in, err := stompClient.receiver(ctx, t.broker.addresses[stomp], where)
	if err != nil {
		return 0, err
	}
	count, err := x.consume(in)
	if err != nil {
		return 0, err
	}
	return float64(count) / time.Since(began).Seconds(), in.finish()
}
