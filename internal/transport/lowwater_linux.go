package transport

import (
	"fmt"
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

// hasLowWater is set if lowering the mark wakes the reader. Otherwise the last bytes of a torrent would wait for ever.
var hasLowWater = wakesOnLowering(kernelRelease())

// wakesOnLowering reports whether a release of Linux is 4.18 or later.
func wakesOnLowering(release string) bool {
	var major, minor int
	_, err := fmt.Sscanf(release, "%d.%d", &major, &minor)
	return err == nil && (major > 4 || major == 4 && minor >= 18)
}

func kernelRelease() string {
	var names syscall.Utsname
	_ = syscall.Uname(&names) // An empty release counts as an old one.
	release := make([]byte, len(names.Release))
	for i, c := range names.Release {
		release[i] = byte(c)
	}
	return string(release)
}

// raiseLowWater is called when the reader is about to wait.
func (c *Conn) raiseLowWater(fd uintptr) {
	if c.lowWater != nil || !hasLowWater {
		return
	}
	bytes, patience := min(c.want-len(c.Buffered()), len(c.room()), mostLowWaterBytes), lowWaterPatience
	if c.torrent.flows() {
		bytes, patience = torrentBytes, torrentPatience
	}
	if bytes < leastLowWaterBytes {
		return
	}
	setLowWater(fd, bytes)
	raw := c.raw // The timer may fire as the reader goes on to change that.
	c.lowWater = time.AfterFunc(patience, func() { wakeForAnyByte(raw) })
}

func (c *Conn) dropLowWater() {
	if c.lowWater == nil {
		return
	}
	inTime := c.lowWater.Stop()
	if c.torrent.flows() {
		c.torrent.waited(!inTime)
	}
	c.lowWater = nil
	wakeForAnyByte(c.raw)
}

// wakeForAnyByte is always safe, so it does no harm if the timer calls it late.
func wakeForAnyByte(raw syscall.RawConn) {
	_ = raw.Control(func(fd uintptr) { setLowWater(fd, 1) }) // It fails only on a closed socket.
}

func setLowWater(fd uintptr, bytes int) {
	_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, bytes) // Without it the reader only wakes more often.
}
