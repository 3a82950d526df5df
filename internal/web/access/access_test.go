package access

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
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

// attempts returns a function that expects a result from a login.
func attempts(t *testing.T, l *Logins) func(address, headers, user, password string, want error) {
	return func(address, headers, user, password string, want error) {
		t.Helper()
		r := request(headers)
		r.RemoteAddr = address + ":1234"
		r.SetBasicAuth(user, password)
		if got, err := l.Check(r); !errors.Is(err, want) || err == nil && got.Name != user {
			t.Fatalf("%s:%s from %s: %v, %v", user, password, address, got, err)
		}
	}
}

func testLogins() *Logins {
	return NewLogins(slog.New(slog.DiscardHandler), Login{"admin", "right", admin.Administrator}, Login{"viewer", "", admin.Viewer})
}

func TestGuessingIsSlowedWithoutLockingOthersOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		try := attempts(t, testLogins())
		try("10.0.0.1", "", "viewer", "", ErrLogin)
		try("10.0.0.1", "", "viewer", "right", ErrLogin)
		for i := range freeGuesses {
			try("10.0.0.1", "", "admin", "stale", ErrLogin)
			try("10.0.0.2", browser, "admin", fmt.Sprint(i), ErrLogin)
			try(fmt.Sprintf("[2001:db8::%d]", i), "", "admin", fmt.Sprint(i), ErrLogin)
		}
		try("10.0.0.1", "", "admin", "right", nil)
		try("10.0.0.2", "", "admin", "right", nil)
		try("10.0.0.2", browser, "admin", "right", ErrGuessing)
		try("[2001:db8::ff]", "", "admin", "right", ErrGuessing)
		time.Sleep(GuessPeriod)
		try("10.0.0.2", browser, "admin", "right", nil)
		try("10.0.0.2", browser, "admin", "another", ErrLogin)
		try("10.0.0.2", browser, "admin", "yet another", ErrGuessing)
	})
}

func TestGuessersAreBoundedAndForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := testLogins()
		try := attempts(t, l)
		for i := range maxGuessers + freeGuesses {
			try(fmt.Sprintf("10.0.%d.%d", i/256, i%256), "", "admin", fmt.Sprint(i), ErrLogin)
		}
		try("10.1.0.0", "", "admin", "guess", ErrGuessing)
		time.Sleep(2 * freeGuesses * GuessPeriod)
		try("10.1.0.0", "", "admin", "right", nil)
		if len(l.guessers) != 0 {
			t.Errorf("%d guessers are remembered", len(l.guessers))
		}
	})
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
