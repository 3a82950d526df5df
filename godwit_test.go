package godwit_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/godwit-mq/godwit"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var must, wantError = testkit.NoError, testkit.ErrorIs

// configured returns the options of a broker in memory with these elements.
func configured(t testing.TB, elements string) godwit.Options {
	file := filepath.Join(t.TempDir(), "activemq.xml")
	must(t, os.WriteFile(file, []byte(`<beans><broker persistent="false">`+elements+`</broker></beans>`), 0o600))
	return godwit.Options{Config: file}
}

func withPolicy(t testing.TB, attributes string) godwit.Options {
	return configured(t, `<destinationPolicy><policyMap><policyEntries><policyEntry queue=">" `+attributes+
		`/></policyEntries></policyMap></destinationPolicy>`)
}

// client is a connection whose failures end the test.
type client struct {
	*godwit.Conn
	broker *godwit.Broker
	t      testing.TB
}

func start(t testing.TB, options godwit.Options) *godwit.Broker {
	t.Helper()
	b, err := godwit.Start(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return b
}

func connect(t testing.TB, b *godwit.Broker, login godwit.Login) client {
	t.Helper()
	conn, err := b.Connect(login)
	must(t, err)
	return client{conn, b, t}
}

// inBubble runs a test whose waits cost no time, and which fails if it is stuck.
func inBubble(t *testing.T, options godwit.Options, test func(*testing.T, client)) {
	synctest.Test(t, func(t *testing.T) { test(t, connect(t, start(t, options), godwit.Login{ClientID: "test"})) })
}

func (c client) send(to string, bodies ...any) {
	c.t.Helper()
	for _, body := range bodies {
		must(c.t, c.Send(c.t.Context(), to, godwit.Message{Body: body}))
	}
}

func (c client) subscribe(from string, options godwit.ConsumerOptions) *godwit.Consumer {
	c.t.Helper()
	consumer, err := c.Subscribe(c.t.Context(), from, options)
	must(c.t, err)
	return consumer
}

func (c client) begin() *godwit.Tx {
	c.t.Helper()
	tx, err := c.Begin()
	must(c.t, err)
	return tx
}

func (c client) soon() context.Context {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	c.t.Cleanup(cancel)
	return ctx
}

func (c client) receive(from *godwit.Consumer) *godwit.Delivery {
	c.t.Helper()
	d, err := from.Receive(c.soon())
	must(c.t, err)
	return d
}

func (c client) expect(from *godwit.Consumer, body string, redeliveries int) *godwit.Delivery {
	c.t.Helper()
	d := c.receive(from)
	if d.Body != body || d.Redeliveries != redeliveries {
		c.t.Fatalf("got %.20q after %d deliveries, want %.20q after %d", d.Body, d.Redeliveries, body, redeliveries)
	}
	return d
}

func (c client) expectNothing(from *godwit.Consumer) {
	c.t.Helper()
	_, err := from.Receive(c.soon())
	wantError(c.t, err, context.DeadlineExceeded)
}

func TestMessagesArriveAsTheyWereSent(t *testing.T) {
	inBubble(t, godwit.Options{}, func(t *testing.T, c client) {
		values := map[string]any{
			"nil": nil, "bool": true, "byte": int8(-1), "short": int16(2), "int": int32(3), "long": int64(4), "float": float32(.5),
			"double": .25, "char": uint16('é'), "text": "a\x00😀", "bytes": []byte{1}, "map": map[string]any{"list": []any{"x", int64(1)}},
		}
		consumer := c.subscribe("q", godwit.ConsumerOptions{AutoAck: true})
		for i, body := range []any{nil, "", "é😀", []byte{0, 255}, values, []any{"a", int32(1)}, godwit.JavaObject{0xac, 0xed}} {
			sent := godwit.Message{
				Body: body, Properties: values, CorrelationID: "c", ReplyTo: "topic://r", Type: "t", Group: "g",
				Priority: &i, Expires: time.Now().Add(time.Hour), NonPersistent: i%2 == 0,
			}
			must(t, c.Send(t.Context(), "q", sent))
			got := c.receive(consumer)
			if difference := cmp.Diff(sent, got.Message); difference != "" {
				t.Error(difference)
			}
			if !strings.HasPrefix(got.ID, "ID:") || got.Destination != "queue://q" || !got.Sent.Equal(time.Now()) {
				t.Errorf("got %+v", got)
			}
		}
	})
}

func TestNoMemoryIsShared(t *testing.T) {
	inBubble(t, godwit.Options{}, func(t *testing.T, c client) {
		first, second := c.subscribe("topic://t", godwit.ConsumerOptions{}), c.subscribe("topic://t", godwit.ConsumerOptions{})
		data := []byte("kept")
		must(t, c.Send(t.Context(), "topic://t", godwit.Message{Body: data, Properties: map[string]any{"p": data}}))
		clear(data)
		for _, consumer := range []*godwit.Consumer{first, second} {
			d := c.receive(consumer)
			for _, got := range [][]byte{d.Body.([]byte), d.Properties["p"].([]byte)} {
				if string(got) != "kept" {
					t.Errorf("got %q", got)
				}
				clear(got)
			}
		}
	})
}

func TestBadRequestsAreRefused(t *testing.T) {
	inBubble(t, godwit.Options{}, func(t *testing.T, c client) {
		loop := map[string]any{}
		loop["a"], loop["b"] = loop, loop
		for want, m := range map[string]godwit.Message{
			"cannot be a int": {Body: 1}, "not UTF-8": {Body: "\xff"}, "nested": {Body: loop}, "from 0 to 9": {Priority: new(10)},
			"cannot hold a time.Time": {Properties: map[string]any{"p": time.Now()}}, "invalid destination": {ReplyTo: "topic://"},
		} {
			if err := c.Send(t.Context(), "q", m); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got the error %v, want %q", err, want)
			}
		}
		anonymous := connect(t, c.broker, godwit.Login{})
		for from, options := range map[string]godwit.ConsumerOptions{
			"": {}, "a": {Selector: "x >"}, "b": {Prefetch: -1}, "c": {Durable: "d"}, "topic://t": {Durable: "d"},
		} {
			if _, err := anonymous.Subscribe(t.Context(), from, options); err == nil {
				t.Errorf("subscribed to %q with %+v", from, options)
			}
		}
		if _, err := c.broker.Connect(godwit.Login{ClientID: "test"}); err == nil {
			t.Error("two connections have one client id")
		}
	})
}

