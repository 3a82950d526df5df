package web

import (
	"bytes"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/security/login"
	"github.com/godwit-mq/godwit/internal/web/access"
)

func TestEveryOperationHasARoute(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "routes.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	// First is Browse for views that cannot page, Measure is for /metrics and IgnoreSetting for Jolokia. The others tell about the caller.
	used := map[string]bool{
		"First": true, "Measure": true, "IgnoreSetting": true, "Caller": true, "Has": true, "May": true, "Permit": true, "PermitMessaging": true,
	}
	for node := range ast.Preorder(file) {
		if method, ok := node.(*ast.SelectorExpr); ok && fmt.Sprint(method.X) == "c" {
			used[method.Sel.Name] = true
		}
	}
	for method := range reflect.TypeFor[*admin.Admin]().Methods() {
		if !used[method.Name] {
			t.Errorf("routes.go has no route for Admin.%s", method.Name)
		}
	}
}

func testLogins() *access.Logins {
	own := []access.Login{{Name: "admin", Password: "p", Role: admin.Viewer}, {Name: "viewer", Password: "p", Role: admin.Viewer}}
	return access.NewLogins(access.Policy{Own: own}, login.NewChecker(nil), nil)
}

func TestATermOutlastsItsRequestsButNoClientCanProlongIt(t *testing.T) {
	for name, block := range map[string]func(http.ResponseWriter, *http.Request){
		"waiting": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"reading": func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) },
		"writing": func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<20))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			parts := Parts{Log: slog.New(slog.DiscardHandler), Logins: testLogins(), Admin: admin.New(admin.Options{Broker: func() *core.Core { return nil }})}
			defer parts.Admin.Close()
			site, begun, ended := Open(listener, parts), make(chan struct{}), new(atomic.Bool)
			site.mu.Lock()
			site.term.handler = func(w http.ResponseWriter, r *http.Request, _ *admin.Admin) {
				close(begun)
				block(w, r)
				ended.Store(true)
			}
			site.mu.Unlock()
			conn, err := net.Dial("tcp", listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			_, err = io.WriteString(conn, "POST /healthz HTTP/1.1\r\nHost: broker\r\nContent-Length: 9\r\n\r\nhalf")
			<-begun
			site.Switch(parts)
			if !ended.Load() {
				t.Error("the request is still running")
			}
			if err := errors.Join(err, conn.Close(), site.Close()); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestOneUsersRequestsAreBoundedAndHoldUpNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		site := &Site{logins: testLogins(), term: &term{admin: new(admin.Service), life: t.Context(), patience: t.Context()}}
		site.term.handler = func(http.ResponseWriter, *http.Request, *admin.Admin) { time.Sleep(time.Hour) }
		status := func(user, path string) int {
			w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)
			r.SetBasicAuth(user, "p")
			site.serve(w, r)
			return w.Code
		}
		for _, c := range []struct {
			user, path string
			want       int
		}{{"admin", "/metrics", 503}, {"admin", restPath, 200}, {"admin", "/healthz", 200}, {"viewer", "/metrics", 200}} {
			var crowd sync.WaitGroup
			for range maxServed {
				crowd.Go(func() { status("admin", "/metrics") })
			}
			synctest.Wait()
			if status(c.user, c.path) != c.want {
				t.Errorf("%s did not get %d for %s", c.user, c.want, c.path)
			}
			crowd.Wait()
			if status(c.user, c.path) != http.StatusOK {
				t.Errorf("%s is still refused %s", c.user, c.path)
			}
		}
	})
}

// ask returns the answer of a route to admin, and the error with which reading it ended.
func ask(t *testing.T, route route, accept string) (status int, body string, _ error) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route.answer(w, r, nil)
	}))
	defer server.Close()
	request, err := http.NewRequestWithContext(t.Context(), route.method, server.URL, strings.NewReader("{}"))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Accept", accept)
	response, err := server.Client().Do(request)
	if err != nil {
		return 0, "", err
	}
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), errors.Join(err, response.Body.Close())
}

func TestALongOperationThatFailsSaysHowFarItCame(t *testing.T) {
	failing := lasting("/", "", func(_ call, _ Nothing, report func(admin.Progress)) (admin.Progress, error) {
		if report != nil {
			report(admin.Progress{Total: 3, Scanned: 1, Done: 1})
		}
		return admin.Progress{Total: 3, Scanned: 2, Done: 2}, admin.ErrConflict
	})
	const (
		first = `{"total":3,"scanned":1,"done":1,"skipped":0,"finished":false}` + "\n"
		last  = `{"total":3,"scanned":2,"done":2,"skipped":0,"finished":true,"error":"conflict"}` + "\n"
	)
	if status, body, err := ask(t, failing, ProgressType); status != http.StatusOK || body != first+last {
		t.Errorf("as a stream: %d %s %v", status, body, err)
	}
	if status, body, err := ask(t, failing, "*/*"); status != http.StatusConflict || body != last {
		t.Errorf("as one answer: %d %s %v", status, body, err)
	}
}

func TestADownloadThatFailsIsNeverTakenForWhole(t *testing.T) {
	for _, written := range []int{0, 10, 1 << 16} {
		status, _, err := ask(t, download("/", "", func(call) string { return "file" }, func(_ call, to io.Writer) error {
			_, err := io.Copy(to, bytes.NewReader(make([]byte, written)))
			return errors.Join(err, admin.ErrConflict)
		}), "*/*")
		if written == 0 && status != http.StatusConflict || written > 0 && err == nil {
			t.Errorf("after %d bytes: %d, %v", written, status, err)
		}
	}
}

func FuzzQuery(f *testing.F) {
	f.Add("destination=a%2Fb&limit=3&selector=x+%3D+1")
	f.Add("limit=null&cursor=%zz")
	f.Fuzz(func(t *testing.T, query string) {
		var first, second Browsing
		if decodeQuery(query, reflect.ValueOf(&first).Elem()) != nil {
			return
		}
		if err := decodeQuery(Query(first), reflect.ValueOf(&second).Elem()); err != nil || first != second {
			t.Errorf("%+v became %+v: %v", first, second, err)
		}
	})
}
