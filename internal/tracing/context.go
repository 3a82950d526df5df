package tracing

import (
	"bytes"
	"context"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/godwit-mq/godwit/internal/message"
)

const (
	traceParent, traceState = "traceparent", "tracestate"
	// annotationPrefix makes a property's name of that of an AMQP message annotation.
	annotationPrefix = "JMS_AMQP_MA_"
	// annotationBytes is how far into a message annotations are looked for. They come before all that can be large.
	annotationBytes = 4 << 10
	// maxHeaderBytes bounds a traceparent and a tracestate.
	maxHeaderBytes = 1024
)

// creationContext returns the span context that a message carries, and whether that is valid and sampled.
func creationContext(m *message.Message) (_ trace.SpanContext, sampled bool) {
	prefix, parent := "", m.Property(traceParent).String
	// Asking for an annotation decodes all of them.
	if parent == "" && bytes.Contains(m.Wire[:min(len(m.Wire), annotationBytes)], []byte(traceParent)) {
		prefix, parent = annotationPrefix, m.Property(annotationPrefix+traceParent).String
	}
	if parent == "" || len(parent) > maxHeaderBytes {
		return trace.SpanContext{}, false
	}
	headers := propagation.MapCarrier{traceParent: parent}
	if state := m.Property(prefix + traceState).String; len(state) <= maxHeaderBytes {
		headers[traceState] = strings.Clone(state) // A span outlives its message.
	}
	found := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), headers))
	return found, found.IsValid() && found.IsSampled()
}
