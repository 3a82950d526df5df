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
//
// The set is edge-triggered, and a socket stays in it from one rest to the next, so an occasional message costs no call to
// arm it again. A socket leaves when input comes while it has a reader, which spares a busy connection further events.
// No input is missed by that, because a socket is reported as it joins if it has any.
type poller struct {
	descriptor int
	file       *os.File
	readers    *readers
	watching   sync.WaitGroup

	mu      sync.Mutex      // guards watched, and is taken after Conn.mu
	watched map[int32]*Conn // by descriptor
}

func newPoller(read func(*Conn)) (*poller, error) {
	descriptor, err := syscall.EpollCreate1(syscall.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	if err := syscall.SetNonblock(descriptor, true); err != nil {
		return nil, errors.Join(err, syscall.Close(descriptor))
	}
	p := &poller{descriptor: descriptor, file: os.NewFile(uintptr(descriptor), "epoll"), readers: newReaders(read), watched: map[int32]*Conn{}}
	raw, _ := p.file.SyscallConn() // It fails only for a nil file.
	p.watching.Go(func() {
		_ = raw.Read(p.wakeReadable) // It ends when the file is closed.
	})
	return p, nil
}

// wakeReadable wakes the connections that have input or were hung up on.
func (p *poller) wakeReadable(descriptor uintptr) (done bool) {
	var events [128]syscall.EpollEvent
	for {
		n, err := syscall.EpollWait(int(descriptor), events[:], 0)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		for _, event := range events[:max(n, 0)] {
			p.mu.Lock()
			c := p.watched[event.Fd]
			p.mu.Unlock()
			if c != nil {
				p.notify(c, event.Events != syscall.EPOLLIN)
			}
		}
		if n < len(events) {
			return false
		}
	}
}

// notify deals with an event. The reader may take the last bytes before a hang-up and rest again, and no further edge
// would wake it. So such a socket leaves the set too, and is reported when it joins again.
func (p *poller) notify(c *Conn, hungUp bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if hungUp || !c.atRest {
		p.remove(c)
	}
	if c.atRest {
		c.atRest = false
		p.readers.add(c)
	}
}

// add has the connection woken when it has input. Conn.mu is held.
func (p *poller) add(c *Conn) error {
	const edgeTriggered = 1 << 31 // syscall.EPOLLET is negative.
	if c.isWatched {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.control(c, syscall.EPOLL_CTL_ADD, syscall.EPOLLIN|syscall.EPOLLRDHUP|edgeTriggered); err != nil {
		return err
	}
	p.watched[c.descriptor] = c
	c.isWatched = true
	return nil
}

// remove undoes add. Conn.mu is held.
func (p *poller) remove(c *Conn) {
	if !c.isWatched {
		return
	}
	c.isWatched = false
	_ = p.control(c, syscall.EPOLL_CTL_DEL, 0) // It fails only for a closed socket, which has left by itself.
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watched[c.descriptor] == c {
		delete(p.watched, c.descriptor)
	}
}

func (p *poller) control(c *Conn, operation int, events uint32) error {
	var refusal error
	err := c.raw.Control(func(descriptor uintptr) {
		c.descriptor = int32(descriptor)
		refusal = syscall.EpollCtl(p.descriptor, operation, int(descriptor), &syscall.EpollEvent{Events: events, Fd: c.descriptor})
	})
	return cmp.Or(err, refusal)
}

// release forgets a connection that is ending, and gives it a reader at once if it is at rest. Conn.mu is held.
func (p *poller) release(c *Conn) {
	p.remove(c)
	if c.atRest {
		c.atRest = false
		p.readers.startFor(c)
	}
}

// close is called when all connections have ended.
func (p *poller) close() {
	_ = p.file.Close() // Nothing was written to it.
	p.watching.Wait()
	p.readers.close()
}
