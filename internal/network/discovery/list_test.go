package discovery

import (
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
