package discovery

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func FuzzList(f *testing.F) {
	f.Add("tcp://a:1, tcp://b:2\r\n")
	f.Add("\xff\xfet\x00,\x00")
	f.Fuzz(func(t *testing.T, text string) {
		urls, _ := parseList(strings.NewReader(text))
		for _, url := range urls {
			if url == "" || strings.ContainsAny(url, ", \r\n") {
				t.Errorf("%q has the entry %q", text, url)
			}
		}
	})
}

func TestAListHasALimit(t *testing.T) {
	if urls, err := parseList(strings.NewReader(strings.Repeat("a,", maxListBytes))); err == nil {
		t.Errorf("%d entries were read", len(urls))
	}
}

func TestRedirectsAreBoundedAndKeepToTLS(t *testing.T) {
	for _, c := range []struct {
		from, to string
		hops     int
		followed bool
	}{{"http", "http", 1, true}, {"http", "https", 1, true}, {"https", "https", 1, true}, {"https", "http", 1, false}, {"http", "http", maxRedirects + 1, false}} {
		earlier := slices.Repeat([]*http.Request{httptest.NewRequest("GET", c.from+"://a/", nil)}, c.hops)
		if err := checkRedirect(httptest.NewRequest("GET", c.to+"://a/", nil), earlier); (err == nil) != c.followed {
			t.Errorf("%+v gives %v", c, err)
		}
	}
}
