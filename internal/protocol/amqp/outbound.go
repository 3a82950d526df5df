package amqp

import (
	"errors"
	"math"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// outbound is a link on which the client receives. Its consumer has no prefetch, only the link's credit.
type outbound struct {
	*link
	consumer   *broker.Consumer
	presettled bool
	// lookedUp is set if the client found its subscription by name, as it does to delete it.
	lookedUp       bool
	defaultOutcome wire.State
	// maxMessageBytes, unless it is 0, is the size of the largest message that the client takes.
	maxMessageBytes uint64

	// counted is the delivery count with all that has been dispatched, and limit the one at which credit ends.
	counted, limit atomic.Uint32
	// draining is set while the client waits to hear that its credit is used up.
	draining atomic.Bool
	// stopped is set when the consumer is about to close.
	stopped atomic.Bool
	// transmitting is held while frames are written, and to set stopped, so that a presettled message is never both sent
	// and given back. It is taken before the session's mutex and the core's locks.
	transmitting sync.Mutex

	// The rest belongs to the writer. sent is the delivery count as the client knows it, and waiting how many
	// transmissions the session holds. A drain is reported after those, with the credit that it has left unused.
	sent, unused uint32
	waiting      int
	drained      bool
}

func openOutbound(l *link, theirs, ours *wire.Attach) (endpoint, error) {
	o := &outbound{link: l, presettled: theirs.SenderSettles == wire.SettleAlways, lookedUp: theirs.Source == nil,
		maxMessageBytes: theirs.MaxMessageSize}
	var described info.Consumer
	var err error
	if o.lookedUp {
		described, ours.Source, err = l.lookUp(theirs)
	} else {
		described, err = l.describe(theirs)
	}
	if err != nil {
		return nil, err
	}
	described.ID, described.Releases = l.clientID, !o.presettled
	ours.Source.DefaultOutcome.Transaction = nil
	o.defaultOutcome = ours.Source.DefaultOutcome
	described.ClientAcknowledges = !o.presettled && o.defaultOutcome.Outcome != wire.Accepted
	if o.consumer, err = l.core.Load().Subscribe(&l.turn, described, o); err != nil {
		return nil, err
	}
	if l.consumers.Store(l.clientID, o); isDurable(described) {
		if err := l.sync(); err != nil {
			return nil, errors.Join(err, o.close(false))
		}
	}
	return o, nil
}

func isDurable(consumer info.Consumer) bool {
	return consumer.Subscription != "" && !consumer.Sharing.Transient
}

// The capabilities by which JMS clients ask for a shared subscription, and for one that is outside their client id.
const shared, global = "shared", "global"

// sharedName returns the subscription that a link's name stands for. The links of a connection need different names,
// so those that share a subscription differ after a bar.
func sharedName(linkName string) string {
	name, _, _ := strings.Cut(linkName, "|")
	return name
}

// describe reads a source.
func (l *link) describe(theirs *wire.Attach) (described info.Consumer, err error) {
	source := theirs.Source
	if max(len(theirs.Name), len(source.Filters.Selector)) > maxNameBytes {
		return described, refuse(invalidField, "a link's name and its selector may each be at most %d bytes long", maxNameBytes)
	}
	if err := applyOptions(&described, source.Address); err != nil {
		return described, err
	}
	// As on ActiveMQ, the link's credit and filters count, whatever the options say.
	described.Prefetch = 0
	described.Selector, described.NoLocal = source.Filters.Selector, source.Filters.NoLocalKey != ""
	if described.Destination, err = l.resolve(source); err != nil {
		return described, err
	}
	switch {
	case !described.Destination.Kind.IsTopic():
		described.Browser = source.DistributionMode == "copy"
		return described, nil
	case source.Can(shared):
		described.Subscription = sharedName(theirs.Name)
		described.Sharing = info.Sharing{Shared: true, Global: source.Can(global), Transient: source.Durable == 0}
	case source.Durable > 0:
		described.Subscription = theirs.Name
	default:
		return described, nil
	}
	if described.Subscription == "" {
		err = refuse(invalidField, "a durable or shared subscription is named after its link, whose name is empty")
	}
	return described, err
}

// applyOptions sets the consumer options that follow a name, as in "orders?consumer.exclusive=true".
func applyOptions(described *info.Consumer, address string) error {
	_, query := destination.CutOptions(address)
	options, err := url.ParseQuery(query)
	if err != nil {
		return refuse(invalidField, "the options of the address cannot be read: %v", err)
	}
	for key := range options {
		name, found := strings.CutPrefix(key, "consumer.")
		if !found {
			continue
		}
		known, err := adapter.SetConsumerOption(described, name, options.Get(key))
		if err != nil {
			return refuse(invalidField, "in the address, %v", err)
		}
		if !known {
			return refuse(invalidField, "the address has the unknown option %.60q", key)
		}
	}
	return nil
}

// lookUp finds the durable subscription that a link without a source is named after.
func (l *link) lookUp(theirs *wire.Attach) (info.Consumer, *wire.Terminus, error) {
	name, sharing := theirs.Name, info.Sharing{Shared: slices.Contains(theirs.Desired, shared), Global: slices.Contains(theirs.Desired, global)}
	if sharing.Shared {
		name = sharedName(name)
	}
	found, err := l.core.Load().FindSubscription(&l.turn, name, sharing)
	const unsettledState = 2
	source := &wire.Terminus{
		Address: found.Destination.String(), Durable: unsettledState, ExpiryPolicy: "never", DistributionMode: "copy",
		Capabilities: []string{"topic"},
	}
	if found.Selector != "" {
		source.Filters.SelectorKey, source.Filters.Selector = "apache.org:selector-filter:string", found.Selector
	}
	if found.NoLocal {
		source.Filters.NoLocalKey = "apache.org:no-local-filter:list"
	}
	return found, source, err
}

func (o *outbound) close(forGood bool) error {
	o.stop()
	o.forgetUnsettled()
	o.consumer.Close(&o.turn, queue.Delivered{})
	o.consumers.Delete(o.clientID)
	described := o.consumer.Info()
	if !forGood || !isDurable(described) {
		return nil
	}
	err := o.core.Load().DeleteSubscription(&o.turn, described.Subscription, described.Sharing)
	if errors.Is(err, failure.ErrInUse) && !o.lookedUp {
		return nil // A shared subscription ends with the last of its links.
	}
	return err
}

// stop has the writer drop the link's deliveries that it has not finished.
func (o *outbound) stop() {
	o.transmitting.Lock()
	defer o.transmitting.Unlock()
	o.stopped.Store(true)
}

func (o *outbound) forgetUnsettled() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for id, d := range o.unsettled {
		if d.link == o {
			delete(o.unsettled, id)
		}
	}
}

