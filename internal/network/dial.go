package network

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"

	"github.com/godwit-mq/godwit/internal/security/keystore"
)

// Dial connects to the address, and completes any handshake of TLS. The keys may be nil.
func (a Address) Dial(ctx context.Context, keys *keystore.Keys, log *slog.Logger) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: a.Timeout}
	open := dialer.DialContext
	if a.Secure {
		config := keys.DialConfig(a.Host, !a.AnyName)
		if err := a.TLS.Restrict(config); err != nil {
			return nil, err
		}
		open = (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext
	}
	socket, err := open(ctx, "tcp", net.JoinHostPort(a.Host, a.Port))
	if err != nil {
		return nil, err
	}
	if err := a.Socket.Tune(socket); err != nil {
		log.Warn("a socket's options were not all set", "address", a.String(), "error", err)
	}
	return socket, nil
}
