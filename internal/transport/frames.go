package transport

import (
	"errors"

	"github.com/godwit-mq/godwit/internal/panics"
)

// UnknownSize is what Adapter.ParseFrame wants of a frame that does not tell its size.
const UnknownSize = -1

// Adapter is a protocol's part in reading a connection, whose frames are of type F. Its methods are called by the reader,
// with no lock held, and may block. The reader is one goroutine at a time, but another one after each rest.
type Adapter[F any] interface {
	// StartReading is called first. It may lead the client through a login with NextFrame.
	StartReading() error
	// ParseFrame takes the first frame that is buffered. If that is not whole, want is its size in all, or UnknownSize.
	ParseFrame() (frame F, want int, err error)
	HandleFrame(frame F) error
	// PauseReading is called before each read. It sends off what the frames so far have brought about, and ends the turn,
	// whose clock must not be older than a frame's arrival.
	PauseReading()
	// Trim is called before a rest. It drops what is kept only to be used again.
	Trim()
	// EndReading is called once, with the first error of the socket or of the other methods. A panic counts as one.
	EndReading(reason error)
}

// Serve hands a connection's frames to an adapter. It must be the last thing that a listener's handler does with a plain
// TCP connection: it returns early when that comes to rest, and the listener takes the reading up again later.
func Serve[F any](c *Conn, adapter Adapter[F]) {
	c.resume = func() { serveFrom(c, adapter, c.fillAfterRest) }
	serveFrom(c, adapter, adapter.StartReading)
}

func serveFrom[F any](c *Conn, adapter Adapter[F], start func() error) {
	err := handleFrames(c, adapter, start)
	if !errors.Is(err, errIdle) {
		adapter.EndReading(err)
		return
	}
	adapter.Trim()
	c.giveInputBack()
	c.wantsRest = true
}

func handleFrames[F any](c *Conn, adapter Adapter[F], start func() error) (err error) {
	defer panics.Recover("serve a connection", &err)
	err = start()
	for err == nil {
		var frame F
		frame, err = nextFrame(c, adapter, true)
		if err == nil {
			err = adapter.HandleFrame(frame)
		}
	}
	return err
}

// NextFrame waits for a frame, and returns it without having it handled.
func NextFrame[F any](c *Conn, adapter Adapter[F]) (F, error) { return nextFrame(c, adapter, false) }

func nextFrame[F any](c *Conn, adapter Adapter[F], mayRest bool) (F, error) {
	for {
		frame, want, err := adapter.ParseFrame()
		if want == 0 || err != nil {
			return frame, err
		}
		adapter.PauseReading()
		if err := c.fill(max(want, 0), mayRest); err != nil {
			return frame, err
		}
	}
}
