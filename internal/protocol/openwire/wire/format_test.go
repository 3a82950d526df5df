package wire

import (
	"bytes"
	"compress/zlib"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

var bodies = []message.Body{
	{Kind: message.NoBody},
	{Kind: message.TextBody, Bytes: []byte("é\x00😀")},
	{Kind: message.BytesBody, Bytes: []byte{0, 255}},
	{Kind: message.ObjectBody, Bytes: []byte{0xAC, 0xED}},
	{Kind: message.MapBody, Map: everyKind},
	{Kind: message.StreamBody, Stream: []any{nil, true, int16(1), "s", []byte{2}}},
}

func TestModifiedUTF8(t *testing.T) {
	for text, java := range map[string]string{
		"": "", "plain, and longer than a word": "plain, and longer than a word", "é€": "é€", "1234567\x008": "1234567\xC0\x808",
		"a😀": "a\xED\xA0\xBD\xED\xB8\x80", "lone \xED\xA0\xBD": "lone \xED\xA0\xBD", "\U0010FFFF": "\xED\xAF\xBF\xED\xBF\xBF",
	} {
		if string(toJava(text)) != java || fromJava([]byte(java)) != text || !javaCanRead([]byte(java)) {
			t.Errorf("%q becomes %q, and comes back as %q", text, toJava(text), fromJava([]byte(java)))
		}
	}
	// Java reads the last three as "?", "A" and ".", so the broker would not see the name that its clients see.
	for _, bad := range []string{"😀", "\x80", "\xC3", "\xE2\x82", "\xC3a", "\xFF", "\xC0\xBF", "\xC1\x81", "\xE0\x80\xAE"} {
		if javaCanRead([]byte(bad)) {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func deflated(e *Envelope) *message.Message {
	var packed bytes.Buffer
	if e.Type == typeBytesMessage {
		packed.WriteString("\x7f\xff\xff\xff") // A length that is a lie.
	}
	writer := must(zlib.NewWriterLevel(&packed, zlib.BestSpeed))
	must(writer.Write(e.Content))
	must(0, writer.Close())
	e.Content, e.Compressed = packed.Bytes(), true
	return must(e.Encode())
}

func TestBodiesAndPropertiesComeBackAsComposed(t *testing.T) {
	for _, body := range bodies {
		m := must(Format.Compose(message.Content{Header: header, Properties: everyKind, Body: body}))
		for _, m := range []*message.Message{m, deflated(envelopeOf(m))} {
			if got, err := m.Body(); err != nil || !reflect.DeepEqual(got, body) {
				t.Errorf("%+v came back as %+v: %v", body, got, err)
			}
		}
		if m.Header != header || !reflect.DeepEqual(m.Properties(), everyKind) {
			t.Errorf("the header is %+v, and the properties are %v", m.Header, m.Properties())
		}
		for _, entry := range everyKind.With("absent", nil) {
			if got := m.Property(entry.Name); got != message.ValueOf(entry.Value) {
				t.Errorf("%s is %+v", entry.Name, got)
			}
		}
	}
}

func TestBadBodiesAreErrors(t *testing.T) {
	for name, m := range map[string]*message.Message{
		"a bomb":             deflated(&Envelope{Header: header, Type: typeBytesMessage, Content: make([]byte, maxInflatedBytes+1)}),
		"a bomb of nulls":    deflated(&Envelope{Header: header, Type: typeStreamMessage, Content: make([]byte, 1<<20)}),
		"not zlib":           must((&Envelope{Header: header, Type: typeTextMessage, Content: []byte("text"), Compressed: true}).Encode()),
		"a text that is cut": must((&Envelope{Header: header, Type: typeTextMessage, Content: []byte("\x7f\xff\xff\xffa")}).Encode()),
		"a map that is cut":  must((&Envelope{Header: header, Type: typeMapMessage, Content: []byte("\x7f\xff\xff\xff")}).Encode()),
	} {
		if _, err := m.Body(); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestReviseKeepsTheBodyAndLeavesTheTransaction(t *testing.T) {
	m := deflated(&Envelope{Header: header, Type: typeBytesMessage, Content: []byte("body"), Transaction: localTx, TextID: "text"})
	changed := header
	changed.Destination, changed.OriginalDestination, changed.UserID = replies, orders, "é"
	for _, textID := range []string{"text", ""} {
		revised := must(m.Revise(changed, everyKind))
		e := envelopeOf(revised)
		if revised.Header != changed || !reflect.DeepEqual(revised.Properties(), everyKind) || string(must(revised.Body()).Bytes) != "body" ||
			!e.Compressed || !e.Transaction.IsZero() || e.OriginalTransaction != localTx || e.TextID != textID {
			t.Errorf("got %+v", e)
		}
		changed.ID.Sequence++
	}
}

func TestComposeCarriesTheSubjectsOfAdvisories(t *testing.T) {
	for subject, typ := range map[any]byte{
		info.Connection{ID: "c"}: typeConnectionInfo, info.Consumer{ID: someID}: typeConsumerInfo, info.Producer{ID: someID}: typeProducerInfo,
		info.Destination{Name: orders}: typeDestinationInfo, info.Unsubscribed{ClientID: "c"}: typeRemoveSubscriptionInfo,
		info.ConnectionClosed("c"): typeRemoveInfo, info.ConsumerClosed(someID): typeRemoveInfo, info.ProducerClosed(someID): typeRemoveInfo,
		must(Format.Compose(message.Content{Header: header})): typeMessage,
	} {
		if got := envelopeOf(must(Format.Compose(message.Content{Header: header, Subject: subject}))).Subject; got.code() != typ {
			t.Errorf("%T became %T", subject, got)
		}
	}
}

func TestComposeRefusesWhatClientsCouldNotRead(t *testing.T) {
	for name, spoil := range map[string]func(*message.Content){
		"no id":             func(c *message.Content) { c.ID = message.ID{} },
		"a name's options":  func(c *message.Content) { c.ReplyTo = orders; c.ReplyTo.Path = "a?b" },
		"a long header":     func(c *message.Content) { c.Type = strings.Repeat("x", 1<<16) },
		"an invalid string": func(c *message.Content) { c.Type = "\xff" },
		"a foreign value":   func(c *message.Content) { c.Properties = message.Map{{Name: "n", Value: uint(1)}} },
		"a foreign subject": func(c *message.Content) { c.Subject = 1 },
	} {
		content := message.Content{Header: header}
		spoil(&content)
		if _, err := Format.Compose(content); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}
