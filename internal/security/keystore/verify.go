package keystore

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"
)

// This file judges a peer's certificate as Java does, where Go alone would refuse what works with ActiveMQ.

// unexpiring returns a copy of a certificate that is valid for ever. Whoever puts a certificate into a trust store
// trusts its key until it is taken out again, and Java never looks at its dates.
func unexpiring(certificate *x509.Certificate) *x509.Certificate {
	copied := *certificate
	copied.NotAfter = time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC)
	return &copied
}

// verify checks that a peer's certificate, the first of those shown, is trusted itself or is valid and issued by one that is.
func (k *Keys) verify(shown []*x509.Certificate, use x509.ExtKeyUsage) (chains [][]*x509.Certificate, err error) {
	options := x509.VerifyOptions{Roots: k.Trusted, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{use}}
	for _, issuer := range shown[1:] {
		options.Intermediates.AddCert(issuer)
	}
	chains, err = shown[0].Verify(options)
	if err != nil {
		if !k.holds(shown[0]) {
			return nil, err
		}
		chains = [][]*x509.Certificate{shown[:1]}
	}
	if k.Revoked == nil {
		return chains, nil
	}
	return chains, k.Revoked.check(chains)
}

// holds reports whether the certificate itself is in the trust store.
func (k *Keys) holds(certificate *x509.Certificate) bool {
	if k.Trusted == nil {
		return false
	}
	chains, err := unexpiring(certificate).Verify(x509.VerifyOptions{Roots: k.Trusted, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}})
	return err == nil && len(chains[0]) == 1
}

// verifyName checks that a verified certificate is for a host. One without DNS names goes by its common name, but only
// under the operator's own trust store, and where no issuer has name constraints, which a common name would evade.
func (k *Keys) verifyName(certificate *x509.Certificate, chains [][]*x509.Certificate, host string) error {
	constrained := slices.ContainsFunc(slices.Concat(chains...), func(c *x509.Certificate) bool {
		return len(c.PermittedDNSDomains)+len(c.ExcludedDNSDomains) > 0
	})
	named := *certificate
	if len(named.DNSNames) == 0 && k.Trusted != nil && !constrained {
		named.DNSNames = []string{named.Subject.CommonName}
	}
	return named.VerifyHostname(host)
}

// Caveat says what Java accepts under a trust store and Godwit does not, if the store gives a hint of that.
func (s Store) Caveat() string {
	c, _ := s.open(false) // Trusted reports a store that cannot be read.
	var weak []string
	for _, certificate := range c.certificates {
		if certificate.IsCA && slices.Contains([]x509.SignatureAlgorithm{x509.SHA1WithRSA, x509.ECDSAWithSHA1}, certificate.SignatureAlgorithm) {
			weak = append(weak, certificate.Subject.String())
		}
	}
	if weak == nil {
		return ""
	}
	const mostNamed = 3
	return fmt.Sprintf("a certificate that is signed with SHA-1, which can be forged, is refused unless it is in the trust store itself; "+
		"look for any that these have issued (%d in all): %s", len(weak), strings.Join(weak[:min(len(weak), mostNamed)], "; "))
}
