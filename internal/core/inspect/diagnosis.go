package inspect

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/flow"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/core/txn"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Diagnosis is all that bears on whether a destination's messages move.
type Diagnosis struct {
	DestinationState
	// Routed is set if a rule takes its messages to other destinations.
	Routed bool
	// Backlogs has a queue's own, or those of a topic's fullest subscriptions that are not empty. Subscribers counts
	// all of a topic's, and Omitted those that are left out although they have messages.
	Backlogs             []BacklogDiagnosis
	Subscribers, Omitted int
	// Blocks are the limits that senders to it wait for, and the one that has lately refused a send.
	Blocks []Block
	// QuotaOwner names the entry whose storeQuota it shares, if there is one.
	QuotaOwner string
	Quota      Usage
	// UncommittedBytes is what open transactions have sent, to any destination.
	UncommittedBytes int64
}

// BacklogDiagnosis is the state of one backlog's dispatch.
type BacklogDiagnosis struct {
	// Subscription is nil for a queue.
	Subscription *SubscriptionState
	queue.Inspection
	// Prepared counts its messages that prepared transactions have acknowledged.
	Prepared int64
	// Obstacle is why the messages that are set aside have not become dead letters. It may be nil if there are none.
	Obstacle error

	backlog *broker.Backlog
}

// Block is a limit that has been reached.
type Block struct {
	// Setting is its name in activemq.xml, and Destination the one that met it.
	Setting string
	// Owner is set for a share. The Usage of a maxSendRate is in messages a second.
	Owner       string
	Destination destination.Name
	Usage
	// Waiting counts the sends and commits that wait for it. It is 0 if they are refused instead.
	Waiting int
}

// Diagnose examines a destination. It reads no message.
func (in *Inspector) Diagnose(name destination.Name) (Diagnosis, error) {
	x := in.newExamination()
	r := in.broker.RLock()
	d, err := r.Existing(name)
	if err != nil {
		r.RUnlock()
		return Diagnosis{}, err
	}
	found := x.survey(r, d)
	r.RUnlock()
	x.inspectBacklogs(&found)
	return found, nil
}

// DiagnoseAll examines the destinations that are wanted, in no order, and tells beforehand how many there are at most.
// It leaves out the backlog of an empty queue, and adds each queue's age, for which it may read the oldest message.
// A Diagnosis is valid until the next is yielded.
func (in *Inspector) DiagnoseAll(wanted func(destination.Name) bool) (count int, _ iter.Seq2[*Diagnosis, Age]) {
	r := in.broker.RLock()
	all := r.Destinations()
	r.RUnlock()
	all = slices.DeleteFunc(all, func(d *broker.Destination) bool { return !wanted(d.Name) })
	return len(all), func(yield func(*Diagnosis, Age) bool) {
		x, pass := in.newExamination(), ages{now: time.Now()}
		var found Diagnosis
		for _, d := range all {
			r := in.broker.RLock()
			found = x.survey(r, d)
			r.RUnlock()
			var age Age
			if d.Backlog != nil {
				age = pass.of(d.Backlog)
			}
			if d.Backlog != nil && found.Size == 0 {
				found.Backlogs = nil
			}
			x.inspectBacklogs(&found)
			if !yield(&found, age) {
				return
			}
		}
	}
}

// examination has what is looked up only once, however many destinations are examined.
type examination struct {
	*Inspector
	branches []txn.BranchState
	// The sends that wait for a limit are listed by the name that they were sent to, and by whose limit it is.
	sentTo  map[destination.Name][]blockedSends
	limitOf map[*quota.Account][]blockedSends
	// subscriptions has those that have been inspected, as one may collect from many topics.
	subscriptions map[*broker.Backlog]queue.Inspection
	// queueBacklog is the Backlogs of the queue that was surveyed last.
	queueBacklog [1]BacklogDiagnosis
}

type blockedSends struct {
	to    destination.Name
	limit *quota.Limit
	count int
}

