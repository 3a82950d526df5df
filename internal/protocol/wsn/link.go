package wsn

import (
	"context"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/wsn/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// A push or a GetMessages takes no more messages once it has so many, or so many bytes.
const maxBatch, maxBatchBytes = 256, 1 << 20

// link is a broker connection that lasts as long as a context, with at most one consumer, which pulls.
type link struct {
	*adapter.Client
	recent *recent
}

func (s *Service) connect(parent context.Context, t *queue.Turn, login broker.Login) (*link, error) {
	l := &link{adapter.NewClient(parent, "WS-Notification"), &s.recent}
	if err := l.Connect(t, s.broker, login); err != nil {
		l.Close(err)
		return nil, err
	}
	return l, nil
}

// delivery is a message that the link has pulled, and has yet to settle.
type delivery struct {
	queue.Dispatch
	wire.Notification
	// shared keeps what the notification is a copy of, for other subscribers to find.
	shared *parsed
}

func (d *delivery) tag() queue.Tag { return queue.Tag{Sequence: d.Sequence} }

// pull returns a batch of at most limit, after waiting for its first message. It acknowledges those that are not
// wanted, and dead-letters those that cannot be read or judged. An error means that the link has ended.
func (l *link) pull(t *queue.Turn, limit int, wait time.Duration, wanted func(*delivery) (bool, error)) (batch []delivery, _ error) {
	for bytes := 0; len(batch) < limit && bytes < maxBatchBytes; wait = 0 {
		pulled, err := l.Pull(l, t, wait)
		if err != nil {
			return nil, err
		}
		d := delivery{Dispatch: pulled}
		if d.Message == nil {
			break
		}
		body, err := d.Message.Body()
		if err == nil {
			d.shared, err = l.recent.read(body)
		}
		keep := false
		if err == nil {
			d.Notification = d.shared.notification
			keep, err = wanted(&d)
		}
		// What is passed over counts too, or a stream of it would hold the batch back.
		bytes += max(len(d.Message.Wire), len(body.Bytes))
		switch {
		case err != nil:
			l.Consumer.Reject(t, queue.One(d.tag()), "It cannot be a notification: "+err.Error())
		case keep:
			batch = append(batch, d)
		default:
			l.acknowledge(t, d)
		}
	}
	return batch, nil
}

func (l *link) acknowledge(t *queue.Turn, batch ...delivery) {
	for _, d := range batch {
		adapter.Acknowledge(t, l.Consumer, d.tag())
	}
	t.Finish()
}

// commit sends messages and acknowledges others, all or none, and returns when that is durable. It waits for as long as
// a limit holds them up and the link lasts.
func (l *link) commit(t *queue.Turn, sent []*message.Message, taken []delivery) error {
	c := l.Connection
	if len(sent) == 1 && taken == nil {
		return l.Send(t, sent[0], broker.SendOptions{Resent: true})
	}
	id := info.Transaction{Connection: sent[0].ID.Producer.Connection, Local: sent[0].ID.Sequence}
	if err := c.Begin(t, id); err != nil {
		return err
	}
	for _, m := range sent {
		if err := l.Send(t, m, broker.SendOptions{Transaction: id}); err != nil {
			return err
		}
	}
	for _, d := range taken {
		if err := l.Consumer.Acknowledge(t, queue.One(d.tag()), id); err != nil {
			return err
		}
	}
	return adapter.Await(t, func(done commit.Done) { c.Commit(t, id, done) })
}

// contentOf returns the message that carries a notification: as with CXF, a text that is a Notify.
func (s *Service) contentOf(n wire.Notification, to destination.Name, nowMillis int64) message.Content {
	return message.Content{
		Header: message.Header{Destination: to, Priority: message.DefaultPriority, Persistent: true, Timestamp: nowMillis, InTime: nowMillis},
		Body:   s.recent.write(n),
	}
}

// send gives the contents their ids, and commits them.
func (s *Service) send(t *queue.Turn, l *link, contents []message.Content, taken []delivery) (err error) {
	last := s.producers.Take()
	defer func() { s.producers.Return(last) }()
	sent := make([]*message.Message, len(contents))
	for i, content := range contents {
		last.Sequence++
		content.ID = last
		if sent[i], err = s.broker.Format().Compose(content); err != nil {
			return err
		}
	}
	return l.commit(t, sent, taken)
}
