package broker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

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

// ImportedSubscription is a durable subscription of ActiveMQ's.
type ImportedSubscription struct {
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

// Debt says that a message is still to be consumed by a subscription, or from its queue.
type Debt struct {
	To SubscriptionName
	// AckedBy, unless it is zero, is the prepared branch that has consumed it.
	AckedBy info.Transaction
}

// ImportCount is the number of messages that a queue, subscription, prepared branch or the scheduler has been given.
type ImportCount struct {
	Name     string
	Messages int64
}

// Importer writes what another broker held into a store, in the form that New reads. Nothing of it counts until Finish
// has returned: New refuses the store before that, and another Importer starts again. It is for one goroutine.
type Importer struct {
	filling *Filling
	rules   *rules
	format  message.Format
	// record is the backlog that gets the fingerprints.
	record store.BacklogID

	all           []*imported
	queues        map[destination.Name]*imported
	subscriptions map[SubscriptionName]*imported
	sessions      map[string]*imported
	branches      map[info.Transaction]*imported
	scheduler     *imported
	// audit has the ids of the messages. They reach the store's audit last, and apart from the messages: copies in
	// several destinations share an id, and an import that starts again brings the same ids again.
	audit store.DuplicateIndex
}

// imported is a backlog that is being imported.
type imported struct {
	backlog
	ImportCount
	selector *selector.Selector
	// sends are those of a prepared branch, which are stored once all are known.
	sends []preparedSend
}

type preparedSend struct {
	message *message.Message
	in      destination.Name
}

// NewImporter deletes all that the store holds. The broker's own messages are written in format.
func NewImporter(filling *Filling, settings Settings, format message.Format) (*Importer, error) {
	r, err := newRules(settings)
	if err != nil {
		return nil, err
	}
	im := &Importer{
		filling: filling, rules: r, format: format,
		queues: map[destination.Name]*imported{}, subscriptions: map[SubscriptionName]*imported{},
		sessions: map[string]*imported{}, branches: map[info.Transaction]*imported{},
	}
	filling.batch.Drops = slices.Collect(maps.Keys(filling.contents.Backlogs))
	im.record = filling.define(definition{Kind: kindImport})
	return im, filling.flush()
}

func (im *Importer) add(name string, described definition, policy *Policy) *imported {
	bl := &imported{ImportCount: ImportCount{Name: name}}
	bl.id, bl.definition = im.filling.define(described), described
	bl.policy.Store(policy)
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
	im.queues[name] = im.add(name.String(), definition{Kind: kindQueue, Name: []byte(path)}, im.rules.policy(name))
	return im.hold(im.queues[name], held)
}

// Subscription makes a durable subscription, unless it has been made: ActiveMQ lists it under each of its topics.
// held may be nil.
func (im *Importer) Subscription(s ImportedSubscription, held *Holding) error {
	if im.subscriptions[s.SubscriptionName] != nil {
		return nil
	}
	members, err := readable(s.Topics)
	filter, invalid := selector.Parse(s.Selector)
	if err = cmp.Or(err, invalid); err != nil {
		return fmt.Errorf("%w: %w", ErrUnimportable, err)
	}
	if s.Topics.Kind != destination.Topic || s.Name == "" {
		return fmt.Errorf("%w: a durable subscription needs a name and a topic", ErrUnimportable)
	}
	described := definition{
		Kind: kindDurable, Name: []byte(s.Topics.Path), ClientID: []byte(s.ClientID), Subscription: []byte(s.Name),
		Selector: []byte(filter.String()), NoLocal: s.NoLocal != nil && *s.NoLocal, NoLocalUnknown: s.NoLocal == nil,
	}
	// A wildcard subscription collects with its maker's rights, and ActiveMQ has not noted who that was.
	// It gets the rights of those who could have made it.
	if roster, ok := im.rules.Security.Authorizer.(security.Roster); ok && (len(members) > 1 || isPattern(members[0])) {
		for _, name := range members {
			readers := roster.Readers(name)
			if described.Groups = append(described.Groups, readers.Groups...); len(readers.Groups) == 0 && len(readers.Users) > 0 {
				described.User = readers.Users[0]
			}
		}
	}
	if held != nil {
		described.Matching = storedMatching(held.Matching)
	}
	bl := im.add(fmt.Sprintf("%s, subscription %q of client %q", s.Topics, s.Name, s.ClientID), described, im.rules.policy(members[0]))
	bl.selector, im.subscriptions[s.SubscriptionName] = filter, bl
	return im.hold(bl, held)
}

func (im *Importer) hold(bl *imported, held *Holding) error {
	if held == nil {
		return nil
	}
	session := im.sessions[held.ClientID]
	if session == nil {
		state := &storedSession{Linger: queue.Forever, OfflineSince: time.Now().UnixMilli()}
		session = im.add("", definition{Kind: kindSession, ClientID: []byte(held.ClientID), Session: state}, nil)
		im.sessions[held.ClientID] = session
	}
	bl.definition.Held, bl.definition.Holders = true, []store.BacklogID{session.id}
	note, err := im.format.Compose(message.Content{
		Header: message.Header{ID: message.ID{Producer: message.ClientID{Connection: "ID:import"}}, Destination: noteDestination},
		Body:   message.Body{Kind: message.BytesBody, Bytes: held.Note},
	})
	if err != nil {
		return err
	}
	return im.addHidden(session, note)
}

func (im *Importer) addHidden(bl *imported, m *message.Message) error {
	bl.Messages++
	im.filling.add(m, []store.Target{{Backlog: bl.id}})
	return im.filling.flushIfFull()
}

// Message adds the next message of a queue or topic. The queue, or the subscriptions, must have been made.
// ActiveMQ may apply a subscription's selector only as it dispatches, so that is applied here.
func (im *Importer) Message(m *message.Message, in destination.Name, debts []Debt) (err error) {
	if m, err = im.asRouted(m, in); err != nil {
		return fmt.Errorf("%w: %w", ErrUnimportable, err)
	}
	var targets []store.Target
	for _, debt := range debts {
		bl := im.queues[in]
		if in.Kind.IsTopic() {
			bl = im.subscriptions[debt.To]
		}
		if bl == nil {
			err = fmt.Errorf("%w: its queue or subscription was not imported", ErrUnimportable)
			continue
		}
		if !bl.selector.Matches(selector.Candidate{Message: m, Destination: in}) {
			continue
		}
		bl.Messages++
		bl.definition.MayExpire = bl.definition.MayExpire || m.Expiration > 0
		if targets = append(targets, store.Target{Backlog: bl.id, Rank: bl.rank(m)}); !debt.AckedBy.IsZero() {
			branch := &im.branch(debt.AckedBy).definition
			branch.Acks = append(branch.Acks, [2]uint64{uint64(bl.id), store.KeyOf(bl.rank(m), im.filling.nextSequence())})
		}
	}
	if im.audit.Add(m.ID); len(targets) > 0 {
		im.filling.add(m, targets)
	}
	return cmp.Or(im.filling.flushIfFull(), err)
}

// asRouted returns a message as Godwit's routing would have stored it. The copy in a subscription names its topic.
// That in a session's queue still names the virtual topic, where ActiveMQ has written the queue.
func (im *Importer) asRouted(m *message.Message, in destination.Name) (*message.Message, error) {
	switch bl := im.queues[in]; {
	case in.Kind.IsTopic() && m.Destination != in:
		return redirect(m, in)
	case bl != nil && bl.definition.Held && m.OriginalDestination.Kind == destination.Topic:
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
		described := definition{Kind: kindBranch, Format: id.Format, Global: []byte(id.Global), Branch: []byte(id.Branch)}
		im.branches[id] = im.add("prepared transaction "+id.String(), described, nil)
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
		if sentTo := cmp.Or(m.OriginalDestination, m.Destination); sentTo != send.in && present[place{m.ID, sentTo}] && !im.rules.router.Plain(sentTo) {
			continue
		}
		if m.Destination != send.in {
			if m, err = redirect(m, send.in); err != nil {
				return err
			}
		}
		if err := im.addHidden(branch, m); err != nil {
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
	if im.audit.Add(m.ID); im.scheduler == nil {
		im.scheduler = im.add("scheduled jobs", definition{Kind: kindScheduler}, nil)
	}
	return im.addHidden(im.scheduler, stored)
}

// Finish makes the import count. The store keeps the fingerprints, at least one, for Filling.Imported.
func (im *Importer) Finish(fingerprints []string) (counts []ImportCount, err error) {
	f := im.filling
	for _, bl := range im.all {
		if err := im.storeSends(bl); err != nil {
			return nil, err
		}
		f.batch.Defines = append(f.batch.Defines, bl.definition.encode(bl.id))
		if err := f.flushIfFull(); err != nil {
			return nil, err
		}
		if bl.Name != "" {
			counts = append(counts, bl.ImportCount)
		}
	}
	if err := f.remember(&im.audit); err != nil {
		return nil, err
	}
	slices.SortFunc(counts, func(a, b ImportCount) int { return cmp.Compare(a.Name, b.Name) })
	return counts, f.finish(definition{Kind: kindImport, Imported: fingerprints}.encode(im.record))
}
