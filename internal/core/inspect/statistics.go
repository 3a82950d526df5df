package inspect

import (
	"net/url"
	"strings"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

// statisticsPrefix begins the names to which clients send requests for statistics.
const statisticsPrefix = "ActiveMQ.Statistics."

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

// Serves implements broker.Service.
func (in *Inspector) Serves(name destination.Name) bool {
	return strings.HasPrefix(name.Path, statisticsPrefix) && in.broker.Rules().Plugins.Statistics
}

// Serve implements broker.Service. It sends the map messages of ActiveMQ's statistics plugin.
func (in *Inspector) Serve(t *queue.Turn, c *broker.Connection, request *message.Message) error {
	if request.ReplyTo.IsZero() {
		return failure.New(destination.ErrInvalid, "A request to %s needs a JMSReplyTo", request.Destination)
	}
	b := in.broker
	var replies []message.Map
	subject := strings.TrimPrefix(request.Destination.Path, statisticsPrefix)
	switch path, isDestination := strings.CutPrefix(subject, "Destination"); {
	case isDestination:
		name := strings.ReplaceAll(strings.TrimPrefix(path, "."), endWithEmpty, "")
		replies = in.destinationStatistics(destination.Name{Kind: request.Destination.Kind, Path: name}, request.Property(withFirstTime).Kind != message.Null)
		if strings.Contains(path, endWithEmpty) || request.Property(endWithEmpty).Kind != message.Null {
			replies = append(replies, nil)
		}
	case strings.HasPrefix(subject, "Broker"):
		replies = append(replies, in.brokerStatistics(request.Property(resetStatistics).Kind != message.Null))
	case strings.HasPrefix(subject, "Subscription"):
		replies = in.subscriptionStatistics()
	default:
		return failure.New(destination.ErrInvalid, "%s is followed by Destination.<name>, Broker or Subscription", statisticsPrefix)
	}
	for _, entries := range replies {
		if entries != nil {
			entries = entries.With("brokerName", b.Name()).With("brokerId", b.ID())
		}
		reply, err := b.Compose(t, message.Content{
			Header: message.Header{Destination: request.ReplyTo, CorrelationID: request.CorrelationID, Type: "Advisory",
				Timestamp: t.Now(), Priority: message.DefaultPriority},
			Body: message.Body{Kind: message.MapBody, Map: entries},
		})
		if err == nil {
			err = c.Reply(t, reply)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (in *Inspector) destinationStatistics(names destination.Name, withFirst bool) (replies []message.Map) {
	r := in.broker.RLock()
	destinations := r.Matching(names)
	for _, d := range destinations {
		entries := total(r, d).entries().With("destinationName", d.Name.String())
		replies = append(replies, append(entries, usageEntries("memory", in.memoryOf(d))...))
	}
	r.RUnlock()
	for i, d := range destinations {
		if withFirst && d.Backlog != nil {
			snapshot := d.Backlog.Queue.Snapshot(nil)
			first := snapshot.First()
			snapshot.Close()
			if first != nil {
				replies[i] = replies[i].With("firstMessageTimestamp", first.InTime)
			}
		}
	}
	return replies
}

func (in *Inspector) brokerStatistics(reset bool) message.Map {
	b := in.broker
	r := b.RLock()
	defer r.RUnlock()
	destinations, resources := r.Destinations(), in.Resources()
	for _, d := range destinations {
		if reset {
			d.Counters().Reset()
		}
	}
	entries := total(r, destinations...).entries().With("dataDirectory", b.Options.DataDirectory).With("vm", "vm://"+b.Name())
	entries = append(entries, usageEntries("memory", resources.Memory)...)
	entries = append(entries, usageEntries("store", resources.Store)...)
	entries = append(entries, usageEntries("temp", resources.Temp)...)
	for name, scheme := range map[string]string{"openwire": "tcp", "ssl": "ssl", "stomp": "stomp", "stomp+ssl": "stomp+ssl"} {
		entries = entries.With(name, "")
		for _, connector := range b.Options.ConnectorURLs {
			if parsed, err := url.Parse(connector); err == nil && parsed.Scheme == scheme {
				entries = entries.With(name, connector)
			}
		}
	}
	return entries
}

func (in *Inspector) subscriptionStatistics() (replies []message.Map) {
	r := in.broker.RLock()
	defer r.RUnlock()
	for _, consumer := range r.Consumers() {
		state, pendingLimit := consumerState(consumer), 0
		if state.Destination.Kind.IsTemporary() || state.Subscription != "" {
			continue
		}
		if s := consumer.Subscription; s != nil {
			pendingLimit = max(s.PendingLimit, 0)
		}
		replies = append(replies, message.Map{
			{Name: "destinationName", Value: state.Destination.Path}, {Name: "clientId", Value: state.ClientID},
			{Name: "connectionId", Value: state.ID.Connection}, {Name: "sessionId", Value: state.ID.Session},
			{Name: "selector", Value: state.Selector}, {Name: "enqueueCounter", Value: state.Enqueued},
			{Name: "dequeueCounter", Value: state.Dequeued}, {Name: "dispatchedCounter", Value: state.Dispatched},
			{Name: "dispatchedQueueSize", Value: int64(state.InFlight)}, {Name: "prefetchSize", Value: int32(state.Health.Prefetch)},
			{Name: "maximumPendingMessageLimit", Value: int32(pendingLimit)}, {Name: "exclusive", Value: state.Exclusive},
			{Name: "retroactive", Value: state.Retroactive}, {Name: "slowConsumer", Value: state.SlowSince != 0},
		})
	}
	return replies
}
