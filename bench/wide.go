package main

import (
	"fmt"
	"strings"
)

// wideWorkloads are the unusual shapes. Most aim only not to be behind stock ActiveMQ. A JVM runs the swarms in
// this order on one process, so the one that leaves most behind comes last.
var wideWorkloads = []workload{
	wide("16b", "Non-persistent, bodies of 16 B", flow{producers: 1, consumers: 1, size: 16}),
	wide("16b-persistent", "Persistent, bodies of 16 B", flow{persistent: true, producers: 1, consumers: 1, size: 16}),
	wide("100k", "Non-persistent, bodies of 100 KiB", flow{producers: 1, consumers: 1, size: 100 << 10}).ahead(),
	wide("100k-persistent", "Persistent, bodies of 100 KiB", flow{persistent: true, producers: 1, consumers: 1, size: 100 << 10}),
	wide("20m", "Non-persistent, bodies of 20 MiB", flow{producers: 1, consumers: 1, size: 20 << 20}).ahead(),
	wide("20m-persistent", "Persistent, bodies of 20 MiB", flow{persistent: true, producers: 1, consumers: 1, size: 20 << 20}),
	wide("properties", "Non-persistent, 50 properties", flow{producers: 1, consumers: 1, properties: 50}),
	wide("xa", "XA for each message, 4 producers, 4 consumers", flow{persistent: true, producers: 4, consumers: 4, batch: 1, xa: true}),
	swarming("wide-consumers", "1,000 consumers on one queue, non-persistent", manyConsumers),
	swarming("wide-durables", "1,000 durable subscribers, half offline", manySubscribers),
	swarming("wide-queues", "10,000 queues, persistent", manyQueues),
	{name: "wide-cold", alone: coldBacklog, protocols: []protocol{openWire}, durable: true, figures: append(levelFigures(coldTitle),
		figure{name: "fill", table: costTable, title: coldTitle + ": filling all (ms)"},
		figure{name: "memory", table: costTable, title: coldTitle + ": peak memory (MiB)"},
	)},
}

var (
	manyConsumers   = swarm{consumers: 1000, perConnection: 1}
	manySubscribers = swarm{consumers: 1000, perConnection: 1, persistent: true, subscribers: true}
	manyQueues      = swarm{consumers: 10_000, perConnection: 100, persistent: true, ownQueues: true}
)

var growthWorkloads = []workload{
	growing("consumers", "1,000 consumers on a queue", manyConsumers),
	growing("durables", "1,000 durable subscribers", manySubscribers),
	growing("queues", "10,000 queues", manyQueues),
}

// growing makes a workload that runs a swarm at its size and at ten times that, each on a new broker.
func growing(name, title string, shape swarm) workload {
	// A delivery should cost the same. The target allows for the spread of two measurements.
	const factor, same = 10, 1.1
	measure := func(t *turn, record func(int, float64)) error {
		var costs [2]samples
		for i, sized := range []swarm{shape, shape.times(factor)} {
			err := t.broker.with(func() error {
				return sized.measure(t, func(figure int, sample float64) {
					if figure == brokerCPUFigure {
						costs[i] = append(costs[i], sample/float64(sized.times(t.Scale).copies()))
					}
				})
			})
			if err != nil {
				return err
			}
		}
		recordAll(record, []float64{costs[0].median(), costs[1].median(), costs[1].median() / costs[0].median()})
		return nil
	}
	return workload{name: "growth-" + name, alone: measure, protocols: []protocol{openWire}, godwitOnly: true, figures: []figure{
		{name: "usual", table: growthTable, title: title + " (µs)"},
		{name: "tenfold", table: growthTable, title: title + ", ten times as many (µs)"},
		{name: "ratio", table: growthTable, title: title + ": the second over the first", ceiling: same},
	}}
}

// ahead raises a wide row's target for its rate.
func (w workload) ahead() workload {
	w.figures[0].overStock = 1.5
	return w
}

// levelFigures are throughputFigures that aim only to be level with stock ActiveMQ.
func levelFigures(title string) []figure {
	figures := throughputFigures(title, 1, 1)
	for i := range figures {
		figures[i].overBest = 0
	}
	return figures
}

func wide(name, title string, shape flow) workload {
	return workload{name: "wide-" + name, once: shape.measure, figures: levelFigures(title), durable: shape.persistent}
}

// pairWorkloads send from each protocol to each other one. The messages are not persistent, so that no disk hides the
// cost of converting them.
func pairWorkloads() (pairs []workload) {
	ends := []struct {
		title string
		client
	}{{"OpenWire", openWireClient}, {"STOMP", stompClient}, {"AMQP", amqpClient}, {"MQTT", mqttClient}}
	for _, from := range ends {
		for _, to := range ends {
			if from.title == to.title {
				continue
			}
			shape := stream{from: from.client, to: to.client, topic: from.protocol == mqtt || to.protocol == mqtt}
			if from.protocol == amqp {
				shape.from.protocol = convertedAMQP
			}
			pair := streaming(strings.ToLower(fmt.Sprintf("pair-%s-%s", from.title, to.title)), "", 0, 0, shape)
			pair.figures = levelFigures(from.title + " to " + to.title)
			pairs = append(pairs, pair)
		}
	}
	return pairs
}
