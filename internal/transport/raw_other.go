//go:build !linux

package transport

import (
	"errors"
	"net"
	"syscall"
)

// sizeReceiveBuffer leaves that to SocketOptions.Tune.
func sizeReceiveBuffer(uintptr, int) {}

// Other systems use the socket's ordinary blocking calls, so the last three are never reached.

func rawConn(net.Conn) syscall.RawConn { return nil }

func (*Conn) readRaw() error { return errors.ErrUnsupported }

func (*Conn) writeRaw(net.Buffers) error { return errors.ErrUnsupported }

func writeNow(uintptr, [][]byte) (int, syscall.Errno) { return 0, 0 }
