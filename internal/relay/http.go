package relay

import (
	"context"
	"net"
	"net/http"
	"net/http/httputil"
	"time"
)

// forwardingHeaders are the client's own, which ReverseProxy would drop. Whether to believe them is up to the leader.
var forwardingHeaders = []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"}

// clientKey finds the client of a request when a connection is dialled. Package http has no other way to pass that on.
type clientKey struct{}

// Proxy returns a handler that passes each request to a port of the leader as it is, with the user's own login.
// If the leader gives no answer, failed has to.
func Proxy(route Route, port string, failed func(http.ResponseWriter, error)) http.Handler {
	const idleTimeout, maxIdle = 10 * time.Second, 256
	// The host of each URL is the client's address, so the transport keeps connections apart by client.
	transport := &http.Transport{
		IdleConnTimeout: idleTimeout, MaxIdleConns: maxIdle, DisableCompression: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, _, err := ask(route, request{Port: port, Client: ctx.Value(clientKey{}).(*Client)})
			return conn, err
		},
	}
	proxy := &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", r.In.RemoteAddr, r.In.URL.RawQuery
			for _, name := range forwardingHeaders {
				r.Out.Header[name] = r.In.Header[name]
			}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { failed(w, err) },
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		local := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
		client, err := describe(r.RemoteAddr, local.String(), r.TLS)
		if err != nil {
			failed(w, err)
			return
		}
		proxy.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), clientKey{}, client)))
	})
}
