// Package rest serves ActiveMQ's REST messaging: POST sends a message, and GET or DELETE consumes one.
//
// A request is a broker connection of its own, so logins, rights and limits apply as they do to any client. Only a
// consumer may outlive its request. It pulls each message, so one that nobody comes back for holds none of a queue's.
package rest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/usage"
)

// Path is where the service is found. What follows it names a destination.
const Path = "/api/message"

const (
	maxBodyBytes = 16 << 20
	// maxHeldBytes is for all requests under way, in a broker with ample memory. Each counts as its body and requestBytes.
	maxHeldBytes, requestBytes = 256 << 20, 32 << 10
	// loginHeader has the form of Authorization. It holds the broker's login, if that is not the same as the port's.
	loginHeader = "Broker-Authorization"
	// session is that of all ids, as there are no JMS sessions.
	session  = 1
	protocol = "REST"
)

var (
	errRequest = errors.New("bad request")
	errBusy    = fmt.Errorf("%w: the REST requests under way hold all the memory that they may", failure.ErrLimit)
	errClosed  = errors.New("the broker has closed the connection")
)

func badRequest(format string, arguments ...any) error {
	return fmt.Errorf("%w: %s", errRequest, fmt.Sprintf(format, arguments...))
}

// Service is the REST interface of one broker.
type Service struct {
	broker    *core.Core
	held      *usage.Meter
	producers adapter.Producers
	// places is how many readers may be kept.
	places int
	// lifetime ends with Close, which waits for readers.
	lifetime context.Context
	end      context.CancelFunc
	readers  sync.WaitGroup

	mu   sync.Mutex // guards what follows
	kept map[readerKey]*reader
}

// New returns a service, which has to be closed before its broker.
func New(b *core.Core) *Service {
	s := &Service{broker: b, held: usage.NewMeter(b.Quota.Limits().Scale(maxHeldBytes, 2*maxBodyBytes), nil), places: maxKept, kept: map[readerKey]*reader{}}
	s.lifetime, s.end = context.WithCancel(context.Background())
	return s
}

// Close closes the consumers that were kept. No request may be under way.
func (s *Service) Close() {
	s.end()
	s.readers.Wait()
}

// request is an HTTP request that has been read.
type request struct {
	*http.Request
	turn  queue.Turn
	login broker.Login
	// parameters are those of the query and of a form.
	parameters url.Values
	// payload is the body, unless that was a form.
	payload []byte
}

// Serve answers a request whose sender may use the port, as a user of the broker unless that is nil. The broker checks
// rights, and any other login, for itself.
func (s *Service) Serve(w http.ResponseWriter, r *http.Request, user *security.Principal) {
	share := adapter.Share{Meter: s.held, Full: errBusy}
	defer share.Release()
	busy := share.Hold(requestBytes)
	q := &request{Request: r, login: loginOf(r, user)}
	defer q.turn.Finish()

	w.Header().Set("Cache-Control", "no-cache, no-store, must-revalidate")
	if r.Method != http.MethodPost && r.Method != http.MethodGet && r.Method != http.MethodDelete {
		w.Header().Set("Allow", "GET, POST, DELETE")
		http.Error(w, "POST sends a message, and GET or DELETE consumes one", http.StatusMethodNotAllowed)
		return
	}
	if err := s.broker.Authenticate(&q.turn, &q.login); errors.Is(err, security.ErrUnavailable) {
		http.Error(w, err.Error(), statusOf(err))
		return
	} else if err != nil {
		http.Error(w, err.Error()+" Give a login of the broker as "+loginHeader+": Basic ...", http.StatusForbidden)
		return
	}
	err := busy
	if err == nil {
		err = q.read(share.Reader(http.MaxBytesReader(w, r.Body, maxBodyBytes), 1))
	}
	switch {
	case err != nil:
	case r.Method != http.MethodPost:
		err = s.receive(w, q)
	case q.parameters.Get("action") == "unsubscribe" && q.parameters.Has("clientId"):
		s.unsubscribe(q.client())
	default:
		err = s.send(w, q)
	}
	if err != nil {
		http.Error(w, fmt.Sprintf("%.500s", err), statusOf(err))
	}
}

var statuses = adapter.Codes[int]{
	{errRequest, http.StatusBadRequest}, {destination.ErrInvalid, http.StatusBadRequest},
	{selector.ErrInvalid, http.StatusBadRequest}, {schedule.ErrInvalid, http.StatusBadRequest},
	{security.ErrDenied, http.StatusForbidden},
	{failure.ErrNoDestination, http.StatusNotFound},
	{failure.ErrInUse, http.StatusConflict},
	{failure.ErrLimit, http.StatusServiceUnavailable}, {errClosed, http.StatusServiceUnavailable},
	{security.ErrUnavailable, http.StatusServiceUnavailable},
}

func statusOf(err error) int {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return http.StatusRequestEntityTooLarge
	}
	return statuses.Of(err, http.StatusInternalServerError)
}

func loginOf(r *http.Request, user *security.Principal) broker.Login {
	if own := r.Header.Values(loginHeader); own != nil {
		return adapter.HTTPLogin(r, own)
	}
	login := adapter.HTTPLogin(r, r.Header["Authorization"])
	if user != nil {
		login.Principal, login.User, login.Credentials.User = user, user.Name, user.Name
	}
	return login
}

// read takes in the parameters and the body. Tools such as curl call any body a form, so one with no "=" is not.
func (q *request) read(body io.Reader) (err error) {
	if q.payload, err = io.ReadAll(body); err != nil {
		return fmt.Errorf("reading a body of at most %d bytes: %w", maxBodyBytes, err)
	}
	encoded := q.URL.RawQuery
	if strings.HasPrefix(strings.ToLower(q.Header.Get("Content-Type")), "application/x-www-form-urlencoded") {
		if form := string(q.payload); strings.Contains(form, "=") {
			encoded, q.payload = encoded+"&"+form, nil
		}
	}
	// Go alone refuses a semicolon.
	if q.parameters, err = url.ParseQuery(strings.ReplaceAll(encoded, ";", "%3B")); err != nil {
		return badRequest("%v; give a body that is not a form its own Content-Type", err)
	}
	return nil
}

func (q *request) flag(name string) bool { return strings.EqualFold(q.parameters.Get(name), "true") }

// destination is that of the parameter, or else of the path. It is a topic unless the request says otherwise.
func (q *request) destination() (destination.Name, error) {
	text := q.parameters.Get("destination")
	if text == "" {
		text = strings.ReplaceAll(strings.TrimPrefix(strings.TrimPrefix(q.URL.Path, Path), "/"), "/", ".")
	}
	if text == "" || !utf8.ValidString(text) {
		return destination.Name{}, badRequest("name a destination in UTF-8, as in %s/orders?type=queue", Path)
	}
	kind := destination.Topic
	if q.parameters.Has("type") && !strings.EqualFold(q.parameters.Get("type"), "topic") {
		kind = destination.Queue
	}
	if path, found := strings.CutPrefix(text, "channel://"); found {
		text, kind = path, destination.Queue
	}
	name := destination.Parse(destination.WithoutOptions(text), kind).Clone()
	return name, name.Check()
}
