package server

import (
	"context"
	"errors"
	"log/slog"
	"net"

	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/protocol/connector"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/tunnel"
	"github.com/godwit-mq/godwit/internal/relay"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/transport"
)

// Proxy is ActiveMQ's proxyConnector. It passes bytes on as they are, so each client greets the other broker and logs
// in there.
type Proxy struct {
	// Remote are tried in order for each client.
	Remote []network.Address
	// List, unless it is nil, is read for each client, and comes before them.
	List *network.AddressList
	// Local has this broker serve a client for which none of them answers.
	Local bool
	// ShowsKey has the broker's own certificate shown to a Remote, where any client could then log in by it.
	ShowsKey bool
}

// proxy returns what passes on each client of a connector that has a Proxy, or else has it served.
func (c *Connector) proxy(serve func(*transport.Conn), host connector.Host, log *slog.Logger) func(*transport.Conn) {
	p, spoken := c.Proxy, Auto{Protocols: []transport.Protocol{transport.OpenWire}, Timeout: DefaultConnector().Auto.Timeout}
	if c.Family() == "stomp" {
		spoken.Protocols[0] = transport.STOMP
	}
	return func(conn *transport.Conn) {
		conn.ChargeTo(host.Broker.Quota.Transit)
		_, err := spoken.detect(conn)
		if err != nil {
			if !transport.HungUp(err) {
				log.Warn("closing a connection", "client", conn.Address(), "reason", err)
			}
			return
		}
		if err := p.pass(conn, host.Keys(), log); err != nil {
			log.Warn("no remote broker answers", "client", conn.Address(), "error", err, "servedHere", p.Local)
			if p.Local {
				serve(conn)
			}
		}
	}
}

// pass returns when the connection has ended, or with an error if no broker has taken it.
func (p *Proxy) pass(conn *transport.Conn, keys *keystore.Keys, log *slog.Logger) error {
	ctx, cancel := context.WithCancel(conn.Context())
	defer cancel()
	remote, err := p.dial(ctx, conn.Socket().LocalAddr(), keys, log)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	defer tunnel.Release(remote)
	context.AfterFunc(ctx, func() { _ = remote.Close() })
	if _, err := remote.Write(conn.Buffered()); err == nil {
		relay.Forward(conn.Socket(), remote)
	}
	return nil
}

// dial passes over the proxy's own address, or one client would have it connect to itself without end.
func (p *Proxy) dial(ctx context.Context, own net.Addr, keys *keystore.Keys, log *slog.Logger) (net.Conn, error) {
	if keys != nil && !p.ShowsKey {
		keys = &keystore.Keys{Trusted: keys.Trusted, Revoked: keys.Revoked}
	}
	addresses, failures := p.List.Before(ctx, p.Remote)
	for _, address := range addresses {
		address.ClientsPort = own.String()
		remote, err := address.Dial(ctx, keys, log)
		if err == nil {
			return remote, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}
