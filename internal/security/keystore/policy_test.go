package keystore

import (
	"crypto/tls"
	"crypto/x509"
	"testing"

	"github.com/godwit-mq/godwit/internal/security/securitytest"
)

func TestAClientIsJudgedAsJavaDoes(t *testing.T) {
	authority, old := securitytest.NewIdentity(t, "authority", nil), securitytest.NewIdentity(t, "old", nil, expired)
	trusted := trusting(t, authority)
	trusted.AddCert(unexpiring(old.Certificate))
	keys := &Keys{Identities: []tls.Certificate{*authority.TLS()}, Trusted: trusted}
	elsewhere := securitytest.NewIdentity(t, "elsewhere", authority, func(c *x509.Certificate) { c.IPAddresses = nil })
	onlyServes := func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth} }
	for name, c := range map[string]struct {
		client              *securitytest.Identity
		byAddress, admitted bool
	}{
		"expired, but trusted itself": {client: old, admitted: true},
		"expired, with the same name": {client: securitytest.NewIdentity(t, "old", nil, expired)},
		"expired, and only issued":    {client: securitytest.NewIdentity(t, "issued", authority, expired)},
		"only for servers":            {client: securitytest.NewIdentity(t, "server", authority, onlyServes)},
		"at its address":              {client: securitytest.NewIdentity(t, "here", authority), byAddress: true, admitted: true},
		"at another address":          {client: elsewhere, byAddress: true},
		"at any address":              {client: elsewhere, admitted: true},
	} {
		for _, policy := range []Policy{{NeedCertificate: true}, {WantCertificate: true, Versions: []uint16{tls.VersionTLS12}}} {
			policy.VerifyAddress = c.byAddress
			if _, err := shake(t, policy, keys, c.client); (err == nil) != c.admitted {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}
