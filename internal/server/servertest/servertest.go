// Package servertest runs a server on loopback, for tests of what its HTTP port serves.
package servertest

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/stomptest"
	"github.com/godwit-mq/godwit/internal/server"
)

// Password is that of the users admin and viewer.
const Password = "sesame"

// Headers for Do.
const (
	AsViewer  = "Authorization:Basic dmlld2VyOnNlc2FtZQ=="
	AsNobody  = "Authorization:"
	OtherSite = "Sec-Fetch-Site:cross-site"
)

// Server has a journal, the HTTP port and one connector for all protocols.
type Server struct {
	testing.TB
	*server.Server
	Client *http.Client
	// Stop may be called before the test ends.
	Stop func()
}

// Start returns a server that lasts as long as the test.
func Start(t testing.TB, changes ...func(*server.Options)) *Server {
	t.Helper()
	connector := server.DefaultConnector()
	connector.Name, connector.Scheme, connector.Listen.Address = "test", "auto", "127.0.0.1:0"
	folder := t.TempDir()
	options := server.Options{
		Broker: policy.DefaultSettings(), DataDirectory: folder, Connectors: []server.Connector{connector},
		Store: server.Store{Journal: filepath.Join(folder, "journal"), Spool: filepath.Join(folder, "spool"), SegmentBytes: 1 << 20, NoSync: true},
		HTTP:  server.HTTP{Address: "127.0.0.1:0", AdminPassword: Password, ViewerPassword: Password},
	}
	for _, change := range changes {
		change(&options)
	}
	s := &Server{TB: t, Client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}}}
	var err error
	s.Server, err = server.Start(t.Context(), options, slog.New(slog.DiscardHandler))
	s.Must(err)
	s.Stop = sync.OnceFunc(func() {
		s.Must(s.Close())
		s.Client.CloseIdleConnections()
	})
	t.Cleanup(s.Stop)
	return s
}

// WithQueues has the broker start with these queues.
func WithQueues(paths ...string) func(*server.Options) {
	return func(options *server.Options) {
		for _, path := range paths {
			options.Broker.Destinations = append(options.Broker.Destinations, destination.Name{Kind: destination.Queue, Path: path})
		}
	}
}

// WithManyQueues has the broker start with so many queues.
func WithManyQueues(count int) func(*server.Options) {
	paths := make([]string, count)
	for i := range paths {
		paths[i] = "orders.region-" + strconv.Itoa(i)
	}
	return WithQueues(paths...)
}

// Must ends the test if there is an error.
func (s *Server) Must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// STOMP returns a client of version 1.2 that has logged in.
func (s *Server) STOMP(headers ...string) *stomptest.Client {
	s.Helper()
	_, address, _ := strings.Cut(s.URLs()[0], "://")
	socket, err := new(net.Dialer).DialContext(s.Context(), "tcp", address)
	s.Must(err)
	c := stomptest.New(s, socket)
	if answer := c.Connect(append(headers, "accept-version:1.2")...); answer.Command != "CONNECTED" {
		s.Fatalf("the login got %q", *answer)
	}
	return c
}

// Answer is a response that has been read.
type Answer struct {
	Status int
	Header http.Header
	Body   string
}

// Try makes a request such as "GET /metrics" as admin. A header is "name:value".
func (s *Server) Try(ctx context.Context, request, body string, headers ...string) (Answer, error) {
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(ctx, method, s.HTTPURL()+path, strings.NewReader(body))
	if err != nil {
		return Answer{}, err
	}
	r.SetBasicAuth("admin", Password)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ":")
		r.Header.Set(name, value)
	}
	response, err := s.Client.Do(r)
	if err != nil {
		return Answer{}, err
	}
	defer func() { _ = response.Body.Close() }() // All of it has been read.
	text, err := io.ReadAll(response.Body)
	return Answer{response.StatusCode, response.Header, string(text)}, err
}

// Do is Try for a request that must be answered with the status.
func (s *Server) Do(status int, request, body string, headers ...string) Answer {
	s.Helper()
	answer, err := s.Try(s.Context(), request, body, headers...)
	if s.Must(err); answer.Status != status {
		s.Fatalf("%.200s got %d %.500q, and not %d", request, answer.Status, answer.Body, status)
	}
	return answer
}

// Get returns the body of a page that must exist.
func (s *Server) Get(path string, headers ...string) string {
	s.Helper()
	return s.Do(http.StatusOK, "GET "+path, "", headers...).Body
}

// Post sends a text to a queue by REST, and returns its id. A parameter is "name=value".
func (s *Server) Post(queue, text string, parameters ...string) string {
	s.Helper()
	query := strings.Join(append(parameters, "destination="+url.QueryEscape("queue://"+queue)), "&")
	return s.Do(http.StatusOK, "POST /api/message?"+query, text).Header.Get("messageID")
}

// OpenWireURL is where the connector listens.
func (s *Server) OpenWireURL() string { return strings.Replace(s.URLs()[0], "auto://", "tcp://", 1) }

// Connect returns an OpenWire client that lasts as long as the test. The client id may be empty.
func (s *Server) Connect(clientID string) *client.Conn {
	s.Helper()
	conn, err := client.Dial(s.Context(), client.Options{URL: s.OpenWireURL(), ClientID: clientID})
	s.Must(err)
	s.Cleanup(conn.Abort)
	return conn
}

// Send sends a persistent text message for each body. A destination without a prefix is a queue.
func (s *Server) Send(to string, bodies ...string) {
	s.Helper()
	conn := s.Connect("")
	for _, body := range bodies {
		s.Must(conn.Send(message.Content{
			Header: message.Header{Destination: destination.Parse(to, destination.Queue), Persistent: true, Priority: message.DefaultPriority},
			Body:   message.Body{Kind: message.TextBody, Bytes: []byte(body)},
		}))
	}
	s.Must(conn.Close())
}
