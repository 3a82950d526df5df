// Package migrate writes what another broker held into a store, in the form that the core restores.
package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/core/session"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/store"
)

// ErrUnimportable is the cause of an error about one thing that an Importer was given. The import can go on without it.
var ErrUnimportable = errors.New("Godwit cannot use it") //nolint:staticcheck // It starts with a name.

// SubscriptionName names a durable subscription. The zero value stands for the consumers of a queue.
type SubscriptionName struct{ ClientID, Name string }

// Subscription is a durable subscription of ActiveMQ's.
type Subscription struct {
	SubscriptionName
	// Topics may be a pattern or a composite.
	Topics   destination.Name
	Selector string
	// NoLocal is nil if ActiveMQ has not stored it.
	NoLocal *bool
}

// Holding ties an imported queue or subscription to the session of a client id, which lingers for ever.
type Holding struct {
	ClientID string
	// Note is added to the session's notes.
	Note     []byte
	Matching info.Matching
}

// Unconsumed says that a message is still to be consumed by a subscription, or from its queue.
type Unconsumed struct {
	To SubscriptionName
	// AckedBy, unless it is zero, is the prepared branch that has consumed it.
	AckedBy info.Transaction
}

// Count is the number of messages that a queue, subscription, prepared branch or the scheduler has been given.
type Count struct {
	Name     string
	Messages int64
}

// Importer writes what another broker held into a store. Nothing of it counts until Finish has returned: the core
// refuses the store before that, and another Importer starts again. It is for one goroutine.
type Importer struct {
	target *Target
	rules  *policy.Rules
	format message.Format
	// record is the backlog that gets the fingerprints.
	record store.BacklogID

	all           []*imported
	queues        map[destination.Name]*imported
	subscriptions map[SubscriptionName]*imported
	sessions      map[string]*imported
	branches      map[info.Transaction]*imported
	scheduler     *imported
	// duplicates has the ids of the messages. They reach the store's duplicate index last, and apart from the messages: copies in
	// several destinations share an id, and an import that starts again brings the same ids again.
	duplicates store.DuplicateIndex
}

// imported is a backlog that is being imported.
type imported struct {
	id         store.BacklogID
	definition catalog.Definition
	policy     *policy.Policy
	Count
	selector *selector.Selector
	// sends are those of a prepared branch, which are stored once all are known.
	sends []preparedSend
}

type preparedSend struct {
	message *message.Message
	in      destination.Name
}

// NewImporter deletes all that the store holds. The broker's own messages are written in format.
func NewImporter(target *Target, settings policy.Settings, format message.Format) (*Importer, error) {
	r, err := policy.NewRules(settings)
	if err != nil {
		return nil, err
	}
	im := &Importer{
		target: target, rules: r, format: format,
		queues: map[destination.Name]*imported{}, subscriptions: map[SubscriptionName]*imported{},
		sessions: map[string]*imported{}, branches: map[info.Transaction]*imported{},
	}
	target.batch.Drops = slices.Collect(maps.Keys(target.contents.Backlogs))
	im.record = target.define(new(catalog.Import))
	return im, target.flush()
}

func (im *Importer) add(name string, definition catalog.Definition, p *policy.Policy) *imported {
	bl := &imported{id: im.target.define(definition), definition: definition, policy: p, Count: Count{Name: name}}
	im.all = append(im.all, bl)
	return bl
}

// Queue makes a queue, unless it has been made. held may be nil.
func (im *Importer) Queue(path string, held *Holding) error {
	name := destination.Name{Kind: destination.Queue, Path: path}
	if im.queues[name] != nil {
		return nil
	}
	if _, err := name.Members(); err != nil {
		return fmt.Errorf("%w: %w", ErrUnimportable, err)
	}
	im.queues[name] = im.add(name.String(), &catalog.Queue{Name: []byte(path)}, im.rules.Policy(name))
	return im.hold(im.queues[name], held)
}

