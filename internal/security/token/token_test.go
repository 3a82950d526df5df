package token

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/token/tokentest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

const issuerURL = "https://issuer.test"

type claims = map[string]any

// direct answers requests without a socket.
type direct struct{ http.Handler }

func (d direct) RoundTrip(request *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	d.ServeHTTP(answer, request)
	return answer.Result(), nil
}

func newIssuer(provider http.Handler, options Options) *Issuer {
	options.URL, options.Audiences = issuerURL, []string{"other", tokentest.Audience}
	issuer := testkit.Must(NewIssuer(options))
	issuer.remote.client.Transport = guarded{direct{provider}}
	return issuer
}

func outcome(principal *security.Principal, err error) string {
	switch {
	case errors.Is(err, security.ErrUnavailable):
		return "unavailable"
	case errors.Is(err, security.ErrToken):
		return "refused"
	case err != nil:
		return err.Error()
	}
	return fmt.Sprintf("%s %q", principal.Name, principal.Groups)
}

func expect(t *testing.T, issuer *Issuer, raw, want string) {
	t.Helper()
	principal, err := issuer.Verify(t.Context(), raw)
	if got := outcome(principal, err); got != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
	if err != nil && strings.Contains(err.Error(), strings.Split(raw, ".")[1]) {
		t.Errorf("the error quotes the token: %v", err)
	}
}

func TestATokenGivesItsNameAndGroupsIfItIsForTheBroker(t *testing.T) {
	provider := tokentest.New(issuerURL)
	for _, c := range []struct {
		options Options
		claims  claims
		want    string
	}{
		{Options{}, claims{"sub": "ann", "groups": []string{"a", "b c"}, "aud": []string{"x", tokentest.Audience}}, `ann ["a" "b c"]`},
		{Options{}, claims{"sub": "ann"}, `ann []`},
		{Options{}, claims{"sub": "ann", "groups": "Former Admins"}, `ann ["Former Admins"]`},
		{Options{GroupsClaim: "scope"}, claims{"sub": "ann", "scope": "a b"}, `ann ["a" "b"]`},
		{Options{UserClaim: "name", GroupsClaim: "access.my.app.roles"},
			claims{"name": "bob", "access": claims{"my.app": claims{"roles": []string{"a"}}}}, `bob ["a"]`},
		{Options{GroupsClaim: "https://example.com/roles"}, claims{"sub": "ann", "https://example.com/roles": []string{"a"}}, `ann ["a"]`},
		{Options{UserClaim: "email"}, claims{"email": "a@b", "email_verified": true}, `a@b []`},
		{Options{UserClaim: "email"}, claims{"email": "a@b", "email_verified": false}, "refused"},
		{Options{}, claims{"groups": []string{"a"}}, "refused"},
		{Options{}, claims{"sub": "ann", "groups": []any{"a", 1}}, "refused"},
		{Options{}, claims{"sub": "ann", "aud": "shop"}, "refused"},
		{Options{}, claims{"sub": "ann", "aud": nil}, "refused"},
		{Options{}, claims{"sub": "ann", "iss": issuerURL + "/other"}, "refused"},
		{Options{}, claims{"sub": "ann", "exp": 1}, "refused"},
		{Options{}, claims{"sub": "ann", "exp": nil}, "refused"},
		{Options{}, claims{"sub": "ann", "nbf": time.Now().Add(time.Hour).Unix()}, "refused"},
		{Options{Algorithms: []string{"RS256"}}, claims{"sub": "ann"}, "refused"},
	} {
		expect(t, newIssuer(provider, c.options), provider.Sign(c.claims), c.want)
	}
}

func TestForgedTokensAreRefusedAndDoNotFloodTheIssuer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := tokentest.New(issuerURL)
		issuer := newIssuer(provider, Options{})
		ann, root := strings.Split(provider.Sign(claims{"sub": "ann"}), "."), strings.Split(provider.Sign(claims{"sub": "root"}), ".")
		shared := testkit.Must(jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: make([]byte, 32)}, nil))
		var forgers sync.WaitGroup
		for _, forged := range []string{
			ann[0] + "." + root[1] + "." + ann[2],
			base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + root[1] + ".",
			testkit.Must(testkit.Must(shared.Sign(testkit.Must(base64.RawURLEncoding.DecodeString(root[1])))).CompactSerialize()),
			tokentest.New(issuerURL).Sign(claims{"sub": "root"}),
		} {
			for range 10 {
				forgers.Go(func() { expect(t, issuer, forged, "refused") })
			}
		}
		start := time.Now()
		forgers.Wait()
		if fetches := provider.Fetches.Load(); fetches > 1+int64(time.Since(start)/fetchPause) {
			t.Errorf("the keys were fetched %d times in %v", fetches, time.Since(start))
		}
	})
}

