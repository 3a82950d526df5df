package tunnel

import (
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

// loginWatch tells from the frames when a client has logged in, as a proxy has no adapter to say so. That is when its
// first request is a ConnectionInfo, and the first response is no exception.
type loginWatch struct{ state atomic.Int32 }

const (
	beforeRequest = iota
	loggingIn
	decided
)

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
		w.state.Store(decided)
	case command.Head().ResponseRequired:
		if _, ok := command.(*wire.ConnectionInfo); ok {
			w.state.Store(loggingIn)
		} else {
			w.state.Store(decided)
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
		w.state.Store(decided)
		return true
	case *wire.ExceptionResponse:
		w.state.Store(decided)
	}
	return false
}
