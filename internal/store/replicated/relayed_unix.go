//go:build unix

package replicated

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
)

// readWithoutWaiting times out if nothing has arrived.
func readWithoutWaiting(conn net.Conn, data []byte) (n int, _ error) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return 0, os.ErrDeadlineExceeded
	}
	raw, _ := tcp.SyscallConn() // It fails only for a socket that was never open.
	var readErr error
	err := raw.Read(func(fd uintptr) bool {
		n, readErr = syscall.Read(int(fd), data)
		return true
	})
	switch {
	case err != nil:
		return 0, err
	case errors.Is(readErr, syscall.EAGAIN) || errors.Is(readErr, syscall.EINTR):
		return 0, os.ErrDeadlineExceeded
	case readErr != nil:
		return 0, readErr
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}