func TestEachWayToSettle(t *testing.T) {
	inBubble(t, godwit.Options{}, func(t *testing.T, c client) {
		c.send("q", "acked", "rejected", "abandoned", "unseen")
		consumer := c.subscribe("q", godwit.ConsumerOptions{})
		acked := c.expect(consumer, "acked", 0)
		must(t, acked.Ack())
		wantError(t, acked.Release(), godwit.ErrFinished)
		must(t, c.expect(consumer, "rejected", 0).Reject("it is odd"))
		abandoned := c.expect(consumer, "abandoned", 0)
		must(t, consumer.Close())
		wantError(t, abandoned.Ack(), godwit.ErrClosed)

		consumer = c.subscribe("q", godwit.ConsumerOptions{})
		must(t, c.expect(consumer, "abandoned", 1).Ack())
		must(t, c.expect(consumer, "unseen", 0).Release())
		must(t, c.expect(consumer, "unseen", 1).Ack())
		c.expectNothing(consumer)
		dead := c.expect(c.subscribe("ActiveMQ.DLQ", godwit.ConsumerOptions{}), "rejected", 0)
		if cause := fmt.Sprint(dead.Properties["dlqDeliveryFailureCause"]); !strings.Contains(cause, "it is odd") {
			t.Errorf("the cause is %q", cause)
		}
	})
}

func TestMessageThatExpiresInThePrefetchIsNotReceived(t *testing.T) {
	inBubble(t, godwit.Options{}, func(t *testing.T, c client) {
		consumer := c.subscribe("q", godwit.ConsumerOptions{})
		must(t, c.Send(t.Context(), "q", godwit.Message{Body: "stale", Expires: time.Now().Add(time.Second)}))
		c.send("q", "fresh")
		time.Sleep(2 * time.Second)
		c.expect(consumer, "fresh", 0)
	})
}

