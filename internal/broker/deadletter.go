package broker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/store"
)

// burialRetry is how long a message waits when it could not be moved, as on a full disk. It stays stored meanwhile.
const burialRetry = time.Second

// rejectedAgainDelay is how long a message is kept from consumers after one has rejected it in its dead-letter queue.
const rejectedAgainDelay = time.Minute

var (
	errDiskBehind    = errors.New("too much is waiting to be written")
	errRejectedAgain = errors.New("a consumer has rejected them in their own dead-letter queue, which offers them again after a minute")
)

// death is why a message leaves its backlog unconsumed.
type death struct {
	reason discardReason
	// cause is recorded on the dead letter. Java's tools expect it to start with the class of an exception.
	cause string
}

// corpse is a claimed message that is about to be dead-lettered, tried again or dropped.
type corpse struct {
	death
	delivery *queue.Delivery
	backlog  *backlog
	dispatch queue.Dispatch
	// where is the destination that it died in, and policy that destination's.
	where  destination.Name
	policy *Policy
}

func (b *Broker) discard(t *queue.Turn, d *queue.Delivery, reason discardReason) {
	if b.discards[reason].Add(1); reason == discardExpired {
		d.CountExpiry()
	}
	d.Discard(t)
}

func (b *Broker) evict(t *queue.Turn, d *queue.Delivery) {
	b.bury(t, d, death{discardEvicted, "java.lang.Throwable: Subscription discard. ID:" + backlogOf(d).subscriber.id})
}

// bury deals with a claimed message that will not be consumed. It may read from disk.
func (b *Broker) bury(t *queue.Turn, d *queue.Delivery, why death) {
	c := corpse{death: why, delivery: d, backlog: backlogOf(d)}
	retry := func(t *queue.Turn, err error) {
		if err != nil {
			b.buryLater(t, d, why, err)
		}
	}
	var err error
	if c.dispatch, err = d.Dispatch(); errors.Is(err, queue.ErrForgotten) {
		b.discard(t, d, why.reason) // Its queue has been deleted.
		return
	} else if err != nil {
		retry(t, err)
		return
	}
	r := b.rules.Load()
	c.where = c.backlog.whereIs(c.dispatch)
	if c.policy = r.policy(c.where); why.reason == discardExpired {
		c.cause = fmt.Sprintf("java.lang.Throwable: Message Expired. Expiration:%d", c.dispatch.Message.Expiration)
	}
	build := b.fateOf(r, &c)
	if build == nil {
		b.discard(t, d, why.reason)
		b.adviseDeath(t, &c, false)
		return
	}
	// A queue finds expired messages as fast as it can read, and its caller must not wait.
	const farBehindPercent = 400
	if b.unwritten.Above(farBehindPercent) {
		retry(t, errDiskBehind)
		return
	}
	retry(t, b.makeChange(t, &b.own, retry, func(ch *change) error {
		ch.settles, ch.force = []*queue.Delivery{d}, true
		ch.stored.Purpose = store.DeadLettering
		if err := build(ch); err != nil {
			return err
		}
		return ch.checkStoreUsage(c.backlog, freedBy(d, c.dispatch.Message))
	}))
}

// unburied knows the backlogs whose queues have set dead messages aside for another attempt. There may be as many of
// those as the store holds, so they share one timer, and a backlog has one line in the log.
type unburied struct {
	mu       sync.Mutex // guards what follows
	backlogs map[*backlog]setback
	// scheduled is set from the start of the timer to the end of its round.
	scheduled bool
}

// setback is a backlog's last failure. blocking is set if, since its attempts began, one has failed as the next would.
type setback struct {
	cause    error
	blocking bool
}

// pendingDeath is the note on a message that is set aside. An expired one has none.
type pendingDeath struct {
	death
	// returnAt, unless it is 0, is when a rejected dead letter goes back to its consumers.
	returnAt int64
}

func (b *Broker) buryLater(t *queue.Turn, d *queue.Delivery, why death, cause error) {
	var note any
	if errors.Is(cause, errRejectedAgain) {
		note = pendingDeath{why, t.Now() + rejectedAgainDelay.Milliseconds()}
	} else if why.reason != discardExpired {
		note = pendingDeath{death: why}
	}
	bl, u := backlogOf(d), &b.unburied
	d.SetAside(t, note)
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.backlogs == nil {
		u.backlogs = map[*backlog]setback{}
	}
	last, known := u.backlogs[bl]
	if !known {
		b.log.Warn("cannot dead-letter messages yet", "destination", bl.describe(), "error", cause)
	}
	blocking := lacksSpace(cause) || errors.Is(cause, errDiskBehind) || errors.Is(cause, store.ErrAway)
	u.backlogs[bl] = setback{cause, last.blocking || blocking}
	if !u.scheduled {
		u.scheduled = true
		b.after(burialRetry, b.retryBurials)
	}
}

