package transport

import (
	"io"
	"net"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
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

// pause sleeps without giving up the thread, which would otherwise wait in the poller and be woken by each packet.
func pause() {
	duration := syscall.NsecToTimespec(int64(gatherPause))
	_, _, _ = syscall.RawSyscall(syscall.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&duration)), 0, 0) // A signal only shortens it.
}

// readRaw holds a buffer only while there is something to read.
func (c *Conn) readRaw() error {
	if c.onReadable == nil {
		c.onReadable = func(fd uintptr) bool {
			c.borrow()
			n, errno := transfer(syscall.SYS_READ, fd, c.buffer[c.end:])
			if errno == syscall.EAGAIN && c.trickle.dry(time.Now()) {
				pause()
				if n, errno = transfer(syscall.SYS_READ, fd, c.buffer[c.end:]); errno == syscall.EAGAIN {
					c.trickle.dry(time.Now())
				}
			}
			switch errno {
			case syscall.EAGAIN:
				if c.end == 0 {
					c.giveBack()
				}
				return false
			case 0:
				c.trickle.read(n, time.Now)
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
func writeNow(fd uintptr, pieces [][]byte) (n int) {
	const maxPieces = 1024 // IOV_MAX
	if len(pieces) == 1 {
		n, _ = transfer(syscall.SYS_WRITE, fd, pieces[0])
	} else if len(pieces) > 1 {
		n, _ = unix.Writev(int(fd), pieces[:min(len(pieces), maxPieces)])
	}
	return max(n, 0)
}
