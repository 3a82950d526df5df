package xmpp

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/transport"
	"github.com/godwit-mq/godwit/internal/xmltree"
)

// refusal is an error that has its own condition, of those that RFC 6120 defines for streams, SASL or stanzas.
type refusal struct{ condition, text string }

func refuse(condition, format string, arguments ...any) error {
	return &refusal{condition, fmt.Sprintf(format, arguments...)}
}

func (r *refusal) Error() string { return r.text }

// conditions has those of other packages' errors.
var conditions = []struct {
	kind           error
	stream, stanza string
}{
	{xmltree.ErrLimit, "policy-violation", ""},
	{xmltree.ErrDoctype, "restricted-xml", ""},
	{transport.ErrSilent, "connection-timeout", ""},
	{transport.ErrStopping, "system-shutdown", ""},
	{failure.ErrStopped, "system-shutdown", "service-unavailable"},
	{failure.ErrTakenOver, "conflict", ""},
	{failure.ErrLimit, "resource-constraint", "resource-constraint"},
	{failure.ErrNoDestination, "", "item-not-found"},
	{security.ErrDenied, "not-authorized", "forbidden"},
	{security.ErrUnavailable, "resource-constraint", "resource-constraint"},
	{destination.ErrInvalid, "", "jid-malformed"},
}

func conditionsOf(err error) (stream, stanza string) {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.condition, r.condition
	}
	for _, c := range conditions {
		if errors.Is(err, c.kind) {
			stream, stanza = c.stream, c.stanza
		}
	}
	return cmp.Or(stream, "undefined-condition"), cmp.Or(stanza, "undefined-condition")
}

// streamEnd ends the stream, with an error unless that is nil.
func streamEnd(err error) (m markup) {
	if err != nil {
		condition, _ := conditionsOf(err)
		m = m.open("stream:error").explain(spaceStreamErrors, condition, err).end("stream:error")
	}
	return m.end("stream:stream")
}

// stanzaError tells what went wrong, and whether trying again can help.
func (m markup) stanzaError(err error) markup {
	_, condition := conditionsOf(err)
	remedy := "cancel"
	switch condition {
	case "forbidden":
		remedy = "auth"
	case "resource-constraint":
		remedy = "wait"
	case "bad-request", "jid-malformed":
		remedy = "modify"
	}
	return m.open("error", "type", remedy).explain(spaceStanzaErrors, condition, err).end("error")
}

func (m markup) explain(space, condition string, err error) markup {
	return m.empty(condition, "xmlns", space).leaf("text", brief(err), "xmlns", space)
}

// brief shortens an error's text, which may quote a client's input.
func brief(err error) string { return fmt.Sprintf("%.500s", err) }
