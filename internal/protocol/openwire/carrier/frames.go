package carrier

import (
	"math"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

// Frames finds the frames in a stream that may be cut anywhere, as one that a proxy passes on is.
type Frames struct{ partial []byte }

// Write passes on each frame that the data completes, with its prefix, and keeps the rest.
// limitFor, unless it is nil, is asked about each frame as soon as its size is known.
func (f *Frames) Write(data []byte, limitFor func(frameBytes int) int64, write func(frame []byte) error) (int, error) {
	rest := data
	if f.partial != nil {
		f.partial = append(f.partial, data...)
		rest = f.partial
	}
	for {
		size, err := wire.FrameBytes(rest, math.MaxInt32)
		if err == nil && limitFor != nil {
			size, err = wire.FrameBytes(rest, limitFor(size))
		}
		if err == nil && size > len(rest) {
			break
		} else if err == nil {
			err = write(rest[:size])
		}
		if err != nil {
			return 0, err
		}
		rest = rest[size:]
	}
	if len(rest) != len(f.partial) || len(rest) == 0 {
		f.partial = append([]byte(nil), rest...)
	}
	return len(data), nil
}
