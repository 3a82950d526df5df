package server

import (
	"log/slog"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// reporting is a source whose status the test sets.
type reporting struct {
	byTurns
	status atomic.Pointer[store.Status]
}

func (r *reporting) open(*Server) (store.Source, error) { return r, nil }
func (r *reporting) Status() store.Status               { return *r.status.Load() }

func TestAReplicaIsReadyWhenItFollowsAndShowsNoLagThatItDoesNotKnow(t *testing.T) {
	options, source := testOptions(t), new(reporting)
	source.status.Store(&store.Status{LagUnknown: true, Members: []store.Member{{Address: "a:1", LagUnknown: true}}})
	options.Store.Backend, options.HTTP = source, HTTP{Address: "127.0.0.1:0", AdminPassword: "secret"}
	s := testkit.Must(standBy(options, slog.New(slog.DiscardHandler)))
	defer func() { must(t, s.Close()) }()
	via, url := &http.Transport{DisableKeepAlives: true}, s.HTTPURL()
	expectAnswer(t, via, url+"/readyz", "", http.StatusServiceUnavailable, `{"role":"standby"}`)
	expectAnswer(t, via, url+"/api/v1/members", "secret", http.StatusOK, `"reachable":false}`)
	// The metrics are in the order of their names, so the lag would come between these.
	expectAnswer(t, via, url+"/metrics", "secret", http.StatusOK, "\ngodwit_refused_rights_total 0\n# HELP godwit_start_time_seconds ")
	expectAnswer(t, via, url+"/admin/", "secret", http.StatusOK, "<dt>Lag</dt><dd>unknown</dd>")

	source.status.Store(&store.Status{Following: true, Lag: 2})
	expectAnswer(t, via, url+"/readyz", "", http.StatusOK, `{"role":"standby","lag":2}`)
	expectAnswer(t, via, url+"/readyz?role=master", "", http.StatusServiceUnavailable, `{"role":"standby","lag":2}`)
	expectAnswer(t, via, url+"/readyz?role=leader", "", http.StatusBadRequest, "role=master")
}
