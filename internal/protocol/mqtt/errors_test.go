package mqtt_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/godwit-mq/godwit/internal/protocol/mqtt/mqtttest"
)

// packet puts the fixed header before a short body.
func packet(first byte, body string) string { return string([]byte{first, byte(len(body))}) + body }

// connect311 is the CONNECT of a clean session without a client id.
var connect311 = packet(0x10, "\x00\x04MQTT\x04\x02\x00\x00\x00\x00")

const accepted311 = "\x20\x02\x00\x00"

// converse returns all that the broker answers before it hangs up.
func (f *fixture) converse(sent string) string {
	f.Helper()
	c := mqtttest.Dial(f, f.address())
	c.Send(bytes.NewBufferString(sent))
	return string(c.Rest())
}

func TestOlderClientsGetTheirVersionsAnswers(t *testing.T) {
	f := start(t)
	goodbye := packet(0xE0, "")
	for name, c := range map[string]struct{ sent, want string }{
		"an unknown level":         {packet(0x10, "\x00\x04MQTT\x06\x02\x00\x00\x00\x00"), "\x20\x02\x00\x01"},
		"no id for a session":      {packet(0x10, "\x00\x04MQTT\x04\x00\x00\x00\x00\x00"), "\x20\x02\x00\x02"},
		"no id for one in 3.1":     {packet(0x10, "\x00\x06MQIsdp\x03\x00\x00\x00\x00\x00"), "\x20\x02\x00\x02"},
		"another protocol name":    {packet(0x10, "\x00\x04MQTX\x04\x02\x00\x00\x00\x00"), ""},
		"a password alone":         {packet(0x10, "\x00\x04MQTT\x04\x42\x00\x00\x00\x00\x00\x01p"), ""},
		"a ping first":             {packet(0xC0, ""), ""},
		"a second CONNECT":         {connect311 + connect311, accepted311},
		"a SUBSCRIBE of QoS 0":     {connect311 + packet(0x80, "\x00\x01\x00\x01a\x00"), accepted311},
		"a NUL within a topic":     {connect311 + packet(0x32, "\x00\x03a\x00b\x00\x01"), accepted311},
		"a wildcard in a topic":    {connect311 + packet(0x32, "\x00\x01#\x00\x01"), accepted311},
		"a refused message":        {connect311 + packet(0x32, "\x00\x01 \x00\x01"), accepted311},
		"a reserved topic":         {connect311 + packet(0x32, "\x00\x01$\x00\x07") + goodbye, accepted311 + "\x40\x02\x00\x07"},
		"a refused filter":         {connect311 + packet(0x82, "\x00\x07\x00\x01 \x00\x00\x01a\x02") + goodbye, accepted311 + "\x90\x04\x00\x07\x80\x02"},
		"an unknown UNSUBSCRIBE":   {connect311 + packet(0xA2, "\x00\x07\x00\x01a") + goodbye, accepted311 + "\xB0\x02\x00\x07"},
		"a CONNECT that is larger": {"\x10\xFF\xFF\x7F", ""},
	} {
		f.equal(name, fmt.Sprintf("%x", f.converse(c.sent)), fmt.Sprintf("%x", c.want))
	}
}

func TestAProtocolErrorEndsTheConnectionWithItsReason(t *testing.T) {
	f := start(t, func(f *fixture) { f.options.MaxFrameSize = 1000 })
	for sent, reason := range map[string]byte{
		packet(0x36, "\x00\x01a\x00\x01\x00"):            0x81, // QoS 3
		packet(0x30, "\x00\x02a\x00\x00"):                0x81, // U+0000
		packet(0x82, "\x00\x01\x00\x00\x02a#\x00"):       0x81, // a bad filter
		packet(0x30, "\x00\x01a\x03\x21\x00\x01"):        0x81, // a property of CONNECT
		"\x30\xFF\xFF\xFF\xFF":                           0x81,
		packet(0x32, "\x00\x01a\x00\x00\x00"):            0x82, // the identifier 0
		packet(0x30, "\x00\x01a\x02\x0B\x01"):            0x82, // a subscription identifier
		packet(0x30, "\x00\x00\x03\x23\x00\x01"):         0x82, // an unknown alias
		packet(0x30, "\x00\x01a\x04\x01\x00\x01\x00"):    0x82, // a repeated property
		packet(0x82, "\x00\x01\x00"):                     0x82, // no filter
		packet(0xC0, "\x00"):                             0x81, // a byte too many
		packet(0x8A, "\x00\x01\x00\x00\x01a\x00"):        0x81, // a reserved flag
		packet(0xF0, ""):                                 0x82, // AUTH
		packet(0x30, "\x00\x01+\x00"):                    0x90,
		packet(0x30, "\x00\x01a\x03\x23\x00\x00"):        0x94,
		packet(0x30, "\x00\x01a\x03\x23\xFF\xFF"):        0x94,
		"\x30\xE8\x07" + strings.Repeat("\x00", 100_000): 0x95,
	} {
		c := f.connect("")
		c.Send(bytes.NewBufferString(sent))
		f.expectDisconnect(c, reason)
	}
}

func TestARefusedMessageLeavesTheConnectionOpen(t *testing.T) {
	f := start(t)
	c, notText := f.connect("c"), text("a", "\xFF", 1)
	notText.Properties.PayloadFormat = new(byte(1))
	f.equal("a payload that is not what it says", c.Offer(notText), byte(0x99))
	f.equal("a long topic", c.Offer(text(strings.Repeat("x", 5000), "", 2)), byte(0x90))
	f.equal("a reserved topic", c.Offer(text("$SYS/a", "", 1)), byte(0x87))
	c.Publish(text("$SYS/a", "", 0))
	f.awaitWarning("transport.publishDollarTopics")
	c.Ping()
}

func TestConnAckStatesTheBrokersTerms(t *testing.T) {
	f := start(t, func(f *fixture) { f.options.DefaultKeepAlive = time.Second })
	c := f.connect("")
	terms := c.Accepted.Properties
	f.equal("an assigned id", terms.AssignedClientID != "", true)
	f.equal("the terms", fmt.Sprint(*terms.ServerKeepAlive, *terms.TopicAliasMaximum, *terms.MaximumPacketSize), "1 256 104857600")
	c.Rest()
	enhanced := with(func(p *packets.Properties) { p.AuthMethod = "SCRAM-SHA-1" })
	f.equal("enhanced authentication", mqtttest.Connect(f, f.address(), "c", enhanced).Accepted.ReasonCode, byte(0x8C))
}

func TestStrangersAreNamedInTheLogAndProbesAreNot(t *testing.T) {
	f := start(t, func(f *fixture) { f.options.ConnectTimeout = time.Second })
	mqtttest.Dial(f, f.address()).Abort()
	f.converse("CONNECT\naccept-version:1.2\n\n\x00")
	f.awaitWarning("does not speak MQTT")
	f.converse("\x10")
	f.awaitWarning("no CONNECT in time")
	f.equal("lines in the log", strings.Count(f.warnings(), "\n"), 2)
}

func TestAShutdownIsToldToTheClientAndNotLogged(t *testing.T) {
	f := start(t)
	c := f.connect("c")
	c.Ping()
	f.restart()
	f.expectDisconnect(c, 0x8B)
	f.equal("the log", f.warnings(), "")
}
