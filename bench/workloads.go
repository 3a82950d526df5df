package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// workload is something to run, and the figures that it yields.
type workload struct {
	name    string
	figures []figure
	// protocols are those of its light clients. It has none if the Java driver makes the load, over OpenWire.
	protocols []protocol
	// durable is set if its clients count on a confirmation meaning that the message is on disk.
	durable bool
	// bridged is set if it needs two brokers that read activemq.xml.
	bridged bool
	// meshed is set if it needs groups of replicas on hosts of their own.
	meshed bool
	// godwitOnly is set if its target is not a ratio to any rival.
	godwitOnly bool
	// slowConsumers is set if its consumers are slow or absent, and the rate is the producers'.
	slowConsumers bool
	// Exactly one of the following is set. Each records a sample of every figure at least once.
	//
	// once makes one run against the warm broker that all such workloads share, and leaves its queues empty.
	once func(t *turn, duration time.Duration) ([]float64, error)
	// staged sets up once, and makes all its runs on the running broker. That is a JVM's warm one, or else a new one.
	staged func(t *turn, record func(figure int, sample float64)) error
	// alone makes all its runs on brokers of its own.
	alone func(t *turn, record func(figure int, sample float64)) error
}

// figure is one row of a table.
type figure struct {
	name  string // unique within its workload, as the key of saved samples
	table *table
	title string
	// Targets, 0 where there is none: two factors by which Godwit should be better, and a value to stay under.
	overStock, overBest, ceiling float64
	// onSlowDisk, if it is set, takes the place of overStock when syncs are delayed by slowSync.
	onSlowDisk float64
}

// workloads are all that there are. Each light driver's file lists its own.
var workloads = slices.Concat(
	javaWorkloads,
	amqpWorkloads,
	stompWorkloads,
	mqttWorkloads,
	crossWorkloads,
	pairWorkloads(),
	bridgeWorkloads,
	groupWorkloads,
	wideWorkloads,
	growthWorkloads,
	bystanderWorkloads,
	[]workload{tracedWorkload, blockedWorkload, correlationWorkload, mirrorWorkload},
)

var javaWorkloads = []workload{
	flowing("persistent-1-1", "Persistent queue, 1 producer, 1 consumer", 2.3, 3,
		flow{persistent: true, producers: 1, consumers: 1}).onSlowDisk(10, 5),
	flowing("persistent-16-4", "Persistent queue, 16 producers, 4 consumers", 2.2, 3.3,
		flow{persistent: true, producers: 16, consumers: 4}).onSlowDisk(8, 4.5),
	flowing("persistent-16-0", "Persistent, 16 producers, no consumer", 10, 12,
		flow{persistent: true, producers: 16}),
	flowing("slow-1-1", "Persistent, 1 producer, 1 consumer that takes 1 ms", 0, 0,
		flow{persistent: true, producers: 1, consumers: 1, work: time.Millisecond}),
	flowing("slow-16-4", "Persistent, 16 producers, 4 consumers that take 1 ms", 0, 0,
		flow{persistent: true, producers: 16, consumers: 4, work: time.Millisecond}),
	flowing("transacted", "Persistent, both sides commit every 100", 6, 10,
		flow{persistent: true, producers: 1, consumers: 1, batch: 100}),
	flowing("non-persistent", "Non-persistent queue, 1 to 1", 3, 4,
		flow{producers: 1, consumers: 1}),
	flowing("topic", "Non-persistent topic, 1 to 10", 2, 6,
		flow{kind: "topic", producers: 1, consumers: 10}),
	flowing("virtual", "Persistent virtual topic, 8 producers, 5 queues", 6, 10,
		flow{kind: "virtual", persistent: true, producers: 8, consumers: 5}),
	flowing("selectors", "Topic with 500 selectors, one matching", 4, 8,
		flow{kind: "topic", producers: 1, consumers: 1, selectors: 500}),
	flowing("fill-drain", "Fill a persistent backlog, then drain it", 6, 10,
		flow{persistent: true, producers: 1, consumers: 1, batch: 100, later: true}),
	{name: "request-reply", once: requestAndReply, figures: []figure{
		{name: "p50", table: costTable, title: "Request and reply, p50 (µs)"},
		{name: "p99", table: costTable, title: "Request and reply, p99 (µs)", overStock: 1.5},
	}},
	{name: "start", alone: startAndIdle, figures: []figure{
		{name: "time", table: costTable, title: "Start to first connection (ms)", overStock: 100},
		{name: "memory", table: costTable, title: "Idle memory (MiB)", ceiling: 29},
	}},
	{name: "connections", alone: idleConnections, figures: []figure{
		{name: "memory", table: costTable, title: "Memory with idle connections (MiB)", overStock: 16},
	}},
	{name: "backlog", alone: backlog, figures: []figure{
		{name: "restart", table: costTable, title: "kill -9 to first delivery, with a backlog (ms)", overStock: 50},
		{name: "memory", table: costTable, title: "Peak memory with a backlog (MiB)", ceiling: 128},
	}},
}

