// Package deadletter decides what becomes of a message that leaves its backlog unconsumed, because it was rejected, has
// expired or was evicted. It is redelivered later, moved to a dead-letter destination, or dropped and counted.
//
// A move is one batch, so the message is never in both places or in neither. One that cannot be moved yet, as on a full
// disk, stays stored, and is set aside in its queue for another attempt.
package deadletter

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/discard"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/core/scheduler"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/store"
)

var (
	errDiskBehind    = errors.New("too much is waiting to be written")
	errRejectedAgain = errors.New("a consumer has rejected them in their own dead-letter queue, which offers them again after a minute")
)

// Handler implements broker.DeadLetters.
type Handler struct {
	broker          *broker.Broker
	scheduler       *scheduler.Scheduler
	retries         retries
	droppedByPlugin atomic.Int64
}

// New returns the handler of a broker's dead letters.
func New(b *broker.Broker, s *scheduler.Scheduler) *Handler { return &Handler{broker: b, scheduler: s} }

// dead is a claimed message that will not be consumed.
type dead struct {
	broker.Cause
	queue.Dispatch
	delivery *queue.Delivery
	backlog  *broker.Backlog
	// where is the destination that it died in, and policy that destination's.
	where  destination.Name
	policy *policy.Policy
}

// Handle implements broker.DeadLetters.
func (h *Handler) Handle(t *queue.Turn, delivery *queue.Delivery, cause broker.Cause) {
	b, bl := h.broker, broker.BacklogOf(delivery)
	retry := func(t *queue.Turn, err error) {
		if err != nil {
			h.retryLater(t, delivery, cause, err)
		}
	}
	dispatch, err := delivery.Dispatch()
	if errors.Is(err, queue.ErrForgotten) {
		b.Discard(t, delivery, cause.Reason) // Its queue has been deleted.
		return
	}
	if err != nil {
		retry(t, err)
		return
	}
	d := &dead{Cause: cause, Dispatch: dispatch, delivery: delivery, backlog: bl, where: bl.Where(dispatch.Destination)}
	d.policy = b.Rules().Policy(d.where)
	if cause.Reason == discard.Expired {
		d.Text = fmt.Sprintf("java.lang.Throwable: Message Expired. Expiration:%d", d.Message.Expiration)
	}
	// A queue finds expired messages as fast as it can read, and its caller must not wait.
	const farBehindPercent = 400
	switch move := h.disposition(d); {
	case move == nil:
		b.Discard(t, delivery, cause.Reason)
		h.report(t, d, false)
	case b.Quota.Unwritten.Above(farBehindPercent):
		retry(t, errDiskBehind)
	default:
		b.Submit(t, &bl.Pipeline, retry, func(batch *broker.Batch) error {
			batch.AtLimit, batch.Purpose = broker.Exceed, store.DeadLettering
			batch.Settle(delivery)
			if err := move(batch); err != nil {
				return err
			}
			batch.Report(broker.TakenOut, delivery)
			return batch.CheckMove(bl, bl.FreedBy(delivery, d.Message))
		})
	}
}

func (h *Handler) report(t *queue.Turn, d *dead, deadLettered bool) {
	h.broker.Emit(t, broker.Event{
		Kind: broker.Died, Message: d.Message, Where: d.where, Policy: d.policy, Subscription: d.backlog.Subscription,
		Reason: d.Reason, DeadLettered: deadLettered,
	})
}

// disposition returns what moves the message on, or nil if it is dropped.
func (h *Handler) disposition(d *dead) func(*broker.Batch) error {
	rules := h.broker.Rules()
	if plugin := rules.Plugins.Redelivery; plugin != nil && d.Reason == discard.Poisoned {
		switch p := rules.RedeliveryPolicy(d.where); {
		case p == nil && !plugin.DeadLetterUnmatched:
			return nil
		case p == nil:
		case p.MaxRedeliveries < 0 || int(d.Redeliveries) < p.MaxRedeliveries:
			return func(batch *broker.Batch) error { return h.redeliver(batch, d, p) }
		case !plugin.DeadLetterExhausted:
			return nil
		}
	}
	to := d.deadLetterDestination()
	if to.IsZero() || d.where.IsAdvisory() || d.Reason != discard.Poisoned && (to.Lists(d.where) || d.isLetterOfSameStrategy()) {
		return nil
	}
	if plugin := rules.Plugins.DiscardDead; plugin.Drops(d.where) {
		if n := h.droppedByPlugin.Add(1); plugin.ReportEvery > 0 && n%plugin.ReportEvery == 0 {
			h.broker.Logger.Info("the discarding plugin has dropped dead letters", "count", n)
		}
		return nil
	}
	if to.Lists(d.where) {
		return func(*broker.Batch) error { return errRejectedAgain }
	}
	return func(batch *broker.Batch) error { return h.deadLetter(batch, d, to) }
}