func (in *Inspector) newExamination() *examination {
	x := &examination{
		Inspector: in, branches: in.transactions.Branches(), subscriptions: map[*broker.Backlog]queue.Inspection{},
		sentTo: map[destination.Name][]blockedSends{}, limitOf: map[*quota.Account][]blockedSends{},
	}
	r := in.broker.RLock()
	defer r.RUnlock()
	for c := range r.Connections() {
		c.Blocked.Each(func(key flow.Key, l *quota.Limit, requests int) {
			sends := blockedSends{key.Destination, l, requests}
			x.sentTo[sends.to] = append(x.sentTo[sends.to], sends)
			x.limitOf[l.Account] = append(x.limitOf[l.Account], sends)
		})
	}
	return x
}

// survey is the part of a diagnosis that needs the registry.
func (x *examination) survey(r *broker.Registry, d *broker.Destination) Diagnosis {
	b := x.broker
	found := Diagnosis{
		DestinationState: x.stateOf(r, d), Routed: !b.Rules().Router.Plain(d.Name), Blocks: x.blocks(d),
		UncommittedBytes: b.Quota.Uncommitted.Used(),
	}
	for _, q := range b.Quota.StoreQuotas() {
		if q.Meter == b.Quota.StoreQuotaOf(b.Rules().Policy(d.Name)) {
			found.QuotaOwner, found.Quota = q.Owner(), Usage{q.Used(), q.Limit()}
		}
	}
	if d.Backlog != nil {
		x.queueBacklog[0] = BacklogDiagnosis{backlog: d.Backlog}
		found.Backlogs = x.queueBacklog[:]
		return found
	}
	found.Subscribers = d.Subscriptions.Len()
	for s := range d.Subscriptions.Keys() {
		if s.Backlog.Queue.Counters.Size.Load() > 0 {
			state := subscriptionState(s)
			found.Backlogs = append(found.Backlogs, BacklogDiagnosis{Subscription: &state, backlog: s.Backlog})
		}
	}
	return found
}

// inspectBacklogs completes a survey.
func (x *examination) inspectBacklogs(found *Diagnosis) {
	const maxBacklogs = 20
	slices.SortFunc(found.Backlogs, func(a, b BacklogDiagnosis) int {
		return cmp.Or(cmp.Compare(b.Subscription.Size, a.Subscription.Size), cmp.Compare(a.backlog.ID, b.backlog.ID))
	})
	found.Omitted = max(len(found.Backlogs)-maxBacklogs, 0)
	found.Backlogs = found.Backlogs[:len(found.Backlogs)-found.Omitted]
	for i := range found.Backlogs {
		each := &found.Backlogs[i]
		each.Inspection, each.Obstacle = x.inspect(each.backlog), x.deadLetters.Obstacle(each.backlog)
	}
	for _, branch := range x.branches {
		found.UncommittedBytes -= branch.Bytes
		for i, each := range found.Backlogs {
			found.Backlogs[i].Prepared += branch.Consumed[each.backlog]
		}
	}
}

func (x *examination) inspect(bl *broker.Backlog) queue.Inspection {
	if bl.Subscription == nil {
		return bl.Queue.Inspect()
	}
	inspection, known := x.subscriptions[bl]
	if !known {
		inspection = bl.Queue.Inspect()
		x.subscriptions[bl] = inspection
	}
	return inspection
}

func (x *examination) blocks(d *broker.Destination) (found []Block) {
	note := func(l *quota.Limit, waiting int) {
		i := slices.IndexFunc(found, func(known Block) bool {
			return known.Setting == l.Setting && known.Owner == l.Owner && known.Destination == l.Destination
		})
		if i < 0 {
			i = len(found)
			found = append(found, Block{Setting: l.Setting, Owner: l.Owner, Destination: l.Destination, Usage: Usage{l.Used(), l.Bytes}})
		}
		found[i].Waiting += waiting
	}
	for _, sends := range x.sentTo[d.Name] {
		note(sends.limit, sends.count)
	}
	for _, sends := range x.limitOf[&d.Account] {
		if sends.to != d.Name {
			note(sends.limit, sends.count)
		}
	}
	if l := d.Refusal(); l != nil {
		note(l, 0)
	}
	return found
}
