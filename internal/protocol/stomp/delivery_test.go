package stomp_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/server"
)

func TestEachVersionAcknowledgesCumulativelyOrOneByOne(t *testing.T) {
	f := start(t)
	for version, id := range map[string]string{"1.0": "no-id:", "1.1": "id:1", "1.2": "id:1"} {
		for mode, left := range map[string][]string{"client": {"c"}, "client-individual": {"a", "c"}} {
			f.send("a", "b", "c")
			c := f.connect("accept-version:" + version)
			c.Do("SUBSCRIBE", "", orders, id, "ack:"+mode)
			c.Expect("a")
			b := c.Expect("b")
			c.Do("ACK", "", naming(b)...)
			f.refused(c.Try("ACK", "", naming(b)...), "unexpected ACK")
			c.Do("UNSUBSCRIBE", "", orders, id)
			f.expectLeft(left...)
		}
	}
}

func TestThePrefetchHoldsAndWhatIsUnacknowledgedComesAgain(t *testing.T) {
	f := start(t)
	f.send("a", "b")
	first, second := f.connect(), f.connect()
	first.Post("SUBSCRIBE", "", orders, "id:1", "ack:client", "activemq.prefetchSize:1", "receipt:first")
	if answer := first.Next(); answer.Command != "RECEIPT" {
		t.Errorf("%q came before the receipt", *answer)
	}
	first.Expect("a", "redelivered:")
	second.Do("SUBSCRIBE", "", orders, "id:1")
	second.Expect("b")
	f.must(first.Socket.Close())
	second.Expect("a", "redelivered:true")
}

func TestNackDeadLettersOneMessage(t *testing.T) {
	f := start(t)
	c := f.connect()
	c.Do("SUBSCRIBE", "", orders, "id:1", "ack:client")
	c.Do("SEND", "a", orders)
	c.Do("SEND", "b", orders)
	c.Expect("a")
	c.Do("NACK", "", naming(c.Expect("b"))...)
	c.Do("SUBSCRIBE", "", "destination:/queue/ActiveMQ.DLQ", "id:2")
	c.Expect("b", "original-destination:/queue/orders")
	c.Do("DISCONNECT", "")
	f.expectLeft("a")
	f.refused(f.connect("accept-version:1.0").Try("NACK", "", "message-id:1"), "1.1")
}

func TestTransactionsInterleaveAndEndWithTheConnection(t *testing.T) {
	f := start(t)
	c := f.connect()
	for _, name := range []string{"committed", "aborted", "doomed", "open"} {
		c.Do("BEGIN", "", "transaction:"+name)
		c.Do("SEND", name, orders, "transaction:"+name)
	}
	f.refused(c.Try("BEGIN", "", "transaction:open"), "already started")
	f.refused(c.Try("SEND", "", "transaction:doomed"), "destination")
	f.refused(c.Try("COMMIT", "", "transaction:doomed"), "rolled back")
	c.Do("ABORT", "", "transaction:aborted")
	c.Do("COMMIT", "", "transaction:committed")
	c.Do("DISCONNECT", "")
	f.expectLeft("committed")
}

func TestAnAbortUndoesAcksAndNacksButResendsNothing(t *testing.T) {
	f := start(t)
	f.send("a", "b", "c", "d")
	c := f.connect()
	c.Do("SUBSCRIBE", "", orders, "id:1", "ack:client")
	_, second, third, fourth := c.Expect("a"), c.Expect("b"), c.Expect("c"), c.Expect("d")
	c.Do("BEGIN", "", "transaction:t")
	c.Do("NACK", "", naming(third, "transaction:t")...)
	c.Do("ACK", "", naming(fourth, "transaction:t")...)
	c.Do("ABORT", "", "transaction:t")
	c.Do("BEGIN", "", "transaction:t")
	c.Do("ACK", "", naming(second, "transaction:t")...)
	c.Do("NACK", "", naming(fourth, "transaction:t")...)
	c.Do("COMMIT", "", "transaction:t")
	c.Do("SUBSCRIBE", "", "destination:/queue/ActiveMQ.DLQ", "id:2")
	c.Expect("d", "subscription:2")
	c.Do("DISCONNECT", "")
	f.expectLeft("c")
}

func TestACommitThatRollsBackUndoesItsNacks(t *testing.T) {
	f := start(t)
	f.send("a")
	c := f.connect()
	c.Do("SUBSCRIBE", "", orders, "id:1", "ack:client")
	c.Do("BEGIN", "", "transaction:t")
	c.Do("NACK", "", naming(c.Expect("a"), "transaction:t")...)
	f.refused(c.Try("SEND", "", "transaction:t"), "destination")
	f.refused(c.Try("COMMIT", "", "transaction:t"), "rolled back")
	c.Do("DISCONNECT", "")
	f.expectLeft("a")
}

