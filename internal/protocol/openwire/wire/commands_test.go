package wire

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

var (
	orders    = destination.Name{Kind: destination.Queue, Path: "orders"}
	replies   = destination.Name{Kind: destination.TempTopic, Path: "ID:host-1:7"}
	someID    = message.ClientID{Connection: "ID:host-40123-1700000000000-1:1", Session: 2, Value: 3}
	localTx   = info.Transaction{Connection: someID.Connection, Local: 4}
	branch    = info.Transaction{XA: true, Format: 5, Global: "\x00\xff", Branch: "b"}
	header    = message.Header{ID: message.ID{Producer: someID, Sequence: 6}, Destination: orders, Priority: 4, Persistent: true}
	everyKind = message.Map{
		{Name: "null"}, {Name: "bool", Value: true}, {Name: "byte", Value: int8(-1)}, {Name: "char", Value: message.Char(0xFFFE)},
		{Name: "short", Value: int16(-300)}, {Name: "int", Value: int32(-70000)}, {Name: "long", Value: int64(-1 << 40)},
		{Name: "float", Value: float32(1.5)}, {Name: "double", Value: -2.25}, {Name: "string \x00😀", Value: "é\x00😀"},
		{Name: "long string", Value: strings.Repeat("x", longStringBytes)}, {Name: "bytes", Value: []byte{0, 255}},
		{Name: "map", Value: message.Map{{Name: "list", Value: []any{int32(1), nil, []any{}}}}},
	}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// frameOf encodes a command, without the prefix.
func frameOf(command Command, version int32) []byte {
	return must(new(Encoder).Append(nil, command, version))[PrefixBytes:]
}

func decode(frame []byte, version int32) (Command, error) {
	return new(Decoder).Decode(frame, false, version, 0)
}

// samples has every command, with every field that the version carries set. Those before 9 leave some of them out.
func samples(version int32) []Command {
	base, path, failure := Base{CommandID: 7, ResponseRequired: true}, []string{"a", "b"}, Exception{"java.io.IOException", "why"}
	hops := message.Path("a").Then("b")
	response := Response{Base: base, Correlation: 8}
	id := MessageID{ID: header.ID, BrokerSequence: 9}
	consumer := info.Consumer{
		ID: someID, Destination: orders, Selector: "a = 'é'", Subscription: "s", Prefetch: 10, PendingLimit: 11, Priority: -12,
		Browser: true, NoLocal: true, Exclusive: true, Retroactive: true, Path: hops, Origin: someID,
	}
	if version >= 10 {
		id.Text, consumer.ClientID = "text", "client"
	}
	commands := []Command{
		Offer{MaxInactivity: time.Second, InitialDelay: time.Minute, MaxFrameBytes: 13, Provider: "p", ProviderVersion: "v"}.Info(),
		&BrokerInfo{base, "id", "tcp://a:1", "name", []BrokerInfo{{BrokerID: "peer"}}, true, false, true, false, true, 14, "upload", "k=v"},
		&ConnectionInfo{base, info.Connection{ID: "c", ClientID: "i", User: "u", Address: "a"}, "secret", path, true, false, true, false, true},
		&SessionInfo{base, message.ClientID{Connection: "c", Session: -1}},
		&ConsumerInfo{base, consumer, true, false, true, false},
		&BrokerSubscriptionInfo{base, "id", "name", []info.Consumer{consumer, consumer}},
		&ProducerInfo{base, info.Producer{ID: someID, Destination: replies, WindowBytes: 15}, path, true},
		&TransactionInfo{base, "c", localTx, CommitOnePhase}, &TransactionInfo{base, "c", branch, Prepare},
		&DestinationInfo{base, info.Destination{Name: replies, Connection: "c", Removed: true, Path: hops}, 16},
		&RemoveSubscriptionInfo{base, info.Unsubscribed{Connection: "c", ClientID: "i", Subscription: "s"}},
		&RemoveInfo{base, RemoveConnection, message.ClientID{Connection: "c"}, UnknownDelivered},
		&RemoveInfo{base, RemoveSession, message.ClientID{Connection: "c", Session: 1}, NothingDelivered},
		&RemoveInfo{base, RemoveConsumer, someID, 17}, &RemoveInfo{base, RemoveProducer, someID, 0},
		&KeepAliveInfo{base}, &ShutdownInfo{base}, &FlushCommand{base}, &ControlCommand{base, "shutdown"},
		&ConnectionError{base, failure, "c"}, &ConsumerControl{base, orders, someID, 18, true, false, true, false},
		&ConnectionControl{base, true, false, true, false, true, false, "tcp://a:1", "tcp://b:1", []byte{19}},
		&ProducerAck{base, someID, 20}, &MessagePull{base, someID, orders, -1, "correlation", id},
		&MessageAck{base, orders, branch, someID, AckPoison, id, id, 21, failure},
		&MessageDispatch{Base: base, Consumer: someID, Destination: orders},
		&response, &ExceptionResponse{response, failure}, &IntegerResponse{response, 3},
		&DataArrayResponse{response, []info.Transaction{branch, localTx}},
	}
	for typ := byte(typeMessage); typ <= typeBlobMessage; typ++ {
		e := &Envelope{
			Base: base, Header: header, Type: typ, Producer: someID, TargetConsumer: someID, Transaction: localTx,
			OriginalTransaction: branch, TextID: id.Text, BrokerSequence: 22, Content: []byte{23},
			Properties: must(encodeMap(everyKind[:10])), Subject: &ConsumerInfo{Consumer: consumer}, Cluster: path,
			Arrival: 24, OutTimeMillis: 25, Compressed: true, Droppable: true, FirstOfGroup: version >= 10,
		}
		e.OriginalDestination, e.ReplyTo, e.CorrelationID, e.Header.Type, e.GroupID, e.UserID = orders, replies, "c", "t", "g", "u"
		e.Timestamp, e.Expiration, e.GroupSequence, e.Redeliveries, e.Path = 26, 27, 28, 29, hops
		if typ == typeBlobMessage {
			e.BlobURL, e.BlobMIMEType, e.BlobDeletedByBroker = "url", "type", true
		}
		commands = append(commands, e)
	}
	return commands
}

func TestEveryCommandSurvivesARoundTripFromVersion9On(t *testing.T) {
	for version := int32(olderLayoutVersion); version <= NewestVersion; version++ {
		seen := map[byte]bool{}
		for _, sent := range samples(version) {
			seen[sent.code()] = true
			got, err := decode(frameOf(sent, version), version)
			if send, ok := got.(*Send); ok && err == nil {
				got, send.marks = &send.Envelope, sent.(*Envelope).marks
				if send.Message.Header != send.Header {
					t.Errorf("version %d: the message has the header %+v", version, send.Message.Header)
				}
			}
			if err != nil || !reflect.DeepEqual(got, sent) {
				t.Errorf("version %d: %v\nsent %+v\n got %+v", version, err, sent, got)
			}
		}
		for typ := range byte(255) {
			if newCommand(typ) != nil && !seen[typ] {
				t.Errorf("no sample has type %d", typ)
			}
		}
	}
}

func TestAFrameThatIsCutShortOrRunsOverIsMalformed(t *testing.T) {
	for _, command := range samples(NewestVersion) {
		frame := append(frameOf(command, NewestVersion), 0)
		for size := range len(frame) + 1 {
			if _, err := decode(frame[:size], NewestVersion); errors.Is(err, ErrMalformed) == (size == len(frame)-1) {
				t.Fatalf("%d of the %d bytes of a %T: %v", size, len(frame)-1, command, err)
			}
		}
	}
}

// Round trips cannot find a mistake that reading and writing share, such as in the order of an id's parts.
func TestIDsAreLaidOutAsJavaHasThem(t *testing.T) {
	id := message.ClientID{Connection: "c", Session: 1, Value: 2}
	const start, one, two = "0c" + "0000000000" + "01", "0000000000000001", "0000000000000002"
	for what, want := range map[byte]string{RemoveConsumer: "7a01000163" + one + two, RemoveProducer: "7b01000163" + two + one} {
		if got := hex.EncodeToString(frameOf(&RemoveInfo{What: what, ID: id, LastDelivered: 1}, NewestVersion)); got != start+want+one {
			t.Errorf("type %d: %s", what, got)
		}
	}
}

func TestADispatchCarriesWhatVariesAndLeavesTheMessageAlone(t *testing.T) {
	m := must(Format.Compose(message.Content{Header: header, Properties: everyKind, Body: message.Body{Kind: message.BytesBody, Bytes: []byte{1}}}))
	before := bytes.Clone(m.Wire)
	for version := int32(3); version <= NewestVersion; version++ {
		for _, asCopy := range []bool{false, true} {
			sent := MessageDispatch{
				Consumer: someID, Destination: replies, Redeliveries: 2, Message: m, Copy: asCopy, BrokerSequence: 3, OutTimeMillis: 4,
				FirstOfGroup: version >= 10,
			}
			got := *must(decode(frameOf(&sent, version), version)).(*MessageDispatch)
			want := header
			if asCopy {
				want.Destination, want.OriginalDestination = replies, orders
			}
			if got.Message.Header != want || !reflect.DeepEqual(got.Message.Properties(), everyKind) {
				t.Errorf("version %d, copy %v: the message is %+v", version, asCopy, got.Message.Header)
			}
			if got.Message, got.Copy = m, asCopy; got != sent {
				t.Errorf("version %d: sent %+v, got %+v", version, sent, got)
			}
		}
	}
	if !bytes.Equal(m.Wire, before) {
		t.Error("the shared message was changed")
	}
}

func TestASendIsStampedAndOutlivesItsFrame(t *testing.T) {
	for _, version := range []int32{OldestVersion, NewestVersion} {
		frame := frameOf(&Envelope{Type: typeMessage, Header: header}, version)
		m := must(new(Decoder).Decode(frame, false, version, 1234)).(*Send).Message
		clear(frame)
		want := header
		if want.InTime = 1234; m.Header != want || must(Format.Parse(m.Wire)).Header != want {
			t.Errorf("version %d: %+v", version, m.Header)
		}
	}
}

func TestFrameBytesChecksTheDeclaredLength(t *testing.T) {
	for prefix, want := range map[string]string{
		"\x00\x00": "4 <nil>", "\x00\x00\x00\x0a": "14 <nil>", "\x00\x00\x00\x0b": "15 " + ErrTooLarge.Error(),
		"\x00\x00\x00\x00": "0 " + ErrMalformed.Error(), "\xff\xff\xff\xff": "0 " + ErrMalformed.Error(),
	} {
		if got := fmt.Sprintln(FrameBytes([]byte(prefix), 10)); !strings.HasPrefix(got, want) {
			t.Errorf("%x: %s", prefix, got)
		}
	}
}

func TestAnOfferIsReadInJavasAndInNMSsSpelling(t *testing.T) {
	offer := Offer{time.Second, time.Minute, 5, "ActiveMQ", "6.3.3", "", Encoding{true, true, 1024}}
	if got := offer.Info().Offer(); got != offer {
		t.Errorf("got %+v", got)
	}
	nms := WireFormatInfo{Options: message.Map{
		{Name: "MaxInactivityDurationInitialDelay", Value: int64(2)}, {Name: "MaxInactivityDuration", Value: int64(-1)},
	}}
	if got := nms.Offer(); got != (Offer{InitialDelay: 2 * time.Millisecond}) {
		t.Errorf("got %+v", got)
	}
}

// hotPath is something that the broker does for each message, with the allocations that it may cost.
type hotPath struct {
	run         func()
	allocations float64
}

func hotPaths() map[string]hotPath {
	content := message.Content{Header: header, Properties: everyKind[:3], Body: message.Body{Kind: message.TextBody, Bytes: bytes.Repeat([]byte("x"), 1024)}}
	content.Path = ""
	m := must(Format.Compose(content))
	id := MessageID{ID: m.ID, BrokerSequence: 1}
	ack := frameOf(&MessageAck{Destination: orders, Consumer: someID, Kind: AckStandard, First: id, Last: id, Count: 1}, NewestVersion)
	decoder, encoder, buffer := new(Decoder), new(Encoder), make([]byte, 0, 4096)
	dispatch := &MessageDispatch{Consumer: someID, Destination: orders, Message: m}
	p := newPipe(tightAndCached, NewestVersion)
	var tightSend, tightAck []byte
	for range 2 {
		tightSend, tightAck = p.encode(envelopeOf(m)), p.encode(must(decode(ack, NewestVersion)))
		must(p.decode(tightSend))
		must(p.decode(tightAck))
	}
	return map[string]hotPath{
		"DecodeTightSend":     {func() { must(p.decode(tightSend)) }, 2},
		"DecodeTightAck":      {func() { must(p.decode(tightAck)) }, 0},
		"EncodeTightDispatch": {func() { must(p.encoder.Append(buffer, dispatch, NewestVersion)) }, 0},
		"DecodeSend":          {func() { must(decoder.Decode(m.Wire, false, NewestVersion, 1)) }, 2},
		"DecodeAck":           {func() { must(decoder.Decode(ack, false, NewestVersion, 1)) }, 0},
		"EncodeDispatch":      {func() { must(encoder.Append(buffer, dispatch, NewestVersion)) }, 0},
		"Compose":             {func() { must(Format.Compose(content)) }, 2},
		"Parse":               {func() { must(Format.Parse(m.Wire)) }, 1},
		"Property":            {func() { m.Property("byte") }, 0},
	}
}

func TestHotPathsAllocateOnlyTheMessage(t *testing.T) {
	for name, path := range hotPaths() {
		if got := testing.AllocsPerRun(100, path.run); got > path.allocations {
			t.Errorf("%s allocates %v times", name, got)
		}
	}
}

func BenchmarkHotPaths(b *testing.B) {
	for name, path := range hotPaths() {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				path.run()
			}
		})
	}
}
