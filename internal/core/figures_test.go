package core

import (
	"fmt"
	"slices"
	"testing"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

func TestAnOperatorSeesTheClientsAndTheirFigures(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c, q := r.connect("ann"), named("q")
		producer := info.Producer{ID: message.ClientID{Connection: "ID:ann", Value: 1}, Destination: q}
		must(t, c.AddProducer(&c.turn, producer))
		c.send(3, "q")
		consumer := c.consume("q", 1)
		consumer.acknowledge(noTransaction, consumer.take()...)
		c.subscribe(durableOn("t", "s"))
		c.send(1, "topic://t")
		state, err := r.Inspect.Destination(q)
		must(t, err)
		sameList(t, "figures", []int64{state.Size, state.InFlight, state.Enqueued, state.Dequeued, state.Consumers, state.Producers}, 2, 1, 3, 1, 1, 1)
		same(t, "destinations", len(r.Inspect.Destinations()), 2)
		connection := r.Inspect.Connections()[0]
		sameList(t, "consumers and producers", []int{connection.Consumers, connection.Producers}, 2, 1)
		same(t, "producer", r.Inspect.Producers(q)[0].Producer, producer)
		same(t, "consumers", len(r.Inspect.Consumers(destination.Name{})), 2)
		same(t, "pending", r.Inspect.Consumers(named("topic://t"))[0].Enqueued, 1)
		same(t, "subscription", r.Inspect.Subscriptions(named("topic://t"))[0].Name, "s")
		summary := r.Inspect.Summary()
		sameList(t, "summary", []int{summary.Queues, summary.Topics, summary.Durables, int(summary.Connections), int(summary.Size)}, 1, 1, 1, 1, 3)
		c.RemoveProducer(&c.turn, producer.ID)
		same(t, "producers afterwards", len(r.Inspect.Producers(q)), 0)
	})
}

func TestADiagnosisShowsATopicsBacklogsAndTheLimitThatHoldsUpAQueue(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		r.setPolicy("q", func(p *policy.Policy) { p.MemoryBytes, p.InMemory.Queue = 10<<10, true })
		r.reload()
		c := r.connect("ann")
		c.subscribe(durableOn("t", "behind")).leave()
		c.send(2, "topic://t")
		c.subscribe(durableOn("t", "empty"))
		topic, err := r.Inspect.Diagnose(named("topic://t"))
		must(t, err)
		sameList(t, "subscribers and backlogs", []int{topic.Subscribers, len(topic.Backlogs)}, 2, 1)
		same(t, "the one that is behind", topic.Backlogs[0].Subscription.Name, "behind")
		for range 3 {
			c.post(r.message("q", sized(20<<10), transient), noTransaction)
		}
		c.rest()
		q, err := r.Inspect.Diagnose(named("q"))
		must(t, err)
		same(t, "the limit", q.Blocks[0].Setting, "memoryLimit")
		same(t, "somebody waits", q.Blocks[0].Waiting > 0, true)
		sameList(t, "drained", c.consume("q", 1).drain(), 3, 4, 5)
		_, err = r.Inspect.Diagnose(named("missing"))
		wantError(t, err, failure.ErrNoDestination)
	})
}

func TestHoldersTellWhatEachBacklogStores(t *testing.T) {
	scenario(t, (*rig).useJournal, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.subscribe(durableOn("t", "s")).leave()
		c.send(600, "q", sized(1000))
		c.send(2, "topic://t", sized(1000))
		var got []string
		for _, h := range r.Inspect.Holders() {
			got = append(got, fmt.Sprintf("%s %s %d, %d kB each", h.Kind, h.Destination, h.Stored.Messages, h.Stored.Bytes/h.Stored.Messages/1000))
		}
		slices.Sort(got)
		sameList(t, "holders", got, "queue queue://q 600, 1 kB each", "subscription topic://t 2, 1 kB each")
	})
}
