package jaas

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/godwit-mq/godwit/internal/security"
)

const sample = `/* Two domains,
   one of them empty. */
main { a.B Required // a comment
    url="ldap://host/*" word=a.b-c path='C:\\x\t\101\,' ;
  "c.D" optional; };
"the other" {};
`

func TestLoginConfigIsReadHoweverItWasSaved(t *testing.T) {
	want := map[string]Domain{"the other": {Line: 6}, "main": {3, []Declaration{
		{"a.B", 3, Required, []Option{{"url", "ldap://host/*", 4}, {"word", "a.b-c", 4}, {"path", "C:\\x\tA,", 4}}},
		{"c.D", 5, Optional, nil},
	}}}
	for _, text := range []string{sample, "\uFEFF" + strings.ReplaceAll(sample, "\n", "\r\n"), strings.ReplaceAll(sample, "\n", "\r")} {
		got, err := Parse([]byte(text))
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%v\n%s", err, diff)
		}
	}
}

func TestASyntaxErrorGivesItsLineAndQuotesNothing(t *testing.T) {
	for text, line := range map[string]int{
		"a {\n B secret; };": 2, "a { B required\n\n x=\"secret\n\"; };": 3, "a { B required x=my secret; };": 1, "a {};\na {};": 2,
		"a { B required;\n}": 2, "a { B required\n};": 2, "\n/* secret": 2, "# secret": 1, "a { B required x=ldap://secret;\n};": 1,
	} {
		_, err := Parse([]byte(text))
		if syntax, ok := errors.AsType[*SyntaxError](err); !ok || syntax.Line != line || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %#v, want line %d", text, err, line)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := Parse(data)
		if syntax, ok := errors.AsType[*SyntaxError](err); err != nil && (!ok || syntax.Line < 1 || syntax.Line > len(data)+1) {
			t.Errorf("the error has no line of the file: %#v", err)
		}
	})
}

type answer struct{ err error }

func (a answer) Authenticate(security.Credentials) (*security.Principal, error) { return nil, a.err }

func TestFlagsCombineAsInJava(t *testing.T) {
	yes := func(group string, flag Flag) Module { return Module{Guest{User: "guest", Group: group}, flag} }
	no := func(flag Flag) Module { return Module{answer{security.ErrDenied}, flag} }
	abstains := Module{answer{ErrAbstained}, Required}
	for i, c := range []struct {
		chain  Chain
		groups string
	}{
		{Chain{yes("a", Required), no(Optional), yes("b", Optional)}, "a b"},
		{Chain{yes("a", Requisite), yes("b", Sufficient), no(Required)}, "a b"},
		{Chain{no(Sufficient), yes("b", Sufficient), yes("c", Optional)}, "b"},
		{Chain{abstains, yes("a", Optional)}, "a"},
		{Chain{no(Required), yes("a", Sufficient)}, ""}, {Chain{no(Requisite), yes("a", Sufficient)}, ""},
		{Chain{yes("a", Required), no(Required)}, ""}, {Chain{no(Optional), no(Sufficient)}, ""}, {Chain{abstains}, ""}, {nil, ""},
	} {
		principal, err := c.chain.Authenticate(security.Credentials{})
		if (err == nil) != (c.groups != "") || err == nil && strings.Join(principal.Groups, " ") != c.groups {
			t.Errorf("case %d: %v, %v; want %q", i, principal, err, c.groups)
		}
	}
}

func TestASubjectIsWrittenAsJavaWritesIt(t *testing.T) {
	const want = `EMAILADDRESS=a@example.org, CN="Smith, Ann", OU=a + UID=u1, T=Dr, DC=org, OID.1.2.3=x, O="a \"b\"", L="x  y", DNQ=q, C=GB`
	encodedByJava, err := base64.StdEncoding.DecodeString("MIG2MQswCQYDVQQGEwJHQjEKMAgGA1UELhMBcTENMAsGA1UEBxMEeCAgeTEOMAwGA1UECgwFYSAiYiIx" +
		"CTAHBgIqAxMBeDETMBEGCgmSJomT8ixkARkWA29yZzELMAkGA1UEDBMCRHIxHDAIBgNVBAsTAWEwEAYKCZImiZPyLGQBARMCdTExEzARBgNVBAMTClNtaXRoLCBBbm4x" +
		"HDAaBgkqhkiG9w0BCQEWDWFAZXhhbXBsZS5vcmc=")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := subjectOf(&x509.Certificate{RawSubject: encodedByJava}); got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestACertificateMatchesAWholeSubjectOrPattern(t *testing.T) {
	module, err := Certificates(map[string]string{"ann": "CN=ann, O=x", "node": `/CN=node\d|CN=node\d\d/`}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		subject pkix.Name
		want    string
	}{
		{pkix.Name{CommonName: "ann", Organization: []string{"x"}}, "ann"}, {pkix.Name{CommonName: "node12"}, "node"},
		{pkix.Name{CommonName: "ann, O=x"}, ""}, {pkix.Name{CommonName: "node1x"}, ""}, {pkix.Name{}, ""},
	} {
		raw, err := asn1.Marshal(c.subject.ToRDNSequence())
		if err != nil {
			t.Fatal(err)
		}
		principal, err := module.Authenticate(security.Credentials{Certificates: []*x509.Certificate{{RawSubject: raw}}})
		if (err == nil) != (c.want != "") || err == nil && principal.Name != c.want {
			t.Errorf("%v is %v, %v; want %q", c.subject, principal, err, c.want)
		}
	}
}

// away cannot check a login that has a name.
type away struct{}

func (away) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	if credentials.User == "" {
		return nil, ErrAbstained
	}
	return nil, security.ErrUnavailable
}

func TestAUserWhoseLoginCannotBeCheckedIsNotMadeAGuest(t *testing.T) {
	chain := Chain{{away{}, Sufficient}, {Guest{User: "guest", Group: "guests"}, Sufficient}}
	if principal, err := chain.Authenticate(security.Credentials{User: "ann", Password: "secret"}); !errors.Is(err, security.ErrUnavailable) {
		t.Errorf("a user is %v, %v", principal, err)
	}
	if principal, err := chain.Authenticate(security.Credentials{}); err != nil || principal.Name != "guest" {
		t.Errorf("a client without a name is %v, %v", principal, err)
	}
}