// Subscription makes a durable subscription, unless it has been made: ActiveMQ lists it under each of its topics.
// held may be nil.
func (im *Importer) Subscription(s Subscription, held *Holding) error {
	if im.subscriptions[s.SubscriptionName] != nil {
		return nil
	}
	members, err := s.Topics.Readable()
	filter, invalid := selector.Parse(s.Selector)
	if err = cmp.Or(err, invalid); err != nil {
		return fmt.Errorf("%w: %w", ErrUnimportable, err)
	}
	if s.Topics.Kind != destination.Topic || s.Name == "" {
		return fmt.Errorf("%w: a durable subscription needs a name and a topic", ErrUnimportable)
	}
	described := &catalog.Subscription{
		Topics: []byte(s.Topics.Path), ClientID: []byte(s.ClientID), Name: []byte(s.Name),
		Selector: []byte(filter.String()), NoLocal: s.NoLocal != nil && *s.NoLocal, NoLocalUnknown: s.NoLocal == nil,
	}
	// A wildcard subscription collects with its maker's rights, and ActiveMQ has not noted who that was.
	// It gets the rights of those who could have made it.
	if roster, ok := im.rules.Security.Authorizer.(security.Roster); ok && (len(members) > 1 || members[0].IsWildcard()) {
		for _, name := range members {
			readers := roster.Readers(name)
			described.Groups = append(described.Groups, readers.Groups...)
			if len(readers.Groups) == 0 && len(readers.Users) > 0 {
				described.User = readers.Users[0]
			}
		}
	}
	if held != nil {
		described.Matching = catalog.Matching(held.Matching)
	}
	bl := im.add(fmt.Sprintf("%s, subscription %q of client %q", s.Topics, s.Name, s.ClientID), described, im.rules.Policy(members[0]))
	bl.selector, im.subscriptions[s.SubscriptionName] = filter, bl
	return im.hold(bl, held)
}

func (im *Importer) hold(bl *imported, held *Holding) error {
	if held == nil {
		return nil
	}
	holder := im.sessions[held.ClientID]
	if holder == nil {
		state := catalog.SessionState{Linger: queue.Forever, OfflineSince: time.Now().UnixMilli()}
		holder = im.add("", &catalog.Session{ClientID: []byte(held.ClientID), State: state}, nil)
		im.sessions[held.ClientID] = holder
	}
	consumed := catalog.ConsumedPart(bl.definition)
	consumed.Held, consumed.Holders = true, []store.BacklogID{holder.id}
	content := session.NoteContent(held.Note)
	content.ID.Producer.Connection = "ID:import"
	note, err := im.format.Compose(content)
	if err != nil {
		return err
	}
	return im.store(holder, note)
}

func (im *Importer) store(bl *imported, m *message.Message) error {
	bl.Messages++
	im.target.add(m, []store.Target{{Backlog: bl.id}})
	return im.target.flushIfFull()
}

// Message adds the next message of a queue or topic. The queue, or the subscriptions, must have been made.
// ActiveMQ may apply a subscription's selector only as it dispatches, so that is applied here.
func (im *Importer) Message(m *message.Message, in destination.Name, unconsumed []Unconsumed) (err error) {
	if m, err = im.asRouted(m, in); err != nil {
		return fmt.Errorf("%w: %w", ErrUnimportable, err)
	}
	var targets []store.Target
	for _, each := range unconsumed {
		bl := im.queues[in]
		if in.Kind.IsTopic() {
			bl = im.subscriptions[each.To]
		}
		if bl == nil {
			err = fmt.Errorf("%w: its queue or subscription was not imported", ErrUnimportable)
			continue
		}
		if !bl.selector.Matches(selector.Candidate{Message: m, Destination: in}) {
			continue
		}
		bl.Messages++
		if m.Expiration > 0 {
			catalog.ConsumedPart(bl.definition).MayExpire = true
		}
		rank := bl.policy.Rank(m)
		targets = append(targets, store.Target{Backlog: bl.id, Rank: rank})
		if !each.AckedBy.IsZero() {
			branch, _ := im.branch(each.AckedBy).definition.(*catalog.Branch)
			branch.Acks = append(branch.Acks, [2]uint64{uint64(bl.id), store.KeyOf(rank, im.target.nextSequence())})
		}
	}
	im.duplicates.Add(store.OriginOf(m.ID))
	if len(targets) > 0 {
		im.target.add(m, targets)
	}
	return cmp.Or(im.target.flushIfFull(), err)
}

