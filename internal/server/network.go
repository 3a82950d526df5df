package server

import (
	"crypto/tls"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/network"
)

// Network returns the bridges to other brokers, or nil if the server is not the master.
func (s *Server) Network() *network.Network { return s.network.Load() }

func (s *Server) joinNetwork(b *core.Core) *network.Network {
	n := network.Start(b, network.Options{Connectors: s.networkConnectors(), Logger: s.log,
		TLS: func(host string, verifyName bool) *tls.Config { return s.keys.Load().DialConfig(host, verifyName) }})
	s.network.Store(n)
	return n
}
