// Package server assembles a store, a broker and its listeners, reloads their settings and stops them.
//
// The store is opened first, so a server that cannot have its journal never opens a port. The parts stop in the
// reverse order: no connection outlives the broker, and no write outlives the store.
package server

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"

	"github.com/godwit-mq/godwit/internal/broker"
	"github.com/godwit-mq/godwit/internal/message"
	amqpwire "github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/transport"
)

// Server is a running broker.
type Server struct {
	// options are those that it started with.
	options   Options
	log       *slog.Logger
	broker    *broker.Broker
	listeners []*transport.Listener
	urls      []string
	// failed gets the error that has stopped the journal.
	failed chan error
	guard
}

// Start returns a server that is accepting clients.
func Start(options Options, log *slog.Logger) (*Server, error) {
	s := &Server{options: options, log: log, failed: make(chan error, 1)}
	parts := broker.Options{
		Settings: s.settings(options), Formats: []message.Format{wire.Format, amqpwire.Format}, Logger: log, DataDirectory: options.DataDirectory,
	}
	if err := s.openStores(&parts); err != nil {
		return nil, err
	}
	err := s.listen()
	if err != nil {
		return nil, errors.Join(err, s.closeListeners(), parts.Store.Close())
	}
	if err := readRights(parts.Settings); err != nil {
		log.Error("nothing is allowed until LDAP answers", "error", err)
	}
	parts.ConnectorURLs = s.urls
	if s.broker, err = broker.New(parts); err != nil {
		return nil, errors.Join(err, s.closeListeners())
	}
	s.follow(parts.Settings)
	for i, connector := range options.Connectors {
		connectorLog := log.With("connector", connector.Name)
		s.listeners[i].Serve(func(conn *transport.Conn) { connector.serve(conn, s.broker, connectorLog) })
		connectorLog.Info("listening", "url", s.urls[i])
	}
	log.Info("the broker has started", "name", options.Broker.Name)
	return s, nil
}

// settings returns what the broker is given. In the memory store, the memory limit is also the store's.
func (s *Server) settings(options Options) broker.Settings {
	settings := options.Broker
	if s.options.Store.Memory {
		settings.Limits.StoreBytes = settings.Limits.MemoryBytes
	}
	return settings
}

func (s *Server) listen() (err error) {
	for _, connector := range s.options.Connectors {
		if connector.Listen.TLS, err = s.tlsOf(connector); err != nil {
			return fmt.Errorf("%s: %w", connector.Name, err)
		}
		listener, err := transport.Listen(connector.Listen, s.log.With("connector", connector.Name))
		if err != nil {
			return fmt.Errorf("%s: %w", connector.Name, err)
		}
		s.listeners = append(s.listeners, listener)
		address, err := published(listener.Address())
		if err != nil {
			return fmt.Errorf("%s: %w", connector.Name, err)
		}
		s.urls = append(s.urls, connector.Scheme+"://"+address)
	}
	return nil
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
func (s *Server) URLs() []string { return s.urls }

func (s *Server) closeListeners() (err error) {
	for _, listener := range s.listeners {
		err = errors.Join(err, listener.Close())
	}
	return err
}

// Close ends all connections, and then stops the broker. It returns the error that stopped the store, if one did.
func (s *Server) Close() error {
	s.stopFollowing()
	return errors.Join(s.closeListeners(), s.broker.Close())
}
