package inspect

import (
	"cmp"
	"slices"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/flow"
	"github.com/godwit-mq/godwit/internal/core/quota"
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
	const maxBacklogs = 20
	found, err := in.survey(name)
	slices.SortFunc(found.Backlogs, func(x, y BacklogDiagnosis) int {
		return cmp.Or(cmp.Compare(y.Subscription.Size, x.Subscription.Size), cmp.Compare(x.backlog.ID, y.backlog.ID))
	})
	found.Omitted = max(len(found.Backlogs)-maxBacklogs, 0)
	found.Backlogs = found.Backlogs[:len(found.Backlogs)-found.Omitted]
	for i := range found.Backlogs {
		each := &found.Backlogs[i]
		each.Inspection, each.Obstacle = each.backlog.Queue.Inspect(), in.deadLetters.Obstacle(each.backlog)
	}
	for _, branch := range in.transactions.Branches() {
		found.UncommittedBytes -= branch.Bytes
		for i, each := range found.Backlogs {
			found.Backlogs[i].Prepared += branch.Consumed[each.backlog]
		}
	}
	return found, err
}

// survey is the part of Diagnose that needs the registry.
func (in *Inspector) survey(name destination.Name) (Diagnosis, error) {
	r := in.broker.RLock()
	defer r.RUnlock()
	d, err := r.Existing(name)
	if err != nil {
		return Diagnosis{}, err
	}
	found := Diagnosis{
		DestinationState: in.stateOf(r, d), Routed: !in.broker.Rules().Router.Plain(d.Name), Blocks: blocks(r, d),
		UncommittedBytes: in.broker.Quota.Uncommitted.Used(),
	}
	for _, q := range in.broker.Quota.StoreQuotas() {
		if q.Meter == in.broker.Quota.StoreQuotaOf(d.Policy()) {
			found.QuotaOwner, found.Quota = q.Owner(), Usage{q.Used(), q.Limit()}
		}
	}
	if d.Backlog != nil {
		found.Backlogs = []BacklogDiagnosis{{backlog: d.Backlog}}
		return found, nil
	}
	found.Subscribers = d.Subscriptions.Len()
	for s := range d.Subscriptions.Keys() {
		if state := subscriptionState(s); state.Size > 0 {
			found.Backlogs = append(found.Backlogs, BacklogDiagnosis{Subscription: &state, backlog: s.Backlog})
		}
	}
	return found, nil
}

func blocks(r *broker.Registry, d *broker.Destination) (found []Block) {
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
	for c := range r.Connections() {
		c.Blocked.Each(func(key flow.Key, l *quota.Limit, requests int) {
			if key.Destination == d.Name || l.Account == &d.Account {
				note(l, requests)
			}
		})
	}
	if l := d.Refusal(); l != nil {
		note(l, 0)
	}
	return found
}
