package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/audit"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/security/directory"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/security/login"
	"github.com/godwit-mq/godwit/internal/security/proxy"
	"github.com/godwit-mq/godwit/internal/security/token"
)

// guard is the part of a server's security that changes while it runs.
type guard struct {
	// keys are those of the next handshake.
	keys    atomic.Pointer[keystore.Keys]
	proxies atomic.Pointer[proxy.List]
	issuer  atomic.Pointer[token.Issuer]
	audit   *audit.Log
	// logins checks those of all ports.
	logins *login.Checker
	// renewedOwnKeys has the Options.OwnKeys that reloads have read.
	renewedOwnKeys sync.Map
	// inForce are the broker's settings. Rights among them that come from LDAP are followed until unfollow is called.
	inForce   policy.Settings
	unfollow  context.CancelFunc
	following sync.WaitGroup
}

func (g *guard) initGuard(options Options, log *slog.Logger) {
	g.audit = audit.New(log)
	g.logins = login.NewChecker(g.audit)
	g.enforce(options)
}

// enforce puts those options in force that need no broker.
func (g *guard) enforce(options Options) {
	g.keys.Store(options.Keys)
	g.proxies.Store(&options.Proxies)
	g.issuer.Store(options.Issuer)
	g.audit.Configure(options.Audit)
}

func (g *guard) trustedProxies() proxy.List { return *g.proxies.Load() }

// tlsOf returns the TLS settings of a connector's listener.
func (s *Server) tlsOf(connector Connector) (*tls.Config, error) {
	if !connector.Secure {
		return connector.Listen.TLS, nil
	}
	keys := func() *keystore.Keys { return s.keysOf(connector.SSLContext) }
	if err := connector.TLS.Check(keys()); err != nil {
		return nil, err
	}
	return connector.TLS.Config(keys), nil
}

// readRights makes the first reading of rights that are kept in LDAP.
func readRights(settings policy.Settings) (err error) {
	if rights, ok := settings.Security.Authorizer.(*directory.Rights); ok {
		_, err = rights.Read(context.Background())
	}
	return err
}

// follow keeps the rights in the broker's settings up to date.
func (s *Server) follow(settings policy.Settings) {
	ctx, cancel := context.WithCancel(context.Background())
	s.unfollow = cancel
	rights, ok := settings.Security.Authorizer.(*directory.Rights)
	if !ok {
		return
	}
	s.following.Go(func() {
		rights.Follow(ctx, s.log, func() {
			if err := s.broker.Load().Reapply(); err != nil {
				s.log.Error("the new rights were not applied to open consumers", "error", err)
			}
		})
	})
}

func (s *Server) stopFollowing() {
	s.unfollow()
	s.following.Wait()
}

// apply puts the broker's new settings in force, with the options that go with them, or else changes nothing.
func (s *Server) apply(settings policy.Settings, options Options) error {
	if err := options.Audit.Check(); err != nil {
		return err
	}
	for _, connector := range s.options.Connectors {
		keys := options.Keys
		if own := connector.SSLContext; s.options.OwnKeys[own] != nil {
			keys = cmp.Or(options.OwnKeys[own], s.keysOf(own))
		}
		if err := connector.TLS.Check(keys); connector.Secure && err != nil {
			return fmt.Errorf("%s: %w", connector.Name, err)
		}
	}
	if err := readRights(settings); err != nil {
		return err
	}
	options.Issuer.Inherit(s.issuer.Load())
	if b := s.broker.Load(); b != nil {
		s.stopFollowing()
		if err := b.Reload(settings); err != nil {
			s.follow(s.inForce)
			return err
		}
		s.follow(settings)
	}
	s.inForce = settings
	s.enforce(options)
	return nil
}