func (u *unburied) setbackOf(bl *backlog) setback {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.backlogs[bl]
}

func (b *Broker) retryBurials(t *queue.Turn) {
	for _, bl := range b.unburied.beginRound() {
		b.retryBurialsIn(t, bl)
	}
	if b.unburied.endRound() {
		b.after(burialRetry, b.retryBurials)
	}
}

// beginRound returns the backlogs that still have messages set aside, and forgets the others.
func (u *unburied) beginRound() []*backlog {
	u.mu.Lock()
	defer u.mu.Unlock()
	for bl, last := range u.backlogs {
		if bl.queue.Status().SetAside == 0 {
			delete(u.backlogs, bl)
		} else {
			u.backlogs[bl] = setback{cause: last.cause}
		}
	}
	return slices.Collect(maps.Keys(u.backlogs))
}

// endRound reports whether another round is needed.
func (u *unburied) endRound() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.scheduled = len(u.backlogs) > 0
	return u.scheduled
}

func (b *Broker) retryBurialsIn(t *queue.Turn, bl *backlog) {
	for from := store.Key(0); !b.isStopping() && !b.unburied.setbackOf(bl).blocking; {
		d, note := bl.queue.TakeAside(from)
		if d == nil {
			return
		}
		first := from == 0
		from = d.Key() + 1
		pending, noted := note.(pendingDeath)
		switch {
		case !noted:
			b.bury(t, d, death{reason: discardExpired})
		case pending.returnAt == 0:
			b.bury(t, d, pending.death)
		case pending.returnAt > t.Now():
			d.SetAside(t, note)
		default:
			d.Restart(t)
		}
		t.Finish()
		// While the disk stays full, a round should read one message in vain and not thousands.
		if first && !b.unburied.setbackOf(bl).blocking && b.awaitOwnChanges() != nil {
			return
		}
		b.await(t, b.unwritten, nil)
	}
}

// awaitOwnChanges returns once the broker's own changes so far have been applied or refused.
func (b *Broker) awaitOwnChanges() error {
	return b.attend(func(t *queue.Turn, done Done) error {
		b.newChange(t, &b.own).commit(done)
		return nil
	})
}

// fateOf returns what builds the change that moves the message on, or nil if it is dropped.
func (b *Broker) fateOf(r *rules, c *corpse) func(*change) error {
	if redelivery := r.Plugins.Redelivery; redelivery != nil && c.reason == discardPoisoned {
		policy := redelivery.Default
		if policies := r.redeliveries.Covering(c.where); len(policies) > 0 {
			policy = policies[0]
		}
		switch {
		case policy == nil && !redelivery.DeadLetterUnmatched:
			return nil
		case policy == nil:
		case policy.MaxRedeliveries < 0 || int(c.dispatch.Redeliveries) < policy.MaxRedeliveries:
			return func(ch *change) error { return ch.redeliver(c, policy) }
		case !redelivery.DeadLetterExhausted:
			return nil
		}
	}
	to := c.deadLetterDestination()
	if to.IsZero() || isAdvisory(c.where) || c.reason != discardPoisoned && (to == c.where || c.wasDeadLetteredAlike()) {
		return nil
	}
	if plugin := r.Plugins.DiscardDead; plugin.drops(c.where) {
		if n := b.droppedByPlugin.Add(1); plugin.ReportEvery > 0 && n%plugin.ReportEvery == 0 {
			b.log.Info("the discarding plugin has dropped dead letters", "count", n)
		}
		return nil
	}
	if to == c.where {
		return func(*change) error { return errRejectedAgain }
	}
	return func(ch *change) error { return ch.deadLetter(c, to) }
}

// wasDeadLetteredAlike reports whether the message is a dead letter of the strategy that applies to it now. With an
// expiration, such a strategy would pass it from DLQ.orders to DLQ.DLQ.orders, and so on without end.
func (c *corpse) wasDeadLetteredAlike() bool {
	m := c.dispatch.Message
	return !m.OriginalDestination.IsZero() && c.policy.DeadLetters.destinationFor(OriginOf(m)) == m.Destination
}

