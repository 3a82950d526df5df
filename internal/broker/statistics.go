package broker

import (
	"net/url"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Properties of a request for statistics.
const (
	resetStatistics = "ActiveMQ.Statistics.Broker.Reset"
	endWithEmpty    = "ActiveMQ.Statistics.Destination.List.End.With.Null"
	withFirstTime   = "ActiveMQ.Statistics.Destination.Include.First.Message.Timestamp"
)

func (f Figures) entries() message.Map {
	return message.Map{
		{Name: "size", Value: f.Size}, {Name: "inflightCount", Value: f.InFlight}, {Name: "messagesCached", Value: f.Cached},
		{Name: "enqueueCount", Value: f.Enqueued}, {Name: "dispatchCount", Value: f.Dispatched},
		{Name: "dequeueCount", Value: f.Dequeued}, {Name: "expiredCount", Value: f.Expired},
		{Name: "consumerCount", Value: f.Consumers}, {Name: "producerCount", Value: f.Producers},
		{Name: "averageMessageSize", Value: f.EnqueuedBytes / max(f.Enqueued, 1)},
		{Name: "averageEnqueueTime", Value: float64(f.TotalWait) / float64(max(f.Dispatched, 1))},
		{Name: "minEnqueueTime", Value: float64(f.ShortestWait)}, {Name: "maxEnqueueTime", Value: float64(f.LongestWait)},
	}
}

func usageEntries(name string, u Usage) message.Map {
	return message.Map{
		{Name: name + "Usage", Value: u.Bytes}, {Name: name + "Limit", Value: u.LimitBytes}, {Name: name + "PercentUsage", Value: int32(u.Percent())},
	}
}

// answerStatistics sends the map messages of ActiveMQ's statistics plugin.
func (c *Connection) answerStatistics(t *queue.Turn, request *message.Message) error {
	b := c.broker
	var replies []message.Map
	subject := strings.TrimPrefix(request.Destination.Path, statisticsService)
	switch path, isDestination := strings.CutPrefix(subject, "Destination"); {
	case isDestination:
		name := strings.ReplaceAll(strings.TrimPrefix(path, "."), endWithEmpty, "")
		replies = c.destinationStatistics(destination.Name{Kind: request.Destination.Kind, Path: name}, request.Property(withFirstTime).Kind != message.Null)
		if strings.Contains(path, endWithEmpty) || request.Property(endWithEmpty).Kind != message.Null {
			replies = append(replies, nil)
		}
	case strings.HasPrefix(subject, "Broker"):
		replies = append(replies, b.brokerStatistics(request.Property(resetStatistics).Kind != message.Null))
	case strings.HasPrefix(subject, "Subscription"):
		replies = c.subscriptionStatistics()
	default:
		return fail(destination.ErrInvalid, "%s is followed by Destination.<name>, Broker or Subscription", statisticsService)
	}
	for _, entries := range replies {
		if entries != nil {
			entries = entries.With("brokerName", b.Name()).With("brokerId", b.id)
		}
		reply, err := b.compose(t, message.Content{
			Header: message.Header{Destination: request.ReplyTo, CorrelationID: request.CorrelationID, Type: "Advisory",
				Timestamp: t.Now(), Priority: message.DefaultPriority},
			Body: message.Body{Kind: message.MapBody, Map: entries},
		})
		if err == nil {
			err = c.answer(t, reply)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Connection) destinationStatistics(names destination.Name, withFirst bool) (replies []message.Map) {
	b := c.broker
	b.mu.RLock()
	targets := b.matching(names)
	for _, d := range targets {
		entries := b.figures([]*target{d}).entries().With("destinationName", d.name.String())
		replies = append(replies, append(entries, usageEntries("memory", b.memoryOf(d))...))
	}
	b.mu.RUnlock()
	for i, d := range targets {
		if withFirst && d.backlog != nil {
			snapshot := d.backlog.queue.Snapshot()
			first := snapshot.First()
			snapshot.Close()
			if first != nil {
				replies[i] = replies[i].With("firstMessageTimestamp", first.InTime)
			}
		}
	}
	return replies
}

func (b *Broker) brokerStatistics(reset bool) message.Map {
	b.mu.RLock()
	defer b.mu.RUnlock()
	targets, resources := b.allTargets(), b.Resources()
	for _, d := range targets {
		if reset {
			d.counters().Reset()
		}
	}
	entries := b.figures(targets).entries().With("dataDirectory", b.options.DataDirectory).With("vm", "vm://"+b.Name())
	entries = append(entries, usageEntries("memory", resources.Memory)...)
	entries = append(entries, usageEntries("store", resources.Store)...)
	entries = append(entries, usageEntries("temp", resources.Temp)...)
	for name, scheme := range map[string]string{"openwire": "tcp", "ssl": "ssl", "stomp": "stomp", "stomp+ssl": "stomp+ssl"} {
		entries = entries.With(name, "")
		for _, connector := range b.options.ConnectorURLs {
			if parsed, err := url.Parse(connector); err == nil && parsed.Scheme == scheme {
				entries = entries.With(name, connector)
			}
		}
	}
	return entries
}

func (c *Connection) subscriptionStatistics() (replies []message.Map) {
	c.broker.mu.RLock()
	defer c.broker.mu.RUnlock()
	for _, consumer := range c.broker.allConsumers() {
		described, health := consumer.info, consumer.queue.Health()
		if described.Destination.Kind.IsTemporary() || described.Subscription != "" {
			continue
		}
		enqueued, pendingLimit := health.Dispatched, 0
		if s := consumer.subscriber; s != nil {
			enqueued, pendingLimit = s.backlog.queue.Counters.Enqueued.Load(), max(s.pendingLimit, 0)
		}
		replies = append(replies, message.Map{
			{Name: "destinationName", Value: described.Destination.Path}, {Name: "clientId", Value: described.ClientID},
			{Name: "connectionId", Value: described.ID.Connection}, {Name: "sessionId", Value: described.ID.Session},
			{Name: "selector", Value: described.Selector}, {Name: "enqueueCounter", Value: enqueued},
			{Name: "dequeueCounter", Value: health.Dequeued}, {Name: "dispatchedCounter", Value: health.Dispatched},
			{Name: "dispatchedQueueSize", Value: int64(health.InFlight)}, {Name: "prefetchSize", Value: int32(health.Prefetch)},
			{Name: "maximumPendingMessageLimit", Value: int32(pendingLimit)}, {Name: "exclusive", Value: described.Exclusive},
			{Name: "retroactive", Value: described.Retroactive}, {Name: "slowConsumer", Value: health.SlowSince != 0},
		})
	}
	return replies
}
