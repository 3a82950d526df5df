package messagetest_test

import (
	"reflect"
	"testing"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/message/messagetest"
)

var content = message.Content{
	Header: message.Header{Destination: destination.Name{Kind: destination.Queue, Path: "a"}, Priority: 7, Persistent: true},
	Properties: message.Map{
		{Name: "null"}, {Name: "bool", Value: true}, {Name: "byte", Value: int8(-1)}, {Name: "float", Value: float32(1.5)},
		{Name: "string", Value: "x"}, {Name: "char", Value: message.Char('c')}, {Name: "bytes", Value: []byte{1}},
		{Name: "list", Value: []any{int64(1), nil, message.Map{{Name: "inner", Value: 2.5}}}},
	},
	Body: message.Body{Kind: message.TextBody, Bytes: []byte("hello")},
}

func requireContent(t *testing.T, m *message.Message, want message.Content) {
	t.Helper()
	body, err := m.Body()
	if got := (message.Content{Header: m.Header, Properties: m.Properties(), Body: body}); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v; want %+v", got, err, want)
	}
	for _, entry := range want.Properties.With("absent", nil) {
		if got := m.Property(entry.Name); got != message.ValueOf(entry.Value) {
			t.Errorf("%s is %+v; want %v", entry.Name, got, entry.Value)
		}
	}
}

func TestParseReadsBackTheWire(t *testing.T) {
	for _, want := range []message.Content{content, {}} {
		m, err := messagetest.Format.Parse(messagetest.New(want).Wire)
		if err != nil {
			t.Fatal(err)
		}
		requireContent(t, m, want)
	}
}

func TestParseRefusesATruncatedWire(t *testing.T) {
	wire := messagetest.New(content).Wire
	for length := range wire {
		if _, err := messagetest.Format.Parse(wire[:length]); err == nil {
			t.Fatalf("accepted %d bytes of %d", length, len(wire))
		}
	}
}

func TestReviseKeepsTheBody(t *testing.T) {
	want := message.Content{Header: message.Header{Type: "new"}, Properties: message.Map{{Name: "a", Value: "b"}}, Body: content.Body}
	m, err := messagetest.New(content).Revise(want.Header, want.Properties)
	if err != nil {
		t.Fatal(err)
	}
	requireContent(t, m, want)
}
