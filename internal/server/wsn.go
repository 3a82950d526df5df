package server

import (
	"crypto/tls"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/protocol/wsn"
)

// openWSN returns the service that the wsn connectors share, or nil if there are none.
func (s *Server) openWSN(b *core.Core) *wsn.Service {
	var connectors []wsn.Options
	for _, c := range s.options.Connectors {
		if c.Family() == "wsn" {
			connectors = append(connectors, c.WSN)
		}
	}
	if connectors == nil {
		return nil
	}
	return wsn.New(b, connectors, func(host string) *tls.Config { return s.keys.Load().DialConfig(host, true) }, s.log)
}