func TestADurableSubscriptionSurvivesARestartUntilItIsDeleted(t *testing.T) {
	const durable = "activemq.subscriptionName:d"
	f := start(t)
	c := f.connect("client-id:a")
	c.Do("SUBSCRIBE", "", prices, "id:1", durable)
	f.refused(c.Try("UNSUBSCRIBE", "", "id:1", durable), "in use")
	c.Do("UNSUBSCRIBE", "", "id:1")
	c.Do("SEND", "kept", prices, "persistent:true")
	f.stop()
	f.run()
	c = f.connect("client-id:a")
	c.Do("SUBSCRIBE", "", prices, "id:1", durable)
	c.Expect("kept")
	c.Do("UNSUBSCRIBE", "", "id:1")
	c.Do("UNSUBSCRIBE", "", "id:1", durable)
	c.Do("SEND", "lost", prices, "persistent:true")
	c.Do("SUBSCRIBE", "", prices, "id:1", durable)
	c.Do("SEND", "marker", prices, "persistent:true")
	c.Expect("marker")
}

func TestABrowserShowsTheQueueAndLeavesIt(t *testing.T) {
	f := start(t)
	c := f.connect()
	for _, name := range []string{orders, "destination:/queue/none.>"} {
		c.Do("SUBSCRIBE", "", name, "id:1", "browser:true")
		c.Expect("", "browser:end", "subscription:1", name)
		c.Do("UNSUBSCRIBE", "", "id:1")
	}
	f.send("a", "b", "c")
	c.Do("SUBSCRIBE", "", orders, "id:1", "browser:true", "activemq.prefetchSize:1")
	for _, body := range []string{"a", "b", "c"} {
		c.Expect(body, "browser:")
	}
	c.Expect("", "browser:end")
	f.expectLeft("a", "b", "c")
}

func TestAutoSubscriptionsThatComeAndGoGetEachMessageOnce(t *testing.T) {
	const count = 3000
	f := start(t)
	sender, c := f.connect(), f.connect()
	padding := strings.Repeat("x", 1000)
	go func() {
		for i := range count {
			sender.Post("SEND", padding, orders, "n:"+strconv.Itoa(i), "persistent:"+strconv.FormatBool(i%2 == 0))
		}
	}()
	for i := range count {
		if i%50 == 0 {
			c.Do("SUBSCRIBE", "", orders, "id:1", "activemq.prefetchSize:10")
		}
		if c.Expect(padding, "n:"+strconv.Itoa(i), "redelivered:"); t.Failed() {
			return
		}
		if i%50 == 49 {
			c.Do("UNSUBSCRIBE", "", "id:1")
		}
	}
	f.expectLeft()
}

func TestTheReceiptOfADisconnectWaitsForSendsThatALimitHolds(t *testing.T) {
	f := start(t, func(o *server.Options) {
		o.Broker.DefaultPolicy.MemoryBytes, o.Broker.DefaultPolicy.InMemory = 4096, policy.Cursors{Queue: true}
	})
	sender, receiver := f.connect(), f.connect()
	body := strings.Repeat("x", 4096)
	sender.Do("SEND", body, orders)
	sender.Post("SEND", body, orders, "receipt:held")
	sender.Do("SEND", "goes past", prices)
	sender.Post("DISCONNECT", "", "receipt:bye")
	receiver.Do("SUBSCRIBE", "", orders, "id:1")
	for _, receipt := range []string{"held", "bye"} {
		if receiver.Expect(body); sender.Next().Get("receipt-id") != receipt {
			t.Errorf("the receipt %q is out of turn", receipt)
		}
	}
}

func TestAnAckFindsItsMessageWhateverIdAnAMQPSenderGaveIt(t *testing.T) {
	f := start(t, func(o *server.Options) { o.Connectors[0].Scheme = "auto" })
	conn, err := amqp.Dial(t.Context(), strings.Replace(f.server.URLs()[0], "auto", "amqp", 1), &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
	f.must(err)
	defer func() { f.must(conn.Close()) }()
	session, err := conn.NewSession(t.Context(), nil)
	f.must(err)
	sender, err := session.NewSender(t.Context(), "orders", nil)
	f.must(err)
	for _, version := range []string{"1.0", "1.1"} {
		c := f.connect("accept-version:" + version)
		c.Do("SUBSCRIBE", "", orders, "id:1", "ack:client-individual")
		for i, id := range []string{"same", "same", "padded ", "two\nlines", "nul\x00", strings.Repeat("long", 4000)} {
			body := strconv.Itoa(i)
			f.must(sender.Send(t.Context(), &amqp.Message{Value: body, Properties: &amqp.MessageProperties{MessageID: id}}, nil))
			if i == 0 {
				c.Expect(body, "message-id:ID:same")
			} else {
				c.Do("ACK", "", naming(c.Expect(body))...)
			}
		}
		c.Do("DISCONNECT", "")
		f.expectLeft("0")
	}
}
