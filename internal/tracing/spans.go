package tracing

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.44.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/queue"
)

// The attributes that the conventions lack.
const (
	kindKey         = attribute.Key("messaging.godwit.destination.kind")
	redeliveriesKey = attribute.Key("messaging.godwit.message.redeliveries")
)

// operation is something that the broker does with a message.
type operation struct {
	name string
	// class is the messaging.operation.type.
	class attribute.KeyValue
	kind  trace.SpanKind
}

var (
	enqueue  = operation{"enqueue", semconv.MessagingOperationTypeProcess, trace.SpanKindConsumer}
	dispatch = operation{"dispatch", semconv.MessagingOperationTypeSend, trace.SpanKindProducer}
)

func settling(name string) operation {
	return operation{name, semconv.MessagingOperationTypeSettle, trace.SpanKindInternal}
}

// Wants implements broker.TrafficObserver.
func (*Tracer) Wants(kind broker.EventKind, _ *policy.Rules, _ *policy.Policy) bool {
	switch kind {
	case broker.Enqueued, broker.Dispatched, broker.Died, broker.Acknowledged, broker.Returned, broker.RolledBack, broker.TakenOut:
		return true
	default:
		return false
	}
}

// Observe implements broker.Observer.
func (t *Tracer) Observe(_ *queue.Turn, e broker.Event) {
	switch e.Kind {
	case broker.Enqueued, broker.Dispatched, broker.Died:
		if creation, sampled := creationContext(e.Message); sampled {
			t.sinceArrival(&e, creation)
		}
	case broker.Acknowledged, broker.Returned, broker.RolledBack, broker.TakenOut:
		key := deliveryKey{e.Backlog.ID, e.Sequence}
		if d := t.inFlight.take(key); d != nil {
			t.sinceDispatch(&e, key, d)
		}
	}
}

// sinceArrival makes a span from the message's arrival at the broker until now.
func (t *Tracer) sinceArrival(e *broker.Event, creation trace.SpanContext) {
	now, where, attributes := time.Now(), spanDestination(e.Where), messageAttributes(e)
	arrived := time.UnixMilli(e.Message.InTime)
	if e.Message.InTime <= 0 || arrived.After(now) {
		arrived = now
	}
	switch e.Kind {
	case broker.Enqueued:
		t.begin(creation, enqueue, where, arrived, attributes).End(trace.WithTimestamp(now))
	case broker.Died:
		name := "discard"
		if e.DeadLettered {
			name = "dead-letter"
		}
		span := t.begin(creation, settling(name), where, arrived, append(attributes, semconv.ErrorTypeKey.String(e.Reason.String())))
		span.SetStatus(codes.Error, e.Reason.String())
		span.End(trace.WithTimestamp(now))
	default:
		attributes = append(attributes, consumerAttributes(e)...)
		span := t.begin(creation, dispatch, where, arrived, attributes)
		if span.IsRecording() && awaitsSettling(e.Consumer) {
			t.await(e, &delivery{span.SpanContext(), now, where, attributes})
		}
		span.End(trace.WithTimestamp(now))
	}
}

// await remembers a delivery until it is settled. Another goroutine may have written it to the consumer, and reported its
// end, before its dispatch is reported here. How it ended is then unknown.
func (t *Tracer) await(e *broker.Event, d *delivery) {
	key := deliveryKey{e.Backlog.ID, e.Sequence}
	t.inFlight.add(key, d)
	if !e.Consumer.Queue.Holds(queue.Tag{Sequence: e.Sequence}) && t.inFlight.take(key) != nil {
		t.begin(d.dispatch, settling("settle"), d.destination, d.at, d.attributes).End()
	}
}

// awaitsSettling is false for a plain topic subscriber, of whose messages nothing is reported when it closes.
func awaitsSettling(c *broker.Consumer) bool {
	return c.Subscription == nil || c.Subscription.Key.IsDurable()
}

// sinceDispatch makes a span for the time that a consumer has had a message.
func (t *Tracer) sinceDispatch(e *broker.Event, key deliveryKey, d *delivery) {
	now, name := time.Now(), "ack"
	switch e.Kind {
	case broker.Returned:
		name = "release"
	case broker.TakenOut:
		name = "reject"
	case broker.RolledBack:
		name = "rollback"
		t.inFlight.add(key, &delivery{d.dispatch, now, d.destination, d.attributes}) // The consumer still has it.
	}
	t.begin(d.dispatch, settling(name), d.destination, d.at, d.attributes).End(trace.WithTimestamp(now))
}

func (t *Tracer) begin(parent trace.SpanContext, op operation, where string, at time.Time, attributes []attribute.KeyValue) trace.Span {
	_, span := t.spans.Start(trace.ContextWithSpanContext(context.Background(), parent), op.name+" "+where,
		trace.WithSpanKind(op.kind), trace.WithTimestamp(at),
		trace.WithAttributes(slices.Concat(attributes, []attribute.KeyValue{semconv.MessagingOperationName(op.name), op.class})...))
	return span
}

// spanDestination is for the names of spans, of which there should be few.
func spanDestination(name destination.Name) string {
	if name.Kind.IsTemporary() {
		return "(temporary)"
	}
	return text(name.Path)
}

func messageAttributes(e *broker.Event) []attribute.KeyValue {
	m, kind := e.Message, "queue"
	if e.Where.Kind.IsTopic() {
		kind = "topic"
	}
	attributes := []attribute.KeyValue{
		semconv.MessagingSystemKey.String("godwit"), semconv.MessagingDestinationName(text(e.Where.Path)), kindKey.String(kind),
		semconv.MessagingMessageID(text(m.MessageID())), semconv.MessagingMessageEnvelopeSize(len(m.Wire)),
	}
	if m.CorrelationID != "" {
		attributes = append(attributes, semconv.MessagingMessageConversationID(text(m.CorrelationID)))
	}
	if e.Where.Kind.IsTemporary() {
		attributes = append(attributes, semconv.MessagingDestinationTemporary(true))
	}
	return attributes
}

func consumerAttributes(e *broker.Event) []attribute.KeyValue {
	attributes, consumer := []attribute.KeyValue{redeliveriesKey.Int(int(e.Redeliveries))}, e.Consumer.Info()
	if consumer.ClientID != "" {
		attributes = append(attributes, semconv.MessagingClientID(text(consumer.ClientID)))
	}
	if consumer.Subscription != "" {
		attributes = append(attributes, semconv.MessagingDestinationSubscriptionName(text(consumer.Subscription)))
	}
	return attributes
}

// text returns a short copy of a client's text, so that a waiting span keeps no message in memory. It is valid UTF-8,
// or else the exporter would fail on the span's whole batch.
func text(given string) string {
	const maxBytes = 256
	return strings.Clone(strings.ToValidUTF8(given[:min(len(given), maxBytes)], "\uFFFD"))
}
