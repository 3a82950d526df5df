package server

import (
	"crypto/tls"
	"errors"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
)

// notary lets in whoever has a certificate for the name "ada".
type notary struct{}

func (notary) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	if chain := credentials.Certificates; !credentials.TLS || len(chain) == 0 || chain[0].Subject.CommonName != "ada" {
		return nil, errors.New("the certificate is not known")
	}
	return &security.Principal{Name: "ada"}, nil
}

func TestACertificateLogsInOnEverySecureScheme(t *testing.T) {
	const schemes = "ssl nio+ssl stomp+ssl stomp+nio+ssl amqp+ssl amqp+nio+ssl mqtt+ssl mqtt+nio+ssl auto+ssl auto+nio+ssl wss"
	authority := securitytest.NewIdentity(t, "authority", nil)
	ports, _ := serveSchemes(t, schemes, func(o *Options) {
		o.Keys.Trusted, o.Broker.Security = authority.Pool(), policy.Security{Authenticator: notary{}}
		for i := range o.Connectors {
			o.Connectors[i].TLS.WantCertificate = true
		}
	})
	ada, eve := securitytest.NewIdentity(t, "ada", authority).TLS(), securitytest.NewIdentity(t, "eve", authority).TLS()
	for _, protocol := range protocols {
		for scheme, port := range ports {
			family := (&Connector{Scheme: scheme}).Family()
			if !strings.Contains(protocol.schemes, family) {
				continue
			}
			t.Run(protocol.name+" over "+scheme, func(t *testing.T) {
				logIn := func(certificates ...tls.Certificate) (peer, error) {
					port.tls = port.tls.Clone()
					port.tls.Certificates = certificates
					return protocol.logIn(visit{T: t, port: port, user: "ada", password: "unused"})
				}
				for _, refused := range [][]tls.Certificate{nil, {*eve}} {
					if _, err := logIn(refused...); err == nil || !strings.Contains(err.Error(), protocol.badLogin) {
						t.Errorf("with %d certificates: expected %q, and got %v", len(refused), protocol.badLogin, err)
					}
				}
				p, err := logIn(*ada)
				must(t, err)
				must(t, p.send("news", letter{Body: "signed", ReplyTopic: "answers"}))
			})
		}
	}
}
