// Package directory takes logins, rights and the addresses of brokers from an LDAP server.
//
// Each login and each reading of the rights has a connection of its own, so there is no state to go stale. Rights are
// served from a snapshot, as a send cannot wait for a server. Whatever a client supplies is escaped before it enters a
// filter, and referrals are never followed.
package directory

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/go-ldap/ldap/v3"

	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/keystore"
)

const (
	// dialTimeout is for each URL, so that a silent server leaves time for the next.
	dialTimeout = 3 * time.Second
	// pageSize is within the limits that OpenLDAP and Active Directory set by default.
	pageSize = 500
)

// Server says how to reach a directory.
type Server struct {
	// URLs are tried in order. The path of one is a name that all bases are relative to.
	URLs []*url.URL
	// User and Password are what searches run as, unless they are Anonymous.
	User, Password string
	Anonymous      bool
	// TLS is spoken even to an ldap:// URL. Trusted is nil for the system's authorities.
	TLS     bool
	Trusted *x509.CertPool
}

// ParseURLs reads LDAP URLs that spaces separate.
func ParseURLs(text string) (urls []*url.URL, _ error) {
	for field := range strings.FieldsSeq(text) {
		parsed, err := url.Parse(field)
		if err != nil || parsed.Scheme != "ldap" && parsed.Scheme != "ldaps" || parsed.Hostname() == "" || parsed.User != nil {
			return nil, errors.New("write it as ldap://HOST:PORT or ldaps://HOST:PORT")
		}
		urls = append(urls, parsed)
	}
	return urls, nil
}

// CheckName refuses a text that is not a distinguished name.
func CheckName(name string) error {
	if _, err := ldap.ParseDN(name); err != nil {
		return errors.New("it is not a distinguished name such as ou=users,dc=example,dc=org")
	}
	return nil
}

// CheckFilter refuses a text that is not a search filter.
func CheckFilter(filter string) error {
	if _, err := ldap.CompileFilter(fill(filter, "a", "b")); err != nil {
		return errors.New("it is not an LDAP filter such as (uid={0})")
	}
	return nil
}

// fill puts values in the places of {0} and {1}. Java lets a filter go without its outer brackets.
func fill(filter string, values ...string) string {
	if filter = strings.TrimSpace(filter); !strings.HasPrefix(filter, "(") {
		filter = "(" + filter + ")"
	}
	var pairs []string
	for i, value := range values {
		pairs = append(pairs, fmt.Sprintf("{%d}", i), ldap.EscapeFilter(value))
	}
	return strings.NewReplacer(pairs...).Replace(filter)
}

// session is a connection to a server.
type session struct {
	*ldap.Conn
	server Server
	root   string
}

// refusal is a server's answer that a login is wrong. No other server is asked after it: each would count a failed
// attempt against the account.
type refusal struct{ error }

// with runs work on one server after another, until it succeeds or returns a refusal. If it does neither, the error
// wraps security.ErrUnavailable. Each server has an equal share of the time that is left, so that one that accepts
// the connection and then says nothing leaves time for the next.
func (s Server) with(ctx context.Context, timeout time.Duration, work func(session) error) error {
	failures, deadline := security.ErrUnavailable, time.Now().Add(timeout)
	for i, address := range s.URLs {
		share := time.Until(deadline) / time.Duration(len(s.URLs)-i)
		err := s.withOne(ctx, address, share, work)
		if _, refused := errors.AsType[refusal](err); refused || err == nil {
			return err
		}
		failures = fmt.Errorf("%w: the LDAP server %s: %w", failures, address.Host, err)
	}
	return failures
}

// withOne runs work on a new connection, which is cut when the time is up.
func (s Server) withOne(ctx context.Context, address *url.URL, timeout time.Duration, work func(session) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	socket, err := s.dial(ctx, address)
	if err != nil {
		return err
	}
	c := session{ldap.NewConn(socket, false), s, strings.TrimPrefix(address.Path, "/")}
	c.Start()
	// The error of closing says nothing about the answers that have come.
	defer func() { _ = c.Close() }()
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	defer stop()
	if err := c.bindAsBroker(); err != nil {
		return err
	}
	return work(c)
}

func (s Server) dial(ctx context.Context, address *url.URL) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
	if !s.TLS && address.Scheme == "ldap" {
		return dialer.DialContext(ctx, "tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), ldap.DefaultLdapPort)))
	}
	keys := keystore.Keys{Trusted: s.Trusted}
	secure := tls.Dialer{NetDialer: dialer, Config: keys.DialConfig(address.Hostname(), true)}
	return secure.DialContext(ctx, "tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), ldap.DefaultLdapsPort)))
}

func (c session) bindAsBroker() error {
	request := &ldap.SimpleBindRequest{Username: c.server.User, Password: c.server.Password}
	if c.server.Anonymous {
		request = &ldap.SimpleBindRequest{AllowEmptyPassword: true}
	}
	if _, err := c.SimpleBind(request); err != nil {
		return fmt.Errorf("bind as connectionUsername: %w", err)
	}
	return nil
}

// absolute completes a base with the name in the server's URL.
func (c session) absolute(base string) string {
	if base == "" || c.root == "" {
		return base + c.root
	}
	return base + "," + c.root
}

func scopeOf(subtree bool) int {
	if subtree {
		return ldap.ScopeWholeSubtree
	}
	return ldap.ScopeSingleLevel
}

// search returns all that match or an error, never a part.
func (c session) search(base string, scope int, filter string, attributes ...string) ([]*ldap.Entry, error) {
	request := ldap.NewSearchRequest(base, scope, ldap.DerefAlways, 0, 0, false, filter, attributes, nil)
	result, err := c.SearchWithPaging(request, pageSize)
	if err != nil {
		return nil, fmt.Errorf("search %s: %w", base, err)
	}
	return result.Entries, nil
}

// searchIfThere finds nothing under a base that does not exist.
func (c session) searchIfThere(base string, scope int, filter string, attributes ...string) ([]*ldap.Entry, error) {
	entries, err := c.search(base, scope, filter, attributes...)
	if ldap.IsErrorWithCode(err, ldap.LDAPResultNoSuchObject) {
		return nil, nil
	}
	return entries, err
}
