package xmpp_test

import (
	"crypto/tls"
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/xmpp"
	"github.com/godwit-mq/godwit/internal/server"
)

func TestALoginMayBeTriedThreeTimes(t *testing.T) {
	f := start(t, guarded)
	c := f.dial().open(header)
	c.expect("PLAIN", "!ANONYMOUS", "!EXTERNAL", "!starttls")
	c.say(plain("ada", "wrong")).expect("<failure", "<not-authorized")
	c.say("<auth " + sasl + " mechanism='ANONYMOUS'/>").expect("<invalid-mechanism")
	c.say("<auth " + sasl + " mechanism='PLAIN'>%</auth>").expect("<incorrect-encoding")
	c.expectEnd("policy-violation")

	respond := func(text string) string {
		return "<response " + sasl + ">" + base64.StdEncoding.EncodeToString([]byte(text)) + "</response>"
	}
	c = f.dial().open(header)
	c.expect("PLAIN")
	for _, step := range [][2]string{{"<abort " + sasl + "/>", "<aborted"}, {respond("root\x00ada\x00sesame"), "<invalid-authzid"}, {respond("\x00ada\x00sesame"), "<success"}} {
		c.say("<auth " + sasl + " mechanism='PLAIN'/>").expect("<challenge")
		c.say(step[0]).expect(step[1])
	}
	c.open(header).expect("<bind")
	c.say(chat(orders, "unbound")).expectEnd("not-authorized")
}

func TestWithAKeyNothingIsTakenInTheClear(t *testing.T) {
	withKey, trust := keys(t)
	f := start(t, guarded, withKey)
	for _, early := range []string{plain("ada", "sesame"), startTLS + header + plain("ada", "sesame")} {
		c := f.dial().open(header)
		c.expect("<required")
		c.say(early).expectEnd("policy-violation")
	}
	c := f.dial().secure(trust)
	c.open(header).expect("PLAIN", "!starttls", "!EXTERNAL")
	c.say(plain("ada", "sesame")).expect("<success")
}

func TestACertificateLogsIn(t *testing.T) {
	withKey, trust := keys(t)
	f := start(t, guarded, withKey, func(o *server.Options) { o.Connectors[1].TLS.NeedCertificate = true })
	c := f.dial().secure(trust)
	c.open(header).expect("EXTERNAL")
	c.say("<auth " + sasl + " mechanism='EXTERNAL'>=</auth>").expect("<success")
	c.open(header).expect("<bind")
	c.say(bind).expect("@localhost/desk")

	c = f.dial().secure(&tls.Config{RootCAs: trust.RootCAs, ServerName: trust.ServerName})
	if _, err := c.input.ReadByte(); err == nil || !strings.Contains(err.Error(), "certificate required") {
		t.Errorf("a client without a certificate got %v", err)
	}
}

func TestAKeyThatAReloadBringsIsUsed(t *testing.T) {
	var options server.Options
	f := start(t, func(o *server.Options) { options = *o })
	f.dial().open(header).expect("PLAIN", "ANONYMOUS")
	withKey, trust := keys(t)
	withKey(&options)
	f.Must(f.Reload(options))
	f.dial().secure(trust).open(header).expect("PLAIN")
}

func TestBadStreamsEndWithTheirCondition(t *testing.T) {
	f := start(t, func(o *server.Options) { o.Connectors[1].Own.(*xmpp.Options).MaxStanzaBytes = 32 << 10 })
	for opening, condition := range map[string]string{
		"<!DOCTYPE s [<!ENTITY a 'b'>]>" + header:        "restricted-xml",
		strings.Replace(header, ":client", ":server", 1): "invalid-namespace",
		strings.Replace(header, "version='1.0'", "", 1):  "unsupported-version",
		strings.Replace(header, "localhost", "a@b", 1):   "host-unknown",
		"\x16\x03\x01":                         "not-well-formed",
		"<a b='" + strings.Repeat("x", 17<<10): "policy-violation",
	} {
		f.dial().open(opening).expectEnd(condition)
	}
	for stanza, condition := range map[string]string{
		chat(orders, strings.Repeat("x", 33<<10)):  "policy-violation",
		chat(orders, strings.Repeat("<a>", 40)):    "policy-violation",
		chat(orders, strings.Repeat("<a/>", 5000)): "policy-violation",
		chat(orders, "&undefined;"):                "not-well-formed",
		"<message></iq>":                           "not-well-formed",
		"<enable xmlns='urn:xmpp:sm:3'/>":          "unsupported-stanza-type",
	} {
		f.login("ada").say(stanza).expectEnd(condition)
	}
	f.login("ada").say(strings.Repeat(" ", 100<<10)).expectQuiet()
	f.awaitSize("orders", 0)
}

func TestAnAddressInUseGivesWayOrIsTakenOver(t *testing.T) {
	f := start(t)
	first, second := f.login("ada"), f.login("ada")
	second.say(ping).expect("!/desk")
	first.say(ping).expect("to='ada@localhost/desk'")

	f = launch(t, func(o *server.Options) { o.Connectors[1].AllowLinkStealing = true })
	first, second = f.login("ada"), f.login("ada")
	first.expectEnd("conflict")
	second.say(ping).expect("to='ada@localhost/desk'")
	f.Stop()
	second.expectEnd("system-shutdown")
}

func TestSilentClientsAreDropped(t *testing.T) {
	f := start(t, func(o *server.Options) { o.Connectors[1].Own.(*xmpp.Options).MaxInactivity = 200 * time.Millisecond })
	if c := f.login("ada"); c.receive().Children[0].Local != "connection-timeout" {
		t.Error("the stream did not end with connection-timeout")
	}
	f = launch(t, func(o *server.Options) { o.Connectors[1].Own.(*xmpp.Options).ConnectTimeout = time.Millisecond })
	if _, err := f.dial().input.ReadByte(); err == nil || strings.Contains(err.Error(), "timeout") {
		t.Errorf("a stranger got %v", err)
	}
}
