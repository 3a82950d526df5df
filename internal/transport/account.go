package transport

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/usage"
)

// leanBytes is how much small output a connection may queue while all connections together have their limit.
const leanBytes = 16 << 10

// Why a connection was closed for the memory that it held.
var (
	ErrStalledSending   = fmt.Errorf("the client stalled for %v in sending a large message, while others waited for its share of memoryUsage", usage.StallTimeout)
	ErrStalledReceiving = fmt.Errorf("the client stalled for %v in receiving a large message, while others waited for its share of memoryUsage", usage.StallTimeout)
)

// account is what a connection holds of the memory that all share.
type account struct {
	transit *usage.Transit
	// reading and writing tell whether the client keeps what it holds moving.
	reading, writing progress

	// pause belongs to the reader.
	pause func()

	reservation usage.Reservation
	reserved    atomic.Int64

	accountMu sync.Mutex // guards what follows
	// large counts the holds on each large body, and smallBytes measures the others.
	large      map[usage.Slice]int
	smallBytes int64
	// copying is set while the writer holds a part of Transit.Copies.
	copying bool
	settled bool
	// stallCheck is nil unless the connection is being watched.
	stallCheck *time.Timer
}

// unlimited is for the connections that nobody charges: those of clients.
var unlimited = new(usage.Transit)

// progress has the time from which a client counts as making none, in nanoseconds since the program's start.
type progress struct{ at atomic.Int64 }

var epoch = time.Now()

// note is told of progress, and of how long the next step may take beyond the usual time.
func (p *progress) note(extra time.Duration) { p.at.Store(int64(time.Since(epoch) + extra)) }

// excuse is for while it is the broker that makes the client wait.
func (p *progress) excuse() { p.at.Store(math.MaxInt64) }

func (p *progress) hasStalled() bool {
	return int64(time.Since(epoch)-usage.StallTimeout) >= p.at.Load()
}

// ChargeTo has the connection share limits with others. It is called before anything is read or written.
func (c *Conn) ChargeTo(transit *usage.Transit) {
	c.transit = transit
	if parser, ok := c.socket.(Parser); ok {
		parser.ChargeTo(c)
	}
}

// Parser is a socket that parses whole messages as it is read, and calls ReserveParsed for them.
type Parser interface{ ChargeTo(conn *Conn) }

// Settle gives back all that the reader has reserved and that Hold has charged. A listener calls it when the reader has finished.
func (c *Conn) Settle() {
	c.input = new(input) // A send that waits for a limit may keep the connection from being collected.
	c.Unreserve(int(c.reserved.Load()))
	c.accountMu.Lock()
	defer c.accountMu.Unlock()
	for slice, holds := range c.large {
		for range holds {
			c.transit.Leaving.Release(slice)
		}
	}
	c.transit.Queued.Add(-c.smallBytes)
	c.large, c.smallBytes, c.settled = nil, 0, true
	if c.stallCheck != nil {
		c.stallCheck.Stop()
	}
}

// Reserve waits for room for more of a large message that the client is sending. The reader has no flush outstanding.
func (c *Conn) Reserve(bytes int) error {
	if pause := c.pause; pause != nil {
		c.pause = nil
		pause()
	}
	c.reading.excuse()
	defer c.reading.note(0)
	if !c.transit.Reading.Reserve(&c.reservation, int64(bytes), c.Done()) {
		return context.Cause(c.ctx)
	}
	c.reserved.Add(int64(bytes))
	if !c.transit.Accepted.Await(c.Done()) {
		c.Unreserve(bytes)
		return context.Cause(c.ctx)
	}
	c.accountMu.Lock()
	defer c.accountMu.Unlock()
	c.watchForStall()
	return nil
}

// Unreserve undoes Reserve, once the broker has taken the message.
func (c *Conn) Unreserve(bytes int) {
	if bytes > 0 {
		c.reserved.Add(-int64(bytes))
		c.transit.Reading.Release(&c.reservation, int64(bytes))
	}
}

