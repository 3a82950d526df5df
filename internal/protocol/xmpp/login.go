package xmpp

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/xmltree"
)

// maxAttempts is how often a client may try to log in on one connection.
const maxAttempts = 3

// negotiate takes a client through TLS, SASL and the binding of a resource. Each has a stream of its own.
func (l *link) negotiate() error {
	defer l.conn.CloseAfter(l.options.ConnectTimeout, adapter.ErrNoLogin)()
	config, err := l.options.TLS()
	if config != nil {
		err = l.startTLS(config)
	}
	if err != nil {
		return err
	}
	login, err := l.authenticate()
	if err != nil {
		return err
	}
	return l.bind(login)
}

// openStream reads the start of a stream, and answers it. Nothing is kept of an earlier one.
func (l *link) openStream(features markup) error {
	l.greeted = false
	l.reader = xmltree.NewReader(&l.input, xmltree.Limits{Bytes: int(min(l.options.MaxStanzaBytes, strangerBytes)), Depth: maxDepth, Nodes: maxNodes})
	if err := l.input.awaitTag(); err != nil {
		return err
	}
	root, err := l.reader.Open()
	if err != nil {
		return l.input.blame(err)
	}
	domain := cmp.Or(root.Attribute("to"), "localhost")
	switch {
	case !root.Is(spaceStream, "stream") || root.Namespaces()[""] != spaceClient:
		return refuse("invalid-namespace", "only streams of %s are served", spaceClient)
	case !strings.HasPrefix(root.Attribute("version"), "1."):
		return refuse("unsupported-version", "only version 1.0 of XMPP is served")
	case !isResource(domain) || strings.ContainsAny(domain, "@/ "):
		return refuse("host-unknown", "%.80q is no domain", domain)
	}
	l.domain = domain
	l.greet()
	l.say(markup{}.open("stream:features").add(features).end("stream:features"))
	return nil
}

func (l *link) greet() {
	l.greeted = true
	l.say(markup("<?xml version='1.0'?>").open("stream:stream",
		"xmlns", spaceClient, "xmlns:stream", spaceStream, "from", l.domain, "id", rand.Text(), "version", "1.0", "xml:lang", "en"))
}

func (l *link) startTLS(config *tls.Config) error {
	if err := l.openStream(markup{}.open("starttls", "xmlns", spaceTLS).empty("required").end("starttls")); err != nil {
		return err
	}
	request, err := l.next()
	if err != nil {
		return err
	}
	if !request.Is(spaceTLS, "starttls") {
		return refuse("policy-violation", "the broker has a key store, so STARTTLS must come first")
	}
	l.input.skipSpace()
	if len(l.input.rest) > 0 {
		return refuse("policy-violation", "the client went on after STARTTLS without waiting for the handshake")
	}
	l.say(markup{}.empty("proceed", "xmlns", spaceTLS))
	l.turn.Finish()
	if err := l.conn.StartTLS(config); err != nil {
		return fmt.Errorf("the TLS handshake: %w", err)
	}
	return nil
}

func (l *link) authenticate() (*broker.Login, error) {
	// The certificate comes first, because clients take the first mechanism that they can.
	mechanisms := []string{"PLAIN"}
	if l.conn.Certificates() != nil {
		mechanisms = []string{"EXTERNAL", "PLAIN"}
	}
	if l.broker.IsOpen(l.conn.IsTLS()) {
		mechanisms = append(mechanisms, "ANONYMOUS")
	}
	offer := markup{}.open("mechanisms", "xmlns", spaceSASL)
	for _, mechanism := range mechanisms {
		offer = offer.leaf("mechanism", mechanism)
	}
	if err := l.openStream(offer.end("mechanisms")); err != nil {
		return nil, err
	}
	for range maxAttempts {
		mechanism, response, err := l.readAttempt()
		if err != nil {
			return nil, err
		}
		var login *broker.Login
		switch {
		case response.Local == "abort":
			err = refuse("aborted", "the client gave up")
		case !slices.Contains(mechanisms, mechanism):
			err = refuse("invalid-mechanism", "the mechanisms are %s", strings.Join(mechanisms, ", "))
		default:
			login, err = l.check(mechanism, response.Text)
		}
		if err == nil {
			l.say(markup{}.empty("success", "xmlns", spaceSASL))
			return login, nil
		}
		condition, _ := conditionsOf(err)
		l.say(markup{}.open("failure", "xmlns", spaceSASL).empty(condition).leaf("text", brief(err)).end("failure"))
	}
	return nil, refuse("policy-violation", "the login has failed %d times", maxAttempts)
}

