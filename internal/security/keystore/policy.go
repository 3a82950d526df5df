package keystore

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
)

var errNothingLeft = errors.New("no protocol and cipher suite are left; enable TLSv1.2 or TLSv1.3, and a suite that it has")

// Keys are what a broker proves itself with, and checks its clients against. They are immutable.
type Keys struct {
	Identities []tls.Certificate
	// Trusted is nil if no client's certificate is accepted.
	Trusted *x509.CertPool
	// Revoked is nil if revocation is not checked.
	Revoked Revocations
}

// Policy is what one connector asks of a handshake.
type Policy struct {
	// NeedCertificate refuses a client without a certificate. WantCertificate only checks one that is shown.
	NeedCertificate, WantCertificate bool
	// VerifyAddress requires a client's certificate to name the address that it connects from.
	VerifyAddress bool
	// Versions and Suites are nil for the defaults.
	Versions, Suites []uint16
}

// Version returns the protocol that Java has this name for, if it is one that is spoken.
func Version(name string) (version uint16, spoken bool) {
	version, spoken = map[string]uint16{"TLSv1.2": tls.VersionTLS12, "TLSv1.3": tls.VersionTLS13}[name]
	return version, spoken
}

// Suite returns the cipher suite of this name, if it is one that is spoken.
func Suite(name string) (id uint16, spoken bool) {
	for _, suite := range tls.CipherSuites() {
		if suite.Name == name {
			return suite.ID, true
		}
	}
	return 0, false
}

// versions returns, in order, the protocols that are enabled and have a cipher suite.
func (p Policy) versions() []uint16 {
	return slices.DeleteFunc([]uint16{tls.VersionTLS12, tls.VersionTLS13}, func(version uint16) bool {
		return p.Versions != nil && !slices.Contains(p.Versions, version) ||
			!slices.ContainsFunc(tls.CipherSuites(), func(suite *tls.CipherSuite) bool {
				return p.permits(suite.ID) && slices.Contains(suite.SupportedVersions, version)
			})
	})
}

func (p Policy) permits(suite uint16) bool {
	return p.Suites == nil || slices.Contains(p.Suites, suite)
}

// Check refuses a policy that cannot be served with the keys.
func (p Policy) Check(keys *Keys) error {
	switch versions := p.versions(); {
	case keys == nil || keys.Identities == nil:
		return errors.New("TLS needs a key; set keyStore in <sslContext>, or pass -D javax.net.ssl.keyStore=FILE")
	case (p.NeedCertificate || p.WantCertificate) && keys.Trusted == nil:
		return errors.New("clients' certificates cannot be checked; set trustStore in <sslContext>, or pass -D javax.net.ssl.trustStore=FILE")
	case len(versions) == 0:
		return errNothingLeft
	case slices.Contains(versions, tls.VersionTLS13) && !p.permits(tls.TLS_AES_128_GCM_SHA256):
		return errors.New("TLSv1.3 prefers TLS_AES_128_GCM_SHA256, and cannot be told otherwise; enable that suite, or only TLSv1.2")
	}
	return nil
}

// Config returns settings under which each handshake uses the keys of that moment. They have passed Check.
func (p Policy) Config(current func() *Keys) *tls.Config {
	versions, clientAuth := p.versions(), tls.NoClientCert
	if p.NeedCertificate {
		clientAuth = tls.RequireAnyClientCert
	} else if p.WantCertificate {
		clientAuth = tls.RequestClientCert
	}
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		keys := current()
		return &tls.Config{
			Certificates: keys.Identities, ClientCAs: keys.Trusted, ClientAuth: clientAuth,
			MinVersion: versions[0], MaxVersion: versions[len(versions)-1], CipherSuites: p.Suites,
			// A resumed session would outlive the keys and the trust that it began with.
			SessionTicketsDisabled: true,
			// Small records help a browser to start early, but cost a system call each.
			DynamicRecordSizingDisabled: true,
			// This alone checks a client's certificate.
			VerifyConnection: func(state tls.ConnectionState) error {
				return cmp.Or(p.verify(state, keys), p.checkAddress(state, hello.Conn.RemoteAddr()))
			},
		}, nil
	}}
}

// Restrict applies the protocols and cipher suites to the settings for dialling.
func (p Policy) Restrict(config *tls.Config) error {
	versions := p.versions()
	if len(versions) == 0 {
		return errNothingLeft
	}
	config.MinVersion, config.MaxVersion, config.CipherSuites = versions[0], versions[len(versions)-1], p.Suites
	verify := config.VerifyConnection
	config.VerifyConnection = func(state tls.ConnectionState) error { return cmp.Or(p.checkSuite(state), verify(state)) }
	return nil
}

// checkSuite is needed as Go applies CipherSuites only up to TLS 1.2.
func (p Policy) checkSuite(state tls.ConnectionState) error {
	if !p.permits(state.CipherSuite) {
		return fmt.Errorf("%s is not in enabledCipherSuites", tls.CipherSuiteName(state.CipherSuite))
	}
	return nil
}

func (p Policy) verify(state tls.ConnectionState, keys *Keys) error {
	if err := p.checkSuite(state); err != nil || len(state.PeerCertificates) == 0 {
		return err
	}
	if keys.Trusted == nil {
		return errors.New("there is no trust store for the client's certificate")
	}
	_, err := keys.verify(state.PeerCertificates, x509.ExtKeyUsageClientAuth)
	return err
}

func (p Policy) checkAddress(state tls.ConnectionState, client net.Addr) error {
	if !p.VerifyAddress || len(state.PeerCertificates) == 0 {
		return nil
	}
	host, _, err := net.SplitHostPort(client.String())
	if err != nil {
		return err
	}
	return state.PeerCertificates[0].VerifyHostname(host)
}