// overBestRival is the goal for broker CPU everywhere, and for rate where the broker is the limit.
const overBestRival = 2

// flowing makes a throughput workload from its targets over stock ActiveMQ.
func flowing(name, title string, rateTarget, cpuTarget float64, shape flow) workload {
	return workload{
		name: name, once: shape.measure, figures: throughputFigures(title, rateTarget, cpuTarget),
		durable: shape.persistent, slowConsumers: shape.consumers == 0 || shape.work > 0,
	}
}

// slowSync is the -sync-delay for which some rows have targets of their own.
const slowSync = time.Millisecond

func (w workload) onSlowDisk(rateTarget, cpuTarget float64) workload {
	w.figures[0].onSlowDisk = rateTarget
	w.figures[brokerCPUFigure].onSlowDisk = cpuTarget
	return w
}

// brokerCPUFigure is the place of the broker's CPU among throughputFigures.
const brokerCPUFigure = 1

// throughputFigures are the rate, and the CPU that the broker and the client use for a message.
func throughputFigures(title string, rateTarget, cpuTarget float64) []figure {
	rate := figure{name: "rate", table: rateTable, title: title, overStock: rateTarget}
	// A lower target over stock marks a row that the client or the disk limits.
	if rateTarget > overBestRival {
		rate.overBest = overBestRival
	}
	return []figure{
		rate,
		{name: "broker-cpu", table: brokerCPUTable, title: title, overStock: cpuTarget, overBest: overBestRival},
		{name: "client-cpu", table: clientCPUTable, title: title},
	}
}

// flow is the shape of a load. Each producer and consumer has a connection of its own.
type flow struct {
	kind       string // "queue" if empty; "topic"; or "virtual", a virtual topic with a queue per consumer
	persistent bool
	producers  int
	consumers  int
	batch      int  // messages in a transaction on both sides; 0 for no transactions
	selectors  int  // subscribers with an equality selector, of which only the consumer's matches
	later      bool // consumers start when the producers have finished
	xa         bool // transactions are XA, with two phases
	size       int  // bytes in a body, in place of -size
	properties int  // on each message, before -scale
	// work is how long a consumer takes over each message. If it is set, only the sends are measured.
	work time.Duration
}

// String gives the flow as settings of a driver command.
func (f flow) String() string {
	return fmt.Sprintf("kind=%s persistent=%t producers=%d consumers=%d batch=%d selectors=%d later=%t xa=%t properties=%d work=%d",
		cmp.Or(f.kind, "queue"), f.persistent, f.producers, f.consumers, f.batch, f.selectors, f.later, f.xa, f.properties, f.work.Microseconds())
}

// measure returns messages a second, and the microseconds of CPU that the broker and the client used for each.
func (f flow) measure(t *turn, duration time.Duration) ([]float64, error) {
	meter := newCPUMeter(t.broker, t.driver.command.Process)
	sized := *t
	sized.BodyBytes, f.properties = cmp.Or(f.size, t.BodyBytes), f.properties*t.Scale
	figures, err := sized.drive(fmt.Sprintf("flow %v milliseconds=%d", f, duration.Milliseconds()), meter.mark)
	if err != nil {
		return nil, err
	}
	return meter.throughput(figures["messages"], figures["seconds"])
}

func requestAndReply(t *turn, duration time.Duration) ([]float64, error) {
	figures, err := t.drive(fmt.Sprintf("reply milliseconds=%d", duration.Milliseconds()), nil)
	return []float64{figures["p50"], figures["p99"]}, err
}

// lightProtocols lists the protocols that the light clients of some workloads speak.
func lightProtocols(list []workload) []protocol {
	var all []protocol
	for _, w := range list {
		all = append(all, w.protocols...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// needsJava reports whether the Java driver makes the load.
func (w workload) needsJava() bool { return len(w.protocols) == 0 }
