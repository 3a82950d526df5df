package transport

import (
	"errors"
	"time"
)

// A connection is at rest while it waits for its next frame without a goroutine. It rests whenever it has nothing to
// read, until busyRests rests in a row have each been shorter than shortRest. Then it is busy: it keeps its goroutine
// until a whole quietPeriod has passed without input. So a login, a heart-beat or an occasional message holds a stack
// only while it is handled.
const (
	busyRests   = 8
	shortRest   = 20 * time.Millisecond
	quietPeriod = time.Second
)

// errIdle unwinds the reader's stack for a rest.
var errIdle = errors.New("the connection has nothing to read")

// rest is what a connection needs to do without a goroutine.
type rest struct {
	// poller is nil if the connection cannot rest. Only the reader changes it, under Conn.mu.
	poller *poller
	// descriptor is the socket's, isWatched is set while that is in the poller's set, and atRest while it has no reader.
	// Conn.mu guards them.
	descriptor        int32
	atRest, isWatched bool

	// The rest belongs to the reader.
	shortRests uint8
	// wantsRest is set when the reader has returned for a rest. resume goes on with its work.
	wantsRest bool
	resume    func()
	// restedAt is when the last rest began, since the program's start.
	restedAt time.Duration
}

func (r *rest) isBusy() bool { return r.shortRests == busyRests }

// shouldRest is asked when the socket has nothing to read.
func (c *Conn) shouldRest() bool {
	return c.betweenFrames && c.end == 0 && c.poller != nil && !c.isBusy()
}

// startRest hands the socket to the poller. From then on another goroutine may be the reader. If it reports false, the
// caller stays the reader for good: the connection is ending, or the kernel watches no more sockets.
func (c *Conn) startRest() bool {
	c.restedAt = time.Since(epoch)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.atRest = c.ctx.Err() == nil && !c.interrupted.Load() && c.poller.add(c) == nil
	if !c.atRest {
		c.poller.release(c)
		c.poller = nil
	}
	return c.atRest
}

// wake gives a connection that is ending a reader, if it is at rest. It does not block.
func (c *Conn) wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.poller != nil {
		c.poller.release(c)
	}
}

// fillAfterRest is the first thing that the new reader does.
func (c *Conn) fillAfterRest() error {
	c.borrowInput()
	c.reads.Add(1)
	if time.Since(epoch)-c.restedAt < shortRest {
		c.shortRests++
	} else {
		c.shortRests = 0
	}
	if c.isBusy() {
		c.checkForQuiet()
	}
	return c.fill(0, true)
}

// checkForQuiet is called once in each quietPeriod while the connection is busy. The socket's read deadline brings that
// about, so the reads in between pay nothing for it.
func (c *Conn) checkForQuiet() {
	var nextCheck time.Time
	if reads := c.reads.Load(); reads == c.readsAtCheck {
		c.shortRests = 0
	} else {
		c.readsAtCheck = reads
		nextCheck = time.Now().Add(quietPeriod)
	}
	_ = c.socket.SetReadDeadline(nextCheck) // It fails only on a closed socket, as the next read will.
	if c.interrupted.Load() {
		_ = c.socket.SetReadDeadline(time.Now()) // The interruption's own deadline may just have been replaced.
	}
}
