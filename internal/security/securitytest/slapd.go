package securitytest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-ldap/ldap/v3"

	"github.com/godwit-mq/godwit/internal/testkit"
)

// The directory's top entry, and who may change it.
const (
	Suffix        = "dc=test"
	Admin         = "cn=admin," + Suffix
	AdminPassword = "admin-secret"
)

// The login for a broker. Unlike Admin, it is subject to the server's limit of 500 entries for a search.
const (
	Reader         = "cn=reader," + Suffix
	ReaderPassword = "reader-secret"
)

const (
	slapdProgram = "/usr/sbin/slapd"
	// The server accepts a name with an empty password, as Active Directory does.
	slapdConfig = `include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/inetorgperson.schema
include /etc/ldap/schema/nis.schema
modulepath /usr/lib/ldap
moduleload back_mdb
allow bind_anon_dn
TLSCertificateFile %[1]s/key.pem
TLSCertificateKeyFile %[1]s/key.pem
database mdb
dbnosync
directory %[1]s
suffix ` + Suffix + "\nrootdn " + Admin + "\nrootpw " + AdminPassword + "\n"
)

// Slapd is Debian's OpenLDAP server on loopback.
type Slapd struct {
	URL, SecureURL string
	Identity       *Identity
	// Conn is bound as Admin.
	*ldap.Conn
	// Stop ends the server before the test ends.
	Stop func()
}

func freeAddress(t testing.TB) string {
	listener := testkit.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	return testkit.Must(listener.Addr().String(), listener.Close())
}

// StartSlapd skips the test if slapd is not installed, unless GODWIT_REQUIRE_SLAPD is 1.
func StartSlapd(t testing.TB) *Slapd {
	t.Helper()
	if _, err := os.Stat(slapdProgram); err != nil && os.Getenv("GODWIT_REQUIRE_SLAPD") != "1" {
		t.Skip("this test needs Debian's slapd")
	}
	folder := t.TempDir()
	s := &Slapd{URL: "ldap://" + freeAddress(t), SecureURL: "ldaps://" + freeAddress(t), Identity: NewIdentity(t, "slapd", nil)}
	config := filepath.Join(folder, "slapd.conf")
	command := exec.CommandContext(t.Context(), slapdProgram, "-d", "0", "-f", config, "-h", s.URL+" "+s.SecureURL)
	if err := errors.Join(os.WriteFile(config, fmt.Appendf(nil, slapdConfig, folder), 0o600),
		os.WriteFile(filepath.Join(folder, "key.pem"), []byte(s.Identity.PEM()), 0o600), command.Start()); err != nil {
		t.Fatal(err)
	}
	// Both only report that the process has been killed.
	s.Stop = sync.OnceFunc(func() { _, _ = command.Process.Kill(), command.Wait() })
	t.Cleanup(s.Stop)
	testkit.Await(t, "slapd accepts connections", func() bool {
		conn, err := ldap.DialURL(s.URL)
		s.Conn = conn
		return err == nil
	})
	if err := s.Bind(Admin, AdminPassword); err != nil {
		t.Fatal(err)
	}
	s.Put(t, Suffix+" objectClass:domain")
	s.Put(t, Reader+" objectClass:person sn:reader userPassword:"+ReaderPassword)
	return s
}

// Put adds an entry for each line: its name, and then attribute:value for each further word.
func (s *Slapd) Put(t testing.TB, lines string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		words := strings.Fields(line)
		request, values := ldap.NewAddRequest(words[0], nil), map[string][]string{}
		for _, word := range words[1:] {
			attribute, value, _ := strings.Cut(word, ":")
			values[attribute] = append(values[attribute], value)
		}
		for attribute := range values {
			request.Attribute(attribute, values[attribute])
		}
		if err := s.Add(request); err != nil {
			t.Fatalf("%s: %v", words[0], err)
		}
	}
}
