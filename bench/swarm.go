package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	jms "github.com/godwit-mq/godwit/internal/protocol/openwire/client"
)

// swarmPrefetch is the Java client's for a durable subscriber.
const swarmPrefetch = 100

// swarm is a load of one OpenWire sender and many consumers, which by default share a queue.
type swarm struct {
	consumers     int // before -scale
	perConnection int
	persistent    bool
	ownQueues     bool // each consumer has a queue of its own
	subscribers   bool // the consumers are durable subscribers to a topic, and the second half go offline
}

func (s swarm) times(factor int) swarm {
	s.consumers *= factor
	return s
}

// copies is how many consumers get each message.
func (s swarm) copies() int {
	if s.subscribers {
		return s.consumers / 2
	}
	return 1
}

func swarming(name, title string, shape swarm) workload {
	return workload{name: name, staged: shape.measure, protocols: []protocol{openWire}, durable: shape.persistent, figures: append(levelFigures(title),
		figure{name: "set-up", table: costTable, title: title + ": subscribing (ms)"},
		figure{name: "set-up-cpu", table: costTable, title: title + ": subscribing, broker CPU for each (µs)"},
		figure{name: "memory", table: costTable, title: title + ": peak memory (MiB)"},
	)}
}

// measure subscribes the consumers once, for all its runs.
func (s swarm) measure(t *turn, record func(int, float64)) error {
	const setUpFigure, setUpCPUFigure, memoryFigure = 3, 4, 5
	ctx, cancel := context.WithCancel(t.broker.ctx)
	defer cancel()
	s = s.times(t.Scale)
	all := &hive{swarm: s, name: t.current.name, address: t.broker.addresses[openWire], ctx: ctx}
	began := time.Now()
	setUp, err := t.timed(func() (int, error) { return s.consumers, all.gather() })
	if err != nil {
		return err
	}
	record(setUpFigure, millisecondsSince(began))
	record(setUpCPUFigure, setUp[1])
	first := 0
	if t.warmUp > 0 {
		first-- // This run is not recorded.
	}
	for run := first; run < t.runs; run++ {
		samples, err := t.timed(func() (int, error) { return all.run(cancel, t.BodyBytes, t.duration) })
		if err != nil {
			return err
		}
		if run >= 0 {
			recordAll(record, samples)
		}
	}
	// The peak of a JVM is that of all the rows that it has run.
	if !t.broker.entrant.isJVM() {
		if err := recordMemory(t, peakMemory, record, memoryFigure); err != nil {
			return err
		}
	}
	return all.checkOffline()
}

// hive is a swarm at a broker. As a receiver, it yields a message once every consumer that should get it has.
type hive struct {
	swarm
	ctx           context.Context
	name, address string
	out           *openWireSender
	arrivals      chan arrival
	// copies is how many consumers get each message, and runs holds the count of messages of each run so far.
	copies int
	runs   []int

	// Of the current run.
	content bodies
	before  int            // messages that were sent before it
	least   []uint64       // by consumer, the lowest number that would be in order
	got     map[uint64]int // by number, the copies so far
}

type arrival struct {
	consumer int
	body     []byte
	err      error
}

func (h *hive) describe(consumer int) info.Consumer {
	described := info.Consumer{Destination: target{name: h.name, topic: h.subscribers}.destination(), Prefetch: swarmPrefetch}
	if h.ownQueues {
		described.Destination.Path += fmt.Sprint("-", consumer)
	}
	if h.subscribers {
		described.Subscription = "bench"
	}
	return described
}

func (h *hive) dial(firstConsumer int) (*jms.Conn, error) {
	return dialOpenWire(h.ctx, h.address, fmt.Sprint(h.name, "-", firstConsumer))
}

func (h *hive) gather() (err error) {
	h.arrivals, h.copies = make(chan arrival, openWirePrefetch), h.swarm.copies()
	var joining errgroup.Group
	joining.SetLimit(crowdJoining)
	for first := 0; first < h.consumers; first += h.perConnection {
		joining.Go(func() error { return h.join(first) })
	}
	if err := joining.Wait(); err != nil {
		return err
	}
	to := []destination.Name{h.describe(0).Destination}
	for consumer := 1; h.ownQueues && consumer < h.consumers; consumer++ {
		to = append(to, h.describe(consumer).Destination)
	}
	h.out, err = newOpenWireSender(h.ctx, h.address, h.persistent, to...)
	return err
}

// join opens a connection with its consumers.
func (h *hive) join(first int) error {
	conn, err := h.dial(first)
	if err != nil {
		return err
	}
	for consumer := first; consumer < first+h.perConnection; consumer++ {
		in, err := subscribeOpenWire(h.ctx, conn, h.describe(consumer))
		if err != nil {
			return err
		}
		if h.subscribers && consumer >= h.copies {
			return in.finish()
		}
		go h.listen(consumer, in)
	}
	return nil
}

func (h *hive) listen(consumer int, in receiver) {
	for next := (arrival{consumer: consumer}); next.err == nil; {
		next.body, next.err = in.receive()
		select {
		case h.arrivals <- next:
		case <-h.ctx.Done():
			return
		}
	}
}

func (h *hive) run(abort func(), size int, duration time.Duration) (int, error) {
	x := newTransfer(size, h.persistent)
	// The sender's lead counts deliveries. Consumers overtake each other, and receive checks the order of each.
	x.batch, x.anyOrder = max(x.batch/uint64(h.copies), 1), true
	h.content, h.before, h.least, h.got = x.bodies, h.out.sent, make([]uint64, h.consumers), map[uint64]int{}
	count, err := x.run(h.ctx, abort, h.out, h, duration)
	h.runs = append(h.runs, count)
	return count, err
}

func (h *hive) receive() ([]byte, error) {
	for {
		select {
		case next := <-h.arrivals:
			if complete, err := h.take(next); complete || err != nil {
				return next.body, err
			}
		case <-h.ctx.Done():
			return nil, h.ctx.Err()
		}
	}
}

// take checks an arrival, and reports whether it is the message's last copy.
func (h *hive) take(next arrival) (complete bool, err error) {
	var number uint64
	if len(next.body) >= minimumBodyBytes {
		number = numberOf(next.body)
	}
	if err = next.err; err == nil {
		_, err = h.content.check(next.body, number)
	}
	switch {
	case err != nil:
		return false, fmt.Errorf("consumer %d: %w", next.consumer, err)
	case number < h.least[next.consumer]:
		return false, fmt.Errorf("consumer %d got message %d twice or out of order", next.consumer, number)
	case h.ownQueues && (h.before+int(number))%h.consumers != next.consumer:
		return false, fmt.Errorf("consumer %d got message %d of another queue", next.consumer, number)
	}
	h.least[next.consumer] = number + 1
	if h.got[number]++; h.got[number] < h.copies {
		return false, nil
	}
	delete(h.got, number)
	return true, nil
}

func (h *hive) finish() error { return nil }

// checkOffline brings back one offline subscriber, if there are any, which must get all that was sent.
func (h *hive) checkOffline() error {
	if !h.subscribers {
		return nil
	}
	conn, err := h.dial(h.consumers - 1)
	if err != nil {
		return err
	}
	in, err := subscribeOpenWire(h.ctx, conn, h.describe(h.consumers-1))
	for _, count := range h.runs {
		if err == nil {
			err = h.content.expect(in, 0, 1, count)
		}
	}
	return err
}
