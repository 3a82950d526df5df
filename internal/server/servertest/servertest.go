// Package servertest starts a server with its HTTP port open, for the tests of what is served there.
package servertest

import (
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/broker"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/web/access"
)

// The passwords of admin and viewer.
const (
	AdminPassword  = "admin's secret"
	ViewerPassword = "viewer's secret"
)

// Server has a journal, the HTTP port and one connector for all protocols, on free ports of the loopback.
type Server struct {
	*server.Server
	t testing.TB
}

// Start returns a server that stops when the test ends. The changes are made to its options first.
func Start(t testing.TB, changes ...func(*server.Options)) *Server {
	t.Helper()
	folder := t.TempDir()
	connector := server.DefaultConnector()
	connector.Name, connector.Scheme, connector.Listen.Address = "test", "auto", "127.0.0.1:0"
	options := server.Options{
		Broker: broker.DefaultSettings(), DataDirectory: folder, Connectors: []server.Connector{connector},
		Store: server.Store{
			Journal: filepath.Join(folder, "journal"), Spool: filepath.Join(folder, "spool"), SegmentBytes: 1 << 20, NoSync: true,
		},
		HTTP: server.HTTP{Address: "127.0.0.1:0", AdminPassword: AdminPassword, ViewerPassword: ViewerPassword},
	}
	for _, change := range changes {
		change(&options)
	}
	started, err := server.Start(t.Context(), options, slog.New(slog.NewTextHandler(t.Output(), nil)))
	s := &Server{started, t}
	s.must(err)
	t.Cleanup(func() { s.must(s.Close()) })
	return s
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Answer is a response that has been read.
type Answer struct {
	Status int
	Header http.Header
	Body   string
}

// Request returns a request for a path on the HTTP port, with admin's login.
func (s *Server) Request(method, path, body string) *http.Request {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.HTTPURL()+path, strings.NewReader(body))
	s.must(err)
	request.SetBasicAuth(string(access.Admin), AdminPassword)
	return request
}

// Do makes a request, and follows no redirect.
func (s *Server) Do(request *http.Request) Answer {
	s.t.Helper()
	response, err := http.DefaultTransport.RoundTrip(request)
	s.must(err)
	body, err := io.ReadAll(response.Body)
	s.must(err)
	s.must(response.Body.Close())
	return Answer{response.StatusCode, response.Header, string(body)}
}

// Get reads a path as admin.
func (s *Server) Get(path string) Answer {
	s.t.Helper()
	return s.Do(s.Request(http.MethodGet, path, ""))
}

// OpenWireURL is where the connector listens.
func (s *Server) OpenWireURL() string { return strings.Replace(s.URLs()[0], "auto://", "tcp://", 1) }

// Connect returns an OpenWire client that lasts as long as the test. The client id may be empty.
func (s *Server) Connect(clientID string) *client.Conn {
	s.t.Helper()
	conn, err := client.Dial(s.t.Context(), client.Options{URL: s.OpenWireURL(), ClientID: clientID})
	s.must(err)
	s.t.Cleanup(conn.Abort)
	return conn
}

// Send sends a persistent text message for each body. A destination without a prefix is a queue.
func (s *Server) Send(to string, bodies ...string) {
	s.t.Helper()
	conn := s.Connect("")
	for _, body := range bodies {
		s.must(conn.Send(message.Content{
			Header: message.Header{Destination: destination.Parse(to, destination.Queue), Persistent: true, Priority: message.DefaultPriority},
			Body:   message.Body{Kind: message.TextBody, Bytes: []byte(body)},
		}))
	}
	s.must(conn.Close())
}
