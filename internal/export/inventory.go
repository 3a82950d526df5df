package export

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/kahadb"
)

// sharedClientID is given to a subscription that has none. ActiveMQ would not start without one.
const sharedClientID = "godwit.shared"

// inventory is what the store holds, in ActiveMQ's terms.
type inventory struct {
	backlogs map[store.BacklogID]*backlog
	// subscriptions are in the order of their making, and subscriptionKeys has their keys in KahaDB.
	subscriptions    []*backlog
	subscriptionKeys map[string]bool
	destinations     map[destination.Name]*outgoing
	queues           destination.Tree[destination.Name]
	branches         []*branch
	// preparedAcks has the branch that has consumed a message, by the backlog and the sequence number.
	preparedAcks map[store.Ref]*branch
	jobs         *store.Keys
	// The messages with these sequence numbers join a backlog from elsewhere: notes from sessions, and delayed from jobs.
	notes, delayed store.Keys
	// virtualNotes are those of the notes whose session subscribes through virtual topics.
	virtualNotes store.Keys
}

// backlog is a queue or a durable subscription.
type backlog struct {
	id store.BacklogID
	// keys are sequence numbers in a subscription, since a message may have different ranks in two of them.
	keys *store.Keys
	// heldBy has the MQTT sessions that it belongs to.
	heldBy []store.BacklogID
	// members has the queue, or the names and patterns of the subscription's topics.
	members []destination.Name
	written int64

	// redeliveries are only a queue's. ActiveMQ has one count for all subscriptions of a message.
	redeliveries queue.Counts

	// The rest is only a subscription's.
	subscription   *catalog.Subscription
	clientID, name string
	selector       *selector.Selector
	// exact is set if it names one topic. The messages of any other say which topic they are from.
	exact, outOfOrder bool
}

// outgoing is one of ActiveMQ's destinations.
type outgoing struct {
	name destination.Name
	// backlogs has the queue, or the topic's subscriptions.
	backlogs []*backlog
	// inFlight has the messages that MQTT clients have not acknowledged. They precede those of keys.
	inFlight, keys store.Keys
	// suspects has the hashes of the ids that may occur twice.
	suspects map[uint64]bool
}

func (o *outgoing) size() uint64 { return o.inFlight.GetCardinality() + o.keys.GetCardinality() }

func (in *inventory) ensure(name destination.Name) *outgoing {
	if in.destinations[name] == nil {
		name = name.Clone()
		in.destinations[name] = &outgoing{name: name}
		if !name.Kind.IsTopic() {
			in.queues.Add(name, name)
		}
	}
	return in.destinations[name]
}

func (in *inventory) sortedDestinations() []*outgoing {
	return slices.SortedFunc(maps.Values(in.destinations), func(a, b *outgoing) int {
		return cmp.Or(cmp.Compare(a.name.Kind, b.name.Kind), cmp.Compare(a.name.Path, b.name.Path))
	})
}

