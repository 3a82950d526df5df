package wsn

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/session"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/wsn/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/selector"
)

const (
	// clientPrefix and a resource's id make its client id. durableName is that of a subscription's backlog.
	clientPrefix, durableName = "WSN:", "WSN"
	// A note is noteKind, noteVersion and a record in JSON. No note of another protocol starts so.
	noteKind, noteVersion = "WSN", "\x01"
	// reopenAfter is how long a resource stays offline once it has lost its link, in which an operator can delete its
	// backlog.
	reopenAfter = 30 * time.Second
)

var (
	errDestroyed    = wire.Refuse(wire.ResourceUnknownFault, "this user has no subscription or pull point at this address")
	errOwnerChanged = errors.New("its owner's groups have changed")
)

// record is what is stored of a resource.
type record struct {
	// Owner is nil if the broker checked no logins.
	Owner *security.Principal `json:"owner,omitempty"`
	// Address is the scheme, host and port by which its owner knows the broker.
	Address string `json:"address"`

	// Queue is a pull point's. If it is Borrowed, it outlasts the pull point.
	Queue    string `json:"queue,omitempty"`
	Borrowed bool   `json:"borrowed,omitempty"`

	// Subscription is nil for a pull point. PullPoint, unless it is empty, is the path of the one that it feeds.
	Subscription *wire.Subscription `json:"subscription,omitempty"`
	PullPoint    string             `json:"pullPoint,omitempty"`
	Termination  time.Time          `json:"termination,omitzero"`
	Paused       bool               `json:"paused,omitempty"`
}

// readRecord returns a session's record and its note, or nil for both.
func readRecord(t *queue.Turn, kept *session.Session) (stored *record, note *session.Note, err error) {
	var data []byte
	if err := kept.Notes(t, func(each *session.Note, contents []byte) {
		if rest, ours := bytes.CutPrefix(contents, []byte(noteKind)); ours {
			note, data = each, bytes.Clone(rest)
		}
	}); err != nil || note == nil {
		return nil, nil, err
	}
	data, known := bytes.CutPrefix(data, []byte(noteVersion))
	if !known {
		return nil, nil, errors.New("a newer Godwit has stored it")
	}
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, nil, err
	}
	return stored, note, nil
}

// resource is a subscription or a pull point. Its context ends with the service, or with errDestroyed as its cause.
type resource struct {
	context.Context
	cancel         context.CancelCauseFunc
	service        *Service
	path, clientID string
	// These never change. They are those of the record.
	owner        string
	subscription *wire.Subscription
	pullPoint    string
	queue        destination.Name
	filters      []*selector.XPath
	// reference is the SubscriptionReference of its notifications.
	reference []byte
	// changed is signalled when the record has changed, or a request has opened the link.
	changed chan struct{}
	// feeding is shared by those who send to a pull point's queue, which would otherwise make it again after its end.
	feeding sync.RWMutex
	// stopped is closed when run has returned, and has set failure if it could not delete the resource.
	stopped chan struct{}
	failure error

	mu     sync.Mutex // guards what follows, and the link unless the resource is a subscription that is being served
	record record
	// established is set once the backlog has been made.
	established bool
	expiry      *time.Timer
	// link is nil while the resource is offline. The rest is valid with it.
	link      *link
	principal *security.Principal
	session   *session.Session
	note      *session.Note
}

