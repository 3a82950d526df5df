package broker

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/schedule"
)

// burialRetry is how long a message waits when it could not be moved, as on a full disk. It stays stored meanwhile.
const burialRetry = 5 * time.Second

var errDiskBehind = errors.New("too much is waiting to be written")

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
	retry := func(_ *queue.Turn, err error) {
		if err != nil {
			b.buryLater(d, why, err)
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
		return build(ch)
	}))
}

// unburied has the messages that wait for another attempt. There may be as many as the store holds, so they share one
// timer and one line in the log, and their bodies are not kept.
type unburied struct {
	mu     sync.Mutex // guards deaths
	deaths []pendingDeath
}

type pendingDeath struct {
	death
	delivery *queue.Delivery
}

func (b *Broker) buryLater(d *queue.Delivery, why death, cause error) {
	d.Shed()
	u := &b.unburied
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.deaths = append(u.deaths, pendingDeath{why, d}); len(u.deaths) == 1 {
		b.log.Warn("cannot dead-letter messages yet", "destination", backlogOf(d).describe(), "error", cause)
		b.after(burialRetry, b.retryBurials)
	}
}

func (b *Broker) retryBurials(t *queue.Turn) {
	u := &b.unburied
	u.mu.Lock()
	deaths := u.deaths
	u.deaths = nil
	u.mu.Unlock()
	for _, pending := range deaths {
		if b.await(t, b.unwritten, nil); b.isStopping() {
			return
		}
		b.bury(t, pending.delivery, pending.death)
	}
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
	if to.IsZero() || to == c.where || isAdvisory(c.where) {
		return nil
	}
	if plugin := r.Plugins.DiscardDead; plugin.drops(c.where) {
		if n := b.droppedByPlugin.Add(1); plugin.ReportEvery > 0 && n%plugin.ReportEvery == 0 {
			b.log.Info("the discarding plugin has dropped dead letters", "count", n)
		}
		return nil
	}
	return func(ch *change) error { return ch.deadLetter(c, to) }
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
	if strategy.Individual == nil {
		return strategy.Shared
	}
	naming, path := strategy.Individual.Queues, c.where.Path
	if c.where.Kind.IsTopic() {
		naming = strategy.Individual.Topics
	}
	if s := c.backlog.subscriber; strategy.Individual.PerSubscriber && s != nil && s.durable() {
		path += "." + s.key.clientID + ":" + s.key.name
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
