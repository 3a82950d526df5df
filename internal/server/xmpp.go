package server

import (
	"crypto/tls"
	"reflect"

	"github.com/godwit-mq/godwit/internal/security/keystore"
)

// equipXMPP gives a connector the server's rooms, and has it demand STARTTLS whenever there is a key: a reload may
// bring one. With options of TLS it never does without.
func (s *Server) equipXMPP(c *Connector) {
	policy := c.TLS
	c.XMPP.Rooms = &s.rooms
	c.XMPP.TLS = func() (*tls.Config, error) {
		keys := s.keys.Load()
		if (keys == nil || keys.Identities == nil) && reflect.ValueOf(policy).IsZero() {
			return nil, nil
		}
		if err := policy.Check(keys); err != nil {
			return nil, err
		}
		return policy.Config(func() *keystore.Keys { return keys }), nil
	}
}