func (s *Service) newResource(id string, described record) (*resource, error) {
	r := &resource{
		service: s, path: pullPointsPath + id, clientID: clientPrefix + id, record: described,
		owner: nameOf(described.Owner), subscription: described.Subscription, pullPoint: described.PullPoint,
		queue:   destination.Name{Kind: destination.Queue, Path: described.Queue},
		changed: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	if r.subscription != nil {
		r.path = subscriptionsPath + id
		r.reference = wire.AppendReference(nil, "SubscriptionReference", described.Address+r.path)
		for _, query := range r.subscription.Queries {
			filter, err := selector.ParseXPath(query.Text, query.Namespaces)
			if err != nil {
				return nil, wire.Refuse("InvalidMessageContentExpressionFault", "%v", err)
			}
			r.filters = append(r.filters, filter)
		}
	}
	r.Context, r.cancel = context.WithCancelCause(s.lifetime)
	return r, nil
}

func nameOf(principal *security.Principal) string {
	if principal == nil {
		return ""
	}
	return principal.Name
}

// run keeps the resource online until it ends.
func (r *resource) run() {
	defer close(r.stopped)
	var t queue.Turn
	r.mu.Lock()
	r.schedule()
	r.mu.Unlock()
	for logged := ""; r.Err() == nil; {
		err := r.serve(&t)
		if r.Err() != nil {
			break
		}
		r.mu.Lock()
		r.disconnect(&t)
		if len(r.changed) > 0 {
			<-r.changed // That was before the link ended.
		}
		r.mu.Unlock()
		if errors.Is(err, errOwnerChanged) {
			continue
		}
		if err.Error() != logged && !errors.Is(err, errDestroyed) {
			logged = err.Error()
			r.service.log.Warn("a subscription or pull point is offline, and keeps its messages", "clientId", r.clientID, "reason", err)
		}
		select {
		case <-time.After(reopenAfter):
		case <-r.changed:
		case <-r.Done():
		}
	}
	r.failure = r.finish(&t)
}

// serve returns why the link cannot be opened, or has to end.
func (r *resource) serve(t *queue.Turn) error {
	r.mu.Lock()
	err := r.Err()
	if err == nil {
		err = r.open(t)
	}
	l := r.link
	r.mu.Unlock()
	t.Finish()
	if err != nil {
		return err
	}
	if r.subscription != nil {
		return r.pump(t, l)
	}
	<-l.Done()
	return context.Cause(l)
}

// review returns an error if the owner has gone, or is no longer what the link was opened as. r.mu is held.
func (r *resource) review() error {
	now, err := r.service.broker.Review(r.record.Owner)
	if err == nil && r.link != nil && now != nil && (r.principal == nil || !slices.Equal(now.Groups, r.principal.Groups)) {
		return errOwnerChanged
	}
	return err
}

// connect opens the link and the session, unless they are open. That needs no right. r.mu is held.
func (r *resource) connect(t *queue.Turn) error {
	if r.link != nil {
		return nil
	}
	principal, err := r.service.broker.Review(r.record.Owner)
	if err != nil {
		// The resource can still be deleted, but open gives it no consumer.
		principal = &security.Principal{Name: r.owner}
	}
	l, err := r.service.connect(r, t, broker.Login{
		Principal: principal, Absent: true, Connection: info.Connection{ClientID: r.clientID, Address: r.record.Address + r.path},
	})
	if err != nil {
		return err
	}
	if r.session, _, err = r.service.broker.Sessions.Open(t, l.Connection.Connection, false, session.Terms{Linger: queue.Forever}); err == nil {
		_, r.note, err = readRecord(t, r.session)
	}
	r.link, r.principal = l, principal
	if err == nil && r.note == nil {
		err = r.save(t, r.record)
	}
	if err != nil {
		r.disconnect(t)
	}
	return err
}

func (r *resource) disconnect(t *queue.Turn) {
	if r.link != nil {
		r.link.Disconnect(t)
		r.link = nil
	}
}

// open opens the link with its consumer, unless that is open. r.mu is held.
func (r *resource) open(t *queue.Turn) (err error) {
	described := info.Consumer{ID: message.ClientID{Connection: message.NewID(), Session: 1, Value: 1}, Destination: r.queue, Releases: true}
	if (r.link == nil || r.link.Consumer == nil) && r.isOrphan() {
		r.cancel(errDestroyed)
		return errDestroyed
	}
	if r.subscription != nil {
		described.Destination = destination.Name{Kind: destination.Topic, Path: r.subscription.Topics}
		described.Subscription, described.Matching.SkipReserved = durableName, true
	}
	if err := r.review(); err != nil {
		return err
	}
	if r.subscription != nil && r.pullPoint == "" {
		if _, err := r.service.admitting(r.subscription); err != nil {
			return err
		}
	}
	if err := r.connect(t); err != nil || r.link.Consumer != nil {
		return err
	}
	if r.link.Consumer, err = r.link.Connection.Subscribe(t, described, r.link); err == nil && !r.record.Borrowed {
		r.session.Hold(t, r.link.Consumer)
	}
	return err
}

// isOrphan reports whether the store no longer has the resource's own backlog, or the pull point that it feeds.
func (r *resource) isOrphan() bool {
	b := r.service.broker
	if r.subscription == nil {
		_, err := b.Inspect.Destination(r.queue)
		return err != nil && r.established && !r.record.Borrowed
	}
	if _, err := b.Manage.Durable(r.clientID, durableName); err != nil && r.established {
		return true
	}
	id, feeds := strings.CutPrefix(r.pullPoint, pullPointsPath)
	return feeds && r.service.find(r.pullPoint) == nil && len(b.Sessions.WithPrefix(clientPrefix+id)) == 0
}

// save returns when a new record is durable. The link is open, and r.mu is held.
func (r *resource) save(t *queue.Turn, next record) error {
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	amendment := session.Amendment{Add: new(session.Note), Data: append([]byte(noteKind+noteVersion), data...), Remove: r.note}
	if err := adapter.Await(t, func(done commit.Done) { r.session.Amend(t, r.link.Connection.Connection, amendment, done) }); err != nil {
		return err
	}
	r.record, r.note = next, amendment.Add
	return nil
}

// amend changes the record for the owner, whose groups it brings up to date.
func (r *resource) amend(q *request, change func(*record)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Err() != nil {
		return context.Cause(r)
	}
	if err := r.connect(&q.turn); err != nil {
		return err
	}
	next := r.record
	next.Owner = q.login.Principal
	change(&next)
	err := r.save(&q.turn, next)
	r.schedule()
	r.signal()
	return err
}

func (r *resource) signal() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// schedule has the resource destroyed at its termination time. r.mu is held.
func (r *resource) schedule() {
	if r.expiry != nil {
		r.expiry.Stop()
	}
	if at := r.record.Termination; !at.IsZero() && !at.After(time.Now()) {
		r.cancel(errDestroyed)
	} else if !at.IsZero() {
		r.expiry = time.AfterFunc(time.Until(at), func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			if r.Err() == nil {
				r.schedule()
			}
		})
	}
}

// destroy returns when the resource has gone for good.
func (r *resource) destroy() error {
	r.cancel(errDestroyed)
	<-r.stopped
	return r.failure
}

// finish closes the link of a resource that has ended, and deletes all that is stored of one that is destroyed.
func (r *resource) finish(t *queue.Turn) error {
	r.feeding.Lock()
	defer r.feeding.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.expiry != nil {
		r.expiry.Stop()
	}
	if !errors.Is(context.Cause(r), errDestroyed) {
		r.disconnect(t)
		return failure.ErrStopped
	}
	defer r.service.forget(r)
	err := r.connect(t)
	if err == nil {
		c := r.link.Connection
		r.session.Settle(0, false)
		r.disconnect(t)
		err = adapter.Await(t, func(done commit.Done) { c.Sync(t, done) })
	}
	if err != nil {
		r.service.log.Error("cannot delete a subscription or pull point", "clientId", r.clientID, "error", err)
		return fmt.Errorf("it has stopped, but will be back after a restart: %w", err)
	}
	return nil
}
