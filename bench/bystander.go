package main

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// bystanderPause is the time between one confirmation and the bystander's next send.
const bystanderPause = time.Millisecond

// disturbance sets up some costly work on a new broker. Its connections end with ctx.
type disturbance func(ctx context.Context, t *turn) (disturb, error)

// disturb does the work, and returns the moment at which it began.
type disturb func() (began time.Time, err error)

// beside makes a workload that times a bystander's confirmations, alone and then beside a disturbance.
func beside(name, title string, prepare disturbance) workload {
	const timesUsual = 2
	title = "Beside " + title
	return workload{
		name: "beside-" + name, alone: prepare.measure, protocols: []protocol{stomp, httpAPI}, godwitOnly: true,
		figures: []figure{
			{name: "median", table: bystanderTable, title: title + ": median (µs)"},
			{name: "p99", table: bystanderTable, title: title + ": p99 (µs)"},
			{name: "worst", table: bystanderTable, title: title + ": worst (µs)"},
			{name: "median-ratio", table: bystanderTable, title: title + ": median, in times its usual", ceiling: timesUsual},
			{name: "p99-ratio", table: bystanderTable, title: title + ": p99, in times its usual", ceiling: timesUsual},
		},
	}
}

func (prepare disturbance) measure(t *turn, record func(int, float64)) error {
	for range t.runs {
		if err := t.broker.with(func() error { return prepare.once(t, record) }); err != nil {
			return err
		}
	}
	return nil
}

func (prepare disturbance) once(t *turn, record func(int, float64)) error {
	ctx, cancel := context.WithTimeout(t.broker.ctx, 2*t.duration+patience)
	defer cancel()
	address, queue := t.broker.addresses[stomp], target{name: "bystander", durable: true}
	out, err := stompClient.sender(ctx, address, queue)
	if err != nil {
		return err
	}
	b := &bystander{out: out, content: newBodies(t.BodyBytes)}
	usual, err := b.during(repeating(t.duration/2, func() error {
		time.Sleep(10 * time.Millisecond)
		return nil
	}))
	if err != nil {
		return err
	}
	work, err := prepare(ctx, t)
	if err != nil {
		return err
	}
	disturbed, err := b.during(work)
	if err != nil {
		return err
	}
	median, p99 := disturbed.quantile(0.5), disturbed.quantile(0.99)
	recordAll(record, []float64{median, p99, disturbed.quantile(1), median / usual.quantile(0.5), p99 / usual.quantile(0.99)})
	in, err := stompClient.receiver(ctx, address, queue)
	if err != nil {
		return err
	}
	return errors.Join(b.content.expect(in, 0, 1, b.sent), in.finish())
}

// repeating makes work that takes a step again and again, for a duration.
func repeating(duration time.Duration, step func() error) disturb {
	return func() (began time.Time, err error) {
		for began = time.Now(); err == nil && time.Since(began) < duration; {
			err = step()
		}
		return began, err
	}
}

// bystander sends persistent messages one at a time. Its queue has no consumer, so each waits for its sync.
type bystander struct {
	out     sender
	content bodies
	sent    int
}

// during returns the microseconds that each confirmation took which came after the work had begun.
func (b *bystander) during(work disturb) (samples, error) {
	var began time.Time
	var working errgroup.Group
	done := make(chan struct{})
	working.Go(func() (err error) {
		defer close(done)
		began, err = work()
		return err
	})
	var waits samples
	var confirmed []time.Time
	for over := false; !over; {
		select {
		case <-done:
			over = true
		case <-time.After(bystanderPause):
		}
		sent := time.Now()
		if err := sendConfirmed(b.out, b.content.write(nil, uint64(b.sent))); err != nil {
			return nil, err
		}
		b.sent++
		waits = append(waits, float64(time.Since(sent))/float64(time.Microsecond))
		confirmed = append(confirmed, time.Now())
	}
	err := working.Wait()
	first, _ := slices.BinarySearchFunc(confirmed, began, time.Time.Compare)
	return waits[first:], err
}

// sendConfirmed sends a durable message, and waits for its confirmation.
func sendConfirmed(out sender, body []byte) error {
	if err := errors.Join(out.send(body), out.flush()); err != nil {
		return err
	}
	_, err := out.confirmations()
	return err
}

// quantile is the one of the nearest rank.
func (s samples) quantile(fraction float64) float64 {
	return slices.Sorted(slices.Values(s))[int(math.Ceil(fraction*float64(len(s))))-1]
}
