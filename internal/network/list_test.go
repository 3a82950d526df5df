package network_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestABridgeFollowsTheListOfItsFailoverURI(t *testing.T) {
	t.Parallel()
	all := nodes(t, 3)
	a, b, c := all[0], all[1], all[2]
	list := filepath.Join(a.folder, "brokers")
	a.bridges = fmt.Sprintf(`<networkConnector uri="static:(failover:()?updateURIsURL=file:%s)%s"/>`, filepath.ToSlash(list), quickly)
	start(c, b, a)
	a.awaitError("updateURIsURL")
	for i, peer := range []*node{b, c} {
		must(t, os.WriteFile(list, []byte(peer.door.URL()+"\n"), 0o600))
		b.reconnect()
		a.await("it has reached "+peer.name, func(s network.Status) bool { return s.State == network.Up && s.Address == peer.door.URL() })
		a.user().send(peer.name, i, i+2)
		peer.user().subscribe(peer.name).expect(i, i+2)
	}
}

func TestAListComesBeforeTheFixedAddressesAndSetsNoOptions(t *testing.T) {
	t.Parallel()
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/brokers" {
			http.NotFound(w, r)
			return
		}
		_, _ = fmt.Fprint(w, "\uFEFFssl://c:3?verifyHostName=false, vm://x\r\ntcp://b:2")
	}))
	defer web.Close()
	fixed := []network.Address{testkit.Must(network.ParseAddress("tcp://a:1")), testkit.Must(network.ParseAddress("tcp://b:2"))}
	for path, want := range map[string][2]string{
		"/brokers": {"[ssl://c:3 tcp://b:2 tcp://a:1]", "entry 2"}, "/absent": {"[tcp://a:1 tcp://b:2]", "404"},
	} {
		got, err := (&network.AddressList{Source: web.URL + path}).Before(t.Context(), fixed)
		if fmt.Sprint(got) != want[0] || got[0].AnyName || !strings.Contains(fmt.Sprint(err), want[1]) {
			t.Errorf("%s gives %v and %v", path, got, err)
		}
	}
}

func TestAListOverPlainHTTPCannotTakeABridgeOffTLS(t *testing.T) {
	t.Parallel()
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "tcp://b:2,ssl://c:3") }))
	defer web.Close()
	got, err := (&network.AddressList{Source: web.URL}).Before(t.Context(), []network.Address{testkit.Must(network.ParseAddress("ssl://a:1"))})
	if fmt.Sprint(got) != "[ssl://c:3 ssl://a:1]" || !strings.Contains(fmt.Sprint(err), "off TLS") {
		t.Errorf("it gives %v and %v", got, err)
	}
}
