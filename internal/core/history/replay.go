package history

import (
	"cmp"
	"context"
	"slices"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/store"
)

// OriginalIDProperty has, on a replayed copy, the id of the message that it repeats. The copy needs an id of its own,
// since clients drop a message whose id they have seen.
const OriginalIDProperty = "originalMessageId"

// Replay asks for kept messages to be sent again.
type Replay struct {
	Selection
	// To is a queue or a topic that an operator may send to. Subscription, unless it is zero, takes its place.
	To           destination.Name
	Subscription broker.SubscriptionKey
	Operator     string
	// UserID, unless it is empty, replaces the JMSXUserID of the copies.
	UserID string
	// CountOnly sends nothing. Progress.Done is then how many would be sent.
	CountOnly bool
}

// isReplayed reports whether a way of arriving brings a message to replay.
func (r *replay) isReplayed(action info.Action) bool {
	if action == info.Retried || action == info.Redelivered {
		return !r.From.Kind.IsTopic() // A topic's message comes back to one subscription, which need not be the target.
	}
	return action != info.Scheduled && action != info.Replayed
}

// Replay sends copies of kept messages in the order of their arrival, and reports after each batch. What is done stays
// done if it fails or the context ends. It leaves out those that still wait, as their consumers have yet to get them.
// A message that has arrived several times is sent once, in the place of the first arrival that is chosen.
func (h *History) Replay(ctx context.Context, asked Replay, report func(Progress)) (Progress, error) {
	r := &replay{history: h, Replay: asked}
	if err := r.findTarget(); err != nil {
		return r.Progress, err
	}
	defer h.holds.release(r)
	r.holdFrom(0)
	keys, err := h.keysOf(ctx, r.Selection, r.isReplayed)
	if err != nil {
		return r.Progress, err
	}
	r.Total = int64(keys.GetCardinality())
	waiting := h.waitingIn(r.notYetServed...)
	if r.repeats, err = h.findRepeats(ctx, r.Selection, keys, waiting); err != nil {
		return r.Progress, err
	}
	waiting.And(keys)
	if r.CountOnly && !r.dependsOnContents() {
		r.Waiting = int64(waiting.GetCardinality())
		r.Scanned, r.Done = r.Total, r.Total-r.Waiting
		return r.Progress, nil
	}
	report(r.Progress)
	for found, err := range h.read(ctx, keys) {
		if err != nil {
			return r.Progress, err
		}
		r.Scanned += int64(len(found))
		if len(found) > 0 {
			r.holdFrom(found[len(found)-1].key + 1)
		}
		found = slices.DeleteFunc(found, func(m stored) bool { return !r.takes(m, waiting) })
		if err := r.send(found); err != nil {
			return r.Progress, err
		}
		report(r.Progress)
	}
	r.skip(r.Total-r.Scanned, "it has left history meanwhile, or is damaged")
	r.Scanned = r.Total
	return r.Progress, nil
}

// replay is one Replay under way.
type replay struct {
	history *History
	Replay
	Progress
	// subscription is nil unless the target is one. filter and addressing then tell which messages are for it.
	subscription *broker.Subscription
	filter       queue.Filter
	addressing   *policy.Addressing
	// audience is nil unless the target is a topic.
	audience *audience
	repeats  *repeats
	// notYetServed has the backlog whose waiting messages are left out, if there is one.
	notYetServed []*broker.Backlog
}

func (r *replay) holdFrom(next store.Key) {
	if !r.CountOnly {
		r.history.holds.set(r, next)
	}
}

func (r *replay) findTarget() error {
	if !r.From.Kind.IsTopic() {
		r.notYetServed = r.history.backlogsOf(r.From)
	}
	if r.Subscription != (broker.SubscriptionKey{}) {
		return r.findSubscription(r.Subscription)
	}
	if r.To.IsComposite() {
		return failure.New(destination.ErrInvalid, "replay to one destination at a time")
	}
	if !r.To.Kind.IsTopic() {
		return nil
	}
	r.audience = newAudience(r.history.broker, r.To)
	if r.From.Kind.IsTopic() && r.audience.hasHad(r.From) {
		return failure.New(destination.ErrInvalid, "subscribers of %s have had these messages; replay to one durable subscription, or to a queue", r.To)
	}
	return nil
}

