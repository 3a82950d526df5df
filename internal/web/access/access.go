// Package access decides who may do what on the HTTP port.
//
// The port checks the login before any handler runs, and every user may read. A handler calls User.Act before it changes
// anything, whatever the request's method.
package access

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// Role is what a user may do. Each role has a user of the same name.
type Role string

// The roles.
const (
	Admin  Role = "admin"
	Viewer Role = "viewer"
)

// User is who made a request.
type User struct {
	Name string
	Role Role
	// Address is the client's, as HOST:PORT.
	Address string
}

// String names the user for the log.
func (u User) String() string { return u.Name + "@" + u.Address }

// Handler is one that is told who made the request.
type Handler func(w http.ResponseWriter, r *http.Request, user User)

// ServeHTTP lets a ServeMux hold the handler. It serves the request as nobody's, who may not act.
func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h(w, r, User{}) }

// Route returns a Handler that passes each request on as the mux says, with its user if that goes to a Handler.
func Route(mux *http.ServeMux) Handler {
	return func(w http.ResponseWriter, r *http.Request, user User) {
		found, _ := mux.Handler(r)
		if handler, ok := found.(Handler); ok {
			handler(w, r, user)
		} else {
			mux.ServeHTTP(w, r)
		}
	}
}

// The reasons for which Act refuses. Both are answered with 403.
var (
	ErrReadOnly  = errors.New("this login may only read; log in as admin")
	ErrOtherSite = errors.New("a browser may act only from the broker's own pages; use the console, or a tool such as curl")
)

// Act says that the user's request is about to change something, and returns an error if it must not.
func (u User) Act(r *http.Request) error {
	switch {
	case u.Role != Admin:
		return ErrReadOnly
	case !isMeant(r):
		return ErrOtherSite
	}
	return nil
}

// isMeant reports whether the user chose to make the request. A browser adds a login that it remembers to whatever any
// page makes it fetch, so it has to show that the page is ours. A tool passes unless it names another site.
func isMeant(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		// "none" is not enough: it is also a link in a mail, and any redirect from an address that the user typed.
		return site == "same-origin"
	}
	// Over plain HTTP, Sec-Fetch-Site is sent only to localhost, and a page can have the next two left out of a GET.
	page := r.Header.Get("Origin")
	if page == "" {
		page = r.Header.Get("Referer")
	}
	from, err := url.Parse(page)
	switch {
	case err == nil && from.Host != "" && strings.EqualFold(from.Host, r.Host):
		return r.TLS == nil || from.Scheme == "https" || !isBrowser(r)
	case isBrowser(r) || page == "null":
		return false
	case !strings.Contains(page, "://"):
		return true
	}
	// Scripts satisfy Jolokia with "Origin: http://localhost", or with the broker's name alone.
	own := url.URL{Host: r.Host}
	return err == nil && (from.Port() == "" || from.Port() == own.Port()) &&
		(isLoopback(from.Hostname()) || strings.EqualFold(from.Hostname(), own.Hostname()))
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// isBrowser goes by headers that a page cannot change in a request to another site without that site's consent.
func isBrowser(r *http.Request) bool {
	agent := r.UserAgent()
	return r.Header.Get("Sec-Fetch-Site") != "" || strings.HasPrefix(agent, "Mozilla/") && !strings.Contains(agent, "PowerShell/")
}
