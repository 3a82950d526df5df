package wire

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

var (
	tightAndCached = Encoding{Tight: true, Cached: true, CacheSlots: MinCacheSlots}
	encodings      = []Encoding{{}, {Tight: true}, {Cached: true, CacheSlots: MinCacheSlots}, tightAndCached}
)

// pipe is one direction of a connection.
type pipe struct {
	encoder Encoder
	decoder Decoder
	version int32
}

func newPipe(encoding Encoding, version int32) *pipe {
	p := &pipe{version: version}
	p.encoder.Use(encoding)
	p.decoder.Use(encoding)
	return p
}

func (p *pipe) encode(command Command) []byte {
	return must(p.encoder.Append(nil, command, p.version))[PrefixBytes:]
}

func (p *pipe) decode(frame []byte) (Command, error) {
	return p.decoder.Decode(frame, false, p.version, 0)
}

// padded returns a copy of the frame, and the buffer that holds it between margins.
func padded(frame []byte, marginBytes int) (within, buffer []byte) {
	margin := make([]byte, marginBytes)
	buffer = slices.Concat(margin, frame, margin)
	return buffer[marginBytes:][:len(frame)], buffer
}

func sendTo(path string) *Envelope {
	e := &Envelope{Type: typeBytesMessage, Header: header, Producer: someID}
	e.Destination.Path = path
	return e
}

func TestEveryEncodingCarriesWhatTheLooseOneDoes(t *testing.T) {
	for _, encoding := range encodings {
		for version := int32(OldestVersion); version <= NewestVersion; version++ {
			p, commands := newPipe(encoding, version), samples(version)[1:]
			for _, sent := range slices.Concat(commands, commands) {
				frame := p.encode(sent)
				got, err := p.decode(frame)
				if _, borrows := got.(*MessageAck); !borrows {
					clear(frame)
				}
				if err != nil || !bytes.Equal(frameOf(got, version), frameOf(sent, version)) {
					t.Errorf("%+v, version %d: %v\nsent %+v\n got %+v", encoding, version, err, sent, got)
				}
			}
		}
	}
}

func TestAMessageIsKeptAndDispatchedAlikeInEveryEncoding(t *testing.T) {
	empties := sendTo("q")
	empties.Content, empties.empty.correlationID, empties.empty.typ, empties.empty.groupID, empties.empty.userID = []byte{}, true, true, true, true
	long := sendTo("é😀")
	long.CorrelationID, long.Timestamp, long.Expiration, long.Arrival = strings.Repeat("x", math.MaxInt16+1), math.MaxUint32, -1, math.MaxUint16+1
	all := samples(NewestVersion)
	for _, sent := range []Command{empties, long, all[len(all)-1]} {
		for _, encoding := range encodings {
			p := newPipe(encoding, NewestVersion)
			m := must(p.decode(p.encode(sent))).(*Send).Message
			if want := must(Format.Parse(frameOf(sent, NewestVersion))); !reflect.DeepEqual(m, want) {
				t.Errorf("%+v: kept as %.200x", encoding, m.Wire)
			}
			e := envelopeOf(m)
			dispatch := &MessageDispatch{Message: m, BrokerSequence: e.BrokerSequence, OutTimeMillis: e.OutTimeMillis, FirstOfGroup: e.FirstOfGroup}
			if got := must(p.decode(p.encode(dispatch))).(*MessageDispatch).Message; !bytes.Equal(got.Wire, m.Wire) {
				t.Errorf("%+v: dispatched as %.200x", encoding, got.Wire)
			}
		}
	}
	if bytes.Equal(frameOf(empties, NewestVersion), frameOf(&Envelope{Type: empties.Type, Header: empties.Header, Producer: someID, Content: []byte{}}, NewestVersion)) {
		t.Error("empty strings are written as null")
	}
}

// Round trips cannot find a mistake that reading and writing share. These frames were written by the Java client's codec.
func TestFramesAreTightAndCachedAsJavaHasThem(t *testing.T) {
	send := &Envelope{Type: typeBytesMessage, Header: header, Producer: someID, Transaction: localTx, Content: []byte{1, 2}}
	send.ReplyTo, send.CorrelationID, send.Timestamp, send.Expiration = replies, "é", 1<<40, 1<<20
	id := MessageID{ID: header.ID, BrokerSequence: 9}
	p := newPipe(tightAndCached, NewestVersion)
	for _, c := range []struct {
		command Command
		frame   string
	}{
		{send, "18085e7fbf08ed0b00000000000000007b001f49443a686f73742d34303132332d313730303030303030303030302d313a310003000200016400066f" +
			"726465727300036f0004000278001f49443a686f73742d34303132332d313730303030303030303030302d313a3100046e0000000600040000000000" +
			"02c3a9001000000467000b49443a686f73742d313a370000010000000000000000020102000400000000"},
		{&MessageAck{Destination: orders, Transaction: branch, Consumer: someID, Kind: AckStandard, Last: id, Count: 1}, "1603fcab28000000000001000570000000050000000200ff000000016200067a001f49443a686f73742d34303132332d313730303030303030303030" +
			"302d313a3100020003026e00000006000900000001"},
		{&MessageDispatch{Consumer: someID, Destination: orders, Message: must(Format.Parse(frameOf(send, NewestVersion)))}, "15060844685f00000000000000060001180000000000000001000300046e000000060004000000000002c3a9001000000467000b49443a686f73742d" +
			"313a37000001000000000000000002010200040000000000000000"},
		{&DestinationInfo{Destination: info.Destination{Name: replies, Connection: someID.Connection, Removed: true}}, "08023c00000000000002000767000b49443a686f73742d313a3701"},
	} {
		got, err := p.decode(must(hex.DecodeString(c.frame)))
		if err != nil || !bytes.Equal(frameOf(got, NewestVersion), frameOf(c.command, NewestVersion)) {
			t.Errorf("got %+v: %v", got, err)
		}
	}
}

