package wsn

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/core/retain"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/wsn/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/xmltree"
)

// queuePrefix and its id name a pull point's own queue.
const queuePrefix = "WSN.PullPoint."

// operation is one of WS-BaseNotification's.
type operation struct {
	// port is the WSDL's, and portType the one that the standard's actions name.
	port, portType, name string
	// at is the path of the resources that have it, or empty for the broker.
	at string
	// failure is the fault for what the broker refuses.
	failure string
	run     func(*Service, *request) error
}

var operations = sync.OnceValue(func() []operation {
	return []operation{
		{"NotificationBroker", "NotificationConsumer", "Notify", "", "", (*Service).notify},
		{"NotificationBroker", "NotificationProducer", "Subscribe", "", "SubscribeCreationFailedFault", (*Service).subscribe},
		{"NotificationBroker", "NotificationProducer", "GetCurrentMessage", "", "TopicNotSupportedFault", (*Service).getCurrentMessage},
		{"NotificationBroker", "CreatePullPoint", "CreatePullPoint", "", "UnableToCreatePullPointFault", (*Service).createPullPoint},
		{"Subscription", "SubscriptionManager", "Renew", subscriptionsPath, "", (*Service).renew},
		{"Subscription", "SubscriptionManager", "Unsubscribe", subscriptionsPath, "UnableToDestroySubscriptionFault", (*Service).destroy},
		{"Subscription", "SubscriptionManager", "PauseSubscription", subscriptionsPath, "PauseFailedFault", (*Service).pauseOrResume},
		{"Subscription", "SubscriptionManager", "ResumeSubscription", subscriptionsPath, "ResumeFailedFault", (*Service).pauseOrResume},
		{"PullPoint", "NotificationConsumer", "Notify", pullPointsPath, "", (*Service).notify},
		{"PullPoint", "PullPoint", "GetMessages", pullPointsPath, "UnableToGetMessagesFault", (*Service).getMessages},
		{"PullPoint", "PullPoint", "DestroyPullPoint", pullPointsPath, "UnableToDestroyPullPointFault", (*Service).destroy},
	}
})

// notify answers when all the notifications are stored, for their topics or in the pull point.
func (s *Service) notify(q *request) error {
	contents, err := s.notifications(q)
	if err != nil {
		return err
	}
	l, err := s.connect(q.http.Context(), &q.turn, q.login)
	if err != nil {
		return err
	}
	defer l.Disconnect(&q.turn)
	if q.resource != nil {
		err = q.resource.feed(&q.turn, l, contents, nil)
	} else {
		err = s.send(&q.turn, l, contents, nil)
	}
	if err == nil {
		_ = q.write(http.StatusAccepted, "", nil) // A client that has left cannot be told.
	}
	return err
}

// notifications returns the messages of a Notify.
func (s *Service) notifications(q *request) (contents []message.Content, _ error) {
	bytes := 0
	for _, e := range q.Operation.Children {
		if !e.Is(wire.Namespace, "NotificationMessage") {
			continue
		}
		n, err := wire.ReadNotification(e)
		if err != nil {
			return nil, err
		}
		var to destination.Name
		var properties message.Map
		if q.resource != nil {
			to = q.resource.queue
		} else {
			var dialect wire.Dialect
			if to, dialect, err = oneTopic(e); err != nil {
				return nil, err
			}
			n.Subscription, n.Topic = nil, wire.AppendTopic(nil, to, dialect)
			if q.options.Retain {
				properties = message.Map{{Name: retain.RetainProperty, Value: true}}
			}
		}
		content := s.contentOf(n, to, q.turn.Now())
		content.Properties = properties
		// Each repeats the envelope's namespaces, so together they can be far larger than the request.
		bytes += len(content.Body.Bytes)
		if bytes > wire.MaxBodyBytes {
			return nil, wire.Refuse(wire.BaseFault, "written out one by one, the notifications have more than %d bytes", wire.MaxBodyBytes)
		} else if err := q.share.Hold(len(content.Body.Bytes)); err != nil {
			return nil, err
		}
		contents = append(contents, content)
	}
	if contents == nil {
		return nil, wire.Refuse(wire.BaseFault, "a Notify needs a NotificationMessage")
	}
	return contents, nil
}

// oneTopic reads an element's Topic.
func oneTopic(e *xmltree.Element) (destination.Name, wire.Dialect, error) {
	topic, dialect, err := wire.ReadTopics(e.Child(wire.Namespace, "Topic"))
	if err == nil && !wire.IsOneTopic(topic) {
		err = wire.Refuse("MultipleTopicsSpecifiedFault", "%s stands for several topics, and one is needed", topic.Path)
	}
	return topic, dialect, err
}

