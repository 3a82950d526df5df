package server

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/memory"
	"github.com/godwit-mq/godwit/internal/web/access"
)

// byTurns is a source that makes its broker the master whenever the test takes the means to depose it.
type byTurns chan func(error)

func (b byTurns) open(*Server) (store.Source, error) { return b, nil }
func (byTurns) Status() store.Status                 { return store.Status{Lag: 7, Leader: "elsewhere"} }
func (byTurns) Close() error                         { return nil }

func (b byTurns) Acquire(ctx context.Context, stopped func(error)) (store.Store, error) {
	select {
	case b <- stopped:
		return memory.New(memory.Options{}), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func expectAnswer(t *testing.T, via http.RoundTripper, url, password string, status int, words string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if must(t, err); password != "" {
		request.SetBasicAuth("admin", password)
	}
	response, err := via.RoundTrip(request)
	must(t, err)
	body, err := io.ReadAll(response.Body)
	must(t, err)
	if must(t, response.Body.Close()); response.StatusCode != status || !strings.Contains(string(body), words) {
		t.Errorf("%s: %d %s", url, response.StatusCode, body)
	}
}

func TestTheHTTPPortFollowsTheRole(t *testing.T) {
	options, turns, log := testOptions(t), make(byTurns), new(record)
	options.Store.Backend, options.HTTP = turns, HTTP{Address: "127.0.0.1:0", AdminPassword: "secret"}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- Run(ctx, func() (Options, error) { return options, nil }, nil, log.logger()) }()
	url, _, _ := strings.Cut(log.await(t, `open" url=`), " ")
	via := &http.Transport{DisableKeepAlives: true}
	for range 2 {
		expectAnswer(t, via, url+"/healthz", "", http.StatusOK, "ok")
		expectAnswer(t, via, url+"/readyz", "", http.StatusServiceUnavailable, `{"role":"standby","lag":7}`)
		expectAnswer(t, via, url+"/api/v1/overview", "secret", http.StatusOK, `"role":"standby"`)
		expectAnswer(t, via, url+"/api/v1/destinations", "secret", http.StatusServiceUnavailable, "elsewhere")
		depose := <-turns
		log.await(t, "the broker has started")
		expectAnswer(t, via, url+"/readyz", "", http.StatusOK, `"role":"master"`)
		expectAnswer(t, via, url+"/api/v1/destinations", "secret", http.StatusOK, `"total":0`)
		depose(store.ErrDeposed)
		log.await(t, "stands by")
	}
	stop()
	must(t, <-ended)
}

func TestHTTPSWithAGeneratedPasswordAndAReplacedKey(t *testing.T) {
	keys := func(identity *securitytest.Identity) *keystore.Keys {
		return &keystore.Keys{Identities: []tls.Certificate{*identity.TLS()}}
	}
	options, identity := testOptions(t), securitytest.NewIdentity(t, "localhost", nil)
	options.HTTP = HTTP{Address: "127.0.0.1:0", Secure: true, PasswordFile: filepath.Join(t.TempDir(), "data", "password")}
	options.Keys = keys(identity)
	s, err := Start(t.Context(), options, slog.New(slog.DiscardHandler))
	must(t, err)
	defer func() { must(t, s.Close()) }()
	password, err := access.ReadPassword(options.HTTP.PasswordFile)
	must(t, err)
	for range 2 {
		via := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: identity.Pool()}}
		expectAnswer(t, via, s.HTTPURL()+"/api/v1/health", password, http.StatusOK, `"ready":true`)
		expectAnswer(t, via, s.HTTPURL()+"/api/v1/health", "admin", http.StatusUnauthorized, "ActiveMQ comes with")
		expectAnswer(t, via, s.HTTPURL()+"/api/v1/health", "another", http.StatusUnauthorized, "wrong")
		identity = securitytest.NewIdentity(t, "localhost", nil)
		options.Keys = keys(identity)
		must(t, s.Reload(options))
	}
	second := testOptions(t)
	second.HTTP = HTTP{Address: strings.TrimPrefix(s.HTTPURL(), "https://"), AdminPassword: "secret"}
	if err := cycle(second); err == nil || !strings.Contains(err.Error(), "--http") {
		t.Errorf("a port in use: %v", err)
	}
}