func TestATightFrameThatIsCutShortIsMalformed(t *testing.T) {
	for _, command := range samples(NewestVersion)[1:] {
		frame := newPipe(tightAndCached, NewestVersion).encode(command)
		for size := range len(frame) {
			if _, err := newPipe(tightAndCached, NewestVersion).decode(frame[:size]); !errors.Is(err, ErrMalformed) {
				t.Fatalf("%d of the %d bytes of a %T: %v", size, len(frame), command, err)
			}
		}
	}
	if _, err := newPipe(tightAndCached, NewestVersion).decode([]byte{typeKeepAliveInfo, 0, 0, 0, 0, 0}); !errors.Is(err, ErrMalformed) {
		t.Errorf("a frame without booleans: %v", err)
	}
}

func TestManyBooleansTakeALongerSize(t *testing.T) {
	for count, first := range map[int]byte{1: 3, 50: byteSizeFollows, 200: shortSizeFollows} {
		p := newPipe(Encoding{Tight: true}, NewestVersion)
		frame := p.encode(&BrokerSubscriptionInfo{Subscriptions: make([]info.Consumer, count)})
		if got := must(p.decode(frame)).(*BrokerSubscriptionInfo); frame[1] != first || len(got.Subscriptions) != count {
			t.Errorf("%d subscriptions: the size starts with %#x", count, frame[1])
		}
	}
}

func TestALargeBodyIsNotCopiedOnItsWayInOrOut(t *testing.T) {
	sent := sendTo("q")
	sent.Content, sent.Properties = bytes.Repeat([]byte("0123456"), 20_000), must(encodeMap(everyKind))
	for _, encoding := range encodings {
		for _, marginBytes := range []int{0, 1024} {
			p := newPipe(encoding, NewestVersion)
			frame, buffer := padded(p.encode(sent), marginBytes)
			bodyAt := bytes.Index(frame, sent.Content)
			send := must(p.decoder.DecodeWithin(frame, buffer, NewestVersion, 0)).(*Send)
			if !bytes.Equal(send.Message.Wire, frameOf(sent, NewestVersion)) || send.Header != sent.Header {
				t.Fatalf("%+v, margins of %d: the message has changed", encoding, marginBytes)
			}
			if marginBytes > 0 && &send.Content[0] != &frame[bodyAt] {
				t.Errorf("%+v: the body was copied on its way in", encoding)
			}
			dispatch := &MessageDispatch{Message: send.Message}
			whole := must(newPipe(encoding, NewestVersion).encoder.Append(nil, dispatch, NewestVersion))
			var at int
			var spliced []byte
			out := newPipe(encoding, NewestVersion)
			out.encoder.Splice = func(data, body []byte) []byte {
				at, spliced = len(data), body
				return data
			}
			rest := must(out.encoder.Append(nil, dispatch, NewestVersion))
			if len(spliced) < len(sent.Content) || !bytes.Equal(slices.Insert(rest, at, spliced...), whole) {
				t.Errorf("%+v: %d bytes were spliced on the way out", encoding, len(spliced))
			}
		}
	}
}

func TestTheCacheGoesRoundWithoutConfusingIdentifiers(t *testing.T) {
	for _, encoding := range encodings {
		p := newPipe(encoding, NewestVersion)
		for i := range 5 * MinCacheSlots {
			sent := sendTo(fmt.Sprint(strings.Repeat("q", i%2*300), i%7))
			sent.Transaction = info.Transaction{Connection: fmt.Sprint(i / 50), Local: int64(i / 2)}
			if got := must(p.decode(p.encode(sent))).(*Send); got.Header != sent.Header || got.Transaction != sent.Transaction {
				t.Fatalf("%+v: message %d arrived as %+v", encoding, i, got.Envelope)
			}
		}
	}
}

