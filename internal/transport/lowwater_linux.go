package transport

import (
	"syscall"
	"time"
)

// A large frame arrives in many packets. Waking the reader for each costs both ends more than copying it does, so the
// socket is told how many bytes are worth waking for.
const (
	leastLowWaterBytes, mostLowWaterBytes = 32 << 10, 1 << 20
	// lowWaterPatience is when the reader takes what has come after all, so that a slow client shows progress.
	lowWaterPatience = 20 * time.Millisecond
)

// raiseLowWater is called when the reader is about to wait.
func (c *Conn) raiseLowWater(fd uintptr) {
	missing := min(c.want-len(c.Buffered()), len(c.room()))
	switch {
	case c.lowWater != nil:
	case c.torrent.flows():
		setLowWater(fd, torrentBytes)
		c.lowWater = time.AfterFunc(torrentPatience, c.wakeForAnyByte)
	case missing >= leastLowWaterBytes:
		setLowWater(fd, min(missing, mostLowWaterBytes))
		c.lowWater = time.AfterFunc(lowWaterPatience, c.wakeForAnyByte)
	}
}

func (c *Conn) dropLowWater() {
	if c.lowWater == nil {
		return
	}
	if inTime := c.lowWater.Stop(); c.torrent.flows() {
		c.torrent.waited(!inTime)
	}
	c.lowWater = nil
	c.wakeForAnyByte()
}

// wakeForAnyByte is always safe, so it does no harm if the timer calls it late.
func (c *Conn) wakeForAnyByte() {
	_ = c.raw.Control(func(fd uintptr) { setLowWater(fd, 1) }) // It fails only on a closed socket.
}

func setLowWater(fd uintptr, bytes int) {
	_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, bytes) // Without it the reader only wakes more often.
}
