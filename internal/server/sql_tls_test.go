package server

import (
	"crypto/tls"
	"crypto/x509"
	"testing"

	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestADatabaseIsKnownByItsIssuerAndItsCommonName(t *testing.T) {
	authority := securitytest.NewIdentity(t, "authority", nil)
	database, stranger := securitytest.NewIdentity(t, "db.test", authority), securitytest.NewIdentity(t, "db.test", nil)
	for _, c := range []struct {
		mode     TLSMode
		host     string
		peer     *securitytest.Identity
		accepted bool
	}{
		{TLSVerifyName, "db.test", database, true}, {TLSVerifyName, "127.0.0.1", database, true}, {TLSVerifyName, "other.test", database, false},
		{TLSVerifyName, "", database, false}, {TLSVerifyName, "db.test", stranger, false},
		{TLSVerifyIssuer, "other.test", database, true}, {TLSVerifyIssuer, "db.test", stranger, false},
	} {
		config := testkit.Must(DatabaseTLS{Mode: c.mode, Trust: keystore.Store{Data: []byte(authority.CertificatePEM())}}.Config())
		err := config.VerifyConnection(tls.ConnectionState{ServerName: c.host, PeerCertificates: []*x509.Certificate{c.peer.Certificate}})
		if (err == nil) != c.accepted {
			t.Errorf("mode %d, host %q: %v", c.mode, c.host, err)
		}
	}
}
