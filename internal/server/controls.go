package server

import (
	"context"
	"fmt"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/network"
)

// offerControls lets the HTTP port's operators work the connectors, and stop the server.
func (s *Server) offerControls() {
	if s.site.port == nil {
		return
	}
	controls := admin.Controls{
		Ports: s.ports.describe, RemovePort: s.removePort, Stop: s.askToQuit, CheckLimits: s.checkLimits, InMemory: s.options.Store.Memory,
	}
	if s.options.URIs != nil {
		controls.AddPort, controls.ReadNetworkURI = s.addPort, s.readNetworkURI
	}
	if s.restarts != nil && !s.options.NoRestart {
		controls.Restart = s.askToRestart
	}
	s.site.standby.Admin.Control(controls)
}

func (s *Server) keysAndProxies() Options {
	return Options{Keys: s.keys.Load(), Proxies: s.trustedProxies()}
}

// readNetworkURI refuses multicast, as ActiveMQ does.
func (s *Server) readNetworkURI(uri string) (network.Connector, error) {
	c, err := s.options.URIs.NetworkConnector(uri, s.keysAndProxies(), s.log)
	switch {
	case err != nil:
		return c, fmt.Errorf("%w: %w", admin.ErrInvalid, err)
	case c.Discovery != nil:
		return c, fmt.Errorf("%w: a network connector that discovers its peers can only be in activemq.xml", admin.ErrInvalid)
	}
	return c, nil
}

// checkLimits is for those that an operator wants. It warns as a reload does.
func (s *Server) checkLimits(wanted policy.Limits) error {
	if most := s.options.MaxMemoryUsageBytes; most > 0 && (wanted.MemoryBytes > most || wanted.MemoryBytes == 0) {
		return fmt.Errorf("%w: the memory that the process may use is enough for a memoryUsage of %d bytes", admin.ErrInvalid, most)
	}
	started := s.options.Broker.Limits
	if !s.fitsSegments(s.options.Store.SegmentBytes, started.StoreBytes, wanted.StoreBytes) || !s.fitsSegments(0, started.TempBytes, wanted.TempBytes) {
		s.log.Warn("the files in which space comes back are large for so low a limit; set it in activemq.xml, and restart")
	}
	return nil
}

// askToQuit has Run return.
func (s *Server) askToQuit() {
	select {
	case s.quit <- struct{}{}:
	default:
	}
}

// askToRestart returns once Run has read the configuration, with the reason if that cannot be served.
func (s *Server) askToRestart(ctx context.Context) error {
	answer := make(chan error, 1)
	select {
	case s.restarts <- answer:
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := <-answer; err != nil {
		return fmt.Errorf("%w: the broker goes on, as it could not start again: %w", admin.ErrConflict, err)
	}
	return nil
}