// isLetterOfSameStrategy reports whether the message is a dead letter of the strategy that applies to it now. With an
// expiration, such a strategy would pass it from DLQ.orders to DLQ.DLQ.orders, and so on without end.
func (d *dead) isLetterOfSameStrategy() bool {
	m := d.Message
	return !m.OriginalDestination.IsZero() && d.policy.DeadLetters.DestinationFor(m.Origin()).Lists(m.Destination)
}

// deadLetterDestination returns where the policy keeps the message, or the zero name.
func (d *dead) deadLetterDestination() destination.Name {
	strategy := &d.policy.DeadLetters
	keepsNonPersistent := d.Reason == discard.Poisoned && !d.where.Kind.IsTopic()
	if strategy.NonPersistent != nil {
		keepsNonPersistent = *strategy.NonPersistent
	}
	if strategy.Discard || !d.Message.Persistent && !keepsNonPersistent || d.Reason == discard.Expired && !strategy.Expired {
		return destination.Name{}
	}
	return strategy.DestinationFor(d.backlog.Origin(d.where))
}

func (h *Handler) deadLetter(batch *broker.Batch, d *dead, to destination.Name) error {
	batch.Handling = info.Handling{Action: info.DeadLettered, From: d.where, To: to, Detail: strings.TrimSuffix(d.Reason.String()+": "+d.Text, ": ")}
	members, err := to.Members()
	if err != nil {
		return err
	}
	// Each gets a letter of its own, as one that is sent to the composite would show that as its original destination.
	for _, member := range members {
		if err := d.routeLetter(batch, member); err != nil {
			return err
		}
	}
	batch.Then(func(t *queue.Turn) {
		if d.Reason == discard.Expired {
			d.delivery.CountExpiry()
		}
		h.report(t, d, true)
	})
	return nil
}

func (d *dead) routeLetter(batch *broker.Batch, to destination.Name) error {
	m, strategy := d.Message, &d.policy.DeadLetters
	header, properties := m.Header, m.Properties()
	properties = d.backlog.Origin(d.where).Record(&header, properties)
	header.Destination, header.Persistent, header.Expiration, header.Redeliveries = to, true, 0, 0
	header.InTime = batch.Turn.Now()
	if strategy.TimeToLive > 0 {
		header.Expiration = batch.Turn.Now() + strategy.TimeToLive.Milliseconds()
	} else if properties.Get(message.OriginalExpirationProperty) == nil {
		properties = properties.With(message.OriginalExpirationProperty, m.Expiration)
	}
	if !m.Persistent {
		properties = properties.With("originalDeliveryMode", "NON_PERSISTENT")
	}
	if d.Text != "" {
		properties = properties.With(message.CauseProperty, d.Text)
	}
	letter, err := m.Revise(header, properties)
	if err != nil {
		return err
	}
	if strategy.Once {
		return batch.Route(letter, onceID(m, to))
	}
	return batch.Route(letter, store.Origin{})
}

// onceID is the id by which the store keeps only the first dead letter of a message. After an operator's retry, the
// next death is a new one.
func onceID(m *message.Message, to destination.Name) store.Origin {
	id := m.ID
	id.Producer.Connection = to.String() + " " + id.Producer.Connection
	if retries := m.Retries(); retries != 0 {
		id.Producer.Connection = fmt.Sprint(retries, " ", id.Producer.Connection)
	}
	return store.OriginOf(id)
}

// redeliver schedules a rejected message to return to the backlog that it came from, and to no other.
func (h *Handler) redeliver(batch *broker.Batch, d *dead, p *policy.RedeliveryPolicy) error {
	m, delay := d.Message, p.DelayAfter(int(d.Redeliveries)).Milliseconds()
	batch.Handling = info.Handling{Action: info.Postponed, From: d.where, Detail: d.Text}
	header := m.At(d.Destination)
	header.Redeliveries = d.Redeliveries + 1
	again, err := m.Revise(header, m.Properties().Without(schedule.IDProperty).With("redeliveryDelay", delay))
	if err != nil {
		return err
	}
	job := schedule.Job{ID: h.broker.NextID().String(), Due: batch.Turn.Now() + delay}
	if d.backlog.Durable {
		job.Backlog = uint64(d.backlog.ID)
	}
	return h.scheduler.Add(batch, again, again.Properties(), job, store.Origin{})
}