// ReserveParsed is Reserve for the bytes that an XML parser has just been given. It keeps them several times over,
// until UnreserveParsed is called.
func (c *Conn) ReserveParsed(bytes int) error {
	const copies = 4
	c.unreserved += bytes
	if c.unreserved <= usage.LargeBytes {
		return nil
	}
	bytes, c.unreserved = copies*c.unreserved, 0
	if err := c.Reserve(bytes); err != nil {
		return err
	}
	c.parsedBytes += bytes
	return nil
}

// UnreserveParsed is called between messages.
func (c *Conn) UnreserveParsed() {
	c.Unreserve(c.parsedBytes)
	c.parsedBytes, c.unreserved = 0, 0
}

// BeforeLargeFrame has the reader call pause once, before its next reservation. It reports false if one is due already.
func (c *Conn) BeforeLargeFrame(pause func()) bool {
	if c.pause != nil {
		return false
	}
	c.pause = pause
	return true
}

// noteReceived counts progress in steps, so that a byte now and then is none.
func (c *Conn) noteReceived(bytes int) {
	c.received += bytes
	if c.received >= usage.LargeBytes {
		c.received = 0
		c.reading.note(0)
	}
}

// Hold charges bytes that are kept for the client, until LetGo is given the same slice. It never blocks.
func (c *Conn) Hold(body []byte) {
	c.accountMu.Lock()
	defer c.accountMu.Unlock()
	switch {
	case c.settled:
	case len(body) <= usage.LargeBytes:
		c.smallBytes += int64(len(body))
		c.transit.Queued.Add(int64(len(body)))
	default:
		if len(c.large) == 0 {
			c.large = map[usage.Slice]int{}
			c.writing.note(0)
		}
		c.large[usage.SliceOf(body)]++
		c.transit.Leaving.Hold(usage.SliceOf(body))
		c.watchForStall()
	}
}

// LetGo undoes Hold.
func (c *Conn) LetGo(body []byte) {
	c.accountMu.Lock()
	defer c.accountMu.Unlock()
	switch {
	case c.settled:
	case len(body) <= usage.LargeBytes:
		c.smallBytes -= int64(len(body))
		c.transit.Queued.Add(-int64(len(body)))
	default:
		slice := usage.SliceOf(body)
		c.large[slice]--
		if c.large[slice] == 0 {
			delete(c.large, slice)
		}
		c.transit.Leaving.Release(slice)
	}
}

// HasQueuedEnough reports whether a connection that keeps so many bytes for its client should be given no more:
// they have reached its own limit, or all connections together have reached theirs.
func (c *Conn) HasQueuedEnough(bytes, limit int) bool {
	return bytes >= limit || bytes >= leanBytes && c.transit.Queued.Full()
}

// chargeCopy is for the writer, which gives back what it has charged before it charges more.
func (c *Conn) chargeCopy(bytes int) {
	c.transit.Copies.Add(int64(bytes))
	c.accountMu.Lock()
	defer c.accountMu.Unlock()
	c.copying = bytes > 0
	c.watchForStall()
}

const stallCheckPeriod = usage.StallTimeout / 10

// watchForStall needs accountMu.
func (c *Conn) watchForStall() {
	if c.stallCheck == nil && !c.settled {
		c.stallCheck = time.AfterFunc(stallCheckPeriod, func() {
			if err := c.checkForStall(); err != nil {
				c.Close(err)
			}
		})
	}
}

// checkForStall returns why the connection has to be closed, or nil. The watch goes on while it holds anything.
func (c *Conn) checkForStall() error {
	c.accountMu.Lock()
	defer c.accountMu.Unlock()
	c.stallCheck = nil
	reading, leaving := c.reserved.Load() > 0, len(c.large) > 0
	switch {
	case reading && c.reading.hasStalled() && c.transit.Reading.Awaited():
		return ErrStalledSending
	case c.writing.hasStalled() && (leaving && c.transit.Leaving.Awaited() || c.copying && c.transit.Copies.Awaited()):
		return ErrStalledReceiving
	case reading || leaving || c.copying:
		c.watchForStall()
	}
	return nil
}
