package wsn

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/wsn/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

const (
	// maxHeldBytes is for all requests under way. Each counts as requestBytes, and its body as often as treeFactor,
	// for the tree and the messages that are made of it.
	maxHeldBytes, requestBytes, treeFactor = 256 << 20, 32 << 10, 8
	// leastHeldBytes is as far as that shrinks with memoryUsage. It has room for a request of the usual largest size.
	leastHeldBytes = 40 << 20
	// transferTimeout is how long a client may take to send a body, or to take an answer.
	transferTimeout = time.Minute
	// strangerTimeout is how long the body of a request is waited for that is answered without a login.
	strangerTimeout = time.Second
)

var errBusy = fmt.Errorf("%w: the SOAP requests under way hold all the memory that they may", failure.ErrLimit)

// request is one that is being answered.
type request struct {
	wire.Request
	http    *http.Request
	writer  http.ResponseWriter
	options *Options
	turn    queue.Turn
	login   broker.Login
	// operation and resource are set once they are known. resource stays nil at the broker's own address.
	operation operation
	resource  *resource
	share     adapter.Share
}

// Handler returns that of a connector.
func (s *Service) Handler(options Options) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		q := &request{http: r, writer: w, options: &options, share: adapter.Share{Meter: s.held, Full: errBusy}}
		defer q.share.Release()
		defer q.turn.Finish()
		if status, err := s.answer(q); err != nil {
			usual, envelope := q.Refusal(q.faultOf(err), time.Now())
			_ = q.write(cmp.Or(status, usual), q.Version.ContentType(), envelope) // A client that has left cannot be told.
		}
	})
}

// answer returns why it refuses a request, with the HTTP status unless that is SOAP's usual one.
func (s *Service) answer(q *request) (status int, err error) {
	var isSOAP bool
	r, controller := q.http, http.NewResponseController(q.writer)
	if r.ContentLength != 0 {
		// The server reads a body that is left over before it answers, and meanwhile the connection makes way for no other.
		_ = controller.SetReadDeadline(time.Now().Add(strangerTimeout)) // A closed connection fails below.
	}
	q.Version, isSOAP = wire.VersionOf(r.Header.Get("Content-Type"))
	switch {
	case r.Method == http.MethodGet && strings.EqualFold(r.URL.RawQuery, "wsdl"):
		q.describe()
		return 0, nil
	case r.Method != http.MethodPost:
		q.writer.Header().Set("Allow", "GET, POST")
		return http.StatusMethodNotAllowed, wire.Refuse(wire.BaseFault, "POST a SOAP envelope, or GET %s?wsdl", brokerPath)
	case r.Header["Origin"] != nil:
		// A browser sends it with every POST, also from a site that has pointed its own name at this machine.
		return http.StatusForbidden, wire.Refuse(wire.BaseFault, "web pages may not use this port")
	case !isSOAP:
		return http.StatusUnsupportedMediaType, wire.Refuse(wire.BaseFault, "the Content-Type must be text/xml or application/soap+xml")
	case r.Header.Get(tokenHeader) == s.token:
		return 0, wire.Refuse(wire.BaseFault, "the broker does not push to itself")
	}
	q.login = adapter.HTTPLogin(r, r.Header["Authorization"])
	if err := s.broker.Authenticate(&q.turn, &q.login); errors.Is(err, security.ErrUnavailable) {
		return http.StatusServiceUnavailable, err
	} else if err != nil {
		q.writer.Header().Set("WWW-Authenticate", `Basic realm="Godwit", charset="UTF-8"`)
		return http.StatusUnauthorized, err
	}
	_ = controller.SetReadDeadline(time.Now().Add(transferTimeout))
	if err := q.share.Hold(requestBytes); err != nil {
		return 0, err
	}
	body, err := io.ReadAll(http.MaxBytesReader(q.writer, io.NopCloser(q.share.Reader(r.Body, treeFactor)), q.options.MaxRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return http.StatusRequestEntityTooLarge, wire.Refuse(wire.BaseFault, "the request has more than %d bytes, which is wireFormat.maxFrameSize", q.options.MaxRequestBytes)
	} else if err != nil {
		return 0, err
	}
	_ = controller.SetReadDeadline(time.Time{}) // A send may wait at a limit for as long as its client likes.
	if err := q.Read(body); err != nil {
		return 0, err
	}
	return 0, s.dispatch(q)
}

// dispatch runs the operation. A resource that is another user's looks like one that does not exist.
func (s *Service) dispatch(q *request) error {
	path, at := q.http.URL.Path, ""
	for _, prefix := range []string{subscriptionsPath, pullPointsPath} {
		if strings.HasPrefix(path, prefix) {
			at = prefix
		}
	}
	for _, each := range operations() {
		if each.at == at && q.Operation.Is(wire.Namespace, each.name) {
			q.operation = each
		}
	}
	if q.operation.run == nil {
		return wire.Refuse(wire.BaseFault, "this address has no operation {%.200s}%.80s", q.Operation.Space, q.Operation.Local)
	}
	if at != "" {
		q.resource = s.find(path)
		if q.resource == nil || q.operation.name != "Notify" && !s.owns(q, q.resource) {
			return errDestroyed
		}
	}
	return q.operation.run(s, q)
}

// owns reports whether there is a resource, and it is the client's. Without logins, all are.
func (s *Service) owns(q *request, r *resource) bool {
	return r != nil && (!s.broker.ChecksLogins() || r.owner == nameOf(q.login.Principal))
}

// faultOf gives an error of the broker's the operation's own fault.
func (q *request) faultOf(err error) *wire.Fault {
	if f, ok := errors.AsType[*wire.Fault](err); ok {
		return f
	}
	f := &wire.Fault{Code: wire.Receiver, Name: cmp.Or(q.operation.failure, wire.BaseFault), Reason: err.Error()}
	if errors.Is(err, security.ErrDenied) || errors.Is(err, destination.ErrInvalid) {
		f.Code = wire.Sender
	}
	return f
}

// origin is the start of the addresses that the client is given.
func (q *request) origin() string {
	const maxHostBytes = 300
	host := q.http.Host[:min(len(q.http.Host), maxHostBytes)]
	if q.http.TLS != nil {
		return "https://" + host
	}
	return "http://" + host
}

// reply reports whether the whole response, with these contents, is with the operating system.
func (q *request) reply(contents []byte) bool {
	return q.write(http.StatusOK, q.Version.ContentType(), q.Answer(q.operation.portType, contents)) == nil
}

func (q *request) write(status int, contentType string, body []byte) error {
	q.turn.Finish()
	controller, header := http.NewResponseController(q.writer), q.writer.Header()
	if len(body) > 0 {
		header.Set("Content-Type", contentType)
	}
	header.Set("Content-Length", strconv.Itoa(len(body)))
	_ = controller.SetWriteDeadline(time.Now().Add(transferTimeout)) // A closed connection fails below.
	q.writer.WriteHeader(status)
	_, err := q.writer.Write(body)
	return cmp.Or(err, controller.Flush())
}
