package message_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/message/messagetest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

const head = "head:"

// framed returns content whose body is the end of a frame.
func framed(body string) (*message.Content, []byte) {
	frame := []byte(head + body)
	return &message.Content{
		Header:     message.Header{CorrelationID: "for " + body[:1], Priority: 7},
		Properties: message.Map{{Name: "colour", Value: "red"}},
		Body:       message.Body{Kind: message.TextBody, Bytes: frame[len(head):]},
	}, frame
}

func draftOf(content *message.Content, frame []byte) *message.Message {
	return testkit.Must(message.Draft(messagetest.Format, content, frame))
}

func wantContent(t *testing.T, what string, m *message.Message, body string) {
	t.Helper()
	want, frame := framed(body)
	got := &message.Content{Header: m.Header, Properties: m.Properties(), Body: testkit.Must(m.Body())}
	if !reflect.DeepEqual(got, want) || m.Property("colour").String != "red" || m.SentBytes() != int64(len(frame)) {
		t.Errorf("%s: got %+v of %d bytes, want %+v of %d", what, got, m.SentBytes(), want, len(frame))
	}
}

func TestOnlySmallContentThatAsksNothingOfTheBrokerIsDrafted(t *testing.T) {
	property := func(name string) func(*message.Content) {
		return func(c *message.Content) { c.Properties = c.Properties.With(name, "1") }
	}
	for name, edit := range map[string]func(*message.Content){
		"persistent":      func(c *message.Content) { c.Persistent = true },
		"scheduled":       property("AMQ_SCHEDULED_DELAY"),
		"retained":        property("ActiveMQ.Retain"),
		"many properties": func(c *message.Content) { c.Properties = slices.Repeat(c.Properties, 17) },
		"a bad reply-to":  func(c *message.Content) { c.ReplyTo = destination.Name{Kind: destination.Topic, Path: "queue://"} },
		"no body":         func(c *message.Content) { c.Body.Bytes = nil },
		"a changed body":  func(c *message.Content) { c.Body.Bytes = slices.Clone(c.Body.Bytes) },
		"a trailer":       func(c *message.Content) { c.Body.Bytes = c.Body.Bytes[:2] },
	} {
		content, frame := framed("body")
		edit(content)
		if m := draftOf(content, frame); m.IsDraft() || m.SentBytes() != int64(len(frame)) {
			t.Errorf("%s: draft %v, of %d bytes", name, m.IsDraft(), m.SentBytes())
		}
	}
	if draftOf(framed(strings.Repeat("x", 16<<10))).IsDraft() {
		t.Error("a large frame was drafted")
	}
}

func TestWhatIsKeptOfADraftOutlastsItAndItsFrame(t *testing.T) {
	content, frame := framed("first")
	draft := draftOf(content, frame)
	wantContent(t, "the draft", draft, "first")
	lasting, copied := testkit.Must(draft.Lasting()), draft.Copy()
	if !draft.IsDraft() || !copied.IsDraft() || lasting.IsDraft() {
		t.Errorf("drafts: the original %v, its copy %v, its encoding %v", draft.IsDraft(), copied.IsDraft(), lasting.IsDraft())
	}
	draft.Recycle()
	clear(frame)
	for _, body := range []string{"a longer one", "b", "second"} {
		next := draftOf(framed(body))
		nextCopy := next.Copy()
		next.Recycle()
		wantContent(t, "a copy in recycled room", nextCopy, body)
		nextCopy.Recycle()
	}
	wantContent(t, "the copy", copied, "first")
	wantContent(t, "the encoding", lasting, "first")
}

func TestAnEncodedMessageIsNeitherCopiedNorRecycled(t *testing.T) {
	m := testkit.Must(draftOf(framed("body")).Lasting())
	m.Recycle()
	if m.Copy() != m || testkit.Must(m.Lasting()) != m {
		t.Error("it was copied")
	}
	wantContent(t, "the message", m, "body")
}
