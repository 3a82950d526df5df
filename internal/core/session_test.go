package core

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/session"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
)

func (c *client) openSession(fresh bool, terms session.Terms) (*session.Session, session.Resumption) {
	c.rig.tb.Helper()
	s, was, err := c.rig.Sessions.Open(&c.turn, c.Connection.Connection, fresh, terms)
	c.session = s
	must(c.rig.tb, err)
	must(c.rig.tb, c.AwaitSync(&c.turn))
	c.rest()
	return s, was
}

// pass lets time go by, and waits until the broker has done all that it can.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func durableOn(topic, name string) info.Consumer {
	return info.Consumer{Destination: named("topic://" + topic), Subscription: name, Prefetch: 10}
}

func TestAWillIsSentOnceWhenItsDelayOrItsSessionEnds(t *testing.T) {
	for name, each := range map[string]struct {
		linger, delay time.Duration
		withdrawn     bool
		soon, later   int64
	}{
		"at once":          {soon: 1, later: 1},
		"while it lingers": {linger: queue.Forever, soon: 1, later: 1},
		"after its delay":  {linger: queue.Forever, delay: time.Minute, later: 1},
		"with the session": {linger: time.Minute, delay: time.Hour, later: 1},
		"withdrawn":        {linger: time.Minute, withdrawn: true},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, nil, func(t *testing.T, r *rig) {
				c := r.connect("ann")
				s, _ := c.openSession(false, session.Terms{Linger: each.linger, Will: r.message("wills"), WillDelay: each.delay})
				s.Settle(each.linger, !each.withdrawn)
				c.disconnect()
				pass(time.Second)
				same(t, "wills soon", r.size("wills"), each.soon)
				r.restart()
				pass(2 * time.Minute)
				r.restart()
				same(t, "wills later", r.size("wills"), each.later)
			})
		})
	}
}

func TestAClientThatReturnsInTimeResumesItsSessionAndSendsNoWill(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		_, was := c.openSession(false, session.Terms{Linger: time.Hour, Will: r.message("wills"), WillDelay: time.Minute})
		same(t, "at first", was, session.Resumption{})
		c.disconnect()
		c = r.connect("ann")
		_, was = c.openSession(false, session.Terms{Linger: time.Hour})
		same(t, "on return", was, session.Resumption{Present: true})
		pass(2 * time.Minute)
		same(t, "wills", r.size("wills"), 0)
		c.disconnect()
		_, was = r.connect("ann").openSession(true, session.Terms{})
		same(t, "afresh", was, session.Resumption{Replaced: true})
	})
}

func TestWhatASessionHoldsLastsUntilItIsReleasedOrTheSessionEnds(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		s, _ := c.openSession(false, session.Terms{Linger: time.Minute})
		for _, described := range []info.Consumer{durableOn("t", "kept"), {Destination: named("q")}, durableOn("t", "released")} {
			consumer := c.subscribe(described)
			s.Hold(&c.turn, consumer.Consumer)
			consumer.leave()
		}
		s.Release(&c.turn, durableOn("t", "released"))
		c.send(1, "q")
		r.restart()
		same(t, "sessions", len(r.Sessions.WithPrefix("an")), 1)
		same(t, "subscriptions", len(r.Inspect.Subscriptions(named("topic://t"))), 1)
		same(t, "queued", r.size("q"), 1)
		pass(2 * time.Minute)
		same(t, "sessions at the end", len(r.Sessions.WithPrefix("an")), 0)
		same(t, "subscriptions at the end", len(r.Inspect.Subscriptions(destination.Name{})), 0)
		_, err := r.Inspect.Destination(named("q"))
		wantError(t, err, failure.ErrNoDestination)
	})
}

func TestNotesAreStoredWithTheirSendsAndAcknowledgements(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.openSession(false, session.Terms{Linger: queue.Forever})
		consumer := c.consume("q", 1)
		var first, second, third session.Note
		var sent, added, replaced answer
		c.Send(&c.turn, r.message("q"), broker.SendOptions{With: c.session.WithNote(c.Connection.Connection, &first, []byte("sent"))}, sent.done)
		c.session.Amend(&c.turn, c.Connection.Connection, session.Amendment{Add: &second, Data: []byte("added")}, added.done)
		c.rest()
		c.session.Amend(&c.turn, c.Connection.Connection, session.Amendment{Add: &third, Data: []byte("acknowledged"), Remove: &second,
			Consumer: consumer.Consumer, Tag: tagOf(consumer.take()[0])}, replaced.done)
		c.rest()
		must(t, errors.Join(sent.err(), added.err(), replaced.err()))
		r.restart()
		c = r.connect("ann")
		s, _ := c.openSession(false, session.Terms{Linger: queue.Forever})
		var notes []string
		must(t, s.Notes(&c.turn, func(_ *session.Note, data []byte) { notes = append(notes, string(data)) }))
		sameList(t, "notes", notes, "sent", "acknowledged")
		same(t, "queued", r.size("q"), 0)
	})
}
