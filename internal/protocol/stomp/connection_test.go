package stomp_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/stomp"
	"github.com/godwit-mq/godwit/internal/server"
)

func TestTheHighestSharedVersionWins(t *testing.T) {
	f := start(t)
	for accepted, want := range map[string]string{"": "1.0", "1.1,1.0": "1.1", "1.0, 1.2,2.0": "1.2"} {
		answer := f.dial().Connect("accept-version:"+accepted, "client-id:a:"+want, "heart-beat:0,70000")
		if answer.Get("version") != want || answer.Get("session") != "a:"+want || answer.Get("heart-beat") != "70000,0" {
			t.Errorf("%q got %q", accepted, *answer)
		}
	}
	c := f.dial()
	f.expectEnd(c, c.Connect("accept-version:2.0"), "supported versions")
}

func TestAClientIdIsFreeOnceItsDisconnectHasAReceipt(t *testing.T) {
	f := start(t)
	first, second := f.connect("client-id:a"), f.dial()
	f.expectEnd(second, second.Connect("client-id:a"), "already connected")
	first.Do("DISCONNECT", "")
	f.connect("client-id:a")
}

func TestAConnectorMayLetAClientIdBeStolen(t *testing.T) {
	f := start(t, func(o *server.Options) { o.Connectors[0].STOMP.AllowLinkStealing = true })
	first := f.connect("client-id:a")
	if f.connect("client-id:a"); first.Next() != nil {
		t.Error("the first connection is still open")
	}
}

func TestOrdinaryErrorsLeaveTheConnectionOpen(t *testing.T) {
	f := start(t)
	c := f.connect()
	c.Do("SUBSCRIBE", "", orders, "id:1")
	for frame, words := range map[string]string{
		"SEND":                                                     "without the header destination",
		"SEND destination:/queue/":                                 "invalid destination",
		"SEND destination:/queue/?b=c":                             "invalid destination",
		"SEND destination:a priority:high":                         "priority",
		"SEND destination:a transaction:t":                         "invalid transaction",
		"SEND destination:a amq-msg-type:x":                        "unsupported message type",
		"SEND destination:/remote-temp-queue/ID:gone:1":            "does not exist",
		"SUBSCRIBE destination:a":                                  "without the header id",
		"SUBSCRIBE destination:a id:2 ack:never":                   "ack mode",
		"SUBSCRIBE destination:a id:2 selector:a=":                 "invalid selector",
		"SUBSCRIBE destination:a id:2 activemq.prefetchSize:0":     "at least 1",
		"SUBSCRIBE destination:a id:2 activemq.subscriptionName:d": "durably",
		"SUBSCRIBE destination:/topic/a id:2 browser:true":         "only for queues",
		"UNSUBSCRIBE id:2":                                         "no subscription", "ACK id:1-1": "unexpected ACK", "NACK": "without the header id",
		"BEGIN": "without the header transaction", "COMMIT": "without the header transaction", "STOMP": "already connected",
	} {
		parts := strings.Fields(frame)
		f.refused(c.Try(parts[0], "", parts[1:]...), words)
	}
	f.refused(c.Try("SEND", "", orders+strings.Repeat("s", 4096)), "at most 4096 bytes")
	c.Post("SEND", "still here", orders)
	c.Expect("still here")
}

func TestBadFramingEndsTheConnectionWithAnError(t *testing.T) {
	f := start(t, func(o *server.Options) { o.Connectors[0].STOMP.MaxFrameBytes = 200_000 })
	for frame, words := range map[string]string{
		"FLY\n\n\x00": "unknown STOMP action", "SEND\ncontent-length:1\n\nab\x00": "no trailing NUL",
		"SEND\ncontent-length:300000\n\n": "maxFrameSize", "SEND\n\n" + strings.Repeat("a", 2<<20): "maxFrameSize",
	} {
		c := f.connect()
		c.Raw(frame)
		f.expectEnd(c, c.Next(), words)
	}
	for frame, words := range map[string]string{
		"SEND\n\n\x00": "not connected", "CONNECT\nheart-beat:1\n\n\x00": "two numbers", "CONNECT\n\n" + strings.Repeat("a", 100_000): "larger than",
		"AMQP\x03\x01\x00\x00": "speaks AMQP", "\x00\x00\x00\x10\x01ActiveMQ": "speaks OpenWire", "hello\n": "does not speak STOMP",
	} {
		c := f.dial()
		c.Raw(frame)
		f.expectEnd(c, c.Next(), words)
	}
}

func TestAClientThatDoesNotLogInIsDropped(t *testing.T) {
	f := start(t, func(o *server.Options) { o.Connectors[0].STOMP.ConnectTimeout = time.Millisecond })
	if answer := f.dial().Next(); answer != nil {
		t.Errorf("got %q", *answer)
	}
}

func TestHeartBeatsAreSentAndExpected(t *testing.T) {
	f := start(t, func(o *server.Options) {
		o.Connectors[0].STOMP.DefaultHeartBeat = stomp.HeartBeat{Sends: 50 * time.Millisecond}
	})
	beats := make([]byte, 4)
	_, err := io.ReadFull(f.connect("heart-beat:0,20").Socket, beats)
	if f.must(err); string(beats) != "\n\n\n\n" {
		t.Errorf("got %q", beats)
	}
	if answer := f.connect().Next(); answer != nil {
		t.Errorf("a silent client got %q", *answer)
	}
}
