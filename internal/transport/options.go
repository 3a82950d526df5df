package transport

import (
	"errors"
	"net"
	"time"
)

var errWriteTimeout = errors.New("a write took longer than transport.soWriteTimeout")

// ConnOptions are what a connector says about each of its connections, whatever the protocol. The zero value is the default.
type ConnOptions struct {
	// NoKeepAlive sends no beats, and NoInactivityMonitor lets the peer stay silent for ever.
	NoKeepAlive, NoInactivityMonitor bool
	// WriteTimeout, unless it is 0, closes a connection on which one write has been blocked for so long.
	WriteTimeout time.Duration
	// MaxProducers and MaxConsumers are for the login. Each is nil if there is no limit.
	MaxProducers, MaxConsumers *int
}

var usualOptions ConnOptions

// Apply sets the options, before anything is read or written. They must not change afterwards.
func (c *Conn) Apply(options *ConnOptions) { c.options = options }

// Options returns what Apply was given.
func (c *Conn) Options() *ConnOptions { return c.options }

func (o *ConnOptions) relax(rule Heartbeat) Heartbeat {
	if o.NoKeepAlive && !rule.Required {
		rule.Interval = 0
	}
	if o.NoInactivityMonitor {
		rule.MaxSilence = 0
	}
	return rule
}

func (c *Conn) writeWithinTimeout(pieces net.Buffers) error {
	if timeout := c.options.WriteTimeout; timeout > 0 {
		timer := time.AfterFunc(timeout, func() { c.Close(errWriteTimeout) })
		defer timer.Stop()
	}
	if c.raw != nil {
		return c.writeRaw(pieces)
	}
	_, err := pieces.WriteTo(c.stream)
	return err
}
