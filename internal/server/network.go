package server

import (
	"cmp"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/security/keystore"
)

// Network returns the bridges to other brokers, or nil if the server is not the master.
func (s *Server) Network() *network.Network { return s.network.Load() }

func (s *Server) joinNetwork(b *core.Core) *network.Network {
	n := network.Start(b, network.Options{Connectors: s.networkConnectors(), Logger: s.log, Keys: s.keysOf})
	s.network.Store(n)
	return n
}

// keysOf returns those of a bridge's or a connector's SSLContext, or else the broker's.
func (s *Server) keysOf(sslContext string) *keystore.Keys {
	if renewed, found := s.renewedOwnKeys.Load(sslContext); found {
		return renewed.(*keystore.Keys)
	}
	return cmp.Or(s.options.OwnKeys[sslContext], s.keys.Load())
}
