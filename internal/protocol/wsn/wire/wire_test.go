package wire

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/xmltree"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func parse(t *testing.T, text []byte) *xmltree.Element {
	t.Helper()
	e, err := xmltree.Parse(bytes.NewReader(text), xmltree.Limits{Bytes: MaxBodyBytes, Depth: 2 * maxDepth, Nodes: 2 * maxNodes})
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return e
}

func TestTopicExpressionsBecomeNames(t *testing.T) {
	for expression, want := range map[string]string{
		"Simple a.>": "a.>", "Simple p:a": "{http://x%2Etest/t}.a", "Simple q:a": "q:a", "Concrete a/b": "a.b", "Full a/*/c | d": "a.*.c,d",
		"Full a//.": "a.>", "Full a//*": "a.*.>", "Full //*": "*.>", "Full p:*": "{http://x%2Etest/t}.*", "Full a/./b": "a.b",
		"Concrete a/*": "", "Concrete a|b": "", "Concrete q:a": "", "Full a/": "", "Full a,b": "", "Simple ": "", "Simple a,queue://b": "",
	} {
		dialect, text, _ := strings.Cut(expression, " ")
		name, _, err := ReadTopics(parse(t, fmt.Appendf(nil, `<t xmlns:p="http://x.test/t" Dialect="%s%s">%s</t>`, dialects, dialect, text)))
		if (err != nil) != (want == "") || err == nil && name.Path != want {
			t.Errorf("%s is %q (%v), and not %q", expression, name.Path, err, want)
		}
	}
}

func TestTerminationTimes(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []struct {
		element       string
		longest, want time.Duration
	}{
		{">P1M2DT3H4M5.5S", 0, 33*day + 3*time.Hour + 4*time.Minute + 5500*time.Millisecond},
		{">2030-01-01T03:00:00+01:00", 0, 2 * time.Hour}, {">2030-01-02T00:00:00", day, day}, {` i:nil="true">`, 0, 0},
		{` i:nil="true">`, day, -1}, {">P2D", day, -1}, {">P", 0, -1}, {">P1DT", 0, -1}, {">P999Y", 0, -1}, {">soon", 0, -1},
	} {
		renew := parse(t, fmt.Appendf(nil, `<Renew xmlns=%q xmlns:i=%q><TerminationTime%s</TerminationTime></Renew>`, Namespace, instance, c.element))
		at, err := ReadTermination(renew, now, c.longest)
		if (err != nil) != (c.want < 0) || c.want == 0 && !at.IsZero() || c.want > 0 && at.Sub(now) != c.want {
			t.Errorf("%v gives %v, %v", c, at, err)
		}
	}
}

// FuzzRequest checks that all that is written for a request is well formed.
func FuzzRequest(f *testing.F) {
	for _, body := range []string{
		`<wsnt:Notify><wsnt:NotificationMessage><wsnt:Topic>wsa:a</wsnt:Topic><wsnt:Message><a xmlns="b">c</a></wsnt:Message></wsnt:NotificationMessage></wsnt:Notify>`,
		`<wsnt:Subscribe><wsnt:ConsumerReference><wsa:Address>a</wsa:Address><wsa:ReferenceParameters><a xmlns:a="b"/></wsa:ReferenceParameters></wsnt:ConsumerReference>` +
			`<wsnt:Filter><wsnt:TopicExpression Dialect="` + dialects + `Full">s:a/*|b//.</wsnt:TopicExpression><wsnt:MessageContent Dialect="` + xpathDialect +
			`">s:a</wsnt:MessageContent></wsnt:Filter><wsnt:InitialTerminationTime>P1DT2S</wsnt:InitialTerminationTime></wsnt:Subscribe>`,
		`<a><wsnt:ConsumerReference><wsa:Address>a</wsa:Address></wsnt:ConsumerReference><wsnt:Filter><xml:a/></wsnt:Filter><wsnt:MaximumNumber>1</wsnt:MaximumNumber></a>`,
	} {
		f.Add(SOAP12.Envelope([]byte(`<wsa:MessageID s:mustUnderstand="1">m</wsa:MessageID>`), []byte(body)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var r Request
		passes := func(err error) bool {
			if fault, ok := errors.AsType[*Fault](err); ok {
				_, envelope := r.Refusal(fault, now)
				parse(t, envelope)
			} else if err != nil {
				t.Fatalf("%v is no fault", err)
			}
			return err == nil
		}
		if !passes(r.Read(data)) {
			return
		}
		if s, err := r.Subscription(); passes(err) {
			parse(t, bytes.Join(s.Push(Notification{Payload: []byte("<a/>")}), nil))
		}
		if at, err := ReadTermination(r.Operation, now, 0); passes(err) {
			parse(t, SOAP11.Envelope(nil, Renewed(now, at)))
		}
		_, err := r.MaximumNumber(1)
		passes(err)
		for _, child := range r.Operation.Children {
			if n, err := ReadNotification(child); passes(err) {
				parse(t, Notify(n))
			}
		}
	})
}

// FuzzMessage checks that any body on any topic makes a notification, which is the same when it has been stored.
func FuzzMessage(f *testing.F) {
	f.Add("{urn:a%2Eb}.c", []byte(`<?xml version="1.0"?><a xmlns:wsnt="b">&lt;<wsnt:c/></a>`))
	f.Add("a.b", []byte("a < b"))
	f.Fuzz(func(t *testing.T, topic string, body []byte) {
		n, err := FromBody(message.Body{Kind: message.TextBody, Bytes: body})
		if err != nil {
			t.Fatal(err)
		}
		n.Topic = AppendTopic(nil, destination.Name{Kind: destination.Topic, Path: topic}, Concrete)
		stored := parse(t, Notify(n)).Children[0].Child(Namespace, "Message").Children[0]
		if payload := parse(t, n.Payload); stored.Space != payload.Space || stored.Text != payload.Text {
			t.Errorf("%q has become %q", n.Payload, stored.Append(nil))
		}
	})
}
