package wsn

import (
	"context"
	"errors"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/wsn/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// A push or a GetMessages takes no more messages once it has so many, or so many bytes.
const maxBatch, maxBatchBytes = 256, 1 << 20

var errConsumerClosed = errors.New("the broker has closed its consumer")

// link is a broker connection that lasts as long as a context, with at most one consumer, which pulls.
type link struct {
	context.Context
	cancel     context.CancelCauseFunc
	connection *core.Connection
	consumer   *broker.Consumer
	recent     *recent
	// pulled gets the outcome of a pull, which has no message if there was none.
	pulled chan queue.Dispatch
}

func (s *Service) connect(parent context.Context, t *queue.Turn, login broker.Login) (l *link, err error) {
	l = &link{recent: &s.recent, pulled: make(chan queue.Dispatch, 1)}
	l.Context, l.cancel = context.WithCancelCause(parent)
	login.ID = message.NewID()
	if login.ClientID == "" {
		login.ClientID = login.ID
	}
	if l.connection, err = s.broker.Connect(t, login, l); err != nil {
		l.cancel(err)
		return nil, err
	}
	return l, nil
}

func (l *link) disconnect(t *queue.Turn) {
	l.cancel(nil)
	l.connection.Close(t, queue.Delivered{})
	t.Finish()
}

// Protocol tells operators what the client speaks.
func (*link) Protocol() string { return "WS-Notification" }

// Close implements broker.Peer.
func (l *link) Close(reason error) { l.cancel(reason) }

// ConsumerClosed implements broker.Peer.
func (l *link) ConsumerClosed(*queue.Turn, info.Consumer) { l.cancel(errConsumerClosed) }

// Deliver implements queue.Sink.
func (l *link) Deliver(_ *queue.Turn, d queue.Dispatch) { l.pulled <- d }

// Drained implements queue.Sink.
func (l *link) Drained(*queue.Turn) { l.pulled <- queue.Dispatch{} }

// Congested implements queue.Sink.
func (*link) Congested() bool { return false }

// await starts work, and waits until the broker is done with it.
func await(t *queue.Turn, start func(commit.Done)) error {
	result := make(chan error, 1)
	start(func(_ *queue.Turn, err error) { result <- err })
	t.Finish()
	return <-result
}

// delivery is a message that the link has pulled, and has yet to settle.
type delivery struct {
	queue.Dispatch
	wire.Notification
	// shared keeps what the notification is a copy of, for other subscribers to find.
	shared *parsed
}

func (d *delivery) span() queue.Range { return queue.One(queue.Tag{Sequence: d.Sequence}) }

// pull returns a batch of at most limit, after waiting for its first message. It acknowledges those that are not
// wanted, and dead-letters those that cannot be read or judged. An error means that the link has ended.
func (l *link) pull(t *queue.Turn, limit int, wait time.Duration, wanted func(*delivery) (bool, error)) (batch []delivery, _ error) {
	for bytes := 0; len(batch) < limit && bytes < maxBatchBytes; wait = 0 {
		l.consumer.Grant(t, 1, wait)
		t.Finish()
		var d delivery
		select {
		case d.Dispatch = <-l.pulled:
		case <-l.Done():
			return nil, context.Cause(l)
		}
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
			l.consumer.Reject(t, d.span(), "It cannot be a notification: "+err.Error())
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
		_ = l.consumer.Acknowledge(t, d.span(), info.Transaction{}) // Only a transaction can fail.
	}
	t.Finish()
}

// commit sends messages and acknowledges others, all or none, and returns when that is durable. It waits for as long as
// a limit holds them up and the link lasts.
func (l *link) commit(t *queue.Turn, sent []*message.Message, taken []delivery) error {
	c := l.connection
	if len(sent) == 1 && taken == nil {
		return await(t, func(done commit.Done) { c.Send(t, sent[0], broker.SendOptions{Resent: true}, done) })
	}
	id := info.Transaction{Connection: sent[0].ID.Producer.Connection, Local: sent[0].ID.Sequence}
	if err := c.Begin(t, id); err != nil {
		return err
	}
	for _, m := range sent {
		if err := await(t, func(done commit.Done) { c.Send(t, m, broker.SendOptions{Transaction: id}, done) }); err != nil {
			return err
		}
	}
	for _, d := range taken {
		if err := l.consumer.Acknowledge(t, d.span(), id); err != nil {
			return err
		}
	}
	return await(t, func(done commit.Done) { c.Commit(t, id, done) })
}

// producer numbers messages. Senders take turns with a few, because the store recognises the duplicates of a limited
// number of producers, and a new one for each request would push out those of other clients.
type producer struct{ last message.ID }

func newProducer() *producer {
	return &producer{message.ID{Producer: message.ClientID{Connection: message.NewID(), Session: 1, Value: 1}}}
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
	p, _ := s.producers.Get().(*producer)
	defer s.producers.Put(p)
	sent := make([]*message.Message, len(contents))
	for i, content := range contents {
		p.last.Sequence++
		content.ID = p.last
		if sent[i], err = s.broker.Format().Compose(content); err != nil {
			return err
		}
	}
	return l.commit(t, sent, taken)
}
