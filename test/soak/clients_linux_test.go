package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
)

const largestPrefetch, largestBatch = 100, 8

// errDying is how a client ends its session without a goodbye.
var errDying = errors.New("the client dies")

// actor is a client that opens one session after another.
type actor struct {
	*soak
	*rand.Rand
	// stop ends when it is to finish its session.
	stop context.Context
}

// cast runs each role over and over, until the result is called.
func (s *soak) cast(roles ...func(*actor)) (dismiss func()) {
	stop, cancel := context.WithCancel(s.ctx)
	var actors sync.WaitGroup
	for _, role := range roles {
		a := &actor{s, rand.New(rand.NewPCG(s.random.Uint64(), 0)), stop}
		actors.Go(func() {
			for stop.Err() == nil {
				role(a)
			}
		})
	}
	return func() {
		s.t.Helper()
		cancel()
		defer s.remark("the clients' leaving", time.Now())
		defer time.AfterFunc(patience, func() { s.fail(errors.New("a client has had no answer")) }).Stop()
		actors.Wait()
	}
}

func (a *actor) oneIn(n int) bool { return a.IntN(n) == 0 }

// someProtocol returns one that has the abilities.
func (a *actor) someProtocol(needs ability) *protocol {
	for {
		if p := protocols[a.IntN(len(protocols))]; p.can(needs) {
			return p
		}
	}
}

// visit does some work in a session. Only the end of the broker's life, or of the client's, excuses an error.
func (a *actor) visit(s session, work func(l link, life int, cut func()) error) {
	ctx, cut := context.WithCancel(a.ctx)
	defer cut()
	connector := s.protocol.name
	if s.protocol.scheme == "" {
		connector = httpPort
	}
	a.up.RLock()
	s.ctx, s.broker, s.life, s.address = ctx, a.broker, a.life, a.addresses[connector]
	watchdog := time.AfterFunc(patience, func() { a.fail(fmt.Errorf("a login by %s has had no answer", s.protocol.name)) })
	l, err := s.protocol.open(&s)
	watchdog.Stop()
	a.up.RUnlock()
	if a.count(s.protocol, "sessions", 1); err == nil {
		err = work(l, s.life, cut)
	}
	if err != nil && !errors.Is(err, errDying) && ctx.Err() == nil && a.isIn(s.life) {
		a.fail(fmt.Errorf("a client of %s (%q) has failed: %w", s.protocol.name, s.clientID, err))
	}
}

// visitByOpenWire has the test's goroutine do some work, in a session of its own.
func (s *soak) visitByOpenWire(work func(*openWireLink) error) {
	s.t.Helper()
	defer time.AfterFunc(patience, func() { s.fail(errors.New("the test's own client has had no answer")) }).Stop()
	(&actor{s, s.random, s.ctx}).visit(session{protocol: protocols[0]}, func(l link, _ int, _ func()) error {
		return errors.Join(work(l.(*openWireLink)), l.leave())
	})
	s.must(nil)
}

// produce sends the batches whose sizes it is handed. Some of its sessions are cut at any moment.
func (a *actor) produce() {
	p := a.someProtocol(0)
	a.visit(session{protocol: p}, func(l link, life int, cut func()) error {
		for range 1 << a.IntN(6) {
			select {
			case size := <-a.batches:
				if a.oneIn(50) {
					time.AfterFunc(time.Duration(a.IntN(2000))*time.Microsecond, cut)
				}
				if err := a.sendBatch(p, l, life, size); err != nil {
					return err
				}
			case <-a.stop.Done():
			}
		}
		return l.leave()
	})
}

func (a *actor) someStream(p *protocol) *stream {
	for {
		if s := a.streams[a.IntN(len(a.streams))]; a.IntN(10) < s.share && (p.can(useQueues) || s.to.Kind.IsTopic()) {
			return s
		}
	}
}

func (a *actor) sendBatch(p *protocol, l link, life, size int) error {
	s := a.someStream(p)
	switch {
	case p.can(transact) && a.oneIn(3):
		return a.sendInTransaction(p, l, s, a.ledger.issue(s, size, life, true))
	case a.oneIn(3):
		// Only so is it known which message a refusal is of.
		for range size {
			if err := a.sendAtOnce(p, l, s, a.ledger.issue(s, 1, life, false)); err != nil {
				return err
			}
		}
		return nil
	}
	return a.sendAtOnce(p, l, s, a.ledger.issue(s, size, life, false))
}

