package wire_test

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	client "github.com/Azure/go-amqp"
	"github.com/google/go-cmp/cmp"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
	openwire "github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

var orders = destination.Name{Kind: destination.Queue, Path: "orders"}

func origin(transformer wire.Transformer) *wire.Origin {
	id := message.ID{Producer: message.ClientID{Connection: "ID:c", Session: 1, Value: 2}, Sequence: 3}
	return &wire.Origin{ID: id, Destination: orders, InTime: 1000, Transformer: transformer}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func accept(m *client.Message, transformer wire.Transformer) *message.Message {
	return must(wire.Accept(must(m.MarshalBinary()), origin(transformer)))
}

// received returns what the outside client makes of a message.
func received(t *testing.T, m *message.Message, redeliveries int32) *client.Message {
	t.Helper()
	var got client.Message
	if err := got.UnmarshalBinary(wire.Sections(must(m.In(wire.Format)), m.Destination, redeliveries)); err != nil {
		t.Fatal(err)
	}
	return &got
}

func same(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
		t.Error(diff)
	}
}

func rich() *client.Message {
	return &client.Message{
		Header:      &client.MessageHeader{Durable: true, Priority: 7, TTL: time.Second, DeliveryCount: 1},
		Annotations: client.Annotations{"x-opt-note": "n", "x-opt-jms-reply-to": int8(1)},
		Properties: &client.MessageProperties{
			MessageID: uint64(9), CorrelationID: []byte{0xAB}, UserID: []byte("amy"), Subject: new("type"), ReplyTo: new("back"),
			ContentType: new("text/plain"), CreationTime: new(time.UnixMilli(500)), GroupID: new("g"), GroupSequence: new(uint32(2)),
		},
		ApplicationProperties: map[string]any{"count": uint8(200)},
		Data:                  [][]byte{[]byte("text")},
		Footer:                client.Annotations{"sum": true},
	}
}

func TestFieldsBecomeHeadersAndProperties(t *testing.T) {
	m := accept(rich(), wire.JMS)
	same(t, message.Header{
		ID: origin(0).ID, Label: "AMQP_ULONG:9", Destination: orders, ReplyTo: destination.Name{Kind: destination.Topic, Path: "back"},
		CorrelationID: "AMQP_BINARY:AB", Type: "type", GroupID: "g", UserID: "amy", Timestamp: 500, Expiration: 2000, InTime: 1000,
		GroupSequence: 2, Redeliveries: 1, Priority: 7, Persistent: true,
	}, m.Header)
	properties := message.Map{
		{Name: "count", Value: int16(200)}, {Name: "JMS_AMQP_ContentType", Value: "text/plain"}, {Name: "JMS_AMQP_MA_x-opt-note", Value: "n"},
		{Name: "JMS_AMQP_FT_sum", Value: true}, {Name: "JMS_AMQP_ORIGINAL_ENCODING", Value: int16(2)},
	}
	same(t, properties, m.Properties())
	for _, property := range properties {
		same(t, message.ValueOf(property.Value), m.Property(property.Name))
	}
}

func TestAMessageComesBackFromAnotherProtocol(t *testing.T) {
	sent := rich()
	got := received(t, must(accept(sent, wire.JMS).In(openwire.Format)), 1)
	same(t, []any{sent.Data, sent.Footer, sent.Header, "n"}, []any{got.Data, got.Footer, got.Header, got.Annotations["x-opt-note"]})
	want := *sent.Properties
	want.MessageID, want.To, want.ReplyTo = got.Properties.MessageID, new("queue://orders"), new("topic://back")
	want.AbsoluteExpiryTime = new(time.UnixMilli(2000))
	same(t, &want, got.Properties)
}

