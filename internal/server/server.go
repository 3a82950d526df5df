// Package server assembles a store, a broker and its listeners, reloads their settings and stops them.
//
// The store is acquired first, so a server that is not its master serves no client, though a replica may relay some.
// The parts stop in the reverse order: no connection uses the broker after it has stopped, and no write outlives the store.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/network"
	amqpwire "github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
	"github.com/godwit-mq/godwit/internal/protocol/openwire"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/backup"
	"github.com/godwit-mq/godwit/internal/store/mirror"
	"github.com/godwit-mq/godwit/internal/tracing"
	"github.com/godwit-mq/godwit/internal/transport"
)

// formats are those that stored messages can have.
var formats = []message.Format{wire.Format, amqpwire.Format}

// Server is a broker that is the master of its store, or stands by to become it.
type Server struct {
	// options are those that it started with.
	options Options
	log     *slog.Logger
	source  store.Source
	// mirror is nil unless there is a second site.
	mirror *mirror.Site
	site   site
	// tracer is nil unless a collector is named.
	tracer *tracing.Tracer
	// demand is nil unless the server was made for a command, such as import, and runs no broker.
	demand *demand
	// broker, tap, which is its store, and network are nil on a standby, which has no ports either.
	broker    atomic.Pointer[core.Core]
	tap       atomic.Pointer[backup.Tap]
	network   atomic.Pointer[network.Network]
	ports     ports
	publicity publicity
	locals    locals
	services  services
	// stopped gets the reason for which the store confirms nothing more.
	stopped chan error
	// quit gets an operator's request to stop.
	quit chan struct{}
	// restarts gets an operator's request to restart, as the channel for its answer. It is nil unless the function Run has made the server.
	restarts chan chan<- error
	guard
}