func (a *actor) sendAtOnce(p *protocol, l link, s *stream, parcels []parcel) error {
	return a.noteAnswer(p, s, parcels, len(parcels) == 1, l.send(parcels))
}

func (a *actor) sendInTransaction(p *protocol, l link, s *stream, parcels []parcel) error {
	b, err := a.begin(p, l, true)
	switch err = errors.Join(err, l.send(parcels)); {
	case err != nil:
		return err
	case a.oneIn(20):
		return errDying
	case a.oneIn(5):
		return l.(transactor).end(false)
	case b != nil:
		// A prepared branch is a promise, so its messages are owed even if the commit gets no answer.
		err = a.commitInTwoPhases(p, l, b, func() { a.ledger.decide(parcels, stored) })
		if err != nil && b.prepared {
			return err
		}
	default:
		a.ledger.decide(parcels, undecided)
		err = l.(transactor).end(true)
	}
	return a.noteAnswer(p, s, parcels, true, err)
}

// noteAnswer takes the broker's answer to a send. A rightful refusal ends the session. If it is of all the messages, none may arrive.
func (a *actor) noteAnswer(p *protocol, s *stream, parcels []parcel, isOfAll bool, answer error) error {
	if answer == nil {
		a.ledger.decide(parcels, stored)
		a.count(p, "sent", len(parcels))
		return nil
	}
	reason := a.refusal(s, answer)
	if reason == "" {
		return answer
	}
	if a.count(p, reason, 1); isOfAll {
		if err := a.ledger.refuse(parcels); err != nil {
			a.fail(fmt.Errorf("by %s: %w", p.name, err))
		}
	}
	return errDying
}

// converse sends to a temporary queue, reads some of that back, and leaves the rest to go with the queue.
func (a *actor) converse() {
	p := a.someProtocol(useTemporaries)
	a.visit(session{protocol: p}, func(l link, life int, _ func()) error {
		if err := l.subscribe(temporary, 2); err != nil {
			return err
		}
		parcels := a.ledger.issue(&stream{to: temporary, volatile: a.oneIn(2)}, 1+a.IntN(largestBatch), life, false)
		if err := l.send(parcels); err != nil {
			return err
		}
		for _, sent := range parcels[:1+a.IntN(len(parcels))] {
			d, err := l.receive(a.ctx)
			if err != nil {
				return err
			}
			if !slices.Equal(d.body, sent.body) {
				a.fail(fmt.Errorf("%w: a temporary queue gave %s %.60q for message %d", errCorrupt, p.name, d.body, sent.number))
			}
			if err := d.settle(false); err != nil {
				return err
			}
		}
		if a.oneIn(2) {
			return errDying
		}
		return l.leave()
	})
	a.rest(200 * time.Millisecond)
}

// rest sleeps for up to so long.
func (a *actor) rest(most time.Duration) {
	select {
	case <-time.After(time.Duration(a.Int64N(int64(most)))):
	case <-a.stop.Done():
	}
}

// reader is a queue or a subscription, by the name that the ledger knows.
type reader struct {
	name string
	from destination.Name
	// protocol is nil if any will do. With durable, the name is also the client id and the subscription's.
	protocol *protocol
	durable  bool
	// rejects is set if some of its messages are to be dead-lettered.
	rejects bool
	// holdsUpSenders is set if they wait for it at a quota. A transaction that awaited a second message could then wait for ever.
	holdsUpSenders bool
}

// manner is how a consumer behaves in one session.
type manner struct {
	prefetch int
	// quota is how many messages it takes before it leaves or dies, unless that is negative.
	quota                  int
	slow, dies, transacted bool
}

// fickle returns the role of a consumer that comes and goes.
func (r reader) fickle() func(*actor) {
	return func(a *actor) {
		a.consume(r, manner{
			prefetch: []int{1, 10, largestPrefetch}[a.IntN(3)], quota: 1 << a.IntN(9),
			slow: a.oneIn(8), dies: a.oneIn(4), transacted: a.oneIn(3),
		})
		if a.oneIn(4) {
			a.rest(500 * time.Millisecond)
		}
	}
}

