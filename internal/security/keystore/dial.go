package keystore

import (
	"crypto/tls"
	"crypto/x509"
)

// DialConfig returns the settings with which a broker connects to another. Without a trust store, or without keys at
// all, the system's authorities are trusted. The peer's chain is always checked, and its name only with verifyName.
func (k *Keys) DialConfig(host string, verifyName bool) *tls.Config {
	if k == nil {
		k = new(Keys)
	}
	verify := func(state tls.ConnectionState) (err error) {
		chains := state.VerifiedChains
		if !verifyName {
			options := x509.VerifyOptions{Roots: k.Trusted, Intermediates: x509.NewCertPool()}
			for _, issuer := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(issuer)
			}
			chains, err = state.PeerCertificates[0].Verify(options)
		}
		if err != nil || k.Revoked == nil {
			return err
		}
		return k.Revoked.check(chains)
	}
	return &tls.Config{
		ServerName: host, Certificates: k.Identities, RootCAs: k.Trusted, MinVersion: tls.VersionTLS12,
		InsecureSkipVerify: !verifyName, VerifyConnection: verify, DynamicRecordSizingDisabled: true,
	}
}
