package access

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

const browser = "User-Agent: Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/140.0"

func request(headers string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "http://broker:8161/", nil)
	for header := range strings.SplitSeq(headers, "|") {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	return r
}

func TestOnlyToolsAndOurOwnPagesAct(t *testing.T) {
	for headers, acts := range map[string]bool{
		"":                      true,
		"User-Agent: curl/8.14": true,
		"User-Agent: Mozilla/5.0 (Windows NT 10.0) WindowsPowerShell/5.1": true,
		"User-Agent: node|Sec-Fetch-Mode: cors":                           true,

		"Origin: http://broker:8161":            true,
		"Origin: http://broker":                 true,
		"Origin: localhost":                     true,
		"Origin: localhost:8161":                true,
		"Origin: http://localhost":              true,
		"Origin: http://127.0.0.1:8161":         true,
		"Origin: http://localhost:3000":         false,
		"Origin: http://other.example":          false,
		"Origin: http://broker.example:8161":    false,
		"Origin: null":                          false,
		"Referer: http://other.example/broker/": false,

		browser:                                                                   false,
		browser + "|Origin: null":                                                 false,
		browser + "|Origin: http://localhost":                                     false,
		browser + "|Origin: http://broker":                                        false,
		browser + "|Origin: http://BROKER:8161":                                   true,
		browser + "|Referer: http://broker:8161/admin/":                           true,
		browser + "|Referer: http://broker:8161@other.example/":                   false,
		browser + "|Origin: http://other.example|Referer: http://broker:8161/":    false,
		browser + "|Sec-Fetch-Site: same-origin|Origin: https://proxy.example":    true,
		browser + "|Sec-Fetch-Site: same-site|Origin: http://broker:3000":         false,
		browser + "|Sec-Fetch-Site: cross-site|Referer: http://broker:8161/admin": false,
		browser + "|Sec-Fetch-Site: none":                                         false,
	} {
		if IsIntended(request(headers)) != acts {
			t.Errorf("%q acts: %t", headers, !acts)
		}
	}
}

func TestBrokersThatShareAFolderAgreeOnAPrivatePassword(t *testing.T) {
	file := PasswordFile(filepath.Join(t.TempDir(), "data"))
	var brokers sync.WaitGroup
	for range 8 {
		brokers.Go(func() {
			password, err := EnsurePassword(file)
			if kept, _ := ReadPassword(file); err != nil || password != kept || len(password) < 20 {
				t.Errorf("%q, but %q is kept: %v", password, kept, err)
			}
		})
	}
	brokers.Wait()
	if status, err := os.Stat(file); err != nil || runtime.GOOS != "windows" && status.Mode() != 0o600 {
		t.Errorf("%v, %v", status, err)
	}
	if entries, err := os.ReadDir(filepath.Dir(file)); err != nil || len(entries) != 1 {
		t.Errorf("%v, %v", entries, err)
	}
	if err := os.WriteFile(file, []byte("\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := EnsurePassword(file); err == nil {
		t.Error("an empty password was accepted")
	}
}
