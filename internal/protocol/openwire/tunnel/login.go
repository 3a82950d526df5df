package tunnel

import (
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

// loginWatch tells from the frames when a client has logged in, as a proxy has no adapter to say so. That is when its
// first request is a ConnectionInfo, and the first response is no exception.
type loginWatch struct {
	state atomic.Int32
	// answered is made as the state becomes loggingIn, and closed as that ends.
	answered chan struct{}
}

const (
	beforeRequest = iota
	loggingIn
	granted
	refused
)

// loginPatience is how long a large frame waits for the answer to the login before it.
const loginPatience = 30 * time.Second

// decode returns nil for a frame that is malformed.
func decode(frame []byte) wire.Command {
	command, err := new(wire.Decoder).Decode(frame[wire.PrefixBytes:], false, wire.NewestVersion, 0)
	if err != nil {
		return nil
	}
	return command
}

// sent sees each of the client's frames before it is passed on.
func (w *loginWatch) sent(frame []byte) {
	if w.state.Load() != beforeRequest {
		return
	}
	switch command := decode(frame); {
	case command == nil:
		w.state.Store(refused)
	case command.Head().ResponseRequired:
		if _, ok := command.(*wire.ConnectionInfo); ok {
			w.answered = make(chan struct{})
			w.state.Store(loggingIn)
		} else {
			w.state.Store(refused)
		}
	}
}

// admits sees each of the broker's frames, and reports whether it is the one that grants the login.
func (w *loginWatch) admits(frame []byte) bool {
	if w.state.Load() != loggingIn {
		return false
	}
	switch decode(frame).(type) {
	case *wire.Response:
		w.state.Store(granted)
	case *wire.ExceptionResponse:
		w.state.Store(refused)
	default:
		return false
	}
	close(w.answered)
	return w.state.Load() == granted
}

// awaitGrant reports whether the client has logged in. It waits for an answer that is due, as a failover client does not.
func (w *loginWatch) awaitGrant(ended <-chan struct{}) bool {
	if w.state.Load() == loggingIn {
		select {
		case <-w.answered:
		case <-ended:
		case <-time.After(loginPatience):
		}
	}
	return w.state.Load() == granted
}