// deadLetterDestination returns where the policy keeps the message, or the zero name.
func (c *corpse) deadLetterDestination() destination.Name {
	strategy, m := &c.policy.DeadLetters, c.dispatch.Message
	keepsNonPersistent := c.reason == discardPoisoned && !c.where.Kind.IsTopic()
	if strategy.NonPersistent != nil {
		keepsNonPersistent = *strategy.NonPersistent
	}
	if strategy.Discard || !m.Persistent && !keepsNonPersistent || c.reason == discardExpired && !strategy.Expired {
		return destination.Name{}
	}
	origin := Origin{Destination: c.where}
	if s := c.backlog.subscriber; s != nil && s.durable() {
		origin.ClientID, origin.Subscription = s.key.clientID, s.key.name
	}
	return strategy.destinationFor(origin)
}

// destinationFor returns where the strategy keeps the dead letters from an origin.
func (s *DeadLetters) destinationFor(origin Origin) destination.Name {
	if s.Individual == nil {
		return s.Shared
	}
	naming, path := s.Individual.Queues, origin.Destination.Path
	if origin.Destination.Kind.IsTopic() {
		naming = s.Individual.Topics
	}
	if s.Individual.PerSubscriber && origin.Subscription != "" {
		path += "." + origin.ClientID + ":" + origin.Subscription
	}
	// A client id may hold what would make a composite of the name, or options.
	name := destination.Name{Kind: destination.Queue, Path: naming.Prefix + plainName.Replace(path) + naming.Suffix}
	if len(name.Path) > destination.MaxNameBytes {
		return DefaultDeadLetters().Shared
	}
	if naming.Topic {
		name.Kind = destination.Topic
	}
	return name
}

var plainName = strings.NewReplacer(",", "_", "?", "_")

func (ch *change) deadLetter(c *corpse, to destination.Name) error {
	m, strategy := c.dispatch.Message, &c.policy.DeadLetters
	header, properties := m.Header, c.backlog.stamp(m.Properties())
	header.Destination, header.OriginalDestination = to, c.where
	header.Persistent, header.Expiration, header.Redeliveries = true, 0, 0
	if strategy.TimeToLive > 0 {
		header.Expiration = ch.turn.Now() + strategy.TimeToLive.Milliseconds()
	} else if properties.Get("originalExpiration") == nil {
		properties = properties.With("originalExpiration", m.Expiration)
	}
	if !m.Persistent {
		properties = properties.With("originalDeliveryMode", "NON_PERSISTENT")
	}
	if c.cause != "" {
		properties = properties.With(CauseProperty, c.cause)
	}
	letter, err := m.Revise(header, properties)
	if err != nil {
		return err
	}
	var origin message.ID
	if strategy.Once {
		origin = deathID(m, to)
	}
	b := ch.broker
	ch.after = append(ch.after, func(t *queue.Turn) {
		if c.reason == discardExpired {
			c.delivery.CountExpiry()
		}
		b.adviseDeath(t, c, true)
	})
	return ch.route(letter, origin)
}

// redeliver schedules a poisoned message to return to the backlog that it came from, and to no other.
func (ch *change) redeliver(c *corpse, policy *RedeliveryPolicy) error {
	m, delay := c.dispatch.Message, policy.delay(int(c.dispatch.Redeliveries)).Milliseconds()
	header := headerIn(m, c.dispatch.Destination)
	header.Redeliveries = c.dispatch.Redeliveries + 1
	again, err := m.Revise(header, m.Properties().Without(schedule.IDProperty).With("redeliveryDelay", delay))
	if err != nil {
		return err
	}
	job := schedule.Job{ID: ch.broker.nextID().String(), Due: ch.turn.Now() + delay}
	if c.backlog.durable {
		job.Backlog = uint64(c.backlog.id)
	}
	return ch.schedule(again, again.Properties(), job, message.ID{})
}

// delay returns how long a message waits after so many earlier redeliveries.
func (p *RedeliveryPolicy) delay(earlier int) time.Duration {
	if earlier == 0 {
		return p.InitialDelay
	}
	delay := float64(p.Delay)
	if p.BackOff && p.Multiplier > 1 {
		const century = 100 * 365 * 24 * time.Hour
		ceiling := max(cmp.Or(p.MaxDelay, century), p.Delay)
		delay = min(float64(cmp.Or(p.InitialDelay, p.Delay))*math.Pow(p.Multiplier, float64(earlier)), float64(ceiling))
	}
	if p.AvoidCollisions {
		delay *= 1 + float64(p.SpreadPercent)/100*(2*rand.Float64()-1)
	}
	return time.Duration(delay)
}
