package tunnel

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/carrier"
	"github.com/godwit-mq/godwit/internal/transport"
)

func TestOnlyPollsKeepATunnelWhoseAdapterDoesNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const patience = 30 * time.Second
		r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		idle := newTunnel(&Options{MaxInactivity: patience}, nil, r)
		carrier.NewPort[string, *tunnel]().Add("a", idle)
		for range 10 {
			w := httptest.NewRecorder()
			idle.setPollCookie(w, idle.answered)
			r.Header.Set("Cookie", w.Header().Get("Set-Cookie"))
			if refused := idle.poll(w, r); refused != nil || w.Body.String() != nothing {
				t.Fatalf("got %v and %q", refused, w.Body)
			}
		}
		start := time.Now()
		refused := idle.post(httptest.NewRecorder(), r)
		if waited := time.Since(start); refused != gone || waited != patience || !errors.Is(idle.Err(), transport.ErrSilent) {
			t.Errorf("got %v and %v after %v", refused, idle.Err(), waited)
		}
	})
}
