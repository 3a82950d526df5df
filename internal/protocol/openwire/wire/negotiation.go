package wire

import (
	"fmt"
	"time"

	"github.com/godwit-mq/godwit/internal/message"
)

const magic = "ActiveMQ"

// maxOptionBytes limits the options, which are decoded for anybody who connects. Java's take about 500 bytes.
const maxOptionBytes = 8 << 10

// WireFormatInfo is the first frame in each direction. Each side works out the terms from the two, without confirmation.
type WireFormatInfo struct { //nolint:revive // It is the protocol's name for the command.
	// Base is not on the wire.
	Base
	Version int32
	Options message.Map
}

// Offer is what a peer proposes.
type Offer struct {
	// MaxInactivity is how long either side may stay silent; 0 is for ever.
	MaxInactivity time.Duration
	// InitialDelay is how long after connecting that rule starts to apply.
	InitialDelay  time.Duration
	MaxFrameBytes int64
	// Provider and ProviderVersion name the peer's software.
	Provider, ProviderVersion string
	// Platform is only read. It names the peer's language.
	Platform string
	Encoding Encoding
}

// Encoding says how frames are written, after the greetings. The zero value is loose, without the marshalling cache.
type Encoding struct {
	Tight, Cached bool
	// CacheSlots is the size of the cache in each direction; 0 is MaxCacheSlots.
	CacheSlots int32
}

// The sizes of cache that Java can work with. It keeps 100 slots free, and hangs trying with fewer.
const (
	MinCacheSlots = 100
	MaxCacheSlots = 16383
)

// Agree returns the encoding that follows from the offers of both ends.
func (e Encoding) Agree(other Encoding) (Encoding, error) {
	agreed := Encoding{Tight: e.Tight && other.Tight, Cached: e.Cached && other.Cached, CacheSlots: min(e.CacheSlots, other.CacheSlots)}
	if agreed.Cached && agreed.CacheSlots != 0 && agreed.CacheSlots < MinCacheSlots {
		return Encoding{}, fmt.Errorf("wireFormat.cacheSize is %d, and has to be at least %d", agreed.CacheSlots, MinCacheSlots)
	}
	return agreed, nil
}

// Info returns the frame that makes the offer. It turns down stack traces, which apply only if both sides want them.
// Java casts each value, so their types are exact.
func (o Offer) Info() *WireFormatInfo {
	return &WireFormatInfo{Version: NewestVersion, Options: message.Map{
		{Name: "TightEncodingEnabled", Value: o.Encoding.Tight},
		{Name: "CacheEnabled", Value: o.Encoding.Cached},
		{Name: "CacheSize", Value: o.Encoding.CacheSlots},
		{Name: "StackTraceEnabled", Value: false},
		{Name: "SizePrefixDisabled", Value: false},
		{Name: "TcpNoDelayEnabled", Value: true},
		{Name: "MaxInactivityDuration", Value: o.MaxInactivity.Milliseconds()},
		{Name: "MaxInactivityDurationInitalDelay", Value: o.InitialDelay.Milliseconds()},
		{Name: "MaxFrameSize", Value: o.MaxFrameBytes},
		{Name: "ProviderName", Value: o.Provider},
		{Name: "ProviderVersion", Value: o.ProviderVersion},
	}}
}

// Offer returns what the frame proposes.
func (v *WireFormatInfo) Offer() Offer {
	option := func(name string) message.Value { return message.ValueOf(v.Options.Get(name)) }
	millis := func(name string) time.Duration {
		const forEver = 1 << 40
		return time.Duration(min(max(option(name).Integer, 0), forEver)) * time.Millisecond
	}
	return Offer{
		MaxInactivity: millis("MaxInactivityDuration"),
		// Java misspells this key, and NMS does not.
		InitialDelay:    max(millis("MaxInactivityDurationInitalDelay"), millis("MaxInactivityDurationInitialDelay")),
		MaxFrameBytes:   option("MaxFrameSize").Integer,
		Provider:        option("ProviderName").String,
		ProviderVersion: option("ProviderVersion").String,
		Platform:        option("PlatformDetails").String,
		Encoding: Encoding{
			Tight: option("TightEncodingEnabled").Bool, Cached: option("CacheEnabled").Bool,
			CacheSlots: int32(min(max(option("CacheSize").Integer, 0), MaxCacheSlots)),
		},
	}
}

func (*WireFormatInfo) code() byte { return typeWireFormatInfo }

func (v *WireFormatInfo) fields(c *coder) {
	if string(c.raw([]byte(magic), len(magic))) != magic {
		c.fail("the greeting does not start with %q", magic)
	}
	c.int32(&v.Version)
	options, err := encodeMap(v.Options)
	if c.bytes(&options); len(options) > maxOptionBytes {
		c.fail("the greeting has more than %d bytes of options", maxOptionBytes)
	} else if !c.writing {
		v.Options, err = decodeMap(options)
	}
	if c.err == nil {
		c.err = err
	}
}
