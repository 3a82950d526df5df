//go:build unix

// Package sqltest runs PostgreSQL and MariaDB for tests, on free loopback ports and in temporary folders.
package sqltest

import (
	"context"
	dbsql "database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/security/securitytest" //nolint:depguard // Only tests import this package.
	"github.com/godwit-mq/godwit/internal/store/sql"
)

// The login that owns each database.
const (
	User     = "godwit"
	Password = "s3cret&word"
)

// CertifiedUser has the same Password, and is let in only with a certificate.
const CertifiedUser = "certified"

const patience = 2 * time.Minute

// Server is one database server.
type Server struct {
	Product sql.Product
	Name    string
	Address string
	// Authority is the PEM file of the issuer of the server's certificate, which is for 127.0.0.1.
	Authority string
	// Client is an identity that the server trusts.
	Client *securitytest.Identity

	once      sync.Once
	err       error
	folder    string
	owner     *syscall.Credential
	arguments []string
	process   *exec.Cmd
	exited    chan struct{}
	databases atomic.Int64
}

var servers = []*Server{{Product: sql.PostgreSQL, Name: "postgresql"}, {Product: sql.MySQL, Name: "mariadb"}}

// Each runs a test on both servers at once. They are started at their first use, and Stop ends them.
func Each(t *testing.T, test func(*testing.T, *Server)) {
	for _, s := range servers {
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			test(t, s.need(t))
		})
	}
}

// Only returns the server of one product, as Each would.
func Only(t *testing.T, product sql.Product) *Server {
	return servers[slices.IndexFunc(servers, func(s *Server) bool { return s.Product == product })].need(t)
}

// EachInTurn is Each for a benchmark.
func EachInTurn(b *testing.B, run func(*testing.B, *Server)) {
	for _, s := range servers {
		b.Run(s.Name, func(b *testing.B) { run(b, s.need(b)) })
	}
}

// Stop ends the servers, and deletes their data.
func Stop() {
	for i, s := range servers {
		servers[i] = &Server{Product: s.Product, Name: s.Name}
		s.remove()
	}
}

func (s *Server) remove() {
	if s.process != nil {
		s.Crash()
	}
	if s.folder != "" {
		_ = os.RemoveAll(s.folder) // It is a temporary folder.
	}
}

func (s *Server) need(t testing.TB) *Server {
	s.once.Do(func() { s.err = s.install(t) })
	if errors.Is(s.err, exec.ErrNotFound) && os.Getenv("GODWIT_REQUIRE_DATABASES") != "1" {
		t.Skip(s.err)
	} else if s.err != nil {
		t.Fatal(s.err)
	}
	return s
}

// find also looks where Debian keeps servers.
func find(program string) (string, error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + program) // The pattern is well formed.
	for _, candidate := range append(found, program, "/usr/sbin/"+program) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s: %w", program, exec.ErrNotFound)
}

func (s *Server) install(t testing.TB) (err error) {
	programs := []string{"initdb", "postgres"}
	if s.Product == sql.MySQL {
		programs = []string{"mariadb-install-db", "mariadbd"}
	}
	for i := range programs {
		if programs[i], err = find(programs[i]); err != nil {
			return err
		}
	}
	port, err := s.prepare(t)
	if err != nil {
		return err
	}
	var setup []string
	data := s.path("data")
	if s.Product == sql.PostgreSQL {
		setup = []string{"-D", data, "-U", User, "--pwfile", s.path("password"), "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"}
		s.arguments = []string{programs[1], "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", "--ssl=on",
			"--ssl_cert_file=" + s.path("server.pem"), "--ssl_key_file=" + s.path("server.pem"), "--ssl_ca_file=" + s.Authority,
			"--hba_file=" + s.path("hba.conf")}
	} else {
		common := []string{"--no-defaults", "--datadir=" + data, "--tmpdir=" + s.folder, "--innodb-log-file-size=32M"}
		setup = append(slices.Clone(common), "--skip-test-db", "--skip-name-resolve")
		s.arguments = slices.Concat(programs[1:], common, []string{"--bind-address=127.0.0.1", "--port=" + port, "--skip-name-resolve",
			"--socket=" + s.path("socket"), "--init-file=" + s.path("init.sql"), "--character-set-server=utf8mb4",
			"--ssl-cert=" + s.path("server.pem"), "--ssl-key=" + s.path("server.pem"), "--ssl-ca=" + s.Authority})
	}
	if output, err := s.command(programs[0], setup...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", programs[0], err, output)
	}
	if err := s.start(); err != nil || s.Product != sql.PostgreSQL {
		return err
	}
	return s.administer("CREATE ROLE " + CertifiedUser + " SUPERUSER LOGIN PASSWORD '" + Password + "'")
}

