package queue

import (
	"strings"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
)

// A queue forgets its groups that have no message under way when it has idleGroupLimit of them, or assuredGroups while
// their account is full. Forgetting one costs only its affinity, never its order.
const idleGroupLimit, assuredGroups = 1 << 20, 1024

// group is a message group, all of which goes to one consumer.
type group struct {
	owner *subscription
	// last is the newest delivery of the group, and parked counts its messages in the owner's parked view.
	last   *Delivery
	parked int
	// reopened is set if the group was closed while later messages of it were parked. They stay with the same owner,
	// as freeing the group could let still later ones pass them.
	reopened bool
}

// holdings are the groups that a subscription owns.
type holdings struct {
	owned map[string]*group
	// parked has the messages of those groups that other consumers of its view went past while it was full.
	parked *view
	// withheld has those that other views went past. They are offered again when a group is freed.
	withheld store.Keys
}

func (q *Queue) hasGroup(e *Entry) bool { return e.Message.GroupID != "" && !q.options.Subscription }

// groupOf returns the group of a message, if it has one that has an owner.
func (q *Queue) groupOf(e *Entry) *group {
	if !q.hasGroup(e) {
		return nil
	}
	return q.groups[groupKey(e.Message.GroupID)]
}

// takesGroupNow reports whether a message of one of its groups may go to the subscription without being parked.
func (s *subscription) takesGroupNow() bool {
	return s.hasCredit() && (s.parked == nil || s.parked.candidates.isEmpty())
}

// setAside lets view v go past a message that has to wait for its group's owner.
func (q *Queue) setAside(key store.Key, g *group, v *view) {
	s := g.owner
	if s.view != v {
		s.withheld.Add(key)
		return
	}
	if s.parked == nil {
		s.parked = &view{owner: s}
	}
	if s.parked.candidates.add(key) {
		g.parked++
	}
}

// unpark notes that a message of a group waits no more.
func (q *Queue) unpark(key store.Key, groupID string) {
	if g := q.groups[groupKey(groupID)]; g != nil && g.parked > 0 && g.owner.parked.candidates.remove(key) {
		g.parked--
	}
}

// assign records that a message of a group went to s.
func (q *Queue) assign(t *Turn, s *subscription, key store.Key, m *message.Message, d *Delivery) {
	q.unpark(key, m.GroupID)
	id := groupKey(m.GroupID)
	g := q.groups[id]
	if g == nil {
		q.forgetIdleGroups()
		g = &group{owner: s}
		id = strings.Clone(id)
		put(&q.groups, id, g)
		put(&s.owned, id, g)
		q.accounts().Groups.Add(groupBytes)
	}
	if g.last, g.reopened = d, m.GroupSequence < 0; g.reopened && g.parked == 0 {
		q.forgetGroup(id, g)
		if q.releaseWithheld(s) {
			t.Defer(q.pumpLater)
		}
	}
}

func (q *Queue) pumpLater(t *Turn) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pumpAll(t)
}

func (q *Queue) forgetGroup(id string, g *group) {
	delete(q.groups, id)
	delete(g.owner.owned, id)
	q.accounts().Groups.Add(-groupBytes)
}

func (q *Queue) forgetIdleGroups() {
	limit := idleGroupLimit
	if q.accounts().Groups.Full() {
		limit = assuredGroups
	}
	if len(q.groups) < max(q.groupLimit, limit) {
		return
	}
	for id, g := range q.groups {
		if g.parked == 0 && g.owner.withheld.IsEmpty() && g.last.settled() {
			q.forgetGroup(id, g)
		}
	}
	q.groupLimit = 2 * len(q.groups)
}

// releaseGroups frees all groups of s, and reports whether that left messages to dispatch.
func (q *Queue) releaseGroups(s *subscription) bool {
	for id, g := range s.owned {
		q.forgetGroup(id, g)
	}
	if s.owned = nil; s.parked != nil {
		s.withheld.Or(&s.parked.candidates.keys)
		s.parked.candidates = candidates{}
	}
	return q.releaseWithheld(s)
}

func (q *Queue) releaseWithheld(s *subscription) bool {
	if s.withheld.IsEmpty() {
		return false
	}
	s.withheld.And(&q.ready)
	q.offerAgain(&s.withheld)
	s.withheld.Clear()
	return true
}
