package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/protocol/rest"
	"github.com/godwit-mq/godwit/internal/store/backup"
	"github.com/godwit-mq/godwit/internal/store/replicated"
	"github.com/godwit-mq/godwit/internal/web"
	"github.com/godwit-mq/godwit/internal/web/access"
)

// HTTP describes the port of the console and the APIs.
type HTTP struct {
	// Address is HOST:PORT, or empty for no port.
	Address string
	// Secure speaks HTTPS, with the server's Keys.
	Secure bool
	// Without an AdminPassword, it is the one in PasswordFile, which is generated if need be.
	AdminPassword, PasswordFile string
	// ViewerPassword and MonitorPassword, unless they are empty, are those of the users who are named after these roles.
	ViewerPassword, MonitorPassword string
	// SecondAdmin and SecondAdminPassword are a further login that may do everything. If only one is set, the other is admin's.
	SecondAdmin, SecondAdminPassword string
	// Roles are for the groups of the broker's users. They and Realm change at a reload, and the rest only at a start.
	Roles access.Roles
	Realm access.Realm
}

// fixed returns the part that a reload does not change.
func (h HTTP) fixed() HTTP {
	h.Roles, h.Realm = access.Roles{}, access.Realm{}
	return h
}

// site is the HTTP port, which is open on a standby too. Its zero value is no port.
type site struct {
	port *web.Site
	url  string
	// standby is what is served without a broker.
	standby  web.Parts
	stopREST func()
	// own are the port's own users.
	own []access.Login
}

// HTTPURL returns where the HTTP port listens, or nothing if there is none.
func (s *Server) HTTPURL() string { return s.site.url }

func (s *Server) openSite() error {
	options := s.options.HTTP
	if options.Address == "" {
		return nil
	}
	login := []any{"user", "admin"}
	if options.AdminPassword == "" {
		var err error
		if options.AdminPassword, err = access.EnsurePassword(options.PasswordFile); err != nil {
			return fmt.Errorf("the HTTP port's password: %w; set %s, or give --http off", err, access.AdminVariable)
		}
		login = append(login, "passwordFile", options.PasswordFile)
	}
	listener, err := s.listenHTTP()
	if err != nil {
		return fmt.Errorf("the HTTP port: %w; choose another with --http HOST:PORT, or give --http off", err)
	}
	s.site.standby = web.Parts{Log: s.log, Admin: admin.New(admin.Options{
		Broker: s.broker.Load, Network: s.Network, Source: s.source, Mirror: s.mirror, Backup: s.backupForAdmin,
		Name: s.options.Broker.Name, Version: Version(), Audit: s.audit,
		Certificates: func() []*x509.Certificate { return s.keys.Load().Certificates() },
		CheckMember: func(address string) error {
			_, _, err := replicated.ParseAddress(address)
			return err
		},
	})}
	s.site.own = []access.Login{
		{Name: "admin", Password: options.AdminPassword, Role: admin.Administrator},
		{Name: "viewer", Password: options.ViewerPassword, Role: admin.Viewer},
		{Name: "monitor", Password: options.MonitorPassword, Role: admin.Monitor},
		{Name: cmp.Or(options.SecondAdmin, "admin"), Password: cmp.Or(options.SecondAdminPassword, options.AdminPassword), Role: admin.Administrator},
	}
	s.site.standby.Logins = access.NewLogins(s.site.policy(s.options), s.logins, s.audit)
	s.site.port = web.Open(listener, s.site.standby)
	s.site.port.JoinGroup(options.AdminPassword)
	s.log.Info("the HTTP port is open", append([]any{"url", s.site.url}, login...)...)
	if !options.Secure && !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		s.log.Warn("passwords reach the HTTP port unencrypted; give --http https://HOST:PORT, unless a proxy does that")
	}
	return nil
}

func (s *site) policy(options Options) access.Policy {
	return access.Policy{
		Own: s.own, Realm: options.HTTP.Realm, Broker: options.Broker.Security.Authenticator, Roles: options.HTTP.Roles,
		Issuer: options.Issuer, Proxies: options.Proxies,
	}
}

func (s *site) reload(options Options) {
	if s.port != nil {
		s.standby.Logins.Reload(s.policy(options))
	}
}

func (s *Server) listenHTTP() (net.Listener, error) {
	secure, err := s.tlsOf(Connector{Secure: s.options.HTTP.Secure})
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", s.options.HTTP.Address)
	if err != nil {
		return nil, err
	}
	address, err := published(listener.Addr())
	if err != nil {
		address = listener.Addr().String()
	}
	if s.site.url = "http://" + address; secure != nil {
		s.site.url, listener = "https://"+address, tls.NewListener(listener, secure)
	}
	return listener, nil
}

// backupForAdmin gives the refusals of Backup the kinds that the API answers by.
func (s *Server) backupForAdmin(ctx context.Context, to io.Writer) error {
	switch err := s.Backup(ctx, to); {
	case errors.Is(err, ErrStandby):
		return admin.ErrStandby
	case errors.Is(err, backup.ErrBusy):
		return fmt.Errorf("%w: %w", admin.ErrConflict, err)
	default:
		return err
	}
}

// enterSite has the port serve a broker that has just started.
func (s *Server) enterSite(b *core.Core) {
	if s.site.port == nil {
		return
	}
	parts := s.site.standby
	service := rest.New(b)
	parts.Master, parts.REST, s.site.stopREST = true, service.Serve, service.Close
	if s.options.Store.Journal != "" {
		parts.DataDirectory = s.options.DataDirectory
	}
	s.site.port.Switch(parts)
}

// leave returns when no request uses the broker any more, which has just been taken away.
func (s *site) leave() {
	if s.port != nil {
		s.port.Switch(s.standby)
		s.stopREST()
	}
}

func (s *site) close() error {
	if s.port == nil {
		return nil
	}
	defer s.standby.Admin.Close()
	return s.port.Close()
}
