package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"

	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/relay"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/transport"
)

// Proxy is ActiveMQ's proxyConnector. It passes bytes on as they are, so each client greets the other broker and logs
// in there.
type Proxy struct {
	// Remote are tried in order for each client.
	Remote []network.Address
	// Local has this broker serve a client for which none of them answers.
	Local bool
}

func (p *Proxy) handler(serve func(*transport.Conn), keys func() *keystore.Keys, log *slog.Logger) func(*transport.Conn) {
	openWire := Auto{Protocols: []transport.Protocol{transport.OpenWire}, Timeout: DefaultConnector().Auto.Timeout}
	return func(conn *transport.Conn) {
		_, err := openWire.detect(conn)
		if err != nil {
			if !transport.HungUp(err) {
				log.Warn("closing a connection", "client", conn.Address(), "reason", err)
			}
			return
		}
		if err := p.pass(conn, keys(), log); err != nil {
			log.Warn("no remote broker answers", "client", conn.Address(), "error", err, "servedHere", p.Local)
			if p.Local {
				serve(conn)
			}
		}
	}
}

// pass returns when the connection has ended, or with an error if no broker has taken it.
func (p *Proxy) pass(conn *transport.Conn, keys *keystore.Keys, log *slog.Logger) error {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	watcher.Go(func() {
		select {
		case <-conn.Done():
			cancel()
		case <-ctx.Done():
		}
	})
	remote, err := p.dial(ctx, keys, log)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	context.AfterFunc(ctx, func() { _ = remote.Close() })
	if _, err := remote.Write(conn.Buffered()); err == nil {
		relay.Forward(conn.Socket(), remote)
	}
	return nil
}

func (p *Proxy) dial(ctx context.Context, keys *keystore.Keys, log *slog.Logger) (_ net.Conn, failures error) {
	for _, address := range p.Remote {
		remote, err := address.Dial(ctx, keys, log)
		if err == nil {
			return remote, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}
