package proxy_test

import (
	"net/http"
	"net/netip"
	"testing"

	"github.com/godwit-mq/godwit/internal/security/proxy"
	"github.com/godwit-mq/godwit/internal/testkit"
)

var listed = testkit.Must(proxy.Parse("10.0.0.9/24, 192.168.1.5 ::1"))

func TestForwardedAddressesAreBelievedOnlyFromListedProxies(t *testing.T) {
	for _, c := range []struct {
		peer      string
		forwarded []string
		want      string
	}{
		{"10.0.1.1:5", []string{"192.0.2.1"}, "10.0.1.1:5"},
		{"10.0.0.1:5", nil, "10.0.0.1:5"},
		{"10.0.0.1:5", []string{"192.0.2.1"}, "192.0.2.1:0"},
		{"[::ffff:10.0.0.1]:5", []string{"192.0.2.1:77"}, "192.0.2.1:77"},
		{"[::1]:5", []string{"198.51.100.6, 2001:db8::1, 192.168.1.5"}, "[2001:db8::1]:0"},
		{"10.0.0.1:5", []string{"198.51.100.6", "192.0.2.1"}, "192.0.2.1:0"},
		{"10.0.0.1:5", []string{"192.0.2.1, unknown"}, "10.0.0.1:5"},
		{"10.0.0.1:5", []string{"fe80::1%any text"}, "[fe80::1]:0"},
	} {
		if got := listed.Client(&http.Request{RemoteAddr: c.peer, Header: http.Header{"X-Forwarded-For": c.forwarded}}); got != c.want {
			t.Errorf("%s for %q gave %s, want %s", c.peer, c.forwarded, got, c.want)
		}
	}
}

func TestOnlyAddressesAndNetworksCanBeListed(t *testing.T) {
	for _, text := range []string{"proxy.example.com", "10.0.0.0/33", "10.0.0.1:80", "*", "::ffff:10.0.0.0/104"} {
		if _, err := proxy.Parse(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func FuzzClient(f *testing.F) {
	f.Add("192.0.2.1, [2001:db8::1]:80,10.0.0.1")
	f.Fuzz(func(t *testing.T, forwarded string) {
		_, _ = proxy.Parse(forwarded)
		client := listed.Client(&http.Request{RemoteAddr: "10.0.0.1:5", Header: http.Header{"X-Forwarded-For": {forwarded}}})
		if _, err := netip.ParseAddrPort(client); err != nil {
			t.Error(err)
		}
	})
}
