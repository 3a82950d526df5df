package transport

import (
	"cmp"
	"errors"
	"os"
	"sync"
	"syscall"
)

// poller watches the sockets of a listener's connections at rest, in an epoll set. Its one goroutine waits for that set
// as for a socket, and so holds no thread.
type poller struct {
	descriptor int
	file       *os.File
	readers    *readers
	watching   sync.WaitGroup

	mu      sync.Mutex      // guards resting, and is taken after Conn.mu
	resting map[int32]*Conn // by descriptor
}

func newPoller(read func(*Conn)) (*poller, error) {
	descriptor, err := syscall.EpollCreate1(syscall.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	if err := syscall.SetNonblock(descriptor, true); err != nil {
		return nil, errors.Join(err, syscall.Close(descriptor))
	}
	p := &poller{descriptor: descriptor, file: os.NewFile(uintptr(descriptor), "epoll"), readers: newReaders(read), resting: map[int32]*Conn{}}
	raw, _ := p.file.SyscallConn() // It fails only for a nil file.
	p.watching.Go(func() {
		_ = raw.Read(p.wakeReadable) // It ends when the file is closed.
	})
	return p, nil
}

// wakeReadable wakes the connections that have input or were hung up on, until there is none.
func (p *poller) wakeReadable(descriptor uintptr) (done bool) {
	var events [128]syscall.EpollEvent
	for {
		n, err := syscall.EpollWait(int(descriptor), events[:], 0)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if n <= 0 {
			return false
		}
		for _, event := range events[:n] {
			p.mu.Lock()
			c := p.resting[event.Fd]
			p.mu.Unlock()
			if c != nil {
				c.wake()
			}
		}
	}
}

// add has the connection woken when it has input, also if that has come already. The socket stays in the set until it
// is closed, but is reported only once for each call.
func (p *poller) add(c *Conn) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	operation := syscall.EPOLL_CTL_ADD
	if c.hasRested {
		operation = syscall.EPOLL_CTL_MOD
	}
	var refusal error
	err := c.raw.Control(func(descriptor uintptr) {
		c.descriptor = int32(descriptor)
		event := syscall.EpollEvent{Events: syscall.EPOLLIN | syscall.EPOLLONESHOT, Fd: c.descriptor}
		refusal = syscall.EpollCtl(p.descriptor, operation, int(descriptor), &event)
	})
	if err := cmp.Or(err, refusal); err != nil {
		return err
	}
	p.resting[c.descriptor], c.hasRested = c, true
	return nil
}

// release gives a connection at rest a reader.
func (p *poller) release(c *Conn) {
	p.mu.Lock()
	delete(p.resting, c.descriptor)
	p.mu.Unlock()
	p.readers.add(c)
}

// close is called when all connections have ended.
func (p *poller) close() {
	_ = p.file.Close() // Nothing was written to it.
	p.watching.Wait()
	p.readers.close()
}
