package rest

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/store/memory"
)

func open(t testing.TB) *Service {
	b, err := core.New(broker.Options{
		Settings: policy.DefaultSettings(), Store: memory.New(memory.Options{}), Formats: []message.Format{wire.Format}, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	s := New(b)
	t.Cleanup(func() {
		if s.Close(); b.Close() != nil || s.held.Used() != 0 {
			t.Errorf("the broker failed, or %d bytes are still counted", s.held.Used())
		}
	})
	return s
}

func expectStatus(t *testing.T, s *Service, method, query, body string, status int) {
	t.Helper()
	w := httptest.NewRecorder()
	if s.Serve(w, httptest.NewRequest(method, Path+"/prices?readTimeout=0&"+query, strings.NewReader(body)), nil); w.Code != status {
		t.Fatalf("%s got %d %s", query, w.Code, w.Body)
	}
}

func TestKeptConsumersAreLimitedAndExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t)
		s.places = 8
		after := func(wait time.Duration, consumers int) {
			t.Helper()
			time.Sleep(wait)
			synctest.Wait()
			if got := s.broker.Inspect.Figures(destination.Parse("prices", destination.Topic)).Consumers; int(got) != consumers {
				t.Fatalf("%d consumers are left, and not %d", got, consumers)
			}
		}
		expectStatus(t, s, "GET", "", "", http.StatusNoContent)
		for i := range s.places - 1 {
			expectStatus(t, s, "GET", "clientId="+strconv.Itoa(i), "", http.StatusNoContent)
		}
		expectStatus(t, s, "GET", "clientId=more", "", http.StatusServiceUnavailable)
		expectStatus(t, s, "GET", "clientId=more&oneShot=true", "", http.StatusNoContent)
		expectStatus(t, s, "GET", "", "", http.StatusNoContent)
		after(keepUnclaimedFor, s.places-1)
		expectStatus(t, s, "GET", "clientId=0", "", http.StatusNoContent)
		after(keepFor-time.Second, 1)
		after(time.Second, 0)
	})
}

func TestBodiesAreLimited(t *testing.T) {
	s := open(t)
	expectStatus(t, s, "POST", "", strings.Repeat("x", maxBodyBytes+1), http.StatusRequestEntityTooLarge)
	s.held.Add(maxHeldBytes)
	expectStatus(t, s, "POST", "", "x", http.StatusServiceUnavailable)
	s.held.Add(-maxHeldBytes)
	expectStatus(t, s, "POST", "", "x", http.StatusOK)
}

// FuzzPost checks that a request is refused as bad, or makes a message that can be given back in valid headers.
func FuzzPost(f *testing.F) {
	f.Add("body=a&JMSPriority=3&JMSTimeToLive=9223372036854775807&JMSReplyTo=topic://r&a%0Ab=%00&Set-Cookie=%FF")
	f.Add("<?")
	f.Fuzz(func(t *testing.T, form string) {
		q := &request{Request: httptest.NewRequest("POST", Path+"/a", nil)}
		q.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		err := q.read(strings.NewReader(form))
		var c message.Content
		if err == nil {
			c, err = q.content()
		}
		if err != nil && statusOf(err) != http.StatusBadRequest {
			t.Fatal(err)
		}
		render(c.Body)
		for _, p := range c.Properties {
			if name, value := headerName(p.Name), headerValue(message.Text(p.Value)); !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				t.Fatalf("%q: %q is not a header", name, value)
			}
		}
	})
}
