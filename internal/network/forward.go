package network

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/openwire"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

const (
	// doubtPeriod is how long the messages that a bridge had no answer to wait for the next bridge to the same peer.
	doubtPeriod = 20 * time.Second
	// retryPeriod is how long a message waits after the peer has refused it.
	retryPeriod = time.Second
)

// transfer is a message that the peer has not confirmed.
type transfer struct {
	openwire.Forward
	tag queue.Tag
	// order is its place among the bridge's messages, which another attempt does not change.
	order  uint64
	window destination.Name
	// from is the subscription that has it in flight. If that is nil, an earlier bridge has withheld it.
	from     *subscription
	withheld *queue.Delivery
	refused  bool
}

// transfers are a bridge's messages under way.
type transfers struct {
	// opening is held while a subscription has no consumer yet.
	opening sync.Mutex

	transfersMu sync.Mutex // guards what follows, and keeps the order of writing
	unconfirmed map[int32]*transfer
	launched    uint64
	windows     map[destination.Name]*window
	// retries wait for retry.
	retries []*transfer
	retry   *time.Timer
}

// Deliver implements queue.Sink.
func (s *subscription) Deliver(t *queue.Turn, d queue.Dispatch) {
	b := s.bridge
	f := &transfer{from: s, tag: queue.Tag{Sequence: d.Sequence, Destination: d.Destination}}
	f.Message, f.Destination, f.Redeliveries = d.Message, d.Destination, d.Redeliveries
	s.unconfirmed.Add(1)
	// A subscription to > also gets the advisories that one to their own topics forwards.
	stray := d.Destination.IsAdvisory() && !s.key.name.IsAdvisory()
	if s.key.name.Kind.IsTopic() && (stray || !b.forwarding.Admits(d.Message) || !b.forwarding.Permits(d.Destination)) {
		t.Defer(f.acknowledge)
		return
	}
	if d.Destination.Kind != s.key.name.Kind { // A virtual topic's queue may show its messages as the topic's.
		f.Destination = s.key.name
	}
	f.window = f.Destination
	if s.key.name.Kind.IsTopic() {
		f.window = s.key.name
	}
	b.transmit(t, f)
}

// Drained implements queue.Sink.
func (*subscription) Drained(*queue.Turn) {}

// Congested implements queue.Sink.
func (s *subscription) Congested() bool { return s.bridge.Congested() }

func (b *bridge) transmit(t *queue.Turn, f *transfer) {
	b.transfersMu.Lock()
	defer b.transfersMu.Unlock()
	b.enter(f)
	if f.from != nil {
		f.from.pace.count()
	}
	f.order = b.launched
	b.transmitLocked(t, f)
}

func (b *bridge) transmitLocked(t *queue.Turn, f *transfer) {
	if b.unconfirmed == nil {
		return // The bridge has ended, and the message goes back when its consumer closes.
	}
	b.launched++
	f.Base = wire.Base{CommandID: int32(b.launched), ResponseRequired: true}
	f.Producer, f.Broker, f.Failure = b.idOf(1), b.network.broker.ID(), b
	b.unconfirmed[f.CommandID] = f
	b.Forward(t, &f.Forward)
}

// answered returns the transfer that a response is for, or nil.
func (b *bridge) answered(commandID int32) *transfer {
	b.transfersMu.Lock()
	defer b.transfersMu.Unlock()
	f := b.unconfirmed[commandID]
	delete(b.unconfirmed, commandID)
	return f
}

func (b *bridge) confirmed(t *queue.Turn, commandID int32) {
	if f := b.answered(commandID); f != nil {
		if f.from == nil {
			b.network.broker.Report(t, broker.Acknowledged, f.withheld, nil)
		}
		f.acknowledge(t)
		b.leave(t, f)
		b.forwarded.Add(1)
	}
}

// acknowledge removes the message from this broker.
func (f *transfer) acknowledge(t *queue.Turn) {
	if f.from == nil {
		f.withheld.Discard(t)
		return
	}
	adapter.Acknowledge(t, f.from.core(), f.tag)
	f.end(t)
}

// end takes the transfer off its subscription's counts.
func (f *transfer) end(t *queue.Turn) {
	s := f.from
	s.unconfirmed.Add(-1)
	if f.refused {
		s.refusals.Add(-1)
	}
	s.closeIfRetired(t)
}

func (s *subscription) closeIfRetired(t *queue.Turn) {
	if s.retired.Load() {
		t.Defer(func(t *queue.Turn) { s.bridge.network.update(func() { s.bridge.closeIfDone(t, s) }) })
	}
}

// Unsendable implements openwire.Forward.Failure.
func (b *bridge) Unsendable(t *queue.Turn, commandID int32, cause error) {
	if f := b.answered(commandID); f != nil {
		b.network.fail(b.route, local, fmt.Errorf("cannot forward a message of %s: %w", f.Destination, cause))
		b.adviseFailure(t, f, cause)
		f.giveUp(t, "java.io.IOException: "+cause.Error())
		b.leave(t, f)
	}
}

func (b *bridge) adviseFailure(t *queue.Turn, f *transfer, cause error) {
	if b.terms.AdviseFailures {
		e := broker.Event{Kind: broker.ForwardFailed, Where: f.Destination, Message: f.Message, Err: cause}
		t.Defer(func(t *queue.Turn) { b.network.broker.Emit(t, e) })
	}
}

