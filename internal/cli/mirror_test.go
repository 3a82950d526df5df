package cli

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/store/mirror"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// unusedAddresses are on a loopback host of their own where the system has those, so that no other test takes their ports.
func unusedAddresses(t *testing.T, count int) (addresses []string) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.77.3:0")
		if err != nil {
			listener = testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
		}
		defer func() { testkit.NoError(t, listener.Close()) }()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

// fetch returns nothing until the port answers with success.
func fetch(t *testing.T, address, path string) string {
	request := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+path, nil))
	request.SetBasicAuth("admin", servertest.Password)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return ""
	}
	defer func() { testkit.NoError(t, response.Body.Close()) }()
	if response.StatusCode != http.StatusOK {
		return ""
	}
	return string(testkit.Must(io.ReadAll(response.Body)))
}

func awaitAnswer(t *testing.T, address, path, words string) {
	t.Helper()
	testkit.Await(t, path+" has "+words, func() bool { return strings.Contains(fetch(t, address, path), words) })
}

func runUntilStopped(t *testing.T, options server.Options) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		ended <- server.Run(ctx, func() (server.Options, error) { return options, nil }, nil, slog.New(slog.DiscardHandler))
	}()
	return sync.OnceFunc(func() {
		cancel()
		testkit.NoError(t, <-ended)
	})
}

func TestASiteIsLostAndItsMirrorPromoted(t *testing.T) {
	addresses, folder := unusedAddresses(t, 3), t.TempDir()
	first, second, port := addresses[0], addresses[1], addresses[2]
	options := server.Options{
		Broker: policy.DefaultSettings(), HTTP: server.HTTP{Address: port, AdminPassword: servertest.Password},
		Store:  server.Store{Journal: filepath.Join(folder, "journal"), Spool: filepath.Join(folder, "spool"), SegmentBytes: 1 << 20, NoSync: true},
		Mirror: &server.Mirror{Bind: second, OtherSite: []string{first}, Secret: "secret", FirstRole: mirror.Mirror},
	}
	stop := runUntilStopped(t, options)
	defer stop()
	awaitAnswer(t, port, "/metrics", `godwit_mirror_connected{role="mirror"} 0`)
	if strings.Contains(fetch(t, port, "/metrics"), "godwit_mirror_lag_seconds") {
		t.Error("a mirror without a copy has a lag")
	}

	source := managed(t, func(o *server.Options) {
		o.Mirror = &server.Mirror{Bind: first, OtherSite: []string{second}, Secret: "secret", FirstRole: mirror.Source}
	})
	source.Send("orders", "one", "two")
	expectOutput(t, "mirror promote --yes", 1, "serves already")
	sent := time.Now()
	testkit.Await(t, "the mirror catches up", func() bool {
		var m admin.Mirror
		return json.Unmarshal([]byte(fetch(t, port, "/api/v1/mirror")), &m) == nil && m.CompleteAt.After(sent)
	})
	awaitAnswer(t, port, "/metrics", "\ngodwit_mirror_lag_seconds ")
	source.Stop()
	awaitAnswer(t, port, "/api/v1/health", "its source, or to be promoted")

	t.Setenv(addressVariable, port)
	expectOutput(t, "mirror resume --yes", 1, "only once it is promoted")
	expectOutput(t, "mirror promote --yes", 0, `has been promoted. It is complete up to \d{4}-`)
	awaitAnswer(t, port, "/readyz", "master")
	expectOutput(t, "browse orders", 0, "one.*two")

	// Without a second site, its store is like any other.
	stop()
	options.Mirror = nil
	defer runUntilStopped(t, options)()
	awaitAnswer(t, port, "/readyz", "master")
	expectOutput(t, "browse orders", 0, "one.*two")
}

func TestAnyMemberOfAMirrorsGroupAnswersForIt(t *testing.T) {
	addresses := unusedAddresses(t, 7)
	first, peers, ports, binds := addresses[0], addresses[1:3], addresses[3:5], addresses[5:7]
	start := func(i int) {
		folder := t.TempDir()
		t.Cleanup(runUntilStopped(t, server.Options{
			Broker: policy.DefaultSettings(), HTTP: server.HTTP{Address: ports[i], AdminPassword: servertest.Password},
			Store: server.Store{
				Journal: filepath.Join(folder, "journal"), Spool: filepath.Join(folder, "spool"), SegmentBytes: 1 << 20,
				Backend: &server.Replicated{Bind: peers[i], Peers: peers, Secret: "secret"},
			},
			Mirror: &server.Mirror{Bind: binds[i], OtherSite: []string{first}, Secret: "secret", FirstRole: mirror.Mirror},
		}))
	}
	start(0)
	source := managed(t, func(o *server.Options) {
		o.Mirror = &server.Mirror{Bind: first, OtherSite: binds, Secret: "secret", FirstRole: mirror.Source, StartAlone: true}
	})
	source.Send("orders", "one")
	t.Setenv(addressVariable, ports[0])
	awaitAnswer(t, ports[0], "/api/v1/health", peers[1])
	expectOutput(t, "members", 0, "no members.*waits for.*"+peers[1])

	start(1)
	for _, port := range ports {
		awaitAnswer(t, port, "/api/v1/mirror", "completeAt")
	}
	source.Stop()
	follower := ports[0]
	if strings.Contains(fetch(t, follower, "/metrics"), "godwit_mirror_connected{") {
		follower = ports[1]
	}
	if fetch(t, follower, "/readyz") != "" {
		t.Error("a follower is ready at a site that does not serve")
	}
	t.Setenv(addressVariable, follower)
	expectOutput(t, "members", 0, `\bleader\b.*waits for`)
	expectOutput(t, "mirror promote --yes --force", 0, "has been promoted")
	awaitAnswer(t, follower, "/readyz", "standby")
	expectOutput(t, "browse orders", 0, "one")
}
