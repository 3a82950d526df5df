package config

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/server"
)

// stores are the files of an sslContext, and their passwords.
type stores struct {
	keys, keysPassword, keyPassword string
	certificate                     string
	trust, trustPassword            string
	revoked                         string
}

// definedStores returns what Java takes from its system properties.
func (l *loader) definedStores() stores {
	// A relative path is in the working folder, as it is in a file: URL.
	file := func(property string) string {
		if l.defines[property] == "" {
			return ""
		}
		return "file:" + l.defines[property]
	}
	return stores{
		keys: file("javax.net.ssl.keyStore"), keysPassword: l.defines["javax.net.ssl.keyStorePassword"],
		trust: file("javax.net.ssl.trustStore"), trustPassword: l.defines["javax.net.ssl.trustStorePassword"],
	}
}

// dialWithDefinedStores has the stores of Java's properties read, which no port may need, unless there is an sslContext.
func (l *loader) dialWithDefinedStores(at *node) {
	l.later(at, func() (err error) {
		if defined := l.definedStores(); l.Options.Keys == nil && defined.keys+defined.trust != "" {
			l.Options.Keys, err = defined.read(l, at)
		}
		return err
	})
}

func (l *loader) sslScope(at *node) scope {
	l.Options.Keys, l.hasSSLContext = new(keystore.Keys), true
	return l.storesScope(at, func(_ stores, keys *keystore.Keys) { l.Options.Keys = keys })
}

// bridgeSSLScope is a network connector's own sslContext, which goes by the names of its files.
func (l *loader) bridgeSSLScope(at *node, name *string) scope {
	return l.storesScope(at, func(s stores, keys *keystore.Keys) {
		*name = s.name("bridge")
		l.keepKeys(*name, keys)
	})
}

func (s stores) name(user string) string {
	return fmt.Sprintf("%s %q", user, []string{s.keys, s.trust, s.revoked})
}

func (l *loader) keepKeys(name string, keys *keystore.Keys) {
	if l.Options.OwnKeys == nil {
		l.Options.OwnKeys = map[string]*keystore.Keys{}
	}
	l.Options.OwnKeys[name] = keys
}

// useOwnStores gives a connector the stores that its URI names, where ActiveMQ would.
func (l *loader) useOwnStores(at *node, c *server.Connector, own stores) {
	if own == (stores{}) {
		return
	}
	if c.Scheme != "wss" && c.Scheme != "https" {
		l.ignore(at, "its key store and trust store do nothing, in ActiveMQ either, as the scheme is not wss or https")
		return
	}
	for _, path := range []*string{&own.keys, &own.trust} {
		if *path != "" && !strings.HasPrefix(*path, "file:") {
			*path = "file:" + *path
		}
	}
	defined := l.definedStores()
	own.keys, own.keysPassword = cmp.Or(own.keys, defined.keys), cmp.Or(own.keysPassword, defined.keysPassword)
	own.trust, own.trustPassword = cmp.Or(own.trust, defined.trust), cmp.Or(own.trustPassword, defined.trustPassword)
	c.SSLContext = own.name("connector")
	l.later(at, func() error {
		if l.hasSSLContext {
			l.ignore(at, "its key store and trust store do nothing, in ActiveMQ either, as the broker has an sslContext")
			return nil
		}
		keys, err := own.read(l, at)
		l.keepKeys(c.SSLContext, keys)
		return err
	})
}

func (l *loader) storesScope(at *node, use func(stores, *keystore.Keys)) scope {
	var s stores
	return scope{rules: []rule{
		text("keyStore", &s.keys, "A JKS, PKCS12 or PEM file with the broker's key and certificate."),
		text("keyStoreCertificate", &s.certificate, "A PEM file with the certificate and its chain, if `keyStore` is a PEM file with the key alone."),
		text("keyStorePassword", &s.keysPassword, "Its password."),
		text("keyStoreKeyPassword", &s.keyPassword, "The password of the key in a JKS file, if it differs."),
		text("trustStore", &s.trust, "The certificates that clients' own must be or be issued by, and that file's password."),
		text("trustStorePassword", &s.trustPassword, likewise),
		text("crlPath", &s.revoked, "A file of revocation lists. Each issuer of a client's chain then needs a current one."),
		ignored("keyStoreType trustStoreType", "the type is told by the file's content"),
		ignored("keyStoreAlgorithm trustStoreAlgorithm secureRandomAlgorithm secureRandom provider protocol",
			"it picks one of Java's implementations"),
		refused("keyManagers trustManagers SSLContext", noJavaCode+", and name a keyStore and a trustStore"),
	}, finish: func() error {
		keys, err := s.read(l, at)
		use(s, keys)
		return err
	}}
}

