// Package adapter has what the adapters of all protocols need between their codecs and the core. It knows no protocol.
//
//   - Logging in: Login and HTTPLogin. Telling a client why it was refused: Codes and Brief.
//   - Waiting for the core: Await for one request, and Outstanding for all of a connection's.
//   - Consumers that are pushed to: Subscribe, Gate, TagOf and Acknowledge.
//   - Clients without a socket of their own, which pull: Client, Producers and Share.
//   - Refusing messages within a transaction: Refusals.
//
// The core calls a queue.Sink and a commit.Done under its locks, so those may only take note. Work that calls the core
// again goes to Turn.Defer, and work that may also wait for the disk to Connection.Go, as in Refusals.Apply.
package adapter

import (
	"errors"
	"net/http"
	"strings"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/transport"
)

// ErrNoLogin closes a connection whose client is too slow to log in.
var ErrNoLogin = errors.New("the client did not log in within transport.connectAttemptTimeout")

// Login returns the login of the client on a socket, with what TLS knows of it. The caller adds the ids.
func Login(conn *transport.Conn, user, password string, stealClientID bool) broker.Login {
	return broker.Login{
		Connection:    info.Connection{User: user, Address: conn.Address()},
		Credentials:   security.Credentials{User: user, Password: password, TLS: conn.IsTLS(), Certificates: conn.Certificates()},
		StealClientID: stealClientID,
		Allowance:     quota.Allowance{Producers: conn.Options().MaxProducers, Consumers: conn.Options().MaxConsumers},
		Done:          conn.Done,
	}
}

// HTTPLogin returns the login of whoever made a request. authorization has the values of the header that holds it.
func HTTPLogin(r *http.Request, authorization []string) broker.Login {
	user, password, _ := (&http.Request{Header: http.Header{"Authorization": authorization}}).BasicAuth()
	if len(authorization) > 0 {
		if scheme, token, _ := strings.Cut(authorization[0], " "); strings.EqualFold(scheme, "Bearer") {
			password = token
		}
	}
	login := broker.Login{
		Connection:  info.Connection{User: user, Address: "http://" + r.RemoteAddr},
		Credentials: security.Credentials{User: user, Password: password, TLS: r.TLS != nil},
		Done:        r.Context().Done,
	}
	if r.TLS != nil {
		login.Credentials.Certificates = transport.ProvenCertificates(*r.TLS)
	}
	return login
}
