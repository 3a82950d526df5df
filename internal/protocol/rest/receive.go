package rest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

const (
	maxReadTimeout = 20 * time.Second
	// handOver is how long a read waits for the one before it, which may be acknowledging what its client has got.
	handOver = time.Second
	// keepFor is how long an unused consumer is kept. Most clients ignore cookies, so one whose cookie has yet to
	// come back is kept only for keepUnclaimedFor.
	keepFor, keepUnclaimedFor = 30 * time.Minute, 30 * time.Second
	maxKept                   = 2048
	maxClientBytes            = 256
	cookieName                = "godwit-rest"
)

var (
	errConcurrent = fmt.Errorf("%w: another request is reading from this client's consumer", failure.ErrInUse)
	errTooMany    = fmt.Errorf("%w: %d REST consumers are kept; use oneShot=true, or end some with action=unsubscribe", failure.ErrLimit, maxKept)
)

// client is whom consumers are kept for. One user cannot name another's. It is anonymous without an id or a cookie.
type client struct{ user, id, cookie string }

func (c client) isAnonymous() bool { return c.id == "" && c.cookie == "" }

func (q *request) client() client {
	c := client{user: q.login.User, id: strings.Clone(q.parameters.Get("clientId"))}
	// A token or a guest's login may come with any name.
	if proved := q.login.Principal; proved != nil {
		c.user = proved.Name
	}
	if cookie, err := q.Cookie(cookieName); err == nil && c.id == "" {
		c.cookie = strings.Clone(cookie.Value)
	}
	return c
}

type readerKey struct {
	client
	destination destination.Name
}

// reader is a connection with one consumer. It closes when its context ends and no request is using it.
type reader struct {
	*adapter.Client
	// closed is closed last of all.
	closed chan struct{}
	// inUse is full while a request uses the reader, and guards expiry and the Client's fields.
	inUse  chan struct{}
	expiry *time.Timer
}

func (s *Service) receive(w http.ResponseWriter, q *request) error {
	wait, err := q.readTimeout()
	if err != nil {
		return err
	}
	key, keep := readerKey{client: q.client()}, keepFor
	if key.destination, err = q.destination(); err != nil {
		return err
	}
	switch {
	case len(key.id)+len(key.cookie) > maxClientBytes:
		return badRequest("a clientId may be at most %d bytes long", maxClientBytes)
	case q.flag("oneShot"):
		keep = 0
	case key.id == "" && !key.destination.Kind.IsTopic():
		// A queue keeps its messages anyway, and a consumer that is left behind would hold on to message groups.
		key.cookie, keep = "", 0
	case key.isAnonymous() && s.isCrowded():
		keep = 0
	case key.isAnonymous():
		key.cookie, keep = rand.Text(), keepUnclaimedFor
		http.SetCookie(w, &http.Cookie{Name: cookieName, Value: key.cookie, Path: Path, HttpOnly: true, Secure: q.TLS != nil, SameSite: http.SameSiteStrictMode})
	}
	r, err := s.acquire(q.Context(), key, keep > 0)
	if err != nil {
		return err
	}
	if err = s.subscribe(q, r, key.destination); err == nil {
		err = r.respond(w, q, wait)
	}
	q.turn.Finish()
	r.release(keep)
	return err
}

func (q *request) readTimeout() (time.Duration, error) {
	if !q.parameters.Has("readTimeout") {
		return maxReadTimeout, nil
	}
	millis, err := strconv.ParseInt(q.parameters.Get("readTimeout"), 10, 64)
	if err != nil {
		return 0, badRequest("readTimeout is a whole number of milliseconds")
	}
	if millis < 0 || millis > maxReadTimeout.Milliseconds() {
		return maxReadTimeout, nil
	}
	return time.Duration(millis) * time.Millisecond, nil
}

// isCrowded reports whether the remaining places are only for clients that are known to come back.
func (s *Service) isCrowded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.kept) >= s.places/2
}

// acquire returns the client's reader, or a new one, for the sole use of the caller.
func (s *Service) acquire(ctx context.Context, key readerKey, keep bool) (*reader, error) {
	for {
		r, fresh, err := s.find(key, keep)
		if fresh || err != nil {
			return r, err
		}
		select {
		case r.inUse <- struct{}{}:
			if r.expiry.Stop() && r.Err() == nil {
				return r, nil
			}
			<-r.inUse
			<-r.closed
		case <-r.closed:
		case <-time.After(handOver):
			return nil, errConcurrent
		case <-ctx.Done():
			return nil, errClosed
		}
	}
}

