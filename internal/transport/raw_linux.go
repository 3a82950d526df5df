package transport

import (
	"io"
	"net"
	"syscall"
	"unsafe"
)

func rawConn(socket net.Conn) syscall.RawConn {
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, _ := tcp.SyscallConn() // It fails only for a socket that was never open.
	return raw
}

// transfer reads or writes a socket that never blocks. The scheduler is not told of so short a call, which saves
// waking its monitor thread.
func transfer(call, fd uintptr, data []byte) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
		if errno == 0 {
			return int(n), 0
		}
		if errno != syscall.EINTR {
			return 0, errno
		}
	}
}

// readRaw holds a buffer only while there is something to read.
func (c *Conn) readRaw() error {
	if c.onReadable == nil {
		c.onReadable = func(fd uintptr) bool {
			c.borrow()
			n, errno := transfer(syscall.SYS_READ, fd, c.buffer[c.end:])
			switch errno {
			case syscall.EAGAIN:
				if c.end == 0 {
					c.giveBack()
				}
				return false
			case 0:
				c.readErr = c.grow(n, io.EOF)
			default:
				c.readErr = errno
			}
			return true
		}
	}
	if err := c.raw.Read(c.onReadable); err != nil {
		return err
	}
	return c.readErr
}

// writeNow writes what the socket takes without blocking. An error shows again when the rest is written.
func writeNow(fd uintptr, data []byte) int {
	n, _ := transfer(syscall.SYS_WRITE, fd, data)
	return n
}