// Start returns a server that is accepting clients. It waits while another broker is the master.
func Start(ctx context.Context, options Options, log *slog.Logger) (*Server, error) {
	s, err := standBy(options, log)
	if err != nil {
		return nil, err
	}
	lead := <-s.acquire(ctx, 0)
	for err = lead(); s.lostStoreWhileStarting(err); err = lead() {
		log.Warn("the broker could not start, and stands by", "reason", err)
		lead = <-s.acquire(ctx, awayPause)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// newServer returns a server that has opened nothing but the source of its store.
func newServer(options Options, log *slog.Logger) (_ *Server, err error) {
	s := &Server{options: options, log: log, stopped: make(chan error, 1), quit: make(chan struct{}, 1)}
	s.initGuard(options, log)
	if s.inForce = s.settings(options); options.Store.Backend == nil {
		s.source = sole{s}
	} else if s.source, err = options.Store.Backend.open(s); err != nil {
		return nil, err
	}
	return s, nil
}

// standBy returns a server that has only its HTTP port open.
func standBy(options Options, log *slog.Logger) (*Server, error) {
	if err := options.Audit.Check(); err != nil {
		return nil, err
	}
	s, err := newServer(options, log)
	if err != nil {
		return nil, err
	}
	if err := s.openMirror(); err != nil {
		return nil, errors.Join(err, s.source.Close())
	}
	if err := s.openSite(); err != nil {
		return nil, errors.Join(err, s.source.Close())
	}
	s.tracer = tracing.Start(options.Broker.Name, Version(), log)
	return s, nil
}

func (s *Server) stop(reason error) { s.stopped <- reason }

// lead starts the broker on a store, which it closes if it fails.
func (s *Server) lead(acquired store.Store) error {
	tap := backup.NewTap(acquired)
	parts := broker.Options{
		Settings: s.inForce, Store: tap, Formats: formats, Logger: s.log, DataDirectory: s.options.DataDirectory,
		Audit: s.audit, Logins: s.logins,
	}
	s.describeStore(&parts)
	if divided, ok := acquired.(store.Divided); ok {
		parts.ShareOf = divided.ShareOf
	}
	err := s.prepareSpool(&parts)
	if err == nil {
		err = s.listen()
	}
	if err != nil {
		return errors.Join(err, s.closeListeners(), acquired.Close())
	}
	if err := readRights(parts.Settings); err != nil {
		s.log.Error("nothing is allowed until LDAP answers", "error", err)
	}
	configured := s.ports.list()
	s.offerControls()
	parts.ConnectorURLs, parts.URL = s.URLs(), ownURL(configured)
	b, err := core.New(parts, s.observers()...)
	if err != nil {
		if tap.Unfinished() {
			err = backup.ErrUnfinished
		}
		return errors.Join(err, s.closeListeners())
	}
	s.tap.Store(tap)
	s.broker.Store(b)
	s.locals.admit(b)
	s.follow(parts.Settings)
	bridges := s.joinNetwork(b)
	s.services = s.startServices(b)
	for _, p := range configured {
		s.serve(p, b, bridges, s.services)
	}
	s.announce(configured)
	s.enterSite(b)
	s.takeRelayed(configured)
	// Testcontainers waits for a line that has "Apache ActiveMQ" and then "started".
	s.log.Info("clients of Apache ActiveMQ can connect, as the connectors have started", "version", Version())
	s.log.Info("the broker has started", "name", s.options.Broker.Name)
	return nil
}

// stepDown ends all connections, and then stops the broker. It returns the error that stopped the store, if one did.
// It calls released as soon as the store is closed, and only then waits for the clients that are slow to hang up.
func (s *Server) stepDown(released func()) error {
	if s.broker.Load() == nil {
		released()
		return nil
	}
	s.refuseRelayed()
	s.publicity.withdraw()
	s.stopFollowing()
	b := s.broker.Swap(nil)
	b.StopDispatch()
	s.tap.Store(nil)
	s.site.leave()
	s.locals.dismiss()
	awaitHangUps, err := s.stopListeners()
	defer awaitHangUps()
	s.services.stop()
	s.network.Swap(nil).Close()
	err = errors.Join(err, b.Close())
	released()
	return err
}

// settings returns what the broker is given. In the memory store, the memory limit is also the store's.
func (s *Server) settings(options Options) policy.Settings {
	settings := options.Broker
	if s.options.Store.Memory {
		settings.Limits.StoreBytes = settings.Limits.MemoryBytes
	}
	return settings
}

func (s *Server) listen() error {
	for _, connector := range s.options.Connectors {
		if err := s.openConfigured(connector); err != nil {
			return fmt.Errorf("%s: %w", connector.Name, err)
		}
	}
	return nil
}

func (s *Server) openConfigured(c Connector) (err error) {
	if c.Listen, err = s.listenOptions(c); err != nil {
		return err
	}
	listener, err := c.listen(s.log.With("connector", c.Name))
	if err != nil {
		return err
	}
	p, err := s.newPort(c, listener)
	if err != nil {
		return err
	}
	if c.Cluster.Update {
		p.OpenWire.Cluster = openwire.NewCluster(p.publishedURL, c.Cluster.Rebalance)
	}
	s.ports.add(p)
	return nil
}

// listenOptions are the connector's, with the server's keys and proxies.
func (s *Server) listenOptions(connector Connector) (options transport.Options, err error) {
	options = connector.Listen
	options.Proxies = s.trustedProxies
	options.TLS, err = s.tlsOf(connector)
	return options, err
}

// published names a port that is open on all interfaces by the machine's name, which clients can connect to.
func published(bound net.Addr) (string, error) {
	host, port, err := net.SplitHostPort(bound.String())
	if err == nil && net.ParseIP(host).IsUnspecified() {
		host, err = os.Hostname()
	}
	return net.JoinHostPort(host, port), err
}

// URLs returns where the connectors listen, in their order.
func (s *Server) URLs() (urls []string) {
	for _, p := range s.ports.list() {
		urls = append(urls, p.url)
	}
	return urls
}

// stopListeners stops all at once, and returns when no connection uses the broker any more.
func (s *Server) stopListeners() (awaitHangUps func(), _ error) {
	open := s.ports.takeAll()
	var stopping errgroup.Group
	for _, p := range open {
		stopping.Go(p.listener.Stop)
	}
	return func() {
		for _, p := range open {
			p.listener.Wait()
		}
	}, stopping.Wait()
}

func (s *Server) closeListeners() error {
	awaitHangUps, err := s.stopListeners()
	awaitHangUps()
	return err
}

// Close stops all parts. It returns the error that stopped the store, if one did.
func (s *Server) Close() error {
	defer s.audit.Flush()
	defer s.tracer.Close()
	return errors.Join(s.stopAndHandOver(), s.site.close(), s.source.Close())
}
