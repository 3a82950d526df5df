package directory

import (
	"errors"
	"net"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestAServerThatNeverAnswersLeavesTimeForTheNext(t *testing.T) {
	slapd := securitytest.StartSlapd(t)
	silent := testkit.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer func() { _ = silent.Close() }() // It has nothing to flush.
	urls := "ldap://" + silent.Addr().String()
	nothing := func(session) error { return nil }

	alone := Server{URLs: testkit.Must(ParseURLs(urls)), Anonymous: true}
	if err := alone.with(t.Context(), time.Millisecond, nothing); !errors.Is(err, security.ErrUnavailable) {
		t.Errorf("silence is not a temporary failure: %v", err)
	}
	// With many URLs, the first gets a short share of a time that is ample for the others.
	for range 99 {
		urls += " " + slapd.URL
	}
	several := Server{URLs: testkit.Must(ParseURLs(urls)), Anonymous: true}
	if err := several.with(t.Context(), 30*time.Second, nothing); err != nil {
		t.Error(err)
	}
}
