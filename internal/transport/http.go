package transport

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// ServeRequests answers HTTP/1.1 until the connection ends and its last request has been handled. Between requests,
// the connection makes way on a port that is full.
func (c *Conn) ServeRequests(handler http.Handler, log *slog.Logger) {
	const headerTimeout, idleTimeout, grace = 30 * time.Second, 2 * time.Minute, time.Second
	only := &oneSocket{Conn: c.socket, ended: make(chan struct{})}
	server := http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			c.Stay()
			defer c.YieldAfter(grace)
			r.RemoteAddr = c.proxies().Client(r)
			handler.ServeHTTP(w, r)
		}),
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxRequestBytes,
		Protocols: new(http.Protocols), ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		BaseContext: func(net.Listener) context.Context { return c.ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				close(only.ended)
			}
		},
	}
	server.Protocols.SetHTTP1(true)
	c.YieldAfter(grace)
	_ = server.Serve(only) // It says only that there is no second connection.
}

// oneSocket is a listener that has one connection, and is closed when that has ended.
type oneSocket struct {
	net.Conn
	accepted bool
	ended    chan struct{}
}

func (s *oneSocket) Accept() (net.Conn, error) {
	if s.accepted {
		<-s.ended
		return nil, net.ErrClosed
	}
	s.accepted = true
	return s.Conn, nil
}

func (s *oneSocket) Addr() net.Addr { return s.LocalAddr() }
