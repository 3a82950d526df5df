package queue

import (
	"strings"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
)

// A group is idle if none of its messages is in flight or waits for its owner. A queue forgets its idle groups when it has
// idleGroupLimit groups, or only assuredGroups while their account is full. A forgotten group may go to another
// consumer, but its messages stay in order.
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

// groupOwnership has the groups that a subscription owns.
type groupOwnership struct {
	owned map[string]*group
	// parked has the messages of those groups that came up while the owner was full. They are taken out of its view, so
	// that the other consumers of that view can go on.
	parked *view
	// withheld has the messages of those groups that consumers with another filter had to skip. They are offered to all
	// again when a group is freed.
	withheld rareKeys
}

func (q *Queue) hasGroup(e *Entry) bool { return e.Message.GroupID != "" && !q.options.Subscription }

// groupOf returns the group of a message, if it has one that has an owner.
func (q *Queue) groupOf(e *Entry) *group {
	if !q.hasGroup(e) {
		return nil
	}
	return q.groups[groupKey(e.Message.GroupID)]
}

// spreadsGroup reports whether a message, whose group has no owner, goes to the consumer that has the fewest groups.
func (q *Queue) spreadsGroup(e *Entry) bool {
	return q.hasGroup(e) && q.exclusive == nil && !q.policy.StrictOrder
}

// firstForGroup returns who gets a new group, of the view's consumers that have credit and one more. Within a priority that
// is the one with the fewest groups, so a consumer that has just joined catches up.
func (v *view) firstForGroup(first *subscription) *subscription {
	for _, s := range v.withCredit {
		if s.priority == first.priority && len(s.owned) != len(first.owned) {
			if len(s.owned) < len(first.owned) {
				first = s
			}
		} else if s.Before(first) {
			first = s
		}
	}
	return first
}

// takesGroupNow reports whether a message of one of its groups may go to the subscription without being parked.
func (s *subscription) takesGroupNow() bool {
	return s.hasCredit() && (s.parked == nil || s.parked.candidates.isEmpty())
}

// skipForOwner lets view v go past a message that has to wait for its group's owner.
func (q *Queue) skipForOwner(key store.Key, g *group, v *view) {
	s := g.owner
	if s.view != v {
		s.withheld.edit().Add(key)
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
		q.ownBacklog()
		q.forgetIdleGroups()
		g = &group{owner: s}
		id = strings.Clone(id)
		put(&q.groups, id, g)
		put(&s.owned, id, g)
		q.accounts().Groups.Add(groupBytes)
	}
	g.last = d
	g.reopened = m.GroupSequence < 0 // A negative JMSXGroupSeq closes the group.
	if g.reopened && g.parked == 0 {
		q.forgetGroup(id, g)
		if q.releaseWithheld(s) {
			t.Defer(q.lockAndDispatchAll)
		}
	}
}

func (q *Queue) lockAndDispatchAll(t *Turn) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.dispatchAll(t)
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
		if g.parked == 0 && g.owner.withheld.isEmpty() && g.last.settled() {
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
	s.owned = nil
	if s.parked != nil {
		s.withheld.edit().Or(s.parked.candidates.all())
		s.parked.candidates = candidates{}
	}
	return q.releaseWithheld(s)
}

func (q *Queue) releaseWithheld(s *subscription) bool {
	if s.withheld.isEmpty() {
		return false
	}
	s.withheld.edit().And(&q.ready)
	q.offerAgain(s.withheld.all())
	s.withheld = rareKeys{}
	return true
}
