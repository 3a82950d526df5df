package transport

import (
	"io"
	"net"
	"syscall"
	"time"
	"unsafe"
)

func rawConn(socket net.Conn) syscall.RawConn {
	if proxied, ok := socket.(proxiedSocket); ok {
		socket = proxied.TCPConn
	}
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, _ := tcp.SyscallConn() // It fails only for a socket that was never open.
	return raw
}

func sizeReceiveBuffer(fd uintptr, bytes int) {
	_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, bytes) // SocketOptions.Tune reports a failure.
}

// transfer reads or writes a socket that never blocks. The scheduler is not told of so short a call, which saves
// waking its monitor thread.
func transfer(call, fd uintptr, data unsafe.Pointer, count int) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall(call, fd, uintptr(data), uintptr(count))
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
	if c.drained && c.shouldRest() {
		return errIdle // The poller tells of what has come since, which saves a read that would find nothing.
	}
	if c.onReadable == nil {
		c.onReadable = func(fd uintptr) bool {
			c.borrow()
			n, errno := readNow(fd, c.room())
			if errno == syscall.EAGAIN && c.noteDry() {
				pause()
				if n, errno = readNow(fd, c.room()); errno == syscall.EAGAIN {
					c.noteDry()
				}
			}
			switch errno {
			case syscall.EAGAIN:
				if c.end == 0 {
					c.giveBack()
				}
				if !c.shouldRest() {
					c.raiseLowWater(fd)
					return false
				}
				c.readErr = errIdle
			case 0:
				c.trickle.read(n, time.Now)
				c.drained = n < len(c.room())
				c.readErr = c.grow(n, io.EOF)
			default:
				c.readErr = errno
			}
			return true
		}
	}
	defer c.dropLowWater()
	if err := c.raw.Read(c.onReadable); err != nil {
		return err
	}
	return c.readErr
}

// noteDry is called when the socket has nothing to read, and reports whether to pause and try again.
func (c *Conn) noteDry() bool {
	answered := c.answered.Swap(false)
	if answered {
		c.torrent.end()
	}
	return c.trickle.dry(time.Now(), answered)
}

func readNow(fd uintptr, room []byte) (int, syscall.Errno) {
	return transfer(syscall.SYS_READ, fd, unsafe.Pointer(unsafe.SliceData(room)), len(room))
}

// writeRaw writes all the pieces, and blocks only in Go's poller.
func (c *Conn) writeRaw(pieces net.Buffers) error {
	var errno syscall.Errno
	err := c.raw.Write(func(fd uintptr) bool {
		for errno = 0; len(pieces) > 0 && errno == 0; {
			var n int
			n, errno = writeNow(fd, pieces)
			pieces = after(pieces, n)
		}
		return errno != syscall.EAGAIN
	})
	if err == nil && errno != 0 {
		return errno
	}
	return err
}

// writeNow writes what the socket takes without blocking.
func writeNow(fd uintptr, pieces [][]byte) (int, syscall.Errno) {
	if len(pieces) == 1 { // The kernel has less to do for a plain write.
		return transfer(syscall.SYS_WRITE, fd, unsafe.Pointer(unsafe.SliceData(pieces[0])), len(pieces[0]))
	}
	var vectors [8]syscall.Iovec
	count := min(len(pieces), len(vectors))
	for i, piece := range pieces[:count] {
		vectors[i].Base = unsafe.SliceData(piece)
		vectors[i].SetLen(len(piece))
	}
	return transfer(syscall.SYS_WRITEV, fd, unsafe.Pointer(&vectors), count)
}
