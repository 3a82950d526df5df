// Package tokentest is an OpenID Connect issuer on loopback, for tests.
package tokentest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/godwit-mq/godwit/internal/testkit"
)

// Audience is that of a token whose claims name no other.
const Audience = "godwit"

// Issuer publishes one key at a time.
type Issuer struct {
	URL string
	// Mux has the discovery document and the keys. The document names /authorize and /token, which a test may add.
	Mux *http.ServeMux
	// Down has every request fail.
	Down atomic.Bool
	// Fetches counts the requests for the keys.
	Fetches atomic.Int64

	key atomic.Pointer[jose.JSONWebKey]
}

// Start returns an issuer that listens until the test ends.
func Start(tb testing.TB) *Issuer {
	i := New("")
	server := httptest.NewUnstartedServer(i)
	i.URL = "http://" + server.Listener.Addr().String()
	server.Start()
	tb.Cleanup(server.Close)
	return i
}

// New returns an issuer without a socket.
func New(url string) *Issuer {
	i := &Issuer{URL: url, Mux: http.NewServeMux()}
	i.Rotate()
	i.Mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, map[string]string{
			"issuer": i.URL, "jwks_uri": i.URL + "/keys", "authorization_endpoint": i.URL + "/authorize", "token_endpoint": i.URL + "/token",
		})
	})
	i.Mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		i.Fetches.Add(1)
		answer(w, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{i.key.Load().Public()}})
	})
	return i
}

func answer(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // The client reports what it misses.
}

func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if i.Down.Load() {
		http.Error(w, "down", http.StatusServiceUnavailable)
		return
	}
	i.Mux.ServeHTTP(w, r)
}

// Rotate replaces the key.
func (i *Issuer) Rotate() {
	private := testkit.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	i.key.Store(&jose.JSONWebKey{Key: private, KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"})
}

// Sign returns a token. Unless the claims say otherwise, it is this issuer's, for Audience, and good for an hour.
func (i *Issuer) Sign(claims map[string]any) string {
	all := map[string]any{"iss": i.URL, "aud": Audience, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	signer := testkit.Must(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: i.key.Load()}, nil))
	signed := testkit.Must(signer.Sign(testkit.Must(json.Marshal(all))))
	return testkit.Must(signed.CompactSerialize())
}