func TestTransactionsAreWholeOrAbsent(t *testing.T) {
	for _, from := range []string{"in", "topic://in"} {
		inBubble(t, godwit.Options{}, func(t *testing.T, c client) {
			in, out := c.subscribe(from, godwit.ConsumerOptions{}), c.subscribe("out", godwit.ConsumerOptions{})
			c.send(from, "order")
			move := func(redeliveries int) *godwit.Tx {
				tx := c.begin()
				must(t, tx.Ack(c.expect(in, "order", redeliveries)))
				must(t, tx.Send(t.Context(), "out", godwit.Message{Body: fmt.Sprint("attempt ", redeliveries)}))
				c.expectNothing(out)
				return tx
			}
			must(t, move(0).Rollback())
			doomed := move(1)
			if doomed.Send(t.Context(), "out", godwit.Message{Body: 1}) == nil || doomed.Commit(t.Context()) == nil {
				t.Error("a transaction committed without one of its sends")
			}
			tx := move(2)
			must(t, tx.Commit(t.Context()))
			wantError(t, tx.Rollback(), godwit.ErrFinished)
			wantError(t, tx.Send(t.Context(), "out", godwit.Message{}), godwit.ErrFinished)
			c.expect(out, "attempt 2", 0)
			c.expectNothing(in)
			c.expectNothing(out)
		})
	}
}

func TestUnsubscribeDeletesTheMessages(t *testing.T) {
	inBubble(t, godwit.Options{}, func(t *testing.T, c client) {
		durable := godwit.ConsumerOptions{Durable: "d"}
		must(t, c.subscribe("topic://t", durable).Close())
		c.send("topic://t", "missed")
		must(t, c.Unsubscribe(t.Context(), "d"))
		c.expectNothing(c.subscribe("topic://t", durable))
	})
}

func TestReplyThroughATemporaryQueue(t *testing.T) {
	inBubble(t, godwit.Options{}, func(t *testing.T, c client) {
		replies, err := c.TemporaryQueue()
		must(t, err)
		must(t, c.Send(t.Context(), "q", godwit.Message{ReplyTo: replies}))
		other := connect(t, c.broker, godwit.Login{})
		other.send(other.receive(other.subscribe("q", godwit.ConsumerOptions{})).ReplyTo, "answer")
		c.expect(c.subscribe(replies, godwit.ConsumerOptions{}), "answer", 0)
	})
}

func TestSendsThatALimitHoldsLetTheirConnectionConsume(t *testing.T) {
	for _, prefetch := range []string{"0", "1000"} {
		inBubble(t, withPolicy(t, `memoryLimit="1 mb" queuePrefetch="`+prefetch+`"`), func(t *testing.T, c client) {
			const senders = 12
			large := godwit.Message{Body: make([]byte, 2<<20), NonPersistent: true}
			var sending sync.WaitGroup
			for range senders {
				sending.Go(func() { wantError(t, c.Send(t.Context(), "q", large), nil) })
			}
			synctest.Wait()
			wantError(t, c.Send(c.soon(), "q", large), context.DeadlineExceeded)
			consumer := c.subscribe("q", godwit.ConsumerOptions{})
			for range senders / 2 {
				must(t, c.receive(consumer).Ack())
				tx := c.begin()
				must(t, tx.Ack(c.receive(consumer)))
				must(t, tx.Commit(c.soon()))
			}
			sending.Wait()
		})
	}
}

func TestAHugeSendThatIsHeldLetsItsConnectionCommit(t *testing.T) {
	inBubble(t, withPolicy(t, `memoryLimit="1 mb"`), func(t *testing.T, c client) {
		huge := godwit.Message{Body: make([]byte, 40<<20), NonPersistent: true}
		var sending sync.WaitGroup
		for range 2 {
			sending.Go(func() { wantError(t, c.Send(t.Context(), "q", huge), nil) })
		}
		synctest.Wait()
		tx := c.begin()
		must(t, tx.Ack(c.receive(c.subscribe("q", godwit.ConsumerOptions{}))))
		must(t, tx.Send(c.soon(), "replies", godwit.Message{}))
		must(t, tx.Commit(c.soon()))
		sending.Wait()
	})
}

