package openwire

import (
	"strings"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

// Neither encoding is best for every client. The loose one lets the broker forward a message as it came, but the Java
// client copies each body twice to write it. So a connection starts loose, and changes to tight if its frames turn out
// to be large. The broker does that with a second greeting, which the Java client applies whenever it comes.
const (
	// largeFrameBytes is twice the size at which the copies cost the client as much as the tight encoding costs the broker.
	largeFrameBytes = 16 << 10
	// sampleBytes is how much a client sends for each look at the average size of its frames.
	sampleBytes = 1 << 20
)

// frameSample measures the frames of a client that may be changed to the tight encoding.
type frameSample struct{ frames, bytes int }

// tightGreeting is the last frame that is written in the loose encoding.
type tightGreeting struct{ *wire.WireFormatInfo }

// canTighten reports whether a client would follow a second greeting to the tight encoding.
func canTighten(offer wire.Offer, agreed wire.Encoding) bool {
	isJava := offer.Provider == "ActiveMQ" && (offer.Platform == "Java" || strings.HasPrefix(offer.Platform, "JVM"))
	return isJava && offer.Encoding.Tight && !agreed.Tight && !agreed.Cached
}

// sampleFrame counts a frame, and changes the encoding if the last ones have been large.
func (l *link) sampleFrame(command wire.Command, bytes int) {
	s := l.sample
	s.frames++
	s.bytes += bytes
	send, isSend := command.(*wire.Send)
	if s.bytes < sampleBytes || !isSend { // Only a send is sure to have a command id.
		return
	}
	isLarge := s.bytes/s.frames >= largeFrameBytes
	*s = frameSample{}
	// What a failover client replays has old ids, which say nothing of the next ones.
	if isLarge && l.bridge == nil && l.replay == nil && l.decoder.ExpectTight(send.CommandID) {
		l.sample = nil
		l.push(&l.turn, tightGreeting{l.greeting(wire.Encoding{Tight: true})})
	}
}

// encodeTightGreeting appends the greeting, and has all later frames written in the tight encoding.
func (l *link) encodeTightGreeting(data []byte, greeting tightGreeting) []byte {
	data = l.Encode(data, &output{command: greeting.WireFormatInfo})
	l.encoding.encoder.Use(wire.Encoding{Tight: true})
	return data
}