func TestBodiesBecomeJMSTypes(t *testing.T) {
	typed := func(contentType string, data ...[]byte) *client.Message {
		return &client.Message{Properties: &client.MessageProperties{ContentType: &contentType}, Data: data}
	}
	ab := []byte("ab")
	for name, test := range map[string]struct {
		sent *client.Message
		want message.Body
	}{
		"string":      {&client.Message{Value: "ab"}, message.Body{Kind: message.TextBody, Bytes: ab}},
		"json":        {typed("application/geo+json; charset=UTF-8", ab), message.Body{Kind: message.TextBody, Bytes: ab}},
		"latin text":  {typed("text/plain; charset=latin1", ab), message.Body{Kind: message.BytesBody, Bytes: ab}},
		"broken text": {typed("text/plain", []byte{0xFF}), message.Body{Kind: message.BytesBody, Bytes: []byte{0xFF}}},
		"binary":      {&client.Message{Value: ab}, message.Body{Kind: message.BytesBody, Bytes: ab}},
		"no body":     {typed("a/b"), message.Body{Kind: message.BytesBody}},
		"object":      {typed("application/x-java-serialized-object", ab), message.Body{Kind: message.ObjectBody, Bytes: ab}},
		"list":        {&client.Message{Value: []any{"a", int32(1)}}, message.Body{Kind: message.StreamBody, Stream: []any{"a", int32(1)}}},
		"sequence":    {&client.Message{Sequence: [][]any{{"a", 1.5}}}, message.Body{Kind: message.StreamBody, Stream: []any{"a", 1.5}}},
		"map": {
			&client.Message{Value: map[string]any{"k": []any{true}}},
			message.Body{Kind: message.MapBody, Map: message.Map{{Name: "k", Value: []any{true}}}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := accept(test.sent, wire.JMS)
			same(t, test.want, must(m.Body()))
			back := received(t, must(m.In(openwire.Format)), 0)
			same(t, []any{test.sent.Value, test.sent.Data, test.sent.Sequence}, []any{back.Value, back.Data, back.Sequence})
		})
	}
	same(t, ab, must(accept(typed("a/b", ab[:1], ab[1:]), wire.JMS).Body()).Bytes)
}

func TestWhatIsNotConvertedTravelsEncoded(t *testing.T) {
	for transformer, sent := range map[wire.Transformer]*client.Message{
		wire.JMS:    {Value: map[any]any{int32(1): "a key that is no string"}},
		wire.Native: {Value: "native"},
		wire.Raw:    {Value: "raw"},
	} {
		sent.ApplicationProperties = map[string]any{"colour": "red"}
		m := accept(sent, transformer)
		same(t, message.Body{Kind: message.BytesBody, Bytes: must(sent.MarshalBinary())}, must(m.Body()))
		same(t, transformer == wire.Raw, m.Persistent)
		same(t, transformer == wire.Raw, m.Property("colour").Kind == message.Null)
		same(t, sent.Value, received(t, must(m.In(openwire.Format)), 0).Value)
	}
}

func TestRevisingChangesOnlyWhatDiffers(t *testing.T) {
	for _, transformer := range wire.Transformers {
		m, want := accept(rich(), transformer), rich()
		header, properties := m.Header, m.Properties().With("added", int64(1))
		header.Priority, header.OriginalDestination = 2, orders
		revised := must(wire.Format.Parse(must(m.Revise(header, properties)).Wire))
		same(t, header, revised.Header)
		same(t, properties, revised.Properties())
		same(t, int64(1), revised.Property("added").Integer)
		want.Header.Priority, want.Header.DeliveryCount, want.ApplicationProperties["added"] = 2, 5, int64(1)
		want.Properties.CreationTime = received(t, m, m.Redeliveries).Properties.CreationTime
		same(t, want, received(t, revised, 5))
	}
}