// readAttempt returns the element that has the client's credentials, or that gives up.
func (l *link) readAttempt() (mechanism string, response *xmltree.Element, err error) {
	if response, err = l.next(); err != nil {
		return "", nil, err
	}
	expected := "auth"
	mechanism = response.Attribute("mechanism")
	if response.Is(spaceSASL, expected) && mechanism == "PLAIN" && response.Text == "" {
		l.say(markup{}.empty("challenge", "xmlns", spaceSASL))
		expected = "response"
		response, err = l.next()
	}
	if err == nil && !response.Is(spaceSASL, expected) && !response.Is(spaceSASL, "abort") {
		err = refuse("not-authorized", "log in with SASL first")
	}
	return mechanism, response, err
}

func (l *link) check(mechanism, response string) (*broker.Login, error) {
	var user, password string
	if mechanism == "PLAIN" {
		plain, err := base64.StdEncoding.DecodeString(strings.TrimSpace(response))
		if err != nil {
			return nil, refuse("incorrect-encoding", "the response is not Base64")
		}
		parts := strings.Split(string(plain), "\x00")
		if len(parts) != 3 || len(escape(parts[1])) > maxPartBytes {
			return nil, refuse("malformed-request", "the response is not that of PLAIN")
		}
		user, password = parts[1], parts[2]
		if as := parts[0]; as != "" && as != user && as != user+"@"+l.domain {
			return nil, refuse("invalid-authzid", "nobody may act as another user")
		}
	}
	login := new(adapter.Login(l.conn, user, password, l.options.AllowLinkStealing))
	login.ID = l.id
	err := l.broker.Authenticate(&l.turn, login)
	if errors.Is(err, security.ErrUnavailable) {
		return nil, refuse("temporary-auth-failure", "%v", err)
	}
	return login, err
}

// bind connects to the broker, with the client's address as its client id.
func (l *link) bind(login *broker.Login) error {
	features := markup{}.empty("bind", "xmlns", spaceBind).open("session", "xmlns", spaceSession).empty("optional").end("session")
	if err := l.openStream(features); err != nil {
		return err
	}
	request, err := l.next()
	if err != nil {
		return err
	}
	wish := request.Child(spaceBind, "bind")
	if !request.Is(spaceClient, "iq") || request.Attribute("type") != "set" || wish == nil {
		return refuse("not-authorized", "bind a resource first")
	}
	l.account = cmp.Or(escape(login.User), strings.ToLower(rand.Text())) + "@" + l.domain
	// A resource that is not valid, or is in use, gives way to one that is made up.
	for _, resource := range []string{wish.ChildText(spaceBind, "resource"), rand.Text()} {
		if !isResource(resource) {
			continue
		}
		login.ClientID = l.account + "/" + resource
		if l.connection, err = l.broker.Connect(&l.turn, *login, l); !errors.Is(err, failure.ErrClientID) {
			break
		}
	}
	if err != nil {
		return err
	}
	l.answer(&l.turn, envelopeOf(request), "result", markup{}.open("bind", "xmlns", spaceBind).leaf("jid", login.ClientID).end("bind"))
	l.address = login.ClientID
	return nil
}