// feed is send for a pull point's queue. It is given up if the pull point ends.
func (r *resource) feed(t *queue.Turn, l *link, contents []message.Content, taken []delivery) error {
	r.feeding.RLock()
	defer r.feeding.RUnlock()
	if r.Err() != nil {
		return context.Cause(r)
	}
	defer context.AfterFunc(r, func() { l.Close(context.Cause(r)) })()
	return r.service.send(t, l, contents, taken)
}

func (s *Service) getCurrentMessage(q *request) error {
	topic, _, err := oneTopic(q.Operation)
	if err != nil {
		return err
	}
	l, err := s.connect(q.http.Context(), &q.turn, q.login)
	if err != nil {
		return err
	}
	defer l.Disconnect(&q.turn)
	m, err := retain.Retained(&q.turn, l.Connection.Connection, topic)
	if err != nil {
		return err
	} else if m == nil {
		return wire.Refuse("NoCurrentMessageOnTopicFault", "%s has no retained message", topic)
	}
	body, err := m.Body()
	if err != nil {
		return err
	} else if err := q.share.Hold(len(body.Bytes) * treeFactor); err != nil {
		return err
	}
	n, err := wire.FromBody(body)
	if err == nil {
		q.reply(n.Payload)
	}
	return err
}

func (s *Service) subscribe(q *request) (err error) {
	var described record
	if described.Subscription, err = q.Subscription(); err != nil {
		return err
	}
	now := time.Now()
	if described.Termination, err = wire.ReadTermination(q.Operation, now, q.options.MaxLifetime); err != nil {
		return err
	}
	// A pull point is known by its path, whatever name the client has for this machine.
	if u, err := url.Parse(described.Subscription.Consumer); err == nil && strings.HasPrefix(u.Path, pullPointsPath) && s.owns(q, s.find(u.Path)) {
		described.PullPoint = u.Path
		if described.Subscription.Raw {
			return wire.Refuse("UnsupportedPolicyRequestFault", "UseRaw is not for a pull point")
		}
	} else if err := q.options.admit(described.Subscription.Consumer); err != nil {
		return wire.Refuse(q.operation.failure, "%v", err)
	}
	r, err := s.create(q, rand.Text(), described)
	if err == nil {
		q.reply(wire.Subscribed(q.origin()+r.path, now, described.Termination))
	}
	return err
}

func (s *Service) renew(q *request) error {
	now := time.Now()
	termination, err := wire.ReadTermination(q.Operation, now, q.options.MaxLifetime)
	if err == nil {
		err = q.resource.amend(q, func(next *record) { next.Termination = termination })
	}
	if err == nil {
		q.reply(wire.Renewed(now, termination))
	}
	return err
}

func (s *Service) pauseOrResume(q *request) error {
	err := q.resource.amend(q, func(next *record) { next.Paused = q.operation.name == "PauseSubscription" })
	if err == nil {
		q.reply(nil)
	}
	return err
}

func (s *Service) destroy(q *request) error {
	err := q.resource.destroy()
	if err == nil {
		q.reply(nil)
	}
	return err
}

func (s *Service) createPullPoint(q *request) error {
	id := rand.Text()
	described := record{Queue: queuePrefix + id}
	if path := q.QueueName(); path != "" {
		described = record{Queue: path, Borrowed: true}
	}
	if name := (destination.Name{Kind: destination.Queue, Path: described.Queue}); name.Check() != nil || name.IsComposite() || name.IsPattern() {
		return wire.Refuse(q.operation.failure, "pullPointQueueName must be the name of one queue")
	}
	r, err := s.create(q, id, described)
	if err == nil {
		q.reply(wire.AppendReference(nil, "PullPoint", q.origin()+r.path))
	}
	return err
}

// getMessages never waits for a message. It acknowledges them only once the whole answer has been written.
func (s *Service) getMessages(q *request) error {
	limit, err := q.MaximumNumber(maxBatch)
	if err != nil {
		return err
	}
	r, t := q.resource, &q.turn
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Err() != nil {
		return context.Cause(r)
	}
	// The rights are those that the owner has just logged in with.
	r.record.Owner = q.login.Principal
	if r.link != nil && (r.link.Err() != nil || r.review() != nil) {
		r.link.Close(errOwnerChanged)
		r.disconnect(t)
	}
	if r.link == nil {
		defer r.signal()
	}
	if err := r.open(t); err != nil {
		return err
	}
	l := r.link
	batch, err := l.pull(t, limit, 0, func(*delivery) (bool, error) { return true, nil })
	if err != nil {
		return err
	}
	var contents []byte
	for _, d := range batch {
		contents = d.Append(contents)
	}
	if q.http.Context().Err() == nil && q.reply(contents) {
		l.acknowledge(t, batch...)
		return nil
	}
	for _, d := range batch {
		l.Consumer.Release(t, queue.One(d.tag()), true)
	}
	return nil
}
