package keystore

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
)

// Vet applies the policy to a handshake that another broker has made with a client, and drops a certificate that it does not ask for.
// That broker is trusted to have seen the client prove its key, but not to have this one's settings.
func (p Policy) Vet(state *tls.ConnectionState, keys *Keys) error {
	if !slices.Contains(p.versions(), state.Version) {
		return fmt.Errorf("%s is not in enabledProtocols", tls.VersionName(state.Version))
	}
	if !p.NeedCertificate && !p.WantCertificate {
		state.PeerCertificates = nil
	}
	if p.NeedCertificate && len(state.PeerCertificates) == 0 {
		return errors.New("the client has shown no certificate")
	}
	return p.verify(*state, keys)
}