func TestAFrameThatWasNotSentLeavesNothingToReferTo(t *testing.T) {
	p := newPipe(tightAndCached, NewestVersion)
	broken := sendTo("broken")
	broken.UserID = strings.Repeat("x", math.MaxUint16+1)
	if _, err := p.encoder.Append(nil, broken, NewestVersion); err == nil {
		t.Fatal("a string of any length was written")
	}
	must(p.decode(p.encode(sendTo("broken"))))
	p.encode(sendTo("retracted"))
	p.encoder.Retract()
	must(p.decode(p.encode(sendTo("retracted"))))
}

// Java goes on to refer to what a frame had in it that it has found too large to send.
func TestASlotThatTheSenderSkippedIsNeverReadAsItsOldValue(t *testing.T) {
	p := newPipe(tightAndCached, NewestVersion)
	for i := range 2 * MinCacheSlots {
		must(p.decode(p.encode(&DestinationInfo{Destination: info.Destination{Name: destination.Name{Kind: destination.Queue, Path: fmt.Sprint(i)}}})))
	}
	p.encode(&ProducerInfo{Producer: info.Producer{Destination: orders}})
	if got := must(p.decode(p.encode(&ProducerInfo{Producer: info.Producer{Destination: orders}}))).(*ProducerInfo); !got.Destination.IsZero() {
		t.Errorf("the destination is %v", got.Destination)
	}
}

func TestTheCacheIsBoundedAndTyped(t *testing.T) {
	p := newPipe(tightAndCached, NewestVersion)
	var err error
	for i := 0; i < MinCacheSlots && err == nil; i++ {
		_, err = p.decode(p.encode(&TransactionInfo{Transaction: info.Transaction{XA: true, Global: strings.Repeat("x", 1<<20+i)}}))
	}
	if !errors.Is(err, ErrMalformed) || p.decoder.CachedBytes() > maxCacheBytes+2<<20 {
		t.Errorf("the cache holds %d bytes: %v", p.decoder.CachedBytes(), err)
	}
	for slot, want := range map[byte]string{0: "found type 120", MinCacheSlots: "names slot 100"} {
		p = newPipe(tightAndCached, NewestVersion)
		must(p.decode(p.encode(&TransactionInfo{Connection: "c"})))
		if _, err := p.decode([]byte{typeSessionInfo, 1, 0, 0, 0, 0, 0, 0, slot}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("slot %d: %v", slot, err)
		}
	}
}

func TestASkippedMessageStillFillsTheCache(t *testing.T) {
	sent := sendTo("q")
	sent.Content, sent.Transaction, sent.TargetConsumer = make([]byte, 2*LeadBytes), branch, message.ClientID{Connection: "target"}
	for _, encoding := range encodings {
		p := newPipe(encoding, NewestVersion)
		frame := must(p.encoder.Append(nil, sent, NewestVersion))
		skipped := p.decoder.Skip(frame[:LeadBytes], len(frame), NewestVersion)
		p.decoder.Release()
		if err := skipped.Finish(frame[len(frame)-skipped.TailBytes:]); err != nil || skipped.Transaction != branch {
			t.Errorf("%+v: skipped %+v: %v", encoding, skipped.Envelope, err)
		}
		if got := must(p.decode(p.encode(sent))).(*Send); got.Header != sent.Header || got.TargetConsumer != sent.TargetConsumer {
			t.Errorf("%+v: the next message is for %v", encoding, got.TargetConsumer)
		}
	}
}

func TestAnEncodingAppliesOnlyIfBothEndsOfferIt(t *testing.T) {
	ours := Encoding{true, true, 1024}
	for theirs, want := range map[Encoding]string{
		{}: "{false false 0} <nil>", {true, false, 5}: "{true false 5} <nil>", {false, true, 2000}: "{false true 1024} <nil>",
		{true, true, 0}: "{true true 0} <nil>", {true, true, 64}: "{false false 0} wireFormat.cacheSize is 64, and has to be at least 100",
	} {
		if got := fmt.Sprintln(ours.Agree(theirs)); got != want+"\n" {
			t.Errorf("%+v: %s", theirs, got)
		}
	}
}

func TestADecoderThatExpectsTheTightEncodingReadsBoth(t *testing.T) {
	loose, tight := newPipe(Encoding{}, NewestVersion), newPipe(Encoding{Tight: true}, NewestVersion)
	if loose.decoder.ExpectTight(1 << 23) {
		t.Error("the encodings are expected to differ at ids that may soon have a top byte")
	}
	if !loose.decoder.ExpectTight(1) {
		t.Fatal("the tight encoding cannot follow the first command")
	}
	for _, sent := range samples(NewestVersion)[1:] {
		sent.Head().CommandID = 1<<24 - 1
		for _, sender := range []*pipe{loose, tight} {
			got, err := loose.decode(sender.encode(sent))
			if err != nil || !bytes.Equal(frameOf(got, NewestVersion), frameOf(sent, NewestVersion)) {
				t.Errorf("tight is %v: %v\nsent %+v\n got %+v", sender == tight, err, sent, got)
			}
			loose.decoder.Release()
		}
	}
}
