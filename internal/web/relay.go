package web

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"sync/atomic"
)

// adminHeader tells a leader that a request has the password of its follower's own admin. Each replica generates another
// one, which its commands read. The header counts only on a relayed connection, and a follower drops a client's own.
const adminHeader = "Godwit-Replica-Admin"

// relaying is a site's part in a group of replicas.
type relaying struct {
	// toLeader is nil unless this broker follows one that takes its requests.
	toLeader atomic.Pointer[http.Handler]
	// adminPassword is set before any request is relayed.
	adminPassword string
}

// JoinGroup comes before Relay and ServeRelayed. The password is that of this site's admin.
func (s *Site) JoinGroup(adminPassword string) { s.adminPassword = adminPassword }

// Relay has a handler pass all requests to the leader, but those about this process. With nil the site answers them itself.
func (s *Site) Relay(toLeader http.Handler) {
	if toLeader == nil {
		s.toLeader.Store(nil)
	} else {
		s.toLeader.Store(&toLeader)
	}
}

// ServeRelayed also serves the connections that followers relay, until that listener or the site is closed.
func (s *Site) ServeRelayed(relayed net.Listener) {
	s.accepting.Go(func() {
		_ = s.server.Serve(relayed) // It fails only by being closed.
	})
}

// RelayFailed answers a request that the leader has not.
func RelayFailed(w http.ResponseWriter, err error) {
	protect(w.Header())
	writeJSON(w, http.StatusServiceUnavailable, Problem{"the leader has not answered, and may or may not have acted: " + err.Error()})
}

// isOwn reports whether a path is about this process, and not about its group.
func isOwn(path string) bool { return path == "/healthz" || path == "/readyz" || path == "/metrics" }

// route relays a request, or serves it. The leader checks the login of one that is relayed.
func (s *Site) route(w http.ResponseWriter, r *http.Request) {
	vouched := r.Header.Get(adminHeader) != "" && isRelayed(r.Context())
	r.Header.Del(adminHeader)
	if vouched {
		r.SetBasicAuth("admin", s.adminPassword)
	}
	toLeader := s.toLeader.Load()
	if toLeader == nil || isOwn(r.URL.Path) {
		s.serve(w, r)
		return
	}
	if s.hasAdminPassword(r) {
		r.Header.Del("Authorization")
		r.Header.Set(adminHeader, "true")
	}
	(*toLeader).ServeHTTP(steadyWriter{w}, r)
}

func isRelayed(ctx context.Context) bool {
	_, relayed := ctx.Value(connectionKey{}).(interface{ Relayed() })
	return relayed
}

func (s *Site) hasAdminPassword(r *http.Request) bool {
	name, password, _ := r.BasicAuth()
	given, own := sha256.Sum256([]byte(password)), sha256.Sum256([]byte(s.adminPassword))
	return name == "admin" && s.adminPassword != "" && subtle.ConstantTimeCompare(given[:], own[:]) == 1
}
