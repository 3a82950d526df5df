package discovery

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func TestARegistryListsAGroupsFreshConnectorsWithinItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := new(registry)
		expect := func(method, path, service string, status int, body string) {
			t.Helper()
			asked, answer := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
			asked.Header.Set("service", service)
			if r.ServeHTTP(answer, asked); answer.Code != status || status == http.StatusOK && answer.Body.String() != body {
				t.Fatalf("%s %s %s: %d %q", method, path, service, answer.Code, answer.Body)
			}
		}
		expect("PUT", "/g", "tcp://a:1?keepAlive=true", 200, "")
		expect("PUT", "/g", "vm://a?brokerConfig=xbean:x", 400, "")
		expect("GET", "/g", "", 200, "tcp://a:1?keepAlive=true\n")
		expect("GET", "/other", "", 200, "")
		expect("GET", "/g?freshness=soon", "", 400, "")
		time.Sleep(time.Minute)
		expect("GET", "/g", "", 200, "")
		expect("GET", "/g?freshness=90000", "", 200, "tcp://a:1?keepAlive=true\n")
		expect("DELETE", "/g", "tcp://a:1?keepAlive=true", 200, "")
		expect("GET", "/g?freshness=90000", "", 200, "")
		for i := range maxRegistered {
			expect("PUT", fmt.Sprint("/", i), "tcp://a:1", 200, "")
		}
		expect("PUT", "/g", "tcp://b:1", 507, "")
		expect("PUT", "/0", "tcp://a:1", 200, "")
		time.Sleep(2 * time.Hour)
		expect("PUT", "/g", "tcp://b:1", 200, "")
	})
}
