package config

import (
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/server"
)

const pemStart = "-----BEGIN"

// databaseSecurity is the TLS options of the three JDBC drivers.
type databaseSecurity struct {
	mode, factory                  string
	on, verify                     *bool
	required, trustAll, ignoreName bool
	trust, trustPassword           string
	certificate, keys, keyPassword string
	versions                       []string
}

func (s *databaseSecurity) rules() []rule {
	const factories = "org.postgresql.ssl."
	return []rule{
		choice("sslmode sslMode", &s.mode, []string{
			"disable", "DISABLED", "allow", "prefer", "PREFERRED", "require", "REQUIRED", "trust", "verify-ca", "VERIFY_CA", "verify-full", "VERIFY_IDENTITY",
		}, "Whether TLS is needed, and what is checked. It takes precedence over the switches below.").withDefault("as in the driver"),
		optional(flag, "ssl useSSL useSsl", &s.on, "Needs TLS. The certificate and its name are checked, except for `jdbc:mysql`."),
		flag("requireSSL", &s.required, "Needs TLS."),
		optional(flag, "verifyServerCertificate", &s.verify, "Checks the certificate's issuer."),
		flag("trustServerCertificate", &s.trustAll, "Checks nothing."),
		flag("disableSslHostnameVerification", &s.ignoreName, "Does not check the certificate's name."),
		choice("sslfactory sslFactory", &s.factory, []string{factories + "NonValidatingFactory", factories + "DefaultJavaSSLFactory", factories + "LibPQFactory"},
			"The first checks nothing."),
		text("sslrootcert sslRootCert serverSslCert trustCertificateKeyStoreUrl trustStore", &s.trust,
			"A PEM, JKS or PKCS12 file of the certificates to trust."),
		text("trustCertificateKeyStorePassword trustStorePassword", &s.trustPassword, "Its password."),
		text("sslkey sslKey clientCertificateKeyStoreUrl keyStore", &s.keys, "A PEM, PKCS8, JKS or PKCS12 file with the broker's key."),
		text("sslpassword sslPassword clientCertificateKeyStorePassword keyStorePassword", &s.keyPassword, "The password of a JKS or PKCS12 file."),
		text("sslcert sslCert", &s.certificate, "The key's certificate, if that is in a PEM file of its own."),
		commaList("enabledTLSProtocols tlsVersions enabledSslProtocolSuites", &s.versions, "Without `TLSv1.2` in it, TLS 1.3 is needed."),
		ignored("trustCertificateKeyStoreType clientCertificateKeyStoreType trustStoreType keyStoreType", "the type is told by the file's content"),
	}
}

// modeFor follows each driver's reading of the options.
func (s *databaseSecurity) modeFor(driver string) server.TLSMode {
	off, on := s.on != nil && !*s.on, s.on != nil && *s.on
	mode := server.TLSPreferred
	switch word := strings.ToLower(s.mode); {
	case word == "verify-full" || word == "verify_identity":
		return server.TLSVerifyName
	case word == "verify-ca" || word == "verify_ca":
		return server.TLSVerifyIssuer
	case strings.HasPrefix(word, "require") || word == "trust":
		mode = server.TLSRequired
	case strings.HasPrefix(word, "disable"):
		return server.TLSOff
	case word != "":
	case off && driver != postgreSQLDriver, !on && !s.required && driver == mariaDBDriver:
		return server.TLSOff
	case s.verify != nil && *s.verify, on && driver == mySQLDriver && s.verify == nil && s.trust != "":
		return server.TLSVerifyIssuer
	case on && driver != mySQLDriver && !s.trustAll && !strings.HasSuffix(s.factory, "NonValidatingFactory") && s.verify == nil:
		if s.ignoreName {
			return server.TLSVerifyIssuer
		}
		return server.TLSVerifyName
	case on || s.required:
		mode = server.TLSRequired
	}
	// Java's own sockets check the issuer whatever the mode.
	if strings.HasSuffix(s.factory, "DefaultJavaSSLFactory") {
		return server.TLSVerifyIssuer
	}
	return mode
}

func (s *databaseSecurity) read(l *loader, driver string) (server.DatabaseTLS, error) {
	d := server.DatabaseTLS{Mode: s.modeFor(driver)}
	if d.Mode == server.TLSOff {
		return d, nil
	}
	if len(s.versions) > 0 && !slices.Contains(s.versions, "TLSv1.2") {
		if d.MinVersion = tls.VersionTLS13; !slices.Contains(s.versions, "TLSv1.3") {
			return d, errors.New("only TLSv1.2 and TLSv1.3 are spoken; allow one of them")
		}
	}
	if d.Mode >= server.TLSVerifyIssuer && s.trust == "" {
		s.trustByDefault(l, driver)
	}
	var certificate []byte
	for _, file := range []struct {
		what, name string
		data       *[]byte
	}{{"the certificates to trust", s.trust, &d.Trust.Data}, {"the key", s.keys, &d.Keys.Data}, {"the certificate", s.certificate, &certificate}} {
		if strings.HasPrefix(file.name, pemStart) {
			return d, errors.New(file.what + ": name a file, not its contents")
		}
		if file.name != "" && !strings.Contains(file.name, ":") {
			file.name = "file:" + file.name
		}
		err := l.readStore(file.what, file.name, func(data []byte) error {
			*file.data = data
			return nil
		})
		if err != nil {
			return d, err
		}
	}
	if d.Trust.Password, d.Keys.Password = s.trustPassword, s.keyPassword; certificate != nil {
		if !bytes.Contains(d.Keys.Data, []byte(pemStart)) {
			d.Keys.Data = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: d.Keys.Data})
		}
		d.Keys.Data = slices.Concat(d.Keys.Data, []byte("\n"), certificate)
	}
	_, err := d.Config()
	return d, err
}

// trustByDefault looks where the driver would. If there is nothing, the system's authorities are trusted.
func (s *databaseSecurity) trustByDefault(l *loader, driver string) {
	if home, err := os.UserHomeDir(); err == nil && driver == postgreSQLDriver && !strings.HasSuffix(s.factory, "DefaultJavaSSLFactory") {
		path := filepath.Join(home, ".postgresql", "root.crt")
		if _, err := os.Stat(path); err == nil {
			s.trust = path
			return
		}
	}
	defined := l.definedStores()
	s.trust, s.trustPassword = defined.trust, defined.trustPassword
}
