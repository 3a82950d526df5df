package keystore

import (
	"crypto/x509"
	"slices"
)

// Certificates returns each certificate that a handshake may show, once. Nil keys have none.
func (k *Keys) Certificates() (all []*x509.Certificate) {
	if k == nil {
		return nil
	}
	for _, identity := range k.Identities {
		for _, encoded := range identity.Certificate {
			certificate, err := x509.ParseCertificate(encoded)
			if err == nil && !slices.ContainsFunc(all, certificate.Equal) {
				all = append(all, certificate)
			}
		}
	}
	return all
}