func TestBadMessagesAreRefused(t *testing.T) {
	const body = "\x00\x53\x77"
	for name, data := range map[string]string{
		"no section":         "\x40",
		"out of order":       body + "\x40\x00\x53\x70\x45",
		"two bodies":         "\x00\x53\x75\xa0\x00" + body + "\x40",
		"a header of text":   "\x00\x53\x70\xa1\x00",
		"a size too large":   body + "\xb0\xff\xff\xff\xff",
		"a count too large":  body + "\xd0\x00\x00\x00\x04\xff\xff\xff\xff",
		"countless nothings": body + "\xf0\x00\x00\x00\x05\xff\xff\xff\xff\x40",
		"not UTF-8":          body + "\xa1\x01\xff",
		"too deep":           body + strings.Repeat("\x00\x44", 100) + "\x40",
		"a number for a key": "\x00\x53\x74\xc1\x03\x02\x43\x43",
	} {
		if _, err := wire.Accept([]byte(data), origin(wire.JMS)); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
	long := &client.Message{Properties: &client.MessageProperties{Subject: new(strings.Repeat("x", 40_000))}}
	if _, err := wire.Accept(must(long.MarshalBinary()), origin(wire.JMS)); !errors.Is(err, wire.ErrUnportable) {
		t.Errorf("a long subject: %v", err)
	}
}

// FuzzAccept checks that whatever is accepted can be stored, revised, and read on another protocol.
func FuzzAccept(f *testing.F) {
	for _, m := range []*client.Message{rich(), {Value: map[string]any{"a": []string{"b"}, "u": client.UUID{}}}, {Sequence: [][]any{{1}, {2.5}}}} {
		f.Add(must(m.MarshalBinary()), uint8(0))
	}
	f.Fuzz(func(t *testing.T, data []byte, transformer uint8) {
		_, _ = wire.DecodeControl(data) // It only has to return.
		m, err := wire.Accept(data, origin(wire.Transformer(transformer%3)))
		if err != nil {
			return
		}
		stored := must(wire.Format.Parse(m.Wire))
		if stored.Header != m.Header || !bytes.Equal(wire.Sections(stored, orders, m.Redeliveries), data) {
			t.Fatalf("%+v was stored as %+v", m.Header, stored.Header)
		}
		header := m.Header
		header.Destination.Path, header.Expiration = "other", 0
		revised := must(m.Revise(header, m.Properties().With("added", "value")))
		must(wire.Accept(wire.Sections(revised, orders, 9), origin(wire.Raw)))
		must(must(revised.In(openwire.Format)).In(wire.Format))
		must(m.In(openwire.Format))
	})
}

func FuzzParse(f *testing.F) {
	m := accept(rich(), wire.JMS)
	f.Add(m.Wire)
	f.Add(must(m.Revise(m.Header, m.Properties())).Wire)
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := wire.Format.Parse(data); err == nil {
			m.Property("count")
			must(m.Body())
			if revised, err := m.Revise(m.Header, m.Properties()); err != nil || revised.Header != m.Header {
				t.Fatalf("revising %+v: %v", m.Header, err)
			}
		}
	})
}

// FuzzDecode checks that whatever is decoded can be written, and then reads the same.
func FuzzDecode(f *testing.F) {
	failure := &wire.Error{Condition: "amqp:not-found", Description: "why"}
	source := &wire.Terminus{
		Address: "a", Capabilities: []string{"topic", "shared"}, DefaultOutcome: wire.State{Outcome: wire.Modified, Failed: true},
		Filters: wire.Filters{SelectorKey: "s", Selector: "a = 1", NoLocalKey: "n"},
	}
	for _, body := range []wire.Performative{
		nil, &wire.Open{ContainerID: "c", Offered: []string{"x"}}, new(wire.Begin), &wire.Flow{Handle: wire.Some(1), Drain: true},
		&wire.Attach{Name: "n", Source: source, Target: &wire.Terminus{Coordinator: true}},
		&wire.Transfer{Tag: []byte{1}, State: wire.State{Transaction: []byte{2}}},
		&wire.Disposition{State: wire.State{Outcome: wire.Rejected, Error: failure, Transaction: []byte{2}}},
		&wire.Detach{Error: failure}, new(wire.End), new(wire.Close), &wire.SASLInit{Mechanism: "PLAIN", Response: []byte{0}},
	} {
		f.Add(new(wire.Encoder).Append(nil, 1, body))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		size, err := wire.FrameBytes(data, 1<<16)
		if err != nil || size > len(data) {
			return
		}
		frame, err := new(wire.Decoder).Decode(data[:size])
		if err != nil {
			return
		}
		written := new(wire.Encoder).Append(nil, frame.Channel, frame.Body)
		again := must(new(wire.Decoder).Decode(written))
		same(t, written, new(wire.Encoder).Append(nil, again.Channel, again.Body))
	})
}

func BenchmarkAccept(b *testing.B) {
	data, from := must((&client.Message{Data: [][]byte{make([]byte, 1024)}}).MarshalBinary()), origin(wire.JMS)
	b.ReportAllocs()
	for b.Loop() {
		must(wire.Accept(data, from))
	}
}

func TestAWrappedMessageNamesTheUserWhoPassedItOn(t *testing.T) {
	inner := accept(&client.Message{Value: "v", Properties: &client.MessageProperties{UserID: []byte("root")}}, wire.Native)
	content := message.Content{Header: inner.Header, Properties: inner.Properties(), Body: must(inner.Body())}
	content.UserID = "amy"
	same(t, "amy", string(received(t, must(openwire.Format.Compose(content)), 0).Properties.UserID))
}
