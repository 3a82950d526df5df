// Package wsn serves WS-BaseNotification 1.3 over SOAP, on the broker's topics.
//
// A request is a broker connection of its own, so logins, rights and limits apply as they do to any client.
// A subscription or a pull point is a resource: a connection in its owner's name, whose session has the resource's
// record as its note and holds its durable subscription or its queue. So all of it lives in the broker's store.
package wsn

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"runtime"
	"strings"
	"sync"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/session"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/wsn/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/usage"
)

// A resource's address is one of these paths and its id. Any other path is the broker's.
const subscriptionsPath, pullPointsPath = "/wsn/subscriptions/", "/wsn/pullpoints/"

// Service has the resources of one broker, which all its connectors share.
type Service struct {
	broker     *core.Core
	connectors []Options
	log        *slog.Logger
	client     *http.Client
	// token marks its pushes, so that it can refuse one that comes back.
	token     string
	held      *usage.Meter
	producers adapter.Producers
	recent    recent
	// filtering has a place for each processor, as a content filter takes many times the size of its payload.
	filtering chan struct{}
	// lifetime ends with Close, which waits for the resources' goroutines.
	lifetime context.Context
	end      context.CancelFunc
	running  sync.WaitGroup

	mu sync.Mutex // guards resources
	// resources are found by their paths.
	resources map[string]*resource
}

// New returns a service that has taken up the stored resources. It has to be closed before its broker.
// tlsOf gives the settings for a push to a host.
func New(b *core.Core, connectors []Options, tlsOf func(host string) *tls.Config, log *slog.Logger) *Service {
	s := &Service{
		broker: b, connectors: connectors, log: log, client: newClient(tlsOf), token: rand.Text(),
		held:      usage.NewMeter(b.Quota.Limits().Scale(maxHeldBytes, leastHeldBytes), nil),
		resources: map[string]*resource{}, filtering: make(chan struct{}, runtime.GOMAXPROCS(0)),
	}
	s.lifetime, s.end = context.WithCancel(context.Background())
	var t queue.Turn
	defer t.Finish()
	for clientID, kept := range b.Sessions.WithPrefix(clientPrefix) {
		if err := s.restore(&t, strings.TrimPrefix(clientID, clientPrefix), kept); err != nil {
			log.Error("cannot take up a subscription or pull point", "clientId", clientID, "error", err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.resources {
		s.running.Go(r.run)
	}
	return s
}

func (s *Service) restore(t *queue.Turn, id string, kept *session.Session) error {
	stored, _, err := readRecord(t, kept)
	if stored == nil {
		return err
	}
	r, err := s.newResource(id, *stored)
	if err == nil {
		r.established, s.resources[r.path] = true, r
	}
	return err
}

// Close stops the resources, which stay in the store. No request may be under way.
func (s *Service) Close() {
	s.end()
	s.running.Wait()
	s.client.CloseIdleConnections()
}

// create returns when a new resource is durable.
func (s *Service) create(q *request, id string, described record) (*resource, error) {
	described.Owner, described.Address = q.login.Principal, q.origin()
	r, err := s.newResource(id, described)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	if err := s.register(r, q.options.MaxResources); err != nil {
		r.mu.Unlock()
		r.cancel(err)
		return nil, err
	}
	s.running.Go(r.run)
	if err = r.open(&q.turn); err == nil {
		r.established = true
		err = adapter.Await(&q.turn, func(done commit.Done) { r.link.Connection.Sync(&q.turn, done) })
	}
	if err != nil {
		r.cancel(errDestroyed)
	}
	r.mu.Unlock()
	if err != nil {
		<-r.stopped
	}
	return r, err
}

func (s *Service) register(r *resource, limit int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.resources) >= limit {
		return fmt.Errorf("%w: there are %d subscriptions and pull points, which is wsn.maxResources", failure.ErrLimit, limit)
	}
	s.resources[r.path] = r
	return nil
}

// find returns the resource at a path, or nil.
func (s *Service) find(path string) *resource {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.resources[path]; r != nil && r.Err() == nil {
		return r
	}
	return nil
}

// forget takes out a resource that has been destroyed. The subscriptions that fed it end with it.
func (s *Service) forget(gone *resource) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.resources, gone.path)
	for _, r := range s.resources {
		if r.pullPoint == gone.path {
			r.cancel(errDestroyed)
		}
	}
}

// admitting returns the options of the first connector that allows pushes to a consumer.
func (s *Service) admitting(subscription *wire.Subscription) (_ *Options, err error) {
	for i := range s.connectors {
		if err = s.connectors[i].admit(subscription.Consumer); err == nil {
			return &s.connectors[i], nil
		}
	}
	return nil, err
}
