package relay

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/testkit"
)

var must = testkit.NoError

// socketPair returns the two ends of a connection over loopback.
func socketPair(t *testing.T) (near, far net.Conn) {
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	near = testkit.Must(net.Dial("tcp", listener.Addr().String()))
	far = testkit.Must(listener.Accept())
	must(t, listener.Close())
	context.AfterFunc(t.Context(), func() {
		discard(near)
		discard(far)
	})
	return near, far
}

// testRoute leads to a hub.
type testRoute struct {
	t *testing.T
	Hub
}

func (r *testRoute) Context() context.Context { return r.t.Context() }

func (r *testRoute) Dial() (net.Conn, error) {
	near, far := socketPair(r.t)
	go r.Serve(r.Context(), far)
	return near, nil
}

func routeTo(t *testing.T, port *Port) *testRoute {
	route := &testRoute{t: t}
	route.Open(map[string]*Port{"main": port})
	t.Cleanup(route.Close)
	return route
}

func TestBytesPassUnchangedAndEachSideMayCloseItsHalf(t *testing.T) {
	port := NewPort(nil)
	client, accepted := socketPair(t)
	leader, err := Connect(routeTo(t, port), "main", accepted)
	must(t, err)
	forwarded := make(chan struct{})
	go func() {
		defer close(forwarded)
		Forward(accepted, leader)
	}()
	served := testkit.Must(port.Accept())
	if served.RemoteAddr().String() != client.LocalAddr().String() || served.LocalAddr().String() != client.RemoteAddr().String() {
		t.Errorf("the leader sees %v connected to %v", served.RemoteAddr(), served.LocalAddr())
	}

	sent := make([]byte, 1<<20)
	testkit.Must(rand.NewChaCha8([32]byte{}).Read(sent))
	go func() {
		// The leader answers only when the client has closed its half.
		_, err := served.Write(testkit.Must(io.ReadAll(served)))
		if err = errors.Join(err, served.Close()); err != nil {
			t.Error(err)
		}
	}()
	sizes := rand.New(rand.NewPCG(1, 1))
	for rest := sent; len(rest) > 0; {
		n := testkit.Must(client.Write(rest[:min(len(rest), 1+sizes.IntN(1<<sizes.IntN(18)))]))
		rest = rest[n:]
	}
	must(t, client.(halfCloser).CloseWrite())
	if answer := testkit.Must(io.ReadAll(client)); !bytes.Equal(answer, sent) {
		t.Errorf("%d bytes came back, or were changed", len(answer))
	}
	<-forwarded
}

func TestTheLeaderRefusesWhatItsPortWouldNotAdmit(t *testing.T) {
	route := routeTo(t, NewPort(func(*tls.ConnectionState) error { return errors.New("it is not trusted") }))
	for want, asked := range map[string]request{
		`no port "other"`:   {Port: "other", Client: &Client{}},
		"needs TLS":         {Port: "main", Client: &Client{}},
		"it is not trusted": {Port: "main", Client: &Client{TLS: &Handshake{}}},
		"x509":              {Port: "main", Client: &Client{TLS: &Handshake{Certificates: [][]byte{{1}}}}},
	} {
		if _, _, err := ask(route, asked); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("expected %q, and got %v", want, err)
		}
	}
	route.Close()
	_, _, err := ask(route, request{Port: "main", Client: &Client{}})
	testkit.ErrorIs(t, err, ErrNotServing)
}

func TestAFollowerWaitsForTheLeadersBrokerToStart(t *testing.T) {
	route := &testRoute{t: t}
	go func() {
		testkit.Await(t, "the follower asks", func() bool {
			route.mutex.Lock()
			defer route.mutex.Unlock()
			return route.opened != nil
		})
		route.Open(map[string]*Port{"b": nil, "a": nil})
	}()
	if names, err := AwaitPorts(route); err != nil || fmt.Sprint(names) != "[a b]" {
		t.Errorf("the ports are %v: %v", names, err)
	}
}

func TestARequestReachesTheLeaderAsItWasMade(t *testing.T) {
	port := NewPort(nil)
	leader := http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		_, _ = fmt.Fprintln(w, r.RemoteAddr, r.TLS != nil, r.Host, r.RequestURI, user, password, r.Header["X-Forwarded-For"], r.Header["Forwarded"])
	})}
	go func() { _ = leader.Serve(port) }() // It ends with the port.
	route := routeTo(t, port)
	proxy := Proxy(route, "main", func(w http.ResponseWriter, err error) { http.Error(w, err.Error(), http.StatusServiceUnavailable) })
	var remote string
	follower := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Client", r.RemoteAddr)
		proxy.ServeHTTP(w, r)
	}))
	defer follower.Close()
	get := func() string {
		const target = "/a%2Fb?x=1;y=%zz"
		request := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, follower.URL+target, nil))
		request.Host, request.Close = "broker", true
		request.SetBasicAuth("ada", "please")
		request.Header.Set("X-Forwarded-For", "192.0.2.7")
		response, err := follower.Client().Do(request)
		must(t, err)
		defer func() { must(t, response.Body.Close()) }()
		remote = response.Header.Get("Client")
		return string(testkit.Must(io.ReadAll(response.Body)))
	}
	// Each comes from another address.
	for range 2 {
		if seen := get(); seen != remote+" true broker /a%2Fb?x=1;y=%zz ada please [192.0.2.7] []\n" {
			t.Errorf("from %s, the leader sees %s", remote, seen)
		}
	}
	route.Close()
	if answer := get(); !strings.Contains(answer, ErrNotServing.Error()) {
		t.Errorf("without a leader, the answer is %s", answer)
	}
}

func FuzzRequest(f *testing.F) {
	var seed bytes.Buffer
	must(f, writeFrame(&seed, request{Port: "main", Client: &Client{TLS: &Handshake{Certificates: [][]byte{{0x30, 0}}}}}))
	f.Add(seed.Bytes())
	f.Add([]byte{0xff, 0xff, 0xff, 0xff})
	var hub Hub
	hub.Open(map[string]*Port{"main": NewPort(nil)})
	f.Fuzz(func(t *testing.T, data []byte) {
		var asked request
		if readFrame(bytes.NewReader(data), &asked) != nil || asked.Client == nil {
			return
		}
		_, socket, err := hub.admit(nil, asked)
		if secure, ok := socket.(*secureSocket); err == nil && ok && len(secure.state.PeerCertificates) > 0 {
			t.Error("a certificate was passed on unchecked")
		}
	})
}
