package cli

import (
	"context"
	"errors"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
)

func (r running) fill(bodies ...string) {
	r.Helper()
	for _, body := range bodies {
		r.must(r.send(body, "q", "-p", "body="+body))
	}
}

// expectPrinted runs receive, and checks its output and exit status.
func (r running) expectPrinted(arguments, want string, wantStatus int) {
	r.Helper()
	var output strings.Builder
	status, err := 0, r.run("", &output, strings.Fields("receive "+arguments)...)
	if err != nil {
		status = exitStatus(err)
	}
	if output.String() != want || status != wantStatus {
		r.Errorf("receive %s printed %q, with status %d: %v", arguments, output.String(), status, err)
	}
}

// expectLeft checks what comes next from the queue, each body with a star for every earlier delivery.
func (r running) expectLeft(want ...string) {
	r.Helper()
	consumer := r.subscribe("q")
	for _, want := range want {
		d, err := consumer.Receive(r.ctx)
		r.must(err)
		if got := d.Message.Property("body").String + strings.Repeat("*", int(d.Redeliveries)); got != want {
			r.Errorf("%s is left instead of %s", got, want)
		}
	}
}

func TestReceiveStopsAtItsCountOrTimeout(t *testing.T) {
	r := runBroker(t)
	r.fill("a", "b", "c", "d", "e", "f")
	r.expectPrinted("q", "a\n", 0)
	r.expectPrinted("q --selector body='d'", "d\n", 0)
	r.expectPrinted("queue://q --count 2 --timeout 1m", "b\nc\n", 0)
	r.expectPrinted("q --timeout 100ms", "e\nf\n", 0)
	r.fill("g")
	r.expectPrinted("q --count 2 --timeout 100ms", "g\n", exitTooFew)
	r.expectPrinted("topic://q --count 1 --timeout 1us", "", exitTooFew)
}

func TestReceiveLeavesTheRestUntouched(t *testing.T) {
	r := runBroker(t)
	r.fill("a", "b", "c")
	r.expectPrinted("q", "a\n", 0)
	r.expectLeft("b", "c")
}

type writerFunc func([]byte) (int, error)

func (write writerFunc) Write(data []byte) (int, error) { return write(data) }

func TestReceiveAcknowledgesOnlyWhatItHasPrinted(t *testing.T) {
	r := runBroker(t)
	r.fill("a", "b", "c")
	err := r.run("", writerFunc(func(line []byte) (int, error) {
		if line[0] == 'b' {
			return 0, io.ErrClosedPipe
		}
		return len(line), nil
	}), "receive", "q", "--count", "3")
	if !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
	r.expectLeft("b*", "c")
}

func TestAnInterruptedReceiveKeepsItsAcknowledgements(t *testing.T) {
	r := runBroker(t)
	r.fill("a", "b")
	interrupted := r
	var interrupt context.CancelFunc
	interrupted.ctx, interrupt = context.WithCancel(r.ctx)
	defer interrupt()
	r.must(interrupted.run("", writerFunc(func(line []byte) (int, error) {
		interrupt()
		return len(line), nil
	}), "receive", "q", "--count", "0"))
	r.expectLeft("b")
}

func TestReceiveGetsWhatATopicIsSentWhileItWaits(t *testing.T) {
	r := runBroker(t)
	subscribed, done := r.subscribe("topic://ActiveMQ.Advisory.Consumer.Topic.t"), make(chan struct{})
	go func() {
		defer close(done)
		r.expectPrinted("topic://t --count 2", "a\nb\n", 0)
	}()
	defer func() { <-done }()
	_, err := subscribed.Receive(r.ctx)
	r.must(errors.Join(err, r.send("a", "topic://t"), r.send("b", "topic://t")))
}

func TestReceivePrintsMapsAndStreamsAsJSON(t *testing.T) {
	r := runBroker(t)
	conn := r.connect()
	for _, body := range []message.Body{
		{Kind: message.MapBody, Map: message.Map{{Name: "a", Value: int8(1)}, {Name: "b", Value: []any{message.Char('c')}}}},
		{Kind: message.StreamBody, Stream: []any{nil, "s", math.NaN()}},
		{Kind: message.BytesBody, Bytes: []byte{0xff}},
		{Kind: message.NoBody},
	} {
		r.must(conn.Send(message.Content{Header: message.Header{Destination: destination.Parse("q", destination.Queue)}, Body: body}))
	}
	r.expectPrinted("q --count 4", `{"a":1,"b":["c"]}`+"\n"+`[null,"s","NaN"]`+"\n\xff\n\n", 0)
}
