package transport

import (
	"errors"
	"io"
	"testing"
)

// pauseWatcher takes frames of one size, and notes how many bytes it was shown between two pauses.
type pauseWatcher struct {
	conn              *Conn
	left, bytes, most int
	reason            error
}

const watchedFrameBytes = 1000

func (w *pauseWatcher) ParseFrame() (frame []byte, want int, err error) {
	if len(w.conn.Buffered()) < watchedFrameBytes {
		return nil, watchedFrameBytes, nil
	}
	frame, _ = w.conn.Take(watchedFrameBytes)
	return frame, 0, nil
}

func (w *pauseWatcher) HandleFrame(frame []byte) error {
	w.bytes += len(frame)
	w.most = max(w.most, w.bytes)
	if w.left--; w.left == 0 {
		return io.EOF
	}
	return nil
}

func (*pauseWatcher) StartReading() error       { return nil }
func (w *pauseWatcher) PauseReading()           { w.bytes = 0 }
func (*pauseWatcher) Trim()                     {}
func (w *pauseWatcher) EndReading(reason error) { w.reason = reason }

// A turn reads the clock once, so one that took in a later read would date its messages too early.
func TestAStreamIsPausedAfterEachBuffer(t *testing.T) {
	const frames = 4000
	conn, peer := rawPair(t, SocketOptions{})
	go func() { _, _ = peer.Write(make([]byte, frames*watchedFrameBytes)) }() // The reader notices a failure.
	conn.poller = nil                                                         // It must not come to rest.
	w := &pauseWatcher{conn: conn, left: frames}
	Serve(conn, w)
	if !errors.Is(w.reason, io.EOF) || w.left > 0 || w.most > bufferBytes {
		t.Errorf("%d bytes were handled without a pause, and reading ended in %v with %d frames left", w.most, w.reason, w.left)
	}
}
