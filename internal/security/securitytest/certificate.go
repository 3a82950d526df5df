// Package securitytest makes certificates and runs an LDAP server for tests.
package securitytest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/testkit"
)

// Identity is a key, and a certificate for 127.0.0.1 that can also issue others.
type Identity struct {
	Key         *ecdsa.PrivateKey
	Certificate *x509.Certificate
}

// NewIdentity returns an identity with a common name. Without an issuer it signs itself.
func NewIdentity(t testing.TB, name string, issuer *Identity, changes ...func(*x509.Certificate)) *Identity {
	t.Helper()
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	for _, change := range changes {
		change(template)
	}
	identity := &Identity{testkit.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), template}
	if issuer == nil {
		issuer = identity
	}
	der := testkit.Must(x509.CreateCertificate(rand.Reader, template, issuer.Certificate, identity.Key.Public(), issuer.Key))
	identity.Certificate = testkit.Must(x509.ParseCertificate(der))
	return identity
}

// CertificatePEM returns the certificate alone.
func (i *Identity) CertificatePEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.Certificate.Raw}))
}

// KeyPEM returns the key alone.
func (i *Identity) KeyPEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: testkit.Must(x509.MarshalPKCS8PrivateKey(i.Key))}))
}

// PEM returns the key and the certificate.
func (i *Identity) PEM() string { return i.KeyPEM() + i.CertificatePEM() }

// Pool trusts only this identity.
func (i *Identity) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(i.Certificate)
	return pool
}

// TLS returns the identity as a handshake needs it.
func (i *Identity) TLS() *tls.Certificate {
	return &tls.Certificate{Certificate: [][]byte{i.Certificate.Raw}, PrivateKey: i.Key}
}

// Revoke returns a list, in PEM, that is current until the given time.
func (i *Identity) Revoke(until time.Time, revoked ...*Identity) []byte {
	list := &x509.RevocationList{Number: i.Certificate.SerialNumber, ThisUpdate: until.Add(-24 * time.Hour), NextUpdate: until}
	for _, identity := range revoked {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: identity.Certificate.SerialNumber, RevocationTime: list.ThisUpdate})
	}
	return pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: testkit.Must(x509.CreateRevocationList(rand.Reader, list, i.Certificate, i.Key))})
}
