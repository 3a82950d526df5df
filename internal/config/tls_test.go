package config

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/security/securitytest"
)

func TestAKeyAndItsCertificateMayBeInTwoFiles(t *testing.T) {
	authority := securitytest.NewIdentity(t, "authority", nil)
	identity := securitytest.NewIdentity(t, "broker", authority)
	load := func(attributes string) Result {
		return files{
			"activemq.xml": "<broker><sslContext><sslContext " + attributes + "/></sslContext></broker>",
			"tls.key":      identity.KeyPEM(), "tls.crt": identity.CertificatePEM() + authority.CertificatePEM(),
			"ca.crt": authority.CertificatePEM(), "keys.p12": "\x30",
		}.load(t)
	}
	identities := accepted(t, load(`keyStore="tls.key" keyStoreCertificate="tls.crt"`)).Keys.Identities
	expectEqual(t, len(identities), 1)
	expectEqual(t, identities[0].Certificate, [][]byte{identity.Certificate.Raw, authority.Certificate.Raw})

	for attributes, want := range map[string]string{
		`keyStore="tls.key" keyStoreCertificate="ca.crt"`:   "a private key without its certificate",
		`keyStore="tls.key" keyStoreCertificate="none.crt"`: "keyStoreCertificate: .*none.crt",
		`keyStore="keys.p12" keyStoreCertificate="tls.crt"`: "only a key in PEM",
		`keyStoreCertificate="tls.crt"`:                     "needs a keyStore",
	} {
		expectFindings(t, load(attributes).Refused, "1 sslContext: .*"+want)
	}
}