func TestATransactionOutgrowsThePrefetchAndOutlivesItsConsumer(t *testing.T) {
	inBubble(t, godwit.Options{}, func(t *testing.T, c client) {
		c.send("q", "a", "b", "c")
		for redeliveries := range 2 {
			tx, consumer := c.begin(), c.subscribe("q", godwit.ConsumerOptions{Prefetch: 1})
			for _, body := range []string{"a", "b", "c"} {
				must(t, tx.Ack(c.expect(consumer, body, redeliveries)))
			}
			if must(t, consumer.Close()); redeliveries == 0 {
				must(t, tx.Rollback())
			} else {
				must(t, tx.Commit(t.Context()))
			}
		}
		c.expectNothing(c.subscribe("q", godwit.ConsumerOptions{}))
	})
}

func TestClosingTheBrokerEndsWhatWaits(t *testing.T) {
	inBubble(t, withPolicy(t, `memoryLimit="1 kb"`), func(t *testing.T, c client) {
		large := godwit.Message{Body: make([]byte, 4<<20), NonPersistent: true}
		must(t, c.Send(t.Context(), "full", large))
		consumer := c.subscribe("empty", godwit.ConsumerOptions{})
		var waiting sync.WaitGroup
		for range 2 {
			waiting.Go(func() { wantError(t, c.Send(t.Context(), "full", large), godwit.ErrClosed) })
			waiting.Go(func() {
				_, err := consumer.Receive(t.Context())
				wantError(t, err, godwit.ErrClosed)
			})
		}
		synctest.Wait()
		must(t, c.broker.Close())
		waiting.Wait()
		<-c.broker.Done()
		_, err := c.broker.Connect(godwit.Login{})
		wantError(t, err, godwit.ErrClosed)
		must(t, errors.Join(consumer.Close(), c.Close()))
	})
}

func TestConfigurationAppliesToConnectionsWithinTheProcess(t *testing.T) {
	options := configured(t, `<plugins>
		<simpleAuthenticationPlugin><users><authenticationUser username="ann" password="${secret}" groups="g"/></users></simpleAuthenticationPlugin>
		<authorizationPlugin><map><authorizationMap><authorizationEntries>
			<authorizationEntry queue="open" read="g" write="g" admin="g"/>
		</authorizationEntries></authorizationMap></map></authorizationPlugin>
	</plugins><transportConnectors><transportConnector uri="tcp://127.0.0.1:0"/></transportConnectors>`)
	options.Defines, options.Listen = map[string]string{"secret": "sesame"}, []string{}
	b := start(t, options)
	if urls := b.URLs(); len(urls) > 0 {
		t.Errorf("listens at %v", urls)
	}
	_, err := b.Connect(godwit.Login{User: "ann", Password: "guess"})
	wantError(t, err, godwit.ErrDenied)
	c := connect(t, b, godwit.Login{User: "ann", Password: "sesame"})
	c.send("open", "allowed")
	wantError(t, c.Send(t.Context(), "shut", godwit.Message{}), godwit.ErrDenied)
}

func TestStartSaysWhatIsWrong(t *testing.T) {
	used := godwit.Options{Data: t.TempDir()}
	start(t, used)
	for want, options := range map[string]godwit.Options{
		"activemq.xml:1: nonsense": configured(t, "<nonsense/>"),
		"connector 2: uri":         {Listen: []string{"tcp://127.0.0.1:0", "127.0.0.1:0"}},
		"sslContext":               {Listen: []string{"ssl://127.0.0.1:0"}},
		used.Data:                  used,
	} {
		if _, err := godwit.Start(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}

func TestBrokerInMemoryWritesNoFileAndOpensNoPort(t *testing.T) {
	t.Chdir(t.TempDir())
	b := start(t, godwit.Options{})
	connect(t, b, godwit.Login{}).send("q", "body")
	if files, err := os.ReadDir("."); err != nil || len(files) > 0 || len(b.URLs()) > 0 {
		t.Errorf("it has the files %v (%v), and listens at %v", files, err, b.URLs())
	}
}

func BenchmarkSendAndReceive(b *testing.B) {
	c := connect(b, start(b, godwit.Options{}), godwit.Login{})
	consumer, m := c.subscribe("q", godwit.ConsumerOptions{AutoAck: true}), godwit.Message{Body: make([]byte, 1<<10), NonPersistent: true}
	b.ReportAllocs()
	for b.Loop() {
		must(b, c.Send(b.Context(), "q", m))
		_, err := consumer.Receive(b.Context())
		must(b, err)
	}
}
