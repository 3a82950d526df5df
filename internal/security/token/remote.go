package token

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"github.com/godwit-mq/godwit/internal/security"
)

const (
	// maxAge is how long keys are used without asking again, and so how long a withdrawn one still works.
	maxAge = time.Minute
	// stalePatience is how long a login waits for keys when it could do with the old ones.
	stalePatience = time.Second
	// fetchPause lies between two fetches, however many forged tokens come.
	fetchPause     = time.Second
	fetchTimeout   = 5 * time.Second
	maxAnswerBytes = 1 << 20
)

var errSignature = errors.New("no key of the issuer has signed it")

// remote fetches what an issuer publishes. oidc.RemoteKeySet does not serve: it keeps a withdrawn key for as long as
// tokens come that are signed with it, and asks the issuer again for each forged one.
type remote struct {
	url      string
	client   *http.Client
	fetching singleflight.Group
	// latest is never nil.
	latest atomic.Pointer[published]
}

// published is the outcome of a fetch. After a failure, it has what the last good one gave, if there was any.
type published struct {
	at       time.Time
	endpoint oauth2.Endpoint
	keys     []jose.JSONWebKey
}

func newRemote(issuer string, authorities []byte) (*remote, error) {
	address, err := url.Parse(issuer)
	if err != nil || address.Host == "" || address.User != nil || address.RawQuery != "" {
		return nil, errors.New("the issuer must be a URL such as https://login.example.com/realms/main")
	}
	if err := checkPrivate(address); err != nil {
		return nil, err
	}
	// Requests are a minute apart, so no connection is worth keeping.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if authorities != nil {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("caFile has no certificate in PEM")
		}
	}
	r := &remote{url: issuer, client: &http.Client{Transport: guarded{transport}, Timeout: fetchTimeout}}
	r.latest.Store(new(published))
	return r, nil
}

// checkPrivate refuses an address on whose way somebody could put in keys of their own.
func checkPrivate(address *url.URL) error {
	host := address.Hostname()
	if address.Scheme == "https" || address.Scheme == "http" && (host == "localhost" || net.ParseIP(host).IsLoopback()) {
		return nil
	}
	return fmt.Errorf("%s must be reached by https, as it is not on this machine", host)
}

// guarded applies the rules to every request, also to one that a redirect or the issuer's own document leads to.
type guarded struct{ http.RoundTripper }

func (g guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := checkPrivate(request.URL); err != nil {
		return nil, err
	}
	response, err := g.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}

// current returns keys that are fresh, or else the last that are known.
func (r *remote) current(ctx context.Context) (*published, error) {
	known := r.latest.Load()
	if known.keys == nil {
		return r.refresh(ctx)
	}
	if time.Since(known.at) < maxAge {
		return known, nil
	}
	ctx, cancel := context.WithTimeout(ctx, stalePatience)
	defer cancel()
	if fresh, err := r.refresh(ctx); err == nil {
		return fresh, nil
	}
	return known, nil
}

// refresh waits for the next fetch, which all who ask meanwhile share. That ends by itself, within its time-outs.
func (r *remote) refresh(ctx context.Context) (*published, error) {
	fetched := r.fetching.DoChan("", func() (any, error) {
		next := *r.latest.Load()
		time.Sleep(time.Until(next.at.Add(fetchPause)))
		err := r.fetch(&next)
		next.at = time.Now()
		r.latest.Store(&next)
		return &next, err
	})
	var result singleflight.Result
	select {
	case result = <-fetched:
	case <-ctx.Done():
		result.Err = ctx.Err()
	}
	if result.Err != nil {
		return nil, fmt.Errorf("%w: the keys of %s: %w", security.ErrUnavailable, r.url, result.Err)
	}
	return result.Val.(*published), nil
}

// fetch changes nothing unless it succeeds.
func (r *remote) fetch(into *published) error {
	provider, err := oidc.NewProvider(oidc.ClientContext(context.Background(), r.client), r.url)
	if err != nil {
		return err
	}
	var document struct {
		Keys string `json:"jwks_uri"`
	}
	if err := provider.Claims(&document); err != nil {
		return err
	}
	response, err := r.client.Get(document.Keys)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", document.Keys, response.Status)
	}
	keys, err := readKeys(response.Body)
	if err != nil {
		return fmt.Errorf("%s: %w", document.Keys, err)
	}
	into.endpoint, into.keys = provider.Endpoint(), keys
	return nil
}

// readKeys leaves out keys that are not for signatures or not understood, as RFC 7517 asks.
func readKeys(from io.Reader) ([]jose.JSONWebKey, error) {
	var set struct{ Keys []json.RawMessage }
	if err := json.NewDecoder(from).Decode(&set); err != nil {
		return nil, err
	}
	if set.Keys == nil {
		return nil, errors.New("it is not a set of keys")
	}
	keys := []jose.JSONWebKey{}
	for _, encoded := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(encoded) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// keySet is the oidc.KeySet for one token. It keeps its error, of which the verifier passes on only the text.
type keySet struct {
	*remote
	problem error
}

func (k *keySet) VerifySignature(ctx context.Context, raw string) (payload []byte, _ error) {
	payload, k.problem = k.verify(ctx, raw)
	return payload, k.problem
}

func (r *remote) verify(ctx context.Context, raw string) ([]byte, error) {
	var algorithms []jose.SignatureAlgorithm
	for _, name := range Algorithms {
		algorithms = append(algorithms, jose.SignatureAlgorithm(name))
	}
	signed, err := jose.ParseSignedCompact(raw, algorithms)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	known, err := r.current(ctx)
	if err != nil {
		return nil, err
	}
	payload, err := known.verify(signed)
	if err == nil || known.at.After(began) {
		return payload, err
	}
	// The issuer may have a new key.
	if known, err = r.refresh(ctx); err != nil {
		return nil, err
	}
	return known.verify(signed)
}

func (p *published) verify(signed *jose.JSONWebSignature) ([]byte, error) {
	header := signed.Signatures[0].Header
	for _, key := range p.keys {
		if header.KeyID != "" && header.KeyID != key.KeyID || key.Algorithm != "" && key.Algorithm != header.Algorithm {
			continue
		}
		if payload, err := signed.Verify(key); err == nil {
			return payload, nil
		}
	}
	return nil, errSignature
}