// asRouted returns a message as Godwit's routing would have stored it. The copy in a subscription names its topic.
// That in a session's queue still names the virtual topic, where ActiveMQ has written the queue.
func (im *Importer) asRouted(m *message.Message, in destination.Name) (*message.Message, error) {
	switch bl := im.queues[in]; {
	case in.Kind.IsTopic():
		return m.Redirect(in)
	case bl != nil && catalog.ConsumedPart(bl.definition).Held && m.OriginalDestination.Kind == destination.Topic:
		header := m.Header
		header.Destination, header.OriginalDestination = m.OriginalDestination, destination.Name{}
		return m.Revise(header, m.Properties())
	}
	return m, nil
}

// Branch makes a prepared branch, unless it has been made.
func (im *Importer) Branch(id info.Transaction) { im.branch(id) }

func (im *Importer) branch(id info.Transaction) *imported {
	if im.branches[id] == nil {
		im.branches[id] = im.add("prepared transaction "+id.String(), catalog.NewBranch(id, ""), nil)
	}
	return im.branches[id]
}

// PreparedSend adds the next message that a prepared branch has put in a queue or topic.
func (im *Importer) PreparedSend(id info.Transaction, m *message.Message, in destination.Name) {
	branch := im.branch(id)
	branch.sends = append(branch.sends, preparedSend{m, in})
}

// storeSends leaves out the copies that routing will make again: ActiveMQ routes before the prepare, Godwit at the commit.
func (im *Importer) storeSends(branch *imported) (err error) {
	type place struct {
		id message.ID
		in destination.Name
	}
	present := map[place]bool{}
	for _, send := range branch.sends {
		present[place{send.message.ID, send.in}] = true
	}
	for _, send := range branch.sends {
		m := send.message
		if sentTo := cmp.Or(m.OriginalDestination, m.Destination); sentTo != send.in && present[place{m.ID, sentTo}] && !im.rules.Router.Plain(sentTo) {
			continue
		}
		if m, err = m.Redirect(send.in); err != nil {
			return err
		}
		if err := im.store(branch, m); err != nil {
			return err
		}
	}
	return nil
}

// Job adds a scheduled message, whose properties still say how it was scheduled. They decide whether it is Recurring.
func (im *Importer) Job(m *message.Message, job schedule.Job) error {
	if _, err := schedule.Parse(m, time.Now().UnixMilli(), math.MaxInt64); err != nil && job.Cron != "" {
		return fmt.Errorf("%w: %w", ErrUnimportable, err)
	}
	repeats, _ := schedule.Number(m, schedule.RepeatProperty) // ActiveMQ has checked it.
	job.Recurring = repeats != 0 || job.Repeats != 0 || m.Property(schedule.CronProperty).String != ""
	stored, err := m.Revise(m.Header, job.Attach(m.Properties()))
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnimportable, err)
	}
	im.duplicates.Add(store.OriginOf(m.ID))
	if im.scheduler == nil {
		im.scheduler = im.add("scheduled jobs", new(catalog.Scheduler), nil)
	}
	return im.store(im.scheduler, stored)
}

// Finish makes the import count. The store keeps the fingerprints, at least one, for Target.Imported.
func (im *Importer) Finish(fingerprints []string) (counts []Count, err error) {
	for _, bl := range im.all {
		if err := im.storeSends(bl); err != nil {
			return nil, err
		}
		im.target.batch.Defines = append(im.target.batch.Defines, catalog.Encode(bl.id, bl.definition))
		if err := im.target.flushIfFull(); err != nil {
			return nil, err
		}
		if bl.Name != "" {
			counts = append(counts, bl.Count)
		}
	}
	if err := im.target.remember(&im.duplicates); err != nil {
		return nil, err
	}
	slices.SortFunc(counts, func(a, b Count) int { return cmp.Compare(a.Name, b.Name) })
	return counts, im.target.finish(catalog.Encode(im.record, &catalog.Import{Fingerprints: fingerprints}))
}