func (r *replay) findSubscription(key broker.SubscriptionKey) error {
	registry := r.history.broker.RLock()
	defer registry.RUnlock()
	s := registry.Subscription(key)
	if s == nil {
		return failure.New(failure.ErrNoSubscription, "client %q has no durable subscription %q", key.ClientID, key.Name)
	}
	if !broker.Covers(s.Members, r.From) || !s.MayRead(r.From) {
		return failure.New(destination.ErrInvalid, "the subscription %q of client %q does not read %s", key.Name, key.ClientID, r.From)
	}
	r.subscription, r.filter, r.To, r.notYetServed = s, s.Filter(), r.From, []*broker.Backlog{s.Backlog}
	r.addressing = r.history.broker.Rules().Policy(r.From).Addressing
	return nil
}

// dependsOnContents reports whether messages have to be read to tell which of them are sent.
func (r *replay) dependsOnContents() bool {
	return r.Selector != nil || r.filter != queue.Filter{} || r.addressing != nil || r.audience != nil || !r.repeats.keys.IsEmpty()
}

// isForTarget reports whether the subscription, if the target is one, would get a message if it were published.
func (r *replay) isForTarget(m *message.Message) bool {
	if r.addressing != nil && r.addressing.Excludes(m, r.From, r.Subscription.ClientID) {
		return false
	}
	return r.filter.Admits(m) && r.filter.Selector.Matches(selector.Candidate{Message: m, Destination: r.From})
}

func (r *replay) takes(m stored, waiting *store.Keys) bool {
	if !r.matches(m) || !r.isForTarget(m.Message) {
		return false
	}
	switch before := r.repeats.take(m); {
	case before == dealtWith:
	case before == stillWaiting || waiting.Contains(m.key):
		r.Waiting++
	case r.audience != nil && (r.audience.hasHad(m.Destination) || r.audience.hasHad(m.OriginalDestination)):
		r.skip(1, "subscribers of "+r.To.String()+" have had it")
	default:
		return true
	}
	return false
}

func (r *replay) send(originals []stored) error {
	if !r.CountOnly && len(originals) > 0 {
		b := r.history.broker
		b.Quota.AwaitDisk(new(queue.Turn), nil)
		if err := b.CommitAndWait(func(batch *broker.Batch) error { return r.build(batch, originals) }); err != nil {
			return err
		}
	}
	r.Done += int64(len(originals))
	return nil
}

func (r *replay) build(batch *broker.Batch, originals []stored) (err error) {
	b := r.history.broker
	batch.Handling = info.Handling{Action: info.Replayed, Operator: r.Operator}
	if r.To != r.From {
		batch.Handling.From = r.From
	}
	if s := r.subscription; s != nil {
		batch.Handling.Detail = "for subscription " + s.Key.Name + " of client " + s.Key.ClientID
		batch.View(func(registry *broker.Registry) {
			if registry.Subscription(s.Key) != s {
				err = failure.New(failure.ErrNoSubscription, "the subscription %q of client %q has been deleted", s.Key.Name, s.Key.ClientID)
			}
		})
	}
	for i := 0; i < len(originals) && err == nil; i++ {
		var m *message.Message
		m, err = r.copyOf(originals[i].Message, batch.Turn.Now())
		switch {
		case err != nil:
		case r.subscription != nil:
			err = batch.Put(m, b.Lookup(r.To), r.subscription.Backlog)
		case r.audience != nil:
			err = batch.Route(m, store.Origin{})
		default:
			err = batch.PutInQueue(m, r.To) // Routing would give it again to others who have had it.
		}
	}
	return err
}

func (r *replay) copyOf(m *message.Message, nowMillis int64) (*message.Message, error) {
	header := m.At(r.To)
	header.ID, header.Label, header.Path = r.history.broker.NextID(), "", ""
	header.InTime, header.Expiration, header.Redeliveries = nowMillis, 0, 0
	header.UserID = cmp.Or(r.UserID, header.UserID)
	return m.Revise(header, m.Properties().With(OriginalIDProperty, m.MessageID()))
}