// read returns as much of the keys as it could read, also with an error.
func (s stores) read(l *loader, at *node) (*keystore.Keys, error) {
	keys := new(keystore.Keys)
	trustProblem := l.readStore("the trust store", s.trust, func(data []byte) (err error) {
		store := keystore.Store{Data: data, Password: s.trustPassword}
		if caveat := store.Caveat(); caveat != "" {
			l.ignore(at, caveat)
		}
		keys.Trusted, err = store.Trusted()
		return err
	})
	var certificate []byte
	certificateProblem := l.readStore("keyStoreCertificate", s.certificate, func(data []byte) error {
		if s.keys == "" {
			return errors.New("it needs a keyStore with its key")
		}
		certificate = data
		return nil
	})
	return keys, cmp.Or(certificateProblem, l.readStore("the key store", s.keys, func(data []byte) (err error) {
		keys.Identities, err = keystore.Store{Data: data, Certificates: certificate, Password: s.keysPassword, KeyPassword: s.keyPassword}.Identities()
		return err
	}), trustProblem, l.readStore("crlPath", s.revoked, func(data []byte) (err error) {
		keys.Revoked, err = keystore.ParseRevocations(data)
		return err
	}))
}

// trusted returns nil if there is no trust store.
func (s stores) trusted(l *loader) (*x509.CertPool, error) {
	keys, err := stores{trust: s.trust, trustPassword: s.trustPassword}.read(l, &node{name: "javax.net.ssl.trustStore", file: s.trust})
	return keys.Trusted, err
}

// readStore parses the file that a resource names, unless that is empty.
func (l *loader) readStore(what, resource string, parse func([]byte) error) error {
	if resource == "" {
		return nil
	}
	path, err := l.locate(resource, l.defines["activemq.conf"])
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	data, err := l.readFile(path)
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	if err := parse(data); err != nil {
		return fmt.Errorf("%s %s: %w", what, path, err)
	}
	return nil
}

// tlsRules are the TLS options of a connector's URI.
func (l *loader) tlsRules(policy *keystore.Policy, own *stores) []rule {
	return append([]rule{
		flag("needClientAuth transport.needClientAuth", &policy.NeedCertificate, "Refuses a TLS client that has no trusted certificate."),
		flag("wantClientAuth transport.wantClientAuth", &policy.WantCertificate, "Asks for a certificate, and checks it if one is shown."),
		flag("transport.verifyHostName verifyHostName", &policy.VerifyAddress, "Requires a client's certificate to name its IP address."),
		text("transport.keyStore", &own.keys, "The key store of a `wss` or `https` connector, unless the broker has an `sslContext`."),
		text("transport.keyStorePassword", &own.keysPassword, "Its password."),
		text("transport.keyPassword", &own.keyPassword, "The key's password, if it differs."),
		text("transport.trustStore", &own.trust, "Such a connector's trust store."),
		text("transport.trustStorePassword", &own.trustPassword, "Its password."),
		ignored("transport.keyStoreType", "a store's format is told by its content"),
		ignored("transport.protocol transport.auth transport.keyCertificateAlgorithm transport.trustCertificateAlgorithm "+
			"transport.secureRandomCertficateAlgorithm", "it chooses among the implementations of TLS that Jetty has"),
	}, l.cipherRules("transport.", policy)...)
}

// cipherRules choose protocols and suites. Their names may have the prefix.
func (l *loader) cipherRules(prefix string, policy *keystore.Policy) []rule {
	// Leaving out what is not spoken only narrows the choice.
	enabled := func(names string, field *[]uint16, lookUp func(string) (uint16, bool), about string) rule {
		var listed []string
		return commaList(names, &listed, about).then(func(at *node) error {
			*field = []uint16{}
			for _, name := range listed {
				if id, spoken := lookUp(name); spoken {
					*field = append(*field, id)
				} else {
					l.ignore(at, name+" is never offered, as it is weak or unknown")
				}
			}
			return nil
		})
	}
	return []rule{
		enabled(prefix+"enabledProtocols enabledProtocols", &policy.Versions, keystore.Version, "`TLSv1.2`, `TLSv1.3` or both."),
		enabled(prefix+"enabledCipherSuites enabledCipherSuites", &policy.Suites, keystore.Suite, "The cipher suites, by their standard names."),
	}
}

// checkTLS has a connector's TLS options checked against the keys, wherever in the file those are.
func (l *loader) checkTLS(at *node, c *server.Connector) error {
	if !c.Secure {
		if c.TLS.NeedCertificate {
			return errors.New("it has options of TLS, which this scheme does not speak, so no client would be asked for a certificate; " +
				"use ssl://, or remove needClientAuth")
		}
		if !reflect.ValueOf(c.TLS).IsZero() {
			l.ignore(at, "its options of TLS do nothing, in ActiveMQ either, as this scheme is not encrypted")
		}
		return nil
	}
	l.later(at, func() error {
		if own := l.Options.OwnKeys[c.SSLContext]; own != nil {
			if len(l.Refused) > 0 && own.Identities == nil {
				return nil // The key store has its own finding.
			}
			return c.TLS.Check(own)
		}
		if l.Options.Keys == nil {
			keys, err := l.definedStores().read(l, at)
			l.Options.Keys = keys
			if err != nil {
				return err
			}
		} else if len(l.Refused) > 0 && l.Options.Keys.Identities == nil {
			return nil // The key store has its own finding.
		}
		return c.TLS.Check(l.Options.Keys)
	})
	return nil
}
