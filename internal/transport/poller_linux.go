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
	// read is run in a new goroutine for each connection that wakes.
	read     func(*Conn)
	watching sync.WaitGroup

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
	p := &poller{descriptor: descriptor, file: os.NewFile(uintptr(descriptor), "epoll"), read: read, resting: map[int32]*Conn{}}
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

// add has the connection woken when it has input, also if that has come already.
func (p *poller) add(c *Conn) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var refusal error
	err := c.raw.Control(func(descriptor uintptr) {
		c.descriptor = int32(descriptor)
		refusal = syscall.EpollCtl(p.descriptor, syscall.EPOLL_CTL_ADD, int(descriptor), &syscall.EpollEvent{Events: syscall.EPOLLIN, Fd: c.descriptor})
	})
	if err := cmp.Or(err, refusal); err != nil {
		return err
	}
	p.resting[c.descriptor] = c
	return nil
}

// release undoes add, and starts the connection's reader.
func (p *poller) release(c *Conn) {
	_ = syscall.EpollCtl(p.descriptor, syscall.EPOLL_CTL_DEL, int(c.descriptor), nil) // It cannot fail for a socket that is in the set.
	p.mu.Lock()
	delete(p.resting, c.descriptor)
	p.mu.Unlock()
	go p.read(c)
}

// close is called when all connections have ended.
func (p *poller) close() {
	_ = p.file.Close() // Nothing was written to it.
	p.watching.Wait()
}
