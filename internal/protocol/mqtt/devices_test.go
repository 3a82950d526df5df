package mqtt_test

import (
	"bytes"
	"fmt"
	"io"
	"testing"

	"github.com/godwit-mq/godwit/internal/protocol/mqtt/mqtttest"
)

// connectWith is a CONNECT of 3.1.1 with those flags, and with the strings from the client id on.
func connectWith(flags string, strings ...string) string {
	body := "\x00\x04MQTT\x04" + flags + "\x00\x00"
	for _, s := range strings {
		body += field(s)
	}
	return packet(0x10, body)
}

func field(s string) string { return string([]byte{0, byte(len(s))}) + s }

// ActiveMQ 6.3.3 serves each of these.
func TestDevicesMayBendTheOlderSpecifications(t *testing.T) {
	f := start(t)
	for name, c := range map[string]struct{ sent, want string }{
		"no id in 3.1":                {packet(0x10, "\x00\x06MQIsdp\x03\x02\x00\x00\x00\x00"), ""},
		"flags in CONNECT's header":   {"\x12" + connect311[1:], ""},
		"the reserved flag":           {connectWith("\x03", ""), ""},
		"a will's flags without one":  {connectWith("\x2A", ""), ""},
		"a login without its flags":   {connectWith("\x02", "", "user", "password"), ""},
		"an id in Latin-1":            {connectWith("\x02", "K\xf6ln"), ""},
		"strings that end in NUL":     {connectWith("\x82", "id\x00\x00", "user\x00"), ""},
		"a will without a topic":      {connectWith("\x06", "", "", ""), ""},
		"a will with a blank topic":   {connectWith("\x06", "", " ", "x"), ""},
		"a will with a wildcard":      {connectWith("\x06", "", "a/#", "x"), ""},
		"a will of QoS 3":             {connectWith("\x1E", "", "w", "x"), ""},
		"a repeated SUBSCRIBE":        {connect311 + packet(0x8A, "\x00\x07"+field("a")+"\x01"), "\x90\x03\x00\x07\x01"},
		"a SUBSCRIBE numbered 0":      {connect311 + packet(0x82, "\x00\x00"+field("a")+"\x01"), "\x90\x03\x00\x00\x01"},
		"a SUBSCRIBE of nothing":      {connect311 + packet(0x82, "\x00\x07"), "\x90\x02\x00\x07"},
		"half a shared subscription":  {connect311 + packet(0x82, "\x00\x07"+field("$share/g")+"\x00"), "\x90\x03\x00\x07\x80"},
		"a repeated UNSUBSCRIBE":      {connect311 + packet(0xAA, "\x00\x00"+field("a")), "\xB0\x02\x00\x00"},
		"an UNSUBSCRIBE of nothing":   {connect311 + packet(0xA2, "\x00\x07"), "\xB0\x02\x00\x07"},
		"a duplicate of QoS 0":        {connect311 + packet(0x38, field("p")+"x"), ""},
		"a PUBREL without its flag":   {connect311 + packet(0x60, "\x00\x07"), "\x70\x02\x00\x07"},
		"a PUBACK with more than due": {connect311 + packet(0x42, "\x00\x00\x00"), ""},
		"a ping with a body":          {connect311 + packet(0xC2, "\x00"), "\xD0\x00"},
	} {
		got := f.converse(c.sent + packet(0xC0, "") + packet(0xE0, ""))
		f.equal(name, fmt.Sprintf("%x", got), fmt.Sprintf("%x", accepted311+c.want+"\xD0\x00"))
	}
	f.awaitWarning("dropped an MQTT client's will")
}

func TestADevicesTopicIsMendedAndItsIdentifierMayBe0(t *testing.T) {
	f := start(t)
	subscriber := f.subscriber("subscriber", "city/+", 1)
	device := mqtttest.Dial(f, f.address())
	device.Send(bytes.NewBufferString(connect311))
	for sent, want := range map[string]string{"city/K\xf6ln": "city/Köln", "city/Bonn\x00": "city/Bonn", "city/Ulm\r\n": "city/Ulm"} {
		device.Send(bytes.NewBufferString(packet(0x32, field(sent)+"\x00\x00"+"x")))
		f.equal("the topic", subscriber.Receive("x").Topic, want)
	}
}

func TestAMessageOfQoS2WithTheIdentifier0ArrivesOnceAcrossARestart(t *testing.T) {
	f := start(t)
	f.subscriber("subscriber", "t", 1, mqtttest.Lingering(60)).Leave()
	for range 2 {
		device := mqtttest.Dial(f, f.address())
		device.Send(bytes.NewBufferString(connectWith("\x00", "device") + packet(0x34, field("t")+"\x00\x00"+"once")))
		answers := make([]byte, 8)
		_, err := io.ReadFull(device.Conn, answers)
		f.must(err)
		f.equal("PUBREC", string(answers[4:]), "\x50\x02\x00\x00")
		f.restart()
	}
	subscriber := f.connect("subscriber", mqtttest.Lingering(60))
	subscriber.Receive("once")
	f.expectNothing(subscriber, "t")
}
