package server

import "github.com/godwit-mq/godwit/internal/core/broker"

// observers returns those of the broker's traffic that are not a part of the core.
func (s *Server) observers() []broker.TrafficObserver {
	if s.tracer == nil {
		return nil
	}
	return []broker.TrafficObserver{s.tracer}
}
