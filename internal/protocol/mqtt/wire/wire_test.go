package wire_test

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/godwit-mq/godwit/internal/protocol/mqtt/wire"
)

func written(t testing.TB, packet io.WriterTo) []byte {
	var data bytes.Buffer
	if _, err := packet.WriteTo(&data); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

// samples are packets as Paho writes them, and what they mean.
func samples(t testing.TB) map[string]any {
	all := map[string]any{}
	for packet, meaning := range map[io.WriterTo]any{
		&packets.Connect{
			ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: "c", KeepAlive: 9, PasswordFlag: true, Password: []byte{0xFF},
			WillFlag: true, WillQOS: 2, WillRetain: true, WillTopic: "w", WillMessage: []byte("x"),
			Properties: &packets.Properties{ReceiveMaximum: new(uint16(3))}, WillProperties: &packets.Properties{WillDelayInterval: new(uint32(4))},
		}: &wire.Connect{
			Version: wire.V5, ClientID: "c", KeepAliveSeconds: 9, Password: "\xFF", Properties: wire.Properties{{ID: wire.ReceiveMaximum, Number: 3}},
			Will: &wire.Publish{Topic: "w", Payload: []byte("x"), QoS: 2, Retain: true, Properties: wire.Properties{{ID: wire.WillDelay, Number: 4}}},
		},
		&packets.Publish{
			Topic: "a/b", QoS: 1, PacketID: 258, Duplicate: true, Payload: make([]byte, 200),
			Properties: &packets.Properties{CorrelationData: []byte{0}, User: []packets.User{{Key: "k", Value: "v"}}},
		}: &wire.Publish{
			Topic: "a/b", QoS: 1, ID: 258, Duplicate: true, Payload: make([]byte, 200),
			Properties: wire.Properties{{ID: wire.CorrelationData, Text: "\x00"}, {ID: wire.UserProperty, Name: "k", Text: "v"}},
		},
		&packets.Subscribe{
			PacketID: 1, Properties: &packets.Properties{SubscriptionIdentifier: new(300)},
			Subscriptions: []packets.SubOptions{{Topic: "+/#", QoS: 2, NoLocal: true, RetainHandling: 2}},
		}: &wire.Subscribe{
			ID: 1, Properties: wire.Properties{{ID: wire.SubscriptionID, Number: 300}},
			Subscriptions: []wire.Subscription{{Filter: "+/#", QoS: 2, NoLocal: true, RetainHandling: wire.RetainedNever}},
		},
		&packets.Unsubscribe{PacketID: 1, Topics: []string{"$share/g/a"}}: &wire.Unsubscribe{ID: 1, Filters: []string{"$share/g/a"}},
		&packets.Pubrel{PacketID: 5, ReasonCode: 0x92}:                    &wire.Ack{Type: wire.TypePubRel, ID: 5, Reason: wire.UnknownPacketID},
		&packets.Disconnect{ReasonCode: 4}:                                &wire.Disconnect{Reason: 4},
	} {
		all[string(written(t, packet))] = meaning
	}
	return all
}

func TestPahosPacketsAreReadAndNoPartOfOneIs(t *testing.T) {
	for data, want := range samples(t) {
		var decoder wire.Decoder
		if _, first := want.(*wire.Connect); !first {
			decoder.Version = wire.V5
		}
		if got, err := decoder.Decode([]byte(data)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v and %v, want %+v", got, err, want)
		}
		for have := range len(data) {
			if size, err := wire.PacketBytes([]byte(data[:have]), 1000); err != nil || size <= have {
				t.Errorf("%d bytes of %q measure %d: %v", have, data, size, err)
			}
		}
	}
}

func TestFiltersAreChecked(t *testing.T) {
	for filter, want := range map[string]bool{
		"#": true, "+": true, "/": true, "a/+/#": true, "$share": true, "$share/g/#": true, "$share/g//": true,
		"": false, "a#": false, "#/a": false, "a/+b": false, "$share/g": false, "$share/g/": false, "$share//a": false, "$share/+/a": false,
	} {
		if _, _, valid := wire.SplitFilter(filter); valid != want {
			t.Errorf("%q: got %t", filter, valid)
		}
	}
}

func TestAMessageOnTheLastTopicIsReadWithoutAllocating(t *testing.T) {
	decoder, data := wire.Decoder{Version: wire.V311}, (&wire.Publish{Topic: "a/b", QoS: 1, ID: 1}).Append(nil, wire.V311)
	if n := testing.AllocsPerRun(10, func() {
		if _, err := decoder.Decode(data); err != nil {
			t.Fatal(err)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// FuzzDecode checks that every refusal has a reason code, and that what is read is written so that it reads the same.
func FuzzDecode(f *testing.F) {
	for data := range samples(f) {
		for version := range byte(4) {
			f.Add([]byte(data), version)
		}
	}
	for _, bent := range []string{
		"\x12\x13\x00\x04MQTT\x04\x1f\x00\x00\x00\x02a\x00\x00\x00\x00\x00x", "\x38\x06\x00\x03\xf6\n\x00x", "\x32\x05\x00\x01a\x00\x00",
		"\x8a\x02\x00\x00", "\x82\x0d\x00\x01\x00\x08$share/g\x00", "\x60\x03\x00\x00x",
	} {
		f.Add([]byte(bent), byte(0))
		f.Add([]byte(bent), byte(2))
	}
	f.Fuzz(func(t *testing.T, data []byte, choice byte) {
		version := [...]wire.Version{0, wire.V31, wire.V311, wire.V5}[choice%4]
		size, err := wire.PacketBytes(data, 1<<20)
		var packet any
		if err == nil && size <= len(data) {
			packet, err = (&wire.Decoder{Version: version}).Decode(data[:size])
		}
		if refusal, ok := errors.AsType[*wire.Error](err); err != nil && (!ok || !refusal.Reason.Failed()) {
			t.Fatalf("the error %v has no reason code", err)
		}
		var again []byte
		switch p := packet.(type) {
		case *wire.Publish:
			if again = p.Append(nil, version); len(again) != p.Size(version) {
				t.Fatalf("%+v measures %d bytes, and has %d", p, p.Size(version), len(again))
			}
		case *wire.Subscribe:
			again = p.Append(nil, version)
		case *wire.Ack:
			again = p.Append(nil, version)
		default:
			return
		}
		if reread, err := (&wire.Decoder{Version: version}).Decode(again); err != nil || !reflect.DeepEqual(reread, packet) {
			t.Fatalf("%+v came back as %+v: %v", packet, reread, err)
		}
	})
}