func (s *Server) path(name string) string { return filepath.Join(s.folder, name) }

// prepare makes the server's folder, and returns a free port. Neither server runs as root.
func (s *Server) prepare(t testing.TB) (port string, err error) {
	if s.folder, err = os.MkdirTemp("", "godwit-"+s.Name); err != nil {
		return "", err
	}
	uid, gid := -1, -1
	if os.Getuid() == 0 {
		nobody, err := user.Lookup("nobody")
		if err != nil {
			return "", err
		}
		uid, _ = strconv.Atoi(nobody.Uid)
		gid, _ = strconv.Atoi(nobody.Gid)
		s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	authority := securitytest.NewIdentity(t, "authority", nil)
	s.Authority, s.Client = s.path("authority.pem"), securitytest.NewIdentity(t, CertifiedUser, authority)
	const grant, hosts = "GRANT ALL ON *.* TO %s@'127.0.0.1' IDENTIFIED BY '%s'", "%s all %s 127.0.0.1/32 scram-sha-256"
	for name, contents := range map[string][]byte{
		"password":      []byte(Password),
		"init.sql":      fmt.Appendf(nil, grant+";\n"+grant+" REQUIRE X509;\n", User, Password, CertifiedUser, Password),
		"hba.conf":      fmt.Appendf(nil, hosts+"\n"+hosts+" clientcert=verify-full\n", "host", User, "hostssl", CertifiedUser),
		"authority.pem": []byte(authority.CertificatePEM()),
		"server.pem":    []byte(securitytest.NewIdentity(t, "database", authority).PEM()),
	} {
		err = errors.Join(err, os.WriteFile(s.path(name), contents, 0o600), os.Chown(s.path(name), uid, gid))
	}
	if err = errors.Join(err, os.Chown(s.folder, uid, gid)); err != nil {
		return "", err
	}
	return s.chooseAddress()
}

func (s *Server) chooseAddress() (port string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	s.Address = listener.Addr().String()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

func (s *Server) command(program string, arguments ...string) *exec.Cmd {
	command := exec.Command(program, arguments...)
	command.Dir, command.SysProcAttr = s.folder, &syscall.SysProcAttr{Credential: s.owner}
	tieToTest(command.SysProcAttr)
	return command
}

func (s *Server) start(options ...string) error {
	log, err := os.OpenFile(s.path("log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	process, exited := s.command(s.arguments[0], slices.Concat(s.arguments[1:], options)...), make(chan struct{})
	process.Stdout, process.Stderr = log, log
	if err := errors.Join(process.Start(), log.Close()); err != nil {
		return err
	}
	go func() {
		defer close(exited)
		_ = process.Wait() // It is ended by a signal.
	}()
	s.process, s.exited = process, exited
	for deadline := time.Now().Add(patience); ; {
		if err = s.administer("SELECT 1"); err == nil {
			return nil
		}
		select {
		case <-exited:
		case <-time.After(25 * time.Millisecond):
			if time.Now().Before(deadline) {
				continue
			}
		}
		text, _ := os.ReadFile(s.path("log")) // It only adds to an error.
		return fmt.Errorf("%s did not start: %w\n%s", s.Name, err, text)
	}
}

// Start starts the server again after Shutdown or Crash, with more options on its command line.
func (s *Server) Start(t testing.TB, options ...string) {
	t.Helper()
	if err := s.start(options...); err != nil {
		t.Fatal(err)
	}
}

// Copy returns a server that has not been started, with the data of this one, which is shut down. It stands for a
// replica that has had everything so far, and lasts as long as the test.
func (s *Server) Copy(t testing.TB) *Server {
	t.Helper()
	c := &Server{Product: s.Product, Name: s.Name, folder: s.folder + "-copy", owner: s.owner}
	t.Cleanup(c.remove)
	if output, err := exec.Command("cp", "-Rp", s.folder, c.folder).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	port, err := c.chooseAddress()
	if err != nil {
		t.Fatal(err)
	}
	for _, argument := range s.arguments {
		c.arguments = append(c.arguments, strings.ReplaceAll(argument, s.folder, c.folder))
	}
	c.arguments = append(c.arguments, "--port="+port)
	return c
}

// DataFile returns the path of a file in the server's data folder.
func (s *Server) DataFile(name string) string { return filepath.Join(s.path("data"), name) }

// Shutdown stops the server in good order, without waiting for its clients.
func (s *Server) Shutdown() { s.end(syscall.SIGINT, syscall.SIGTERM) }

// Crash ends the server's processes at once, so that it has to recover from its log.
func (s *Server) Crash() { s.end(syscall.SIGQUIT, syscall.SIGKILL) }

func (s *Server) end(postgreSQL, mySQL syscall.Signal) {
	signal := postgreSQL
	if s.Product == sql.MySQL {
		signal = mySQL
	}
	_ = s.process.Process.Signal(signal) // It may have ended already.
	<-s.exited
}

func (s *Server) administer(statement string) error {
	name := ""
	if s.Product == sql.PostgreSQL {
		name = "postgres"
	}
	pool := s.open(name, "public")
	_, err := pool.ExecContext(context.Background(), statement)
	return errors.Join(err, pool.Close())
}

// open uses the drivers that package sql has brought in.
func (s *Server) open(name, schema string) *dbsql.DB {
	driver, source := "pgx", fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable&search_path=%s", User, Password, s.Address, name, schema)
	if s.Product == sql.MySQL {
		driver, source = "mysql", fmt.Sprintf("%s:%s@tcp(%s)/%s?multiStatements=true", User, Password, s.Address, name)
	}
	pool, _ := dbsql.Open(driver, source) // The source is well formed.
	// An idle connection would not survive a restart of the server.
	pool.SetMaxIdleConns(0)
	return pool
}

// Database is an empty database on a server.
type Database struct {
	sql.Database
	// Pool is for a test's own statements.
	Pool *dbsql.DB
	// URL is its JDBC URL.
	URL string
}

// NewDatabase makes a database that lasts as long as the server. In PostgreSQL that is a schema, which is quicker to make.
func (s *Server) NewDatabase(t testing.TB) Database {
	t.Helper()
	name := fmt.Sprint("test", s.databases.Add(1))
	if err := s.administer("CREATE SCHEMA " + name); err != nil {
		t.Fatal(err)
	}
	d := Database{Database: sql.Database{Product: s.Product, Addresses: []string{s.Address}, Name: name, User: User, Password: Password}}
	d.URL = "jdbc:mariadb://" + s.Address + "/" + name + "?sslMode=disable"
	if s.Product == sql.PostgreSQL {
		d.Name, d.Schema, d.URL = "postgres", name, "jdbc:postgresql://"+s.Address+"/postgres?sslmode=disable&currentSchema="+name
	}
	d.Pool = s.open(d.Name, d.Schema)
	t.Cleanup(func() { _ = d.Pool.Close() }) // The server may have been restarted.
	return d
}

// On returns the same database on a copy of its server.
func (d Database) On(t testing.TB, s *Server) Database {
	d.URL = strings.Replace(d.URL, d.Addresses[0], s.Address, 1)
	d.Addresses, d.Pool = []string{s.Address}, s.open(d.Name, d.Schema)
	t.Cleanup(func() { _ = d.Pool.Close() }) // The server may have been restarted.
	return d
}

// Exec runs statements that must succeed.
func (d Database) Exec(t testing.TB, statements string) {
	t.Helper()
	if _, err := d.Pool.ExecContext(context.Background(), statements); err != nil {
		t.Fatal(err)
	}
}

// Number returns the answer to a query.
func (d Database) Number(t testing.TB, query string) (number int64) {
	t.Helper()
	if err := d.Pool.QueryRowContext(context.Background(), query).Scan(&number); err != nil {
		t.Fatal(err)
	}
	return number
}