// giveUp dead-letters the message. One that was withheld goes back to its queue, to be tried in the usual way.
func (f *transfer) giveUp(t *queue.Turn, cause string) {
	if f.from == nil {
		queue.Return(t, []*queue.Delivery{f.withheld}, false)
		return
	}
	f.from.core().Reject(t, queue.One(f.tag), cause)
	f.end(t)
}

// classOf also knows the plain exception that a tunnel sends, whose text starts with the class.
func classOf(exception wire.Exception) string {
	if class, _, found := strings.Cut(exception.Message, ": "); found && exception.Class == "java.lang.Exception" {
		return class
	}
	return exception.Class
}

// refused keeps a message for another attempt, as the peer may be given the rights or the space that it lacks.
func (b *bridge) refused(t *queue.Turn, commandID int32, exception wire.Exception) {
	f := b.answered(commandID)
	if f == nil {
		return
	}
	if f.Destination.Kind.IsTemporary() && strings.HasSuffix(classOf(exception), "DoesNotExistException") {
		f.acknowledge(t) // It would have gone with its destination a moment later.
		b.leave(t, f)
		return
	}
	b.network.fail(b.route, remote, fmt.Errorf("the peer has refused a message of %s: %w", f.Destination, exception))
	if !f.refused {
		b.adviseFailure(t, f, exception)
	}
	// A withheld message that only lacks space keeps its place, or those sent after it would pass it.
	if f.from == nil && !strings.HasSuffix(classOf(exception), "ResourceAllocationException") {
		f.giveUp(t, "")
		b.leave(t, f)
		return
	}
	b.transfersMu.Lock()
	defer b.transfersMu.Unlock()
	if !f.refused {
		f.refused = true
		b.windows[f.window].refusals++
		if f.from != nil {
			f.from.refusals.Add(1)
		}
	}
	b.retries = append(b.retries, f)
	if b.retry == nil {
		b.retry = time.AfterFunc(retryPeriod, func() { queue.InTurn(b.relaunch) })
	}
	if f.from != nil {
		f.from.closeIfRetired(t)
	}
}

func oldestFirst(x, y *transfer) int { return cmp.Compare(x.order, y.order) }

func (b *bridge) relaunch(t *queue.Turn) {
	b.transfersMu.Lock()
	defer b.transfersMu.Unlock()
	slices.SortFunc(b.retries, oldestFirst)
	for _, f := range b.retries {
		b.transmitLocked(t, f.again())
	}
	b.retries, b.retry = nil, nil
}

// again returns a copy for another attempt, as a writer may still be reading the last.
func (f *transfer) again() *transfer { return new(*f) }

// dropRefused forgets the refused messages of a subscription that closes.
func (b *bridge) dropRefused(t *queue.Turn, s *subscription) {
	b.transfersMu.Lock()
	defer b.transfersMu.Unlock()
	b.retries = slices.DeleteFunc(b.retries, func(f *transfer) bool {
		if f.from == s {
			t.Defer(func(t *queue.Turn) { b.leave(t, f) })
		}
		return f.from == s
	})
}

// doubt has the messages of queues that a peer may or may not have got. Only that peer can recognise them, so they are
// kept from other consumers for a while.
type doubt struct {
	transfers []*transfer
	timer     *time.Timer
}

// leaveInDoubt ends the forwarding. The network is locked.
func (b *bridge) leaveInDoubt(t *queue.Turn) {
	b.transfersMu.Lock()
	unconfirmed := slices.AppendSeq(b.retries, maps.Values(b.unconfirmed))
	slices.SortFunc(unconfirmed, oldestFirst)
	b.unconfirmed, b.retries = nil, nil
	if b.retry != nil {
		b.retry.Stop()
	}
	b.transfersMu.Unlock()
	n, d, key := b.network, new(doubt), b.localClientID()
	for _, f := range unconfirmed {
		f = f.again()
		if f.from != nil && f.Destination.Kind == destination.Queue {
			f.from, f.withheld = nil, f.from.consumer.Withhold(t, f.tag)
		}
		if f.withheld != nil {
			f.refused = false
			d.transfers = append(d.transfers, f)
		}
	}
	if d.transfers == nil {
		return
	}
	n.doubts[key] = d
	d.timer = time.AfterFunc(doubtPeriod, func() { queue.InTurn(func(t *queue.Turn) { n.abandonDoubt(t, key, d) }) })
}

func (n *Network) abandonDoubt(t *queue.Turn, key string, d *doubt) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.doubts[key] != d {
		return
	}
	delete(n.doubts, key)
	deliveries := make([]*queue.Delivery, len(d.transfers))
	for i, f := range d.transfers {
		deliveries[i] = f.withheld
	}
	queue.Return(t, deliveries, true)
}

// resolveDoubt sends again what the last bridge to the peer had no answer to. The network is locked.
func (b *bridge) resolveDoubt(t *queue.Turn) {
	key := b.localClientID()
	d := b.network.doubts[key]
	if d == nil {
		return
	}
	d.timer.Stop()
	delete(b.network.doubts, key)
	for _, f := range d.transfers {
		// Anybody can claim the peer's name.
		if b.local.MayRead(f.Destination) {
			b.transmit(t, f)
		} else {
			queue.Return(t, []*queue.Delivery{f.withheld}, true)
		}
	}
}
