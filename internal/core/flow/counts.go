package flow

import (
	"sync/atomic"
	"time"
)

// Counts are the statistics of one producer.
type Counts struct {
	// sent never goes back. sentFrom and blockedFrom are what it was when each of the two kinds of count was last reset.
	sent, sentFrom, blockedFrom atomic.Int64
	blocked, blockedMillis      atomic.Int64
	// waitedUntil is the end of the last wait. The producer's Sender guards it.
	waitedUntil time.Time
}

// Statistics are what Counts have counted.
type Statistics struct {
	Sent int64
	// BlockedMillis is for how long some send was waiting for a limit. A wait is added when it ends.
	BlockedMillis int64
	// BlockedPercent is the share of the sends that have had to wait.
	BlockedPercent int
}

// NoteSend counts a send.
func (c *Counts) NoteSend() { c.sent.Add(1) }

// noteWait counts a wait that has just ended. The time that sends wait side by side counts once.
func (c *Counts) noteWait(since time.Time) {
	if since.Before(c.waitedUntil) {
		since = c.waitedUntil
	}
	waited := time.Since(since).Truncate(time.Millisecond)
	c.waitedUntil = since.Add(waited)
	c.blockedMillis.Add(waited.Milliseconds())
}

// Statistics may be called on any goroutine.
func (c *Counts) Statistics() Statistics {
	sentFrom, blockedFrom, blocked := c.sentFrom.Load(), c.blockedFrom.Load(), c.blocked.Load()
	sent := c.sent.Load()
	return Statistics{sent - sentFrom, c.blockedMillis.Load(), int(min(100*blocked/max(sent-blockedFrom, 1), 100))}
}

// ResetSent zeroes Statistics.Sent.
func (c *Counts) ResetSent() { c.sentFrom.Store(c.sent.Load()) }

// ResetBlocked zeroes the other Statistics.
func (c *Counts) ResetBlocked() {
	c.blockedFrom.Store(c.sent.Load())
	c.blocked.Store(0)
	c.blockedMillis.Store(0)
}
