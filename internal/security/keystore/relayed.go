package keystore

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
)

// Vet applies the policy to a handshake that another broker has made with a client, and sets the state's VerifiedChains.
// That broker is trusted to have seen the client prove its key, but not to have this one's settings.
func (p Policy) Vet(state *tls.ConnectionState, keys *Keys) (err error) {
	if !slices.Contains(p.versions(), state.Version) {
		return fmt.Errorf("%s is not in enabledProtocols", tls.VersionName(state.Version))
	}
	state.VerifiedChains = nil
	if !p.NeedCertificate && !p.WantCertificate {
		state.PeerCertificates = nil
	}
	if len(state.PeerCertificates) == 0 {
		if p.NeedCertificate {
			return errors.New("the client has shown no certificate")
		}
		return p.verify(*state, keys)
	}
	options := x509.VerifyOptions{Roots: keys.Trusted, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, intermediate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if state.VerifiedChains, err = state.PeerCertificates[0].Verify(options); err != nil {
		return err
	}
	return p.verify(*state, keys)
}
