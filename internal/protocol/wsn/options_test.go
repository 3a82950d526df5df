package wsn

import (
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"
)

func TestPushesUseNoProxy(t *testing.T) {
	if transport, _ := newClient(nil).Transport.(*http.Transport); transport.Proxy != nil {
		t.Error("the environment could send a push elsewhere")
	}
}

// FuzzAdmit only parses addresses.
func FuzzAdmit(f *testing.F) {
	allowed, _ := ParseAddress("http://Shop.test/in")
	options := Options{Consumers: []Address{allowed}}
	for _, seed := range []string{"http://shop.test:80/in/a?b", "HTTP://SHOP.test/in"} {
		if f.Add(seed); options.admit(seed) != nil {
			f.Errorf("%s is refused", seed)
		}
	}
	for _, seed := range []string{"shop.test.other.test/in", "shop.test@other.test/in", "shop.test:8080/in", "shop.test/in/%2e./a", "shop.test/in/..", "shop.test/inn"} {
		f.Add("http://" + seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		if options.admit(address) != nil {
			return
		}
		u, err := url.Parse(address)
		if err != nil || u.User != nil || !strings.EqualFold(u.Hostname(), "shop.test") || u.Port() != "" && u.Port() != "80" ||
			!strings.HasPrefix(path.Clean(strings.ReplaceAll(u.Path, `\`, "/"))+"/", "/in/") {
			t.Errorf("%q is admitted", address)
		}
	})
}
