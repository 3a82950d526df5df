package keystore

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func expired(c *x509.Certificate) { c.NotAfter = c.NotBefore.Add(time.Minute) }

func trusting(t *testing.T, i *securitytest.Identity) *x509.CertPool {
	t.Helper()
	return testkit.Must(Store{Data: []byte(i.CertificatePEM())}.Trusted())
}

func TestAPeerIsJudgedAsJavaDoesWhereThatIsSafe(t *testing.T) {
	const host = "broker.test"
	issue := func(name string, issuer *securitytest.Identity, changes ...func(*x509.Certificate)) *securitytest.Identity {
		return securitytest.NewIdentity(t, name, issuer, changes...)
	}
	authority, oldAuthority := issue("authority", nil), issue("old authority", nil, expired)
	constrained := issue("constrained", nil, func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"example.org"} })
	oldPeer, oldStranger := issue(host, nil, expired), issue(host, nil, expired)
	for name, c := range map[string]struct {
		trusted, peer *securitytest.Identity
		problem       string
	}{
		"a common name alone":         {authority, issue(host, authority), ""},
		"another common name":         {authority, issue("other.test", authority), "not broker.test"},
		"a common name beside others": {authority, issue(host, authority, func(c *x509.Certificate) { c.DNSNames = []string{"a.test"} }), "not broker.test"},
		"under name constraints":      {constrained, issue(host, constrained), "Common Name|not valid for any names"},
		"an expired authority":        {oldAuthority, issue(host, oldAuthority), ""},
		"expired, but trusted itself": {oldPeer, oldPeer, ""},
		"expired, and only issued":    {authority, issue(host, authority, expired), "expired"},
		"expired, and a stranger":     {oldPeer, oldStranger, "expired"},
	} {
		keys := &Keys{Trusted: trusting(t, c.trusted)}
		err := keys.DialConfig(host, true).VerifyConnection(tls.ConnectionState{PeerCertificates: []*x509.Certificate{c.peer.Certificate}})
		explains := func(words string) bool { return strings.Contains(err.Error(), words) }
		if (err == nil) != (c.problem == "") || err != nil && !slices.ContainsFunc(strings.Split(c.problem, "|"), explains) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestNoForgedOrRevokedCertificateGetsInFromEitherSide(t *testing.T) {
	const host = "broker.test"
	type identities = []*securitytest.Identity
	issue := func(name string, issuer *securitytest.Identity, changes ...func(*x509.Certificate)) *securitytest.Identity {
		return securitytest.NewIdentity(t, name, issuer, changes...)
	}
	asLeaf := func(c *x509.Certificate) { c.IsCA = false }
	root := issue("root", nil)
	middle, oldMiddle, leaf := issue("middle", root), issue("old middle", root, expired), issue("leaf", root, asLeaf)
	peer, oldPeer, far := issue(host, root, asLeaf), issue(host, root, asLeaf, expired), issue(host, middle, asLeaf)
	for name, c := range map[string]struct {
		trusted, shown, revoked identities
		problem                 string
	}{
		"through an intermediate":           {identities{root}, identities{far, middle}, nil, ""},
		"trusted itself, and not listed":    {identities{oldPeer}, identities{oldPeer}, identities{peer}, ""},
		"an issuer of the same name":        {identities{root}, identities{issue(host, issue("root", nil)), root}, nil, "unknown authority"},
		"a trusted one shown as the issuer": {identities{oldPeer}, identities{issue(host, nil), oldPeer}, nil, "unknown authority"},
		"issued by a leaf":                  {identities{root}, identities{issue(host, leaf), leaf}, nil, "unknown authority"},
		"issued by a trusted leaf":          {identities{leaf}, identities{issue(host, leaf), leaf}, nil, "unknown authority"},
		"through an expired intermediate":   {identities{root}, identities{issue(host, oldMiddle), oldMiddle}, nil, "expired"},
		"revoked":                           {identities{root}, identities{peer}, identities{peer}, "revoked"},
		"revoked, and trusted itself":       {identities{root, peer}, identities{peer}, identities{peer}, "revoked"},
		"revoked, expired and trusted":      {identities{oldPeer}, identities{oldPeer}, identities{oldPeer}, "revoked"},
		"a revoked intermediate":            {identities{root}, identities{far, middle}, identities{middle}, "revoked"},
		"a revoked, trusted intermediate":   {identities{root, middle}, identities{far}, identities{middle}, "revoked"},
	} {
		keys, state := &Keys{Trusted: x509.NewCertPool()}, tls.ConnectionState{}
		for _, i := range c.trusted {
			keys.Trusted.AddCert(unexpiring(i.Certificate))
		}
		for _, i := range c.shown {
			state.PeerCertificates = append(state.PeerCertificates, i.Certificate)
		}
		if later := time.Now().Add(time.Hour); c.revoked != nil {
			keys.Revoked = testkit.Must(ParseRevocations(append(root.Revoke(later, c.revoked...), middle.Revoke(later)...)))
		}
		for side, err := range map[string]error{
			"server": keys.DialConfig(host, true).VerifyConnection(state), "client": Policy{NeedCertificate: true}.verify(state, keys),
		} {
			if (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
				t.Errorf("%s, as a %s: %v", name, side, err)
			}
		}
	}
}

func TestAnAuthorityThatSignsWithSHA1IsPointedOut(t *testing.T) {
	weak := securitytest.NewIdentity(t, "weak", nil, func(c *x509.Certificate) { c.SignatureAlgorithm = x509.ECDSAWithSHA1 })
	sound := securitytest.NewIdentity(t, "sound", nil)
	if caveat := (Store{Data: []byte(weak.CertificatePEM() + sound.CertificatePEM())}).Caveat(); !strings.HasSuffix(caveat, ": CN=weak") {
		t.Errorf("got %q", caveat)
	}
	if caveat := (Store{Data: []byte(sound.CertificatePEM())}).Caveat(); caveat != "" {
		t.Errorf("got %q", caveat)
	}
}

// The keytool of Java 17 made several.p12, with the keys one (ECDSA) and two (Ed25519) and the trusted certificate friend.
func TestAPKCS12StoreMayHoldSeveralKeysAndTrustedCertificates(t *testing.T) {
	store := Store{Data: testkit.Must(os.ReadFile("testdata/several.p12")), Password: "store-secret"}
	identities, err := store.Identities()
	testkit.NoError(t, err)
	var names []string
	for _, identity := range identities {
		names = append(names, identity.Leaf.Subject.CommonName)
	}
	if !slices.Equal(names, []string{"one", "two"}) {
		t.Errorf("the keys are %q", names)
	}
	if c, err := store.open(false); len(c.certificates) != 3 {
		t.Errorf("%d certificates, %v", len(c.certificates), err)
	}
	store.Data[len(store.Data)/2] ^= 1
	if _, err := store.Identities(); err == nil {
		t.Error("a store that was tampered with was read")
	}
}

func FuzzSeveralKeys(f *testing.F) {
	f.Add([]byte{derSequence, 0})
	f.Add(Store{}.seal(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := (Store{Data: data}).openSeveralKeys(); err == nil && c.keys == nil {
			t.Error("neither a key nor an error")
		}
	})
}