// find returns the reader that is kept under the key, or else a fresh one that is in use.
func (s *Service) find(key readerKey, keep bool) (r *reader, fresh bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r = s.kept[key]
	if r != nil {
		return r, false, nil
	}
	if keep && len(s.kept) >= s.places {
		return nil, false, errTooMany
	}
	r = &reader{Client: adapter.NewClient(s.lifetime, protocol), closed: make(chan struct{}), inUse: make(chan struct{}, 1)}
	r.inUse <- struct{}{}
	if keep {
		s.kept[key] = r
	}
	s.readers.Add(1)
	context.AfterFunc(r, func() { s.retire(key, r) })
	return r, true, nil
}

// release ends a request's use of the reader, which is closed unless another comes in time.
func (r *reader) release(keep time.Duration) {
	r.expiry = time.AfterFunc(keep, func() { r.Close(nil) })
	if keep > 0 && r.Consumer != nil {
		<-r.inUse
		return
	}
	r.Close(nil)
	<-r.inUse
	<-r.closed
}

func (s *Service) retire(key readerKey, r *reader) {
	defer s.readers.Done()
	r.inUse <- struct{}{}
	r.expiry.Stop()
	queue.InTurn(r.Disconnect)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kept[key] == r {
		delete(s.kept, key)
	}
	close(r.closed)
}

// unsubscribe closes all that is kept for a client.
func (s *Service) unsubscribe(c client) {
	var ending []*reader
	s.mu.Lock()
	for key, r := range s.kept {
		if key.client == c {
			r.Close(nil)
			ending = append(ending, r)
		}
	}
	s.mu.Unlock()
	for _, r := range ending {
		<-r.closed
	}
}

// checkRead holds a request to its own rights. A kept consumer has those of an earlier login, whose groups may differ.
func (s *Service) checkRead(q *request, r *reader) error {
	if r.Consumer == nil {
		return nil
	}
	for _, name := range r.Consumer.Members {
		if !s.broker.Rules().Allows(q.login.Principal, security.Read, name) {
			return r.Connection.Deny("read", name.String(), "User %s is not authorized to read from: %s", r.Connection.User(), name)
		}
	}
	return nil
}

// subscribe opens the reader's consumer, unless it has one and the request names no other selector.
func (s *Service) subscribe(q *request, r *reader, name destination.Name) (err error) {
	if err := s.checkRead(q, r); err != nil {
		return err
	}
	selector := q.Header.Get("selector")
	if r.Consumer != nil && (selector == "" || selector == r.Consumer.Info().Selector) {
		return nil
	}
	id := message.ClientID{Session: session, Value: 1}
	if r.Consumer != nil {
		id.Value += r.Consumer.Info().ID.Value
	} else if err = r.Connect(&q.turn, s.broker, q.login); err != nil {
		return err
	}
	id.Connection = r.Connection.Info.ID
	next, err := r.Connection.Subscribe(&q.turn, info.Consumer{ID: id, Destination: name, Selector: selector, Releases: true}, r)
	if err != nil {
		return err
	}
	if r.Consumer != nil {
		r.Consumer.Close(&q.turn, queue.Delivered{})
	}
	r.Consumer = next
	return nil
}

// respond answers with the next message, which is acknowledged only once all of it has been written.
func (r *reader) respond(w http.ResponseWriter, q *request, wait time.Duration) error {
	d, err := r.Pull(q.Context(), &q.turn, wait)
	pulled := queue.One(queue.Tag{Sequence: d.Sequence})
	switch {
	case err != nil && d.Message != nil:
		r.Consumer.Release(&q.turn, pulled, false)
		return errClosed
	case err != nil:
		return errClosed
	case d.Message == nil:
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	body, err := d.Message.Body()
	if err != nil {
		r.Consumer.Reject(&q.turn, pulled, "The body could not be read for a REST client: "+err.Error())
		return err
	}
	if writeMessage(w, q, d, body) == nil {
		return r.Consumer.Acknowledge(&q.turn, pulled, info.Transaction{})
	}
	r.Consumer.Release(&q.turn, pulled, true)
	return nil
}
