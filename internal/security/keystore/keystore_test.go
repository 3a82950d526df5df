package keystore

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

const password = "störe-secret"

func jksFile(t testing.TB, owner, issuer, trusted *securitytest.Identity) []byte {
	t.Helper()
	store, file := jks.New(), new(bytes.Buffer)
	certificate := func(i *securitytest.Identity) jks.Certificate {
		return jks.Certificate{Type: "X509", Content: i.Certificate.Raw}
	}
	if err := errors.Join(
		store.SetTrustedCertificateEntry("trusted", jks.TrustedCertificateEntry{Certificate: certificate(trusted)}),
		store.SetPrivateKeyEntry("key", jks.PrivateKeyEntry{
			PrivateKey: testkit.Must(x509.MarshalPKCS8PrivateKey(owner.Key)), CertificateChain: []jks.Certificate{certificate(owner), certificate(issuer)},
		}, []byte("key-secret")),
		store.Store(file, []byte("st\xf6re-secret")),
	); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestEachFormatGivesItsChainAndItsTrust(t *testing.T) {
	issuer, friend := securitytest.NewIdentity(t, "issuer", nil), securitytest.NewIdentity(t, "friend", nil)
	owner := securitytest.NewIdentity(t, "owner", issuer)
	trusted := owner.Pool()
	trusted.AddCert(friend.Certificate)
	others := []*x509.Certificate{friend.Certificate, issuer.Certificate}
	for format, data := range map[string][]byte{
		"JKS":        jksFile(t, owner, issuer, friend),
		"PKCS12":     testkit.Must(pkcs12.Modern.Encode(owner.Key, owner.Certificate, others, password)),
		"old PKCS12": testkit.Must(pkcs12.LegacyRC2.Encode(owner.Key, owner.Certificate, others, password)),
		"PEM":        []byte("\uFEFF" + strings.ReplaceAll(issuer.CertificatePEM()+friend.CertificatePEM()+owner.PEM(), "\n", "\r\n")),
	} {
		store := Store{Data: data, Password: password, KeyPassword: "key-secret"}
		identities, err := store.Identities()
		if err != nil || len(identities) != 1 || !identities[0].Leaf.Equal(owner.Certificate) || len(identities[0].Certificate) != 2 {
			t.Errorf("%s: the identity is wrong: %v", format, err)
		}
		if pool, err := store.Trusted(); !trusted.Equal(pool) {
			t.Errorf("%s: the trust is wrong: %v", format, err)
		}
		store.Password = "wrong-secret"
		if _, err := store.Identities(); format != "PEM" && (err == nil || !strings.Contains(err.Error(), "password is wrong")) {
			t.Errorf("%s with a wrong password: %v", format, err)
		}
	}
	if pool, err := (Store{Data: jksFile(t, owner, issuer, friend)}).Trusted(); !trusted.Equal(pool) {
		t.Errorf("JKS without a password: %v", err)
	}
	certificates := Store{Data: testkit.Must(pkcs12.Modern.EncodeTrustStore(others[:1], password)), Password: password}
	if pool, err := certificates.Trusted(); !friend.Pool().Equal(pool) {
		t.Errorf("a PKCS12 trust store: %v", err)
	}
	if _, err := certificates.Identities(); err == nil {
		t.Error("a store without a key gave an identity")
	}
}

func FuzzStore(f *testing.F) {
	owner := securitytest.NewIdentity(f, "owner", nil)
	f.Add(jksFile(f, owner, owner, owner))
	f.Add([]byte(owner.PEM()))
	f.Add(testkit.Must(pkcs12.Passwordless.Encode(owner.Key, owner.Certificate, nil, "")))
	f.Fuzz(func(t *testing.T, data []byte) {
		if identities, err := (Store{Data: data, KeyPassword: "key-secret"}).Identities(); (err == nil) == (identities == nil) {
			t.Errorf("%d identities and %v", len(identities), err)
		}
	})
}

// shake returns how the server's side of a handshake went. The client shows its certificate, asked for or not.
func shake(t *testing.T, policy Policy, keys *Keys, client *securitytest.Identity) (tls.ConnectionState, error) {
	t.Helper()
	if err := policy.Check(keys); err != nil {
		return tls.ConnectionState{}, err
	}
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	far, near := testkit.Must(net.Dial("tcp", listener.Addr().String())), testkit.Must(listener.Accept())
	done := make(chan struct{})
	go func() {
		defer close(done)
		// The server's error is the one under test.
		_, _ = io.Copy(io.Discard, tls.Client(far, &tls.Config{
			RootCAs: keys.Trusted, ServerName: "127.0.0.1", GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				if client == nil {
					return new(tls.Certificate), nil
				}
				return client.TLS(), nil
			},
		}))
	}()
	server := tls.Server(near, policy.Config(func() *Keys { return keys }))
	err := errors.Join(server.HandshakeContext(t.Context()), near.Close(), far.Close(), listener.Close())
	<-done
	return server.ConnectionState(), err
}

func TestAHandshakeFollowsThePolicy(t *testing.T) {
	issuer, stranger := securitytest.NewIdentity(t, "issuer", nil), securitytest.NewIdentity(t, "issuer", nil)
	good, bad := securitytest.NewIdentity(t, "good", issuer), securitytest.NewIdentity(t, "bad", issuer)
	need, want, later := Policy{NeedCertificate: true}, Policy{WantCertificate: true}, time.Now().Add(time.Hour)
	for name, c := range map[string]struct {
		policy  Policy
		client  *securitytest.Identity
		list    []byte
		version uint16
	}{
		"plain": {version: tls.VersionTLS13}, "needed": {need, good, nil, tls.VersionTLS13}, "missing": {policy: need},
		"wanted": {want, nil, issuer.Revoke(later), tls.VersionTLS13}, "untrusted": {policy: want, client: stranger},
		"not revoked": {need, good, issuer.Revoke(later, bad), tls.VersionTLS13}, "revoked": {need, bad, issuer.Revoke(later, bad), 0},
		"stale list": {need, good, issuer.Revoke(time.Now().Add(-time.Hour)), 0}, "another's list": {need, good, stranger.Revoke(later), 0},
		"old protocol": {policy: Policy{Versions: []uint16{tls.VersionTLS12}}, version: tls.VersionTLS12},
		"old suite":    {policy: Policy{Suites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384}}, version: tls.VersionTLS12},
		"no protocol":  {policy: Policy{Versions: []uint16{}}}, "unenforceable suite": {policy: Policy{Suites: []uint16{tls.TLS_AES_256_GCM_SHA384}}},
	} {
		keys := &Keys{Identities: []tls.Certificate{*good.TLS()}, Trusted: issuer.Pool()}
		if c.list != nil {
			keys.Revoked = testkit.Must(ParseRevocations(c.list))
		}
		if state, err := shake(t, c.policy, keys, c.client); (err == nil) != (c.version != 0) || err == nil && state.Version != c.version {
			t.Errorf("%s: version %x, %v", name, state.Version, err)
		}
	}
}
