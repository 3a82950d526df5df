package network

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/tunnel"
	"github.com/godwit-mq/godwit/internal/security/keystore"
)

var errLoop = errors.New("the address is the port that the client has come by")

// Dial connects to the address, and completes any handshake of TLS. The keys may be nil. The caller ends with tunnel.Release.
func (a Address) Dial(ctx context.Context, keys *keystore.Keys, log *slog.Logger) (net.Conn, error) {
	var config *tls.Config
	if a.Secure {
		config = keys.DialConfig(a.Host, !a.AnyName)
		if err := a.TLS.Restrict(config); err != nil {
			return nil, err
		}
	}
	dialer := &net.Dialer{Timeout: a.Timeout, Control: a.Socket.Prepare}
	open := dialer.DialContext
	if a.Secure && !a.Tunnelled {
		open = (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext
	}
	tuned := func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := open(ctx, network, address)
		if err != nil {
			return nil, err
		}
		if socket.RemoteAddr().String() == a.ClientsPort {
			return nil, errors.Join(errLoop, socket.Close())
		}
		if err := a.Socket.Tune(socket); err != nil {
			log.Warn("a socket's options were not all set", "address", a.String(), "error", err)
		}
		return socket, nil
	}
	host := net.JoinHostPort(a.Host, a.Port)
	if !a.Tunnelled {
		return tuned(ctx, "tcp", host)
	}
	// A request on a socket that the peer is closing would end the tunnel, and Jetty closes one after 30 idle seconds.
	const longestIdle = 20 * time.Second
	return tunnel.Dialer{
		URL: &url.URL{Scheme: a.scheme(), Host: host, Path: a.Path},
		Sockets: &http.Transport{
			DialContext: tuned, TLSClientConfig: config, TLSHandshakeTimeout: a.Timeout, IdleConnTimeout: longestIdle,
			Proxy: http.ProxyURL(a.Tunnel.proxyTo(a.Host)),
		},
		MaxFrameBytes: a.OpenWire.MaxFrameBytes, Timeout: a.Timeout, PollTimeout: a.Tunnel.PollTimeout, ForClient: a.ClientsPort != "",
	}.Dial(ctx)
}

// proxyTo returns nil if the host is reached directly.
func (o TunnelOptions) proxyTo(host string) *url.URL {
	if o.ProxyHost == "" || slices.Contains(strings.Split(o.NonProxyHosts, "|"), host) {
		return nil
	}
	proxy := &url.URL{Scheme: "http", Host: net.JoinHostPort(o.ProxyHost, strconv.Itoa(o.ProxyPort))}
	if o.ProxyUser != "" {
		proxy.User = url.UserPassword(o.ProxyUser, o.ProxyPassword)
	}
	return proxy
}
