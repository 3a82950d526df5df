// Package web serves the HTTP port: the console, the JSON API and what monitoring tools read, each a thin view over
// package admin.
//
// The port outlives the broker, which exists only while its server is the master. So the handlers are mounted anew for
// each term, as master or as standby, and a term ends only when none of its requests is running.
package web

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/web/access"
	"github.com/godwit-mq/godwit/internal/web/console"
)

// Limits on clients.
const (
	maxConnections = 4096
	// Each user has so many requests served at once, since one may hold a listing or a page of bodies in memory.
	// Others wait for up to placeTimeout.
	maxServed      = 16
	placeTimeout   = 10 * time.Second
	maxHeaderBytes = 64 << 10
	maxBodyBytes   = 16 << 20
	headerTimeout  = 10 * time.Second
	// transferTimeout is for the whole of a request, and for each write of an answer.
	transferTimeout = time.Minute
	idleTimeout     = 2 * time.Minute
	// grace is how long requests have to answer when their term ends, before their connections are closed.
	grace = time.Second
)

// contentPolicy lets a page use files of this port and nothing else: no inline script or style, and no frame around it.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Parts are what the handlers of one term work with.
type Parts struct {
	// Admin is the same in every term.
	Admin *admin.Service
	// Master is false on a standby, which has no broker.
	Master bool
	// REST serves /api/message. It is nil on a standby.
	REST func(http.ResponseWriter, *http.Request, *security.Principal)
	// Logins are the same in every term, and so sessions outlast one.
	Logins *access.Logins
	Log    *slog.Logger
	// DataDirectory is empty on a standby, and for a broker that leaves nothing on disk.
	DataDirectory string

	// term is set by the site.
	term *term
}

// Go runs background work, whose context ends with the term. The broker stays until the work has returned.
func (p Parts) Go(work func(context.Context)) { p.term.users.Go(func() { work(p.term.life) }) }

// term is the time for which one set of Parts is served.
type term struct {
	handler handler
	admin   *admin.Service
	// life ends the requests' contexts, and patience their connections.
	life, patience context.Context
	end, cut       context.CancelFunc
	users          sync.WaitGroup
}

func newTerm(parts Parts) *term {
	t := &term{admin: parts.Admin}
	t.life, t.end = context.WithCancel(context.Background())
	t.patience, t.cut = context.WithCancel(context.Background())
	parts.term = t
	t.handler = mount(parts).serve
	return t
}

func (t *term) close() {
	t.end()
	defer time.AfterFunc(grace, t.cut).Stop()
	t.users.Wait()
}

// Site is an open HTTP port.
type Site struct {
	server      http.Server
	logins      *access.Logins
	places      places
	connections atomic.Int64
	accepting   sync.WaitGroup
	relaying

	mu   sync.Mutex // guards term, and joining its users
	term *term
}

// connectionKey finds the socket of a request. Package http has no other way to hand that to a handler.
type connectionKey struct{}

// Open serves the parts on a listener, which it then owns.
func Open(listener net.Listener, parts Parts) *Site {
	s := &Site{logins: parts.Logins, term: newTerm(parts)}
	s.server = http.Server{
		Handler: http.HandlerFunc(s.route), ErrorLog: slog.NewLogLogger(parts.Log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: transferTimeout, WriteTimeout: transferTimeout, IdleTimeout: idleTimeout,
		MaxHeaderBytes: maxHeaderBytes, ConnState: s.count,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connectionKey{}, conn)
		},
	}
	s.accepting.Go(func() {
		if err := s.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			parts.Log.Error("the HTTP port has closed", "error", err)
		}
	})
	return s
}

func (s *Site) count(conn net.Conn, state http.ConnState) {
	switch {
	case state == http.StateNew && s.connections.Add(1) > maxConnections:
		_ = conn.Close() // Nothing was sent on it.
	case state == http.StateClosed || state == http.StateHijacked:
		s.connections.Add(-1)
	}
}

// Switch serves other parts, and returns when nothing uses the former ones.
func (s *Site) Switch(parts Parts) { s.replace(newTerm(parts)) }

func (s *Site) replace(next *term) {
	s.mu.Lock()
	former := s.term
	s.term = next
	s.mu.Unlock()
	if former != nil {
		former.close()
	}
}

// Close ends all requests and closes the port.
func (s *Site) Close() error {
	s.replace(nil)
	err := s.server.Close()
	s.accepting.Wait()
	return err
}

// join returns the present term, which lasts until the caller is done with it, or nil if the site is closing.
func (s *Site) join() *term {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.term != nil {
		s.term.users.Add(1)
	}
	return s.term
}

func (s *Site) serve(w http.ResponseWriter, r *http.Request) {
	protect(w.Header())
	r.RemoteAddr = s.logins.Client(r)
	var caller admin.Caller
	if r.URL.Path != "/healthz" && r.URL.Path != "/readyz" && !console.IsPublic(r) {
		var err error
		if caller, err = s.logins.Check(r); err != nil {
			s.refuseLogin(w, r, err)
			return
		}
		// REST has a limit of its own, and its requests wait for messages.
		if !strings.HasPrefix(r.URL.Path, restPath) {
			leave := s.places.take(r.Context(), caller.Account())
			if leave == nil {
				writeJSON(w, http.StatusServiceUnavailable, Problem{fmt.Sprintf("%d requests of this user are under way; try again", maxServed)})
				return
			}
			defer leave()
		}
	}
	t := s.join()
	if t == nil {
		http.Error(w, "the broker is stopping", http.StatusServiceUnavailable)
		return
	}
	defer t.users.Done()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(t.life, cancel)()
	defer context.AfterFunc(t.patience, func() {
		_ = ctx.Value(connectionKey{}).(net.Conn).Close() // The handler's next read or write reports it.
	})()
	r = r.WithContext(ctx)
	r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	t.handler(steadyWriter{w}, r, t.admin.As(caller))
}

// protect sets the headers that every answer has, unless its handler knows better.
func protect(header http.Header) {
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Frame-Options", "DENY")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	// Any stricter, and our own pages could not show access.IsIntended where they are from.
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
}

func (s *Site) refuseLogin(w http.ResponseWriter, r *http.Request, err error) {
	switch {
	case !errors.Is(err, access.ErrLogin) && console.IsVisit(r):
		http.Error(w, "Logins cannot be checked at the moment. Load the page again in a while.", http.StatusServiceUnavailable)
	case !errors.Is(err, access.ErrLogin):
		writeProblem(w, err)
	case console.IsVisit(r):
		console.SendToLogin(w, r)
	default:
		for _, challenge := range s.logins.Challenges() {
			w.Header().Add("WWW-Authenticate", challenge)
		}
		writeJSON(w, http.StatusUnauthorized, Problem{err.Error()})
	}
}

// steadyWriter lets an answer take any time, so long as the client keeps reading.
type steadyWriter struct{ http.ResponseWriter }

func (w steadyWriter) extend() {
	// This fails only on a closed connection, as the write then does.
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(transferTimeout))
}

func (w steadyWriter) WriteHeader(status int) {
	w.extend()
	w.ResponseWriter.WriteHeader(status)
}

func (w steadyWriter) Write(data []byte) (int, error) {
	w.extend()
	return w.ResponseWriter.Write(data)
}

// Unwrap is for http.ResponseController.
func (w steadyWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