func (o *outbound) transfer(*wire.Transfer, []byte) error {
	return refuse(notAllowed, "handle %d is that of a receiver", o.handle)
}

// flow passes the link's credit on to the consumer.
func (o *outbound) flow(flow *wire.Flow) {
	t := &o.turn
	if flow.Credit.Set {
		// The count has to stand still while the credit is worked out from it.
		o.consumer.Grant(t, 0, queue.Forever)
		o.limit.Store(flow.DeliveryCount.Value + min(flow.Credit.Value, math.MaxInt32))
		credit, wait := o.creditAt(o.counted.Load()), queue.Forever
		if o.draining.Store(flow.Drain); flow.Drain {
			wait = 0
		}
		if credit > 0 {
			o.consumer.Grant(t, int(credit), wait)
		} else {
			o.Drained(t)
		}
	}
	if flow.Echo {
		o.reply(t, output{kind: receiverCredit, link: o.link, outbound: o})
	}
}

// creditAt returns the credit that is left at a delivery count.
func (o *outbound) creditAt(count uint32) uint32 { return uint32(max(int32(o.limit.Load()-count), 0)) }

// Deliver implements queue.Sink.
func (o *outbound) Deliver(t *queue.Turn, dispatch queue.Dispatch) {
	m := dispatch.Message
	o.outbox.Carry(t, output{kind: delivering, link: o.link, outbound: o, dispatch: dispatch}, m.Wire, m.Compressed)
	if o.counted.Add(1) == o.limit.Load() {
		o.Drained(t)
	}
}

// Drained implements queue.Sink. AMQP has no word for the end of a browse, so it matters only if the client has asked.
func (o *outbound) Drained(t *queue.Turn) {
	if o.draining.Swap(false) {
		unused := o.creditAt(o.counted.Load())
		o.counted.Add(unused)
		o.reply(t, output{kind: drained, link: o.link, outbound: o, number: unused})
	}
}

// Congested implements queue.Sink.
func (o *outbound) Congested() bool { return o.outbox.Congested() || o.stalled.Load() }