func (e *exporter) takeInventory() error {
	e.inventory = inventory{
		backlogs: map[store.BacklogID]*backlog{}, subscriptionKeys: map[string]bool{}, destinations: map[destination.Name]*outgoing{},
		preparedAcks: map[store.Ref]*branch{}, jobs: new(store.Keys),
	}
	held := e.from.Contents().Backlogs
	sessions := map[store.BacklogID]*store.Keys{}
	for _, id := range slices.Sorted(maps.Keys(held)) {
		definition, err := catalog.Decode(held[id].Definition)
		if err != nil {
			return fmt.Errorf("no broker could start on the store, since it cannot read the definition %.60q: %w", held[id].Definition, err)
		}
		if consumed := catalog.ConsumedPart(definition); consumed != nil && consumed.Held &&
			!slices.ContainsFunc(consumed.Holders, func(holder store.BacklogID) bool { return held[holder].Keys != nil }) {
			continue // Its sessions have ended, so a start would delete it.
		}
		switch keys := held[id].Keys; d := definition.(type) {
		case *catalog.Queue:
			err = e.addQueue(id, d, keys)
		case *catalog.Subscription:
			err = e.addSubscription(id, d, keys)
		case *catalog.Branch:
			e.addBranch(d, keys)
		case *catalog.Session:
			sessions[id] = keys
		case *catalog.Scheduler:
			e.jobs.Or(keys)
		case *catalog.History:
			if name := d.Destination(); !name.IsZero() && !keys.IsEmpty() {
				e.remark("Left out: past messages (%d) in the history of %s, which ActiveMQ does not keep.", keys.GetCardinality(), name)
			}
		case *catalog.Import:
			if len(d.Fingerprints) == 0 {
				err = errors.New("it did not finish, so ActiveMQ's own data is still what counts")
			}
		default:
			if !keys.IsEmpty() {
				e.remark("Left out: %s messages (%d), which ActiveMQ does not store.", definition.Kind(), keys.GetCardinality())
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", catalog.Describe(held[id].Definition), err)
		}
	}
	for _, step := range []func() error{func() error { return e.addSessions(sessions) }, e.addDelayed, e.routePreparedSends, e.addTopics} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (e *exporter) addQueue(id store.BacklogID, d *catalog.Queue, keys *store.Keys) error {
	name := d.Destination()
	redeliveries, err := queue.DecodeCounts(d.Redeliveries)
	e.backlogs[id] = &backlog{id: id, keys: keys, heldBy: d.Holders, members: []destination.Name{name}, redeliveries: redeliveries}
	o := e.ensure(name)
	o.backlogs = append(o.backlogs, e.backlogs[id])
	o.keys.Or(keys)
	if d.Paused {
		e.remark("The queue %q is paused, and ActiveMQ will dispatch from it.", name.Path)
	}
	return err
}

func (e *exporter) addSubscription(id store.BacklogID, d *catalog.Subscription, keys *store.Keys) (err error) {
	s := &backlog{id: id, keys: store.SequencesOf(keys), heldBy: d.Holders, subscription: d, clientID: string(d.ClientID), name: string(d.Name)}
	if s.members, err = d.Destination().Members(); err != nil {
		return err
	}
	if s.selector, err = selector.Parse(string(d.Selector)); err != nil {
		return err
	}
	s.exact = !d.Destination().IsComposite() && !d.Destination().IsPattern()
	switch {
	case !slices.ContainsFunc(s.members, func(name destination.Name) bool { return !name.IsAdvisory() }):
		e.remark("Left out: %s. ActiveMQ has no durable subscriptions to advisories.", s)
		return nil
	case d.Matching.Retired && keys.IsEmpty():
		return nil
	case d.Matching.Retired:
		e.remark("The client has unsubscribed from %s, but is still owed its messages. It has to unsubscribe again.", s)
	}
	// KahaDB's key does not tell "a:b" and "c" from "a" and "b:c".
	s.clientID = cmp.Or(s.clientID, sharedClientID)
	for e.subscriptionKeys[s.key()] {
		s.name += "_"
	}
	if s.clientID != string(d.ClientID) || s.name != string(d.Name) {
		e.remark("ActiveMQ has the subscription %q of client %q as %q of client %q.", d.Name, d.ClientID, s.name, s.clientID)
	}
	e.subscriptionKeys[s.key()], e.backlogs[id] = true, s
	e.subscriptions = append(e.subscriptions, s)
	return nil
}

func (s *backlog) key() string { return kahadb.SubscriptionKey(s.clientID, s.name) }

// String names a subscription.
func (s *backlog) String() string {
	return fmt.Sprintf("topic %q, subscription %q of client %q", s.subscription.Topics, s.name, s.clientID)
}

func (s *backlog) matches(topic destination.Name) bool {
	return slices.ContainsFunc(s.members, func(member destination.Name) bool { return member.Matches(topic) })
}

// addTopics puts each subscription under its topics. ActiveMQ stores a wildcard subscription under each topic that it
// matches, and with each of those its messages from that topic.
func (e *exporter) addTopics() error {
	var wide []*backlog
	var wideKeys store.Keys
	for _, s := range e.subscriptions {
		if !s.exact {
			wide = append(wide, s)
			wideKeys.Or(s.keys)
		}
	}
	e.begin("Sorting", wideKeys.GetCardinality())
	err := e.read(&wideKeys, func(key store.Key, m *message.Message) error {
		e.ensure(topicOf(m)).keys.Add(key)
		return nil
	})
	for _, s := range e.subscriptions {
		for _, member := range s.members {
			if !member.IsPattern() {
				e.ensure(member)
			}
		}
	}
	topics := slices.DeleteFunc(e.sortedDestinations(), func(o *outgoing) bool { return !o.name.Kind.IsTopic() })
	for _, s := range wide {
		if !slices.ContainsFunc(topics, func(o *outgoing) bool { return s.matches(o.name) }) {
			topics = append(topics, e.ensure(exampleOf(s.members[0])))
		}
	}
	for _, o := range topics {
		for _, s := range wide {
			if s.matches(o.name) || s.keys.Intersects(&o.keys) {
				o.backlogs = append(o.backlogs, s)
			}
		}
	}
	for _, s := range e.subscriptions {
		if s.exact {
			o := e.ensure(s.members[0])
			o.backlogs = append(o.backlogs, s)
			o.keys.Or(s.keys)
		}
	}
	for _, o := range topics {
		o.inFlight.Or(&e.notes)
		o.inFlight.And(&o.keys)
		o.keys.AndNot(&o.inFlight)
	}
	return err
}

func topicOf(m *message.Message) destination.Name {
	return destination.Name{Kind: destination.Topic, Path: m.Destination.Path}
}

// exampleOf returns a topic that a pattern matches, for a subscription that ActiveMQ could store under no other.
func exampleOf(pattern destination.Name) destination.Name {
	elements := strings.Split(pattern.Path, ".")
	for i, element := range elements {
		if (destination.Name{Path: element}).IsPattern() {
			elements[i] = "_"
		}
	}
	return destination.Name{Kind: destination.Topic, Path: strings.Join(elements, ".")}
}
