package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/message"
)

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// listOfNulls returns a map that costs a byte on the wire for each element.
func listOfNulls(n int) []byte {
	return must(encodeMap(message.Map{{Name: "list", Value: make([]any, n)}}))
}

func TestDecodingUsesLittleMoreMemoryThanTheFrame(t *testing.T) {
	nulls := append([]byte{1, 0x7f, 0xff}, make([]byte, math.MaxInt16)...)
	plain := frameOf(&BrokerInfo{}, NewestVersion)
	const peersAt = 8
	greeting := []byte("\x01ActiveMQ\x00\x00\x00\x0c\x01")
	options := listOfNulls(60_000)
	for name, frame := range map[string][]byte{
		"null peers":        bytes.Join([][]byte{plain[:peersAt], nulls, plain[peersAt+1:]}, nil),
		"a long path":       frameOf(&Envelope{Type: typeMessage, Header: header, Cluster: make([]string, math.MaxInt16)}, NewestVersion),
		"a greeting's list": append(binary.BigEndian.AppendUint32(greeting, uint32(len(options))), options...),
		"a property's list": frameOf(&Envelope{Type: typeMessage, Header: header, Properties: listOfNulls(1 << 20)}, NewestVersion),
	} {
		var err error
		used := allocatedBy(func() { _, err = decode(frame, NewestVersion) })
		if !errors.Is(err, ErrMalformed) || used > uint64(2*len(frame)+128<<10) {
			t.Errorf("%s: %d bytes took %d: %v", name, len(frame), used, err)
		}
	}
}

// Java takes a bare NUL, but it is written back as two bytes. A message that could not be written again would end the
// connection of each consumer that needs it rewritten.
func TestStringsThatWouldOutgrowTheirFieldAreRefused(t *testing.T) {
	long := strings.Repeat("x", math.MaxUint16)
	inHeader := header
	inHeader.CorrelationID = long
	for _, e := range []*Envelope{{Header: inHeader}, {Header: header, Properties: must(encodeMap(message.Map{{Name: long}}))}} {
		e.Type = typeMessage
		frame := frameOf(e, NewestVersion)
		checkMessage(t, must(Format.Parse(frame)))
		if _, err := Format.Parse(bytes.Replace(frame, []byte("xx"), []byte("x\x00"), 1)); !errors.Is(err, ErrMalformed) {
			t.Errorf("got %v", err)
		}
	}
}

// checkMessage does all that the broker may do with a message that it has accepted.
func checkMessage(t *testing.T, m *message.Message) {
	t.Helper()
	properties := m.Properties()
	for _, entry := range properties {
		m.Property(entry.Name)
	}
	if body, err := m.Body(); err != nil && !errors.Is(err, ErrMalformed) {
		t.Fatalf("the body %+v: %v", body, err)
	}
	revised, err := m.Revise(m.Header, properties)
	if err != nil || revised.Header != m.Header {
		t.Fatalf("revising %+v: %v", m.Header, err)
	}
	if parsed, err := Format.Parse(revised.Wire); err != nil || !reflect.DeepEqual(parsed, revised) {
		t.Fatalf("%+v reads back as %+v: %v", revised, parsed, err)
	}
	for version := int32(OldestVersion); version <= NewestVersion; version++ {
		want := m.Header
		if version < 3 {
			want.InTime = 0 // These have no field for it.
		}
		for _, asCopy := range []bool{false, true} {
			sent := &MessageDispatch{Consumer: someID, Destination: orders, Message: m, Copy: asCopy, BrokerSequence: 5}
			command, err := decode(frameOf(sent, version), version)
			if err != nil {
				t.Fatalf("a dispatch in version %d: %v", version, err)
			}
			if got := command.(*MessageDispatch); got.BrokerSequence != 5 || got.Message.ID != m.ID || !asCopy && got.Message.Header != want {
				t.Fatalf("version %d changed %+v to %+v", version, m.Header, got.Message.Header)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, version := range []int32{OldestVersion, olderLayoutVersion, NewestVersion} {
		for _, command := range samples(version) {
			f.Add(frameOf(command, version), uint8(version-OldestVersion))
		}
	}
	f.Fuzz(func(t *testing.T, frame []byte, choice uint8) {
		version := versionOf(choice)
		new(Decoder).Skip(append(make([]byte, PrefixBytes), frame...), 1<<20, version)
		command, err := decode(frame, version)
		if err != nil {
			if !errors.Is(err, ErrMalformed) {
				t.Fatal(err)
			}
			return
		}
		if send, ok := command.(*Send); ok {
			checkMessage(t, send.Message)
		}
		first := frameOf(command, version)
		if command, err = decode(first, version); err != nil || !bytes.Equal(frameOf(command, version), first) {
			t.Fatalf("what was written does not read back: %v\n%x", err, first)
		}
	})
}

func versionOf(choice uint8) int32 { return OldestVersion + int32(choice)%NewestVersion }

// FuzzEncodings reads two frames, so that the second may refer to what the first has cached.
func FuzzEncodings(f *testing.F) {
	for i, encoding := range encodings {
		for _, command := range samples(NewestVersion)[1:] {
			p := newPipe(encoding, NewestVersion)
			f.Add(p.encode(command), p.encode(command), uint8(i), uint8(NewestVersion-OldestVersion), i%2 == 0)
		}
	}
	f.Fuzz(func(t *testing.T, first, second []byte, encodingChoice, versionChoice uint8, owned bool) {
		encoding, version := encodings[int(encodingChoice)%len(encodings)], versionOf(versionChoice)
		in, out := newPipe(encoding, version), newPipe(encoding, version)
		if encoding == (Encoding{}) && owned {
			in.decoder.ExpectTight(0)
		}
		lead := append(make([]byte, PrefixBytes), first...)
		if skipped := newPipe(encoding, version).decoder.Skip(lead, len(lead), version); skipped != nil {
			_ = skipped.Finish(second) // It only must not panic.
		}
		for _, frame := range [][]byte{first, second} {
			var buffer []byte
			if owned {
				frame, buffer = padded(frame, 200)
			}
			command, err := in.decoder.DecodeWithin(frame, buffer, version, 0)
			if err != nil && !errors.Is(err, ErrMalformed) {
				t.Fatal(err)
			}
			if _, greeting := command.(*WireFormatInfo); greeting || err != nil {
				return
			}
			if send, ok := command.(*Send); ok {
				checkMessage(t, send.Message)
			}
			again, err := out.decode(out.encode(command))
			if err != nil || !bytes.Equal(frameOf(again, version), frameOf(command, version)) {
				t.Fatalf("%+v reads back as %+v: %v", command, again, err)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, body := range bodies {
		body.Map = body.Map.Without("long string")
		m := must(Format.Compose(message.Content{Header: header, Properties: everyKind.Without("long string"), Body: body}))
		f.Add(m.Wire)
		f.Add(deflated(envelopeOf(m)).Wire)
		f.Add(must(Format.Compose(message.Content{Header: header, Subject: m})).Wire)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := Format.Parse(data); err == nil {
			checkMessage(t, m)
		} else if !errors.Is(err, ErrMalformed) {
			t.Fatal(err)
		}
	})
}
