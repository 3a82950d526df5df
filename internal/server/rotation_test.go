package server

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"testing"

	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// member is a replica that runs until it is stopped.
type member struct {
	*Server
	stop func()
}

func startMember(t *testing.T, options Options, log *slog.Logger) member {
	s := testkit.Must(standBy(options, log))
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- s.run(ctx, s.acquire(ctx, 0), nil, nil, nil) }()
	return member{s, func() {
		cancel()
		// On a busy machine it may have lost the lead at the same moment.
		if err := <-ended; err != nil {
			t.Log("it has stopped with", err)
		}
	}}
}

func (m member) answers(path string) bool {
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(m.HTTPURL() + path)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// Two members have a leader only if they accept each other, so that is what each step shows.
func TestTheSecretAndTheAuthorityChangeOneMemberAtATime(t *testing.T) {
	t.Parallel()
	var log testkit.Log
	log.ShowOnFailure(t)
	first, second := securitytest.NewIdentity(t, "first", nil), securitytest.NewIdentity(t, "second", nil)
	both := first.Pool()
	both.AddCert(second.Certificate)
	peers := unusedAddresses(t, "127.0.0.1", 2)
	options := []Options{testOptions(t), testOptions(t)}
	start := func(i int, issuer *securitytest.Identity, secret, previous string) member {
		o := options[i]
		o.HTTP = HTTP{Address: "127.0.0.1:0", AdminPassword: "secret"}
		o.Store.Backend = &Replicated{Bind: peers[i], Peers: peers, Secret: secret, PreviousSecret: previous, Secure: true}
		o.Keys = &keystore.Keys{Identities: []tls.Certificate{*securitytest.NewIdentity(t, "replica", issuer).TLS()}, Trusted: both}
		return startMember(t, o, log.Logger(slog.LevelInfo).With("member", i))
	}
	members := []member{start(0, first, "old", ""), start(1, first, "old", "")}
	defer func() {
		members[0].stop()
		members[1].stop()
	}()
	awaitReady := func() {
		testkit.Await(t, "both are ready, and one of them as the leader", func() bool {
			return members[0].answers("/readyz") && members[1].answers("/readyz") &&
				members[0].answers("/readyz?role=master") != members[1].answers("/readyz?role=master")
		})
	}
	awaitReady()
	members[1].stop()
	members[1] = start(1, second, "new", "old")
	awaitReady()
}
