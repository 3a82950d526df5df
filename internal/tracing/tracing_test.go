package tracing_test

import (
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/paho"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/testkit"
	"github.com/godwit-mq/godwit/internal/tracing"
)

const (
	traceID    = "0af7651916cd43dd8448eb211c80319c"
	senderSpan = "b7ad6b7169203331"
	sampled    = "00-" + traceID + "-" + senderSpan + "-01"
)

// receiver is a collector on loopback, which the OTEL_ variables name.
type receiver struct {
	t     *testing.T
	mu    sync.Mutex // guards spans
	spans []*otlp.Span
}

func listen(t *testing.T, handler http.HandlerFunc) {
	t.Helper()
	site := httptest.NewServer(handler)
	t.Cleanup(site.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", site.URL+"/v1/traces")
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "5")
}

func newReceiver(t *testing.T) *receiver {
	t.Helper()
	r := &receiver{t: t}
	listen(t, r.take)
	return r
}

func (r *receiver) take(_ http.ResponseWriter, request *http.Request) {
	var export collector.ExportTraceServiceRequest
	if body, err := io.ReadAll(request.Body); err != nil || proto.Unmarshal(body, &export) != nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range export.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			r.spans = append(r.spans, scope.GetSpans()...)
		}
	}
}

func (r *receiver) named(name string) []*otlp.Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.spans), func(s *otlp.Span) bool { return s.GetName() != name })
}

// expect waits for a span of the trace. An attribute is "key=value".
func (r *receiver) expect(name, parent string, attributes ...string) *otlp.Span {
	r.t.Helper()
	testkit.Await(r.t, "the span "+name, func() bool { return len(r.named(name)) > 0 })
	s := r.named(name)[0]
	if hex.EncodeToString(s.GetTraceId()) != traceID || hex.EncodeToString(s.GetParentSpanId()) != parent {
		r.t.Errorf("%s is not a child of %s: %v", name, parent, s)
	}
	var got []string
	for _, a := range s.GetAttributes() {
		got = append(got, a.GetKey()+"="+a.GetValue().GetStringValue())
	}
	for _, want := range attributes {
		if !slices.Contains(got, want) {
			r.t.Errorf("%s lacks %s: %q", name, want, got)
		}
	}
	return s
}

func idOf(s *otlp.Span) string { return hex.EncodeToString(s.GetSpanId()) }

func TestASampledMessageHasSpansFromItsArrivalToItsAcknowledgement(t *testing.T) {
	r, s := newReceiver(t), servertest.Start(t)
	c := s.STOMP("client-id:billing")
	c.Do("SEND", "x", "destination:/queue/orders", "persistent:true", "correlation-id:7", "traceparent:"+sampled, "tracestate:shop=1")
	c.Do("SUBSCRIBE", "", "id:1", "destination:/queue/orders", "ack:client")
	got := c.Expect("x", "traceparent:"+sampled)

	common := []string{"messaging.system=godwit", "messaging.destination.name=orders", "messaging.message.id=" + got.Get("message-id"),
		"messaging.message.conversation_id=7"}
	enqueue := r.expect("enqueue orders", senderSpan, append(common, "messaging.operation.name=enqueue")...)
	dispatch := r.expect("dispatch orders", senderSpan, append(common, "messaging.operation.type=send", "messaging.client.id=billing")...)
	c.Do("ACK", "", "id:"+got.Get("ack"))
	ack := r.expect("ack orders", idOf(dispatch), append(common, "messaging.operation.type=settle")...)
	if enqueue.GetStartTimeUnixNano() != dispatch.GetStartTimeUnixNano() || ack.GetStartTimeUnixNano() != dispatch.GetEndTimeUnixNano() {
		t.Errorf("the spans leave gaps: %v, %v, %v", enqueue, dispatch, ack)
	}
	if ack.GetTraceState() != "shop=1" {
		t.Errorf("the tracestate is %q", ack.GetTraceState())
	}
}

func TestADeliveryThatFailsHasASpanForEachStep(t *testing.T) {
	r, s := newReceiver(t), servertest.Start(t)
	c := s.STOMP()
	c.Do("SEND", "x", "destination:/queue/q", "persistent:true", "traceparent:"+sampled)
	c.Do("SUBSCRIBE", "", "id:1", "destination:/queue/q", "ack:client")
	c.Expect("x")
	first := r.expect("dispatch q", senderSpan)
	c.Do("UNSUBSCRIBE", "", "id:1")
	r.expect("release q", idOf(first))

	c.Do("SUBSCRIBE", "", "id:2", "destination:/queue/q", "ack:client")
	got := c.Expect("x")
	testkit.Await(t, "a second dispatch", func() bool { return len(r.named("dispatch q")) == 2 })
	c.Do("NACK", "", "id:"+got.Get("ack"))
	r.expect("reject q", idOf(r.named("dispatch q")[1]))
	if dead := r.expect("dead-letter q", senderSpan, "error.type=poisoned"); dead.GetStatus().GetCode() != otlp.Status_STATUS_CODE_ERROR {
		t.Errorf("a dead letter's status is %v", dead.GetStatus())
	}
}