func TestANewKeyWorksAtOnceAndAWithdrawnOneStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := tokentest.New(issuerURL)
		issuer := newIssuer(provider, Options{})
		expect(t, issuer, provider.Sign(claims{"sub": "ann"}), "ann []")
		provider.Rotate()
		second := provider.Sign(claims{"sub": "bob"})
		expect(t, issuer, second, "bob []")
		provider.Rotate()
		expect(t, issuer, second, "bob []")
		time.Sleep(maxAge)
		expect(t, issuer, second, "refused")
	})
}

func TestKnownKeysOutlastAnOutageAndAReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := tokentest.New(issuerURL)
		provider.Down.Store(true)
		issuer, old := newIssuer(provider, Options{}), provider.Sign(claims{"sub": "ann"})
		expect(t, issuer, old, "unavailable")
		provider.Down.Store(false)
		expect(t, issuer, old, "ann []")

		provider.Down.Store(true)
		provider.Rotate()
		time.Sleep(10 * maxAge)
		reloaded := newIssuer(provider, Options{})
		reloaded.Inherit(issuer)
		expect(t, reloaded, old, "ann []")
		expect(t, reloaded, provider.Sign(claims{"sub": "bob"}), "unavailable")
		expect(t, reloaded, old, "ann []")
	})
}

func TestAnIDTokenMustAnswerTheConsolesOwnLogin(t *testing.T) {
	provider := tokentest.New(issuerURL)
	issuer := newIssuer(provider, Options{ClientID: "console"})
	id := provider.Sign(claims{"sub": "ann", "aud": "console", "nonce": "n"})
	expect(t, issuer, id, "refused")
	for _, c := range [][3]string{{id, "n", "ann []"}, {id, "m", "refused"}, {provider.Sign(claims{"sub": "ann", "nonce": "n"}), "n", "refused"}} {
		if got := outcome(issuer.VerifyID(t.Context(), c[0], c[1])); got != c[2] {
			t.Errorf("got %s, want %s", got, c[2])
		}
	}
	if config := testkit.Must(issuer.OAuth2(t.Context(), "back")); config.Endpoint.TokenURL != issuerURL+"/token" || config.Scopes[0] != "openid" {
		t.Errorf("the console is given %+v", config)
	}
}

func TestKeysAreNeverFetchedInTheClear(t *testing.T) {
	if _, err := NewIssuer(Options{URL: "http://issuer.test", Audiences: []string{"a"}}); err == nil {
		t.Error("an issuer without TLS was accepted")
	}
	provider := tokentest.New(issuerURL)
	downgrading := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.String() == issuerURL+"/keys" {
			http.Redirect(w, r, "http://issuer.test/keys", http.StatusFound)
			return
		}
		provider.ServeHTTP(w, r)
	})
	expect(t, newIssuer(downgrading, Options{}), provider.Sign(claims{"sub": "ann"}), "unavailable")
}

func TestTokensAndOtherLoginsAreKeptApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := tokentest.New(issuerURL)
		local := security.User{Principal: security.Principal{Name: "ann", Groups: []string{"admins"}}, Password: testkit.Must(security.ParsePassword("a.b.c"))}
		users := security.NewUsers([]security.User{local}, nil)
		logins := Logins{Issuer: newIssuer(provider, Options{}), Others: users}
		byPassword := testkit.Must(logins.Authenticate(security.Credentials{User: "ann", Password: "a.b.c"}))
		byToken := testkit.Must(logins.Authenticate(security.Credentials{User: "any", Password: provider.Sign(claims{"sub": "ann"}) + "\n"}))
		if got := outcome(logins.Review(byToken), nil) + ", " + outcome(logins.Review(byPassword), nil); got != `ann [], ann ["admins"]` {
			t.Errorf("they are %s", got)
		}
		if users.Review(byToken) != nil || (Logins{Issuer: logins.Issuer}).Review(byPassword) != nil {
			t.Error("a login outlasts its plugin")
		}
		time.Sleep(time.Hour)
		if logins.Review(byToken) != nil {
			t.Error("a login outlasts its token")
		}
	})
}

func FuzzAuthenticate(f *testing.F) {
	provider := tokentest.New(issuerURL)
	f.Add(tokentest.New(issuerURL).Sign(claims{"sub": "ann"}))
	f.Fuzz(func(t *testing.T, password string) {
		synctest.Test(t, func(t *testing.T) {
			if _, err := (Logins{Issuer: newIssuer(provider, Options{})}).Authenticate(security.Credentials{Password: password}); err == nil {
				t.Error("it was accepted")
			}
		})
	})
}
