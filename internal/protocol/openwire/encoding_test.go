package openwire_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/server"
)

func offerBoth(_ *server.Options, c *server.Connector) {
	c.OpenWire.Encoding.Tight, c.OpenWire.Encoding.Cached = true, true
}

func TestAStrangerMayNotFillTheMarshallingCache(t *testing.T) {
	f := start(t, offerBoth)
	encoding := wire.Encoding{Tight: true, Cached: true, CacheSlots: 1024}
	var encoder wire.Encoder
	encoder.Use(encoding)
	frames := f.frame(wire.Offer{Encoding: encoding}.Info())
	for i := range 2 {
		id := message.ClientID{Connection: fmt.Sprint(i, strings.Repeat("x", 40_000))}
		var err error
		frames, err = encoder.Append(frames, &wire.RemoveInfo{What: wire.RemoveConnection, ID: id}, wire.NewestVersion)
		f.must(err)
	}
	f.open().write(frames)
	f.awaitWarning("has filled the marshalling cache")
}

func TestACacheOnWhichJavaWouldHangIsNamedInTheLog(t *testing.T) {
	f := start(t, offerBoth)
	f.open().write(f.frame(wire.Offer{Encoding: wire.Encoding{Cached: true, CacheSlots: 64}}.Info()))
	f.awaitWarning("wireFormat.cacheSize is 64")
}