func TestEachProtocolCarriesTheContext(t *testing.T) {
	r, s := newReceiver(t), servertest.Start(t)
	address := strings.TrimPrefix(s.OpenWireURL(), "tcp://")

	s.Must(s.Connect("").Send(message.Content{
		Header:     message.Header{Destination: destination.Parse("openwire", destination.Queue), CorrelationID: strings.Repeat("€", 1000)},
		Properties: message.Map{{Name: "traceparent", Value: sampled}},
	}))

	s.Post("parameter", "x", "traceparent="+sampled)
	s.Do(http.StatusOK, "POST /api/message/header?type=queue", "x", "traceparent:"+sampled)

	conn := testkit.Must(amqp.Dial(t.Context(), "amqp://"+address, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()}))
	defer func() { s.Must(conn.Close()) }()
	session := testkit.Must(conn.NewSession(t.Context(), nil))
	for to, m := range map[string]*amqp.Message{
		"property":   {Value: "x", ApplicationProperties: map[string]any{"traceparent": sampled}},
		"annotation": {Value: "x", Annotations: amqp.Annotations{"traceparent": sampled}},
	} {
		s.Must(testkit.Must(session.NewSender(t.Context(), to, nil)).Send(t.Context(), m, nil))
	}

	publisher := paho.NewClient(paho.ClientConfig{Conn: testkit.Must(new(net.Dialer).DialContext(t.Context(), "tcp", address))})
	testkit.Must(publisher.Connect(t.Context(), &paho.Connect{ClientID: "sensor", CleanStart: true}))
	defer func() { s.Must(publisher.Disconnect(&paho.Disconnect{})) }()
	properties := &paho.PublishProperties{User: paho.UserProperties{{Key: "traceparent", Value: sampled}}}
	testkit.Must(publisher.Publish(t.Context(), &paho.Publish{Topic: "mqtt", QoS: 1, Properties: properties}))

	for _, name := range []string{"openwire", "parameter", "header", "property", "annotation", "mqtt"} {
		r.expect("enqueue "+name, senderSpan)
	}
}

func TestOnlyAValidAndSampledContextGetsSpans(t *testing.T) {
	r, s := newReceiver(t), servertest.Start(t)
	c := s.STOMP()
	for _, parent := range []string{
		"", "nonsense", sampled[:len(sampled)-1] + "0", "00-" + strings.Repeat("0", 32) + "-" + senderSpan + "-01", sampled + strings.Repeat("-", 5000),
	} {
		c.Do("SEND", "x", "destination:/queue/quiet", "traceparent:"+parent)
	}
	c.Do("SEND", "x", "destination:/queue/last", "traceparent:"+sampled, "tracestate:not a list")
	r.expect("enqueue last", senderSpan)
	if spans := r.named("enqueue quiet"); len(spans) > 0 {
		t.Errorf("got %v", spans)
	}
}

func TestACollectorThatHangsHoldsUpNoMessageAndLosesWhatDoesNotFit(t *testing.T) {
	const sends, queued = 200, 8
	r, answer := &receiver{t: t}, make(chan struct{})
	var asked atomic.Bool
	listen(t, func(w http.ResponseWriter, request *http.Request) {
		asked.Store(true)
		<-answer
		r.take(w, request)
	})
	release := sync.OnceFunc(func() { close(answer) })
	defer release()
	t.Setenv("OTEL_BSP_MAX_QUEUE_SIZE", fmt.Sprint(queued))
	t.Setenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1")
	t.Setenv("OTEL_BSP_EXPORT_TIMEOUT", "600000")
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", "600000")
	c := servertest.Start(t).STOMP()
	for range sends {
		c.Do("SEND", "x", "destination:/queue/q", "traceparent:"+sampled)
	}
	testkit.Await(t, "an export", asked.Load)
	release()
	testkit.Await(t, "a later span", func() bool {
		c.Do("SEND", "x", "destination:/queue/later", "traceparent:"+sampled)
		return len(r.named("enqueue later")) > 0
	})
	// One more was being exported, and the last may have been made after the release.
	if got := len(r.named("enqueue q")); got > queued+2 {
		t.Errorf("%d spans were kept", got)
	}
}

func TestThereIsATracerOnlyIfTheVariablesCanBeFollowed(t *testing.T) {
	listen(t, func(http.ResponseWriter, *http.Request) {})
	for _, c := range []struct {
		variable, value, logged string
		starts                  bool
	}{
		{"OTEL_EXPORTER_OTLP_PROTOCOL", "http/json", "spans are sent", true},
		{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "", "", false},
		{"OTEL_SDK_DISABLED", "TRUE", "", false},
		{"OTEL_TRACES_EXPORTER", "none", "", false},
		{"OTEL_TRACES_EXPORTER", "zipkin", "set OTEL_TRACES_EXPORTER", false},
		{"OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "set OTEL_EXPORTER_OTLP_PROTOCOL", false},
		{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "127.0.0.1:0", "write OTEL_EXPORTER_OTLP_ENDPOINT", false},
	} {
		t.Run(c.variable+"="+c.value, func(t *testing.T) {
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "")
			t.Setenv(c.variable, c.value)
			var log testkit.Log
			tracer := tracing.Start("b", "1", log.Logger(slog.LevelInfo))
			defer tracer.Close()
			if started := tracer != nil; started != c.starts || !log.Has(c.logged) || c.logged == "" && log.String() != "" {
				t.Errorf("started: %t, with the log %q", started, log.String())
			}
		})
	}
}
