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
	verify := func(state tls.ConnectionState) error {
		chains, err := k.verify(state.PeerCertificates, x509.ExtKeyUsageServerAuth)
		if err != nil || !verifyName {
			return err
		}
		return k.verifyName(state.PeerCertificates[0], chains, host)
	}
	return &tls.Config{
		ServerName: host, Certificates: k.Identities, MinVersion: tls.VersionTLS12, DynamicRecordSizingDisabled: true,
		// The one check takes the place of the other.
		InsecureSkipVerify: true, VerifyConnection: verify,
	}
}