// steady returns the role of one that stays, and takes all that it can.
func (r reader) steady() func(*actor) {
	return func(a *actor) { a.consume(r, manner{prefetch: largestPrefetch, quota: -1}) }
}

func (a *actor) consume(r reader, m manner) {
	s := session{protocol: r.protocol, sluggish: m.slow}
	switch {
	case r.durable:
		s.clientID = r.name
	case r.protocol != nil:
	case r.from.Kind.IsTopic():
		s.protocol = a.someProtocol(listen)
	default:
		s.protocol = a.someProtocol(useQueues)
	}
	m.transacted = m.transacted && s.protocol.can(transact)
	a.visit(s, func(l link, life int, _ func()) error {
		if err := l.subscribe(r.from, m.prefetch); err != nil {
			return err
		}
		if r.protocol != nil && !r.durable {
			a.ledger.listen(r.name, life)
		}
		c := consumer{actor: a, reader: r, manner: m, link: l, via: s.protocol, in: life}
		err := c.run()
		if errors.Is(err, context.Canceled) && a.stop.Err() != nil {
			err = nil
		}
		if err == nil {
			err = l.leave()
		}
		if err == nil {
			c.confirm(c.unconfirmed)
		}
		return err
	})
}

// consumer is a session that has subscribed.
type consumer struct {
	*actor
	reader
	manner
	link link
	via  *protocol
	// in is the life.
	in int
	// unconfirmed are the acknowledgements that the goodbye will confirm.
	unconfirmed []receipt
}

func (c *consumer) run() (err error) {
	for err == nil && c.quota != 0 {
		if c.transacted {
			err = c.takeInTransaction()
		} else {
			err = c.takeOne()
		}
	}
	if err == nil && c.dies {
		if _, _, err = c.next(); err == nil {
			err = errDying
		}
	}
	return err
}

func (c *consumer) next() (d delivery, r receipt, err error) {
	if c.quota--; c.slow {
		c.rest(10 * time.Millisecond)
	}
	if d, err = c.link.receive(c.stop); err != nil {
		return d, r, err
	}
	if r, err = c.ledger.receive(c.name, c.in, d.body); err != nil {
		c.fail(fmt.Errorf("by %s: %w", c.via.name, err))
	} else if d.settle == nil {
		c.ledger.settle(r, false)
	}
	c.count(c.via, "received", 1)
	return d, r, err
}

func (c *consumer) takeOne() error {
	d, r, err := c.next()
	if err != nil || d.settle == nil {
		return err
	}
	rejected := c.rejects && c.via.can(reject) && c.oneIn(20)
	if c.ledger.settle(r, rejected); d.confirmable && !rejected {
		c.unconfirmed = append(c.unconfirmed, r)
	}
	return d.settle(rejected)
}

// takeInTransaction ends the session after a rollback, since the messages would stay with it.
func (c *consumer) takeInTransaction() error {
	tx := c.link.(transactor)
	// A passer-by's branch would be read-only, and have no second phase.
	b, err := c.begin(c.via, c.link, c.name != passerBy)
	if err != nil {
		return err
	}
	size := min(1+c.IntN(largestBatch), c.prefetch, c.quota)
	if c.holdsUpSenders {
		size = 1
	}
	var taken []receipt
	for range size {
		d, r, err := c.next()
		if err == nil {
			err = d.settle(false)
		}
		if err != nil {
			return err
		}
		taken = append(taken, r)
	}
	if c.oneIn(20) {
		return errDying
	} else if c.oneIn(20) {
		c.quota, c.dies = 0, false
		return tx.end(false)
	}
	settle := func() {
		for _, r := range taken {
			c.ledger.settle(r, false)
		}
	}
	if b != nil {
		return c.commitInTwoPhases(c.via, c.link, b, func() {
			settle()
			c.confirm(taken)
		})
	}
	settle()
	if err = tx.end(true); err == nil {
		c.confirm(taken)
	}
	return err
}

func (c *consumer) confirm(receipts []receipt) {
	if err := c.ledger.confirm(receipts); err != nil {
		c.fail(fmt.Errorf("by %s: %w", c.via.name, err))
	}
	c.count(c.via, "confirmed", len(receipts))
}
