// Package tracing sends OpenTelemetry spans about the time that messages spend in the broker.
//
// A Tracer observes the core's events, so it knows no protocol. It makes spans only for a message whose traceparent says that
// it is sampled, as children of that context, and changes no message. Spans wait for the collector in the SDK's bounded queue,
// which drops what does not fit.
package tracing

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.44.0"
	"go.opentelemetry.io/otel/trace"
)

// closingTime is how long the last spans may delay a stop.
const closingTime = time.Second

// Tracer is a broker.TrafficObserver. It outlasts the terms of a broker.
type Tracer struct {
	provider *sdk.TracerProvider
	spans    trace.Tracer
	inFlight inFlight
}

// Start returns a tracer for the collector that the OTEL_ variables name, or nil if they name none.
// Those variables are often set for all programs of a cluster, so ones that it cannot follow only get a warning.
func Start(brokerName, version string, log *slog.Logger) *Tracer {
	endpoint := setting("ENDPOINT")
	if endpoint == "" || isTurnedOff() {
		return nil
	}
	t, err := start(endpoint, brokerName, version, log)
	if err != nil {
		log.Warn("no spans are sent", "reason", err)
	}
	return t
}

// setting reads a variable of the exporter. The one for traces comes before the one for all signals.
func setting(name string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}

func isTurnedOff() bool {
	return strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || strings.EqualFold(os.Getenv("OTEL_TRACES_EXPORTER"), "none")
}

func start(endpoint, brokerName, version string, log *slog.Logger) (*Tracer, error) {
	collector, err := url.Parse(endpoint)
	switch {
	case err != nil || collector.Host == "" || collector.Scheme != "http" && collector.Scheme != "https":
		return nil, errors.New("write OTEL_EXPORTER_OTLP_ENDPOINT as http://HOST:PORT or https://HOST:PORT")
	case !slices.Contains([]string{"", "http/protobuf", "http/json"}, setting("PROTOCOL")):
		return nil, errors.New("set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf or http/json, and name the collector's HTTP port, usually 4318")
	case !strings.Contains(strings.ToLower(cmp.Or(os.Getenv("OTEL_TRACES_EXPORTER"), "otlp")), "otlp"):
		return nil, errors.New("set OTEL_TRACES_EXPORTER to otlp, which is the only one")
	}
	ctx := context.Background()
	described, err := resource.New(ctx, resource.WithTelemetrySDK(), resource.WithHost(),
		resource.WithAttributes(semconv.ServiceName(brokerName), semconv.ServiceVersion(version)), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	log.Info("spans are sent to a collector", "address", collector.Host)
	provider := sdk.NewTracerProvider(sdk.WithResource(described), sdk.WithBatcher(&loggingExporter{SpanExporter: exporter, log: log}))
	return &Tracer{provider: provider, spans: provider.Tracer("github.com/godwit-mq/godwit", trace.WithSchemaURL(semconv.SchemaURL))}, nil
}

// Close sends the spans that wait, if the collector takes them soon. The tracer may be nil.
func (t *Tracer) Close() {
	if t == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closingTime)
	defer cancel()
	_ = t.provider.Shutdown(ctx) // Lost spans are no failure of the broker.
}

// loggingExporter logs when a collector stops taking spans, and when it takes them again. It keeps the errors from the
// SDK, whose handler for them is shared with a program that embeds the broker.
type loggingExporter struct {
	sdk.SpanExporter
	log     *slog.Logger
	failing atomic.Bool
}

func (e *loggingExporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	err := e.SpanExporter.ExportSpans(ctx, spans)
	switch wasFailing := e.failing.Swap(err != nil); {
	case err != nil && !wasFailing:
		e.log.Warn("spans are dropped until the collector takes them", "error", err)
	case err == nil && wasFailing:
		e.log.Info("the collector takes spans again")
	}
	return nil
}
