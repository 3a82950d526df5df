package replicated

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// nodeInfoPeriod is how often each end of a link shows that it is there.
	nodeInfoPeriod = 250 * time.Millisecond
	minRedialDelay = 10 * time.Millisecond
	maxRedialDelay = 200 * time.Millisecond
)

var errNotCalled = errors.New("it has not been called yet")

// link carries messages to the node at one address, and calls it again whenever the connection ends.
type link struct {
	address string
	queue   chan envelope
	state   atomic.Pointer[linkState]
	cancel  context.CancelFunc
}

// linkState has the latest nodeInfo that came, and err unless the link is open.
type linkState struct {
	peer nodeInfo
	err  error
	// open ends when the link is lost. It is nil if err is not.
	open context.Context
}

// send drops a message for which there is no room. Raft sends again what matters.
func (l *link) send(m envelope) (queued bool) {
	select {
	case l.queue <- m:
		return true
	default:
		return false
	}
}

func (n *network) startLink(address string) *link {
	ctx, cancel := context.WithCancel(n.ctx)
	l := &link{address: address, queue: make(chan envelope, maxQueuedMessages), cancel: cancel}
	l.state.Store(&linkState{err: errNotCalled})
	n.goroutines.Go(func() {
		for delay := minRedialDelay; ctx.Err() == nil; delay = min(2*delay, maxRedialDelay) {
			c, err := n.call(ctx, address, forMessages)
			if err == nil {
				delay, err = minRedialDelay, l.carry(ctx, c, n.stopIfSuperseded)
				if ctx.Err() == nil {
					n.logger.Warn("the link to a replica is lost", "address", address, "reason", err)
				}
			}
			peer := l.state.Load().peer
			l.state.Store(&linkState{peer: peer, err: err})
			for len(l.queue) > 0 {
				<-l.queue
			}
			if peer.ID != 0 && errors.Is(err, syscall.ECONNREFUSED) {
				n.do(func(c *core) { c.suspect(peer.ID) })
			}
			pause(ctx, delay)
		}
	})
	return l
}

// carry writes messages and reads the peer's nodeInfo until either fails.
func (l *link) carry(ctx context.Context, c *channel, heard func(nodeInfo)) (err error) {
	open, lost := context.WithCancel(ctx)
	defer lost()
	l.state.Store(&linkState{peer: c.peer, open: open})
	var readErr error
	read := make(chan struct{})
	go func() {
		defer close(read)
		defer c.close()
		for readErr == nil {
			var peer nodeInfo
			if peer, readErr = readNodeInfo(c.in); readErr == nil {
				l.state.Store(&linkState{peer: peer, open: open})
				heard(peer)
			}
		}
	}()
	ticker := time.NewTicker(nodeInfoPeriod)
	defer ticker.Stop()
	for err = c.out.frame(noneFrame, nil); err == nil; {
		if len(l.queue) == 0 {
			if err = c.flush(); err != nil {
				break
			}
		}
		select {
		case m := <-l.queue:
			err = c.out.message(m)
		case <-ticker.C:
			err = c.out.frame(noneFrame, nil)
		case <-read:
			return readErr
		}
	}
	c.close()
	<-read
	return cmp.Or(err, readErr)
}
