package mqtt

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/core/session"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/usage"
)

const (
	// waitingBytes is how much may wait for the pump before dispatch pauses.
	waitingBytes = 256 << 10
	// unackedBytes is how much a durable session may hold of unacknowledged messages before the next one waits.
	unackedBytes = 16 << 20
)

// arrival is a message that a subscription has been given.
type arrival struct {
	from *subscription
	queue.Dispatch
}

// arrivals takes messages under the broker's locks, and keeps them for the pump.
type arrivals struct {
	pump func(*queue.Turn)
	// load counts the messages that have arrived and are not finished with, and bytes measures those not yet sent.
	load, bytes atomic.Int64
	// starved is set if a consumer has been told to wait.
	starved atomic.Bool

	mu        sync.Mutex // guards what follows
	scheduled bool
	list      []arrival
}

// outbound is what is on its way to the client, in order: resends, then waiting.
type outbound struct {
	resends   []*exchange
	waiting   []arrival
	exchanges map[uint16]*exchange
	// heldBytes measures the payloads of exchanges, and begun numbers them.
	heldBytes, begun int
	// storing counts the exchanges that wait for their note. Only others of their kind may follow them meanwhile.
	storing int
	// The next so many messages from before interruptedAt may have been sent before a crash.
	doubtful      int
	interruptedAt int64
	delivered     lastName
}

func (l *link) startOutbound() {
	if l.outbound == nil {
		l.outbound = new(outbound)
	}
}

// exchange is a message of QoS 1 or 2 that has a packet identifier. Until the client has it, it is either in flight at
// the broker, under sequence, or in a note; in a session that is not durable, one of QoS 2 is in neither.
type exchange struct {
	// packet keeps only its identifier and QoS, unless it may have to be sent again.
	packet   wire.Publish
	from     *subscription // nil if an earlier connection began it
	sequence uint64        // 0 once the broker has been acknowledged
	note     *session.Note
	order    int
	// awaits is the packet that the client owes, or 0 while it is the broker's turn.
	awaits   wire.Type
	released bool
}

// Deliver implements queue.Sink.
func (s *subscription) Deliver(t *queue.Turn, d queue.Dispatch) {
	a := &s.link.arrivals
	s.load.Add(1)
	a.load.Add(1)
	a.bytes.Add(d.Message.Size())
	s.link.holdIfLarge(d.Message.Wire)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.list = append(a.list, arrival{s, d})
	a.scheduleLocked(t)
}

// Pass implements queue.Passer. It is called under the broker's locks, so it cannot wait for the link's.
func (s *subscription) Pass(t *queue.Turn, d queue.Dispatch) bool {
	l := s.link
	if l.writer.maxAliases > 0 || !l.mu.TryLock() {
		return false
	}
	defer l.mu.Unlock()
	l.startOutbound()
	if l.ended || s.retired || s.NoLocal || l.arrivals.bytes.Load() > 0 || len(l.resends)+l.storing > 0 {
		return false
	}
	packet, err := l.packetFor(t, s, &d)
	if err != nil || packet.QoS > wire.AtMostOnce || packet.Size(l.version) > l.maxPacketBytes {
		return false
	}
	return l.outbox.Pass(t, len(d.Message.Wire), func(data []byte) []byte {
		if l.dismissed.Load() {
			return data
		}
		return packet.Append(data, l.version)
	})
}

// holdIfLarge charges an arrival, so that the next large message sees it. A small one seldom outlasts its turn.
func (l *link) holdIfLarge(body []byte) {
	if len(body) > usage.LargeBytes {
		l.Hold(body)
	}
}

func (l *link) letGoIfLarge(body []byte) {
	if len(body) > usage.LargeBytes {
		l.LetGo(body)
	}
}

// Drained implements queue.Sink. An MQTT consumer neither pulls nor browses.
func (*subscription) Drained(*queue.Turn) {}

// Congested implements queue.Sink. It looks again after setting starved, so that it cannot miss the pump that makes room.
func (s *subscription) Congested() bool {
	if !s.full() {
		return false
	}
	s.link.arrivals.starved.Store(true)
	return s.full()
}

func (s *subscription) full() bool {
	l := s.link
	return s.load.Load() >= s.limit.Load() || l.HasQueuedEnough(int(l.arrivals.bytes.Load()), waitingBytes) || l.outbox.Congested() ||
		s.acknowledged.Load() && l.arrivals.load.Load() >= int64(l.window)
}

// schedule has the pump run once, when the turn finishes.
func (a *arrivals) schedule(t *queue.Turn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.scheduleLocked(t)
}

func (a *arrivals) scheduleLocked(t *queue.Turn) {
	if !a.scheduled {
		a.scheduled = true
		t.Defer(a.pump)
	}
}

// takeArrivals adds the arrivals to those that wait.
func (l *link) takeArrivals() {
	a := &l.arrivals
	a.mu.Lock()
	defer a.mu.Unlock()
	a.scheduled = false
	if len(a.list) == 0 {
		return
	}
	l.startOutbound()
	if len(l.waiting) == 0 {
		l.waiting, a.list = a.list, l.waiting
	} else {
		l.waiting, a.list = append(l.waiting, a.list...), nil
	}
}

// pump sends what the window has room for, and lets dispatch go on if it was held up.
func (l *link) pump(t *queue.Turn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.takeArrivals()
	if l.ended || !l.accepted.Load() {
		return
	}
	if l.outbound != nil {
		l.sendWaiting(t)
	}
	l.removeEmptied(t)
	if l.arrivals.starved.Swap(false) {
		l.connection.Resume(t)
	}
}

func (l *link) sendWaiting(t *queue.Turn) {
	for len(l.resends) > 0 && len(l.exchanges)-len(l.resends) < l.window {
		f := l.resends[0]
		l.resends = l.resends[1:]
		l.transmit(t, f)
	}
	sent := 0
	for len(l.resends) == 0 && sent < len(l.waiting) && l.send(t, &l.waiting[sent]) {
		l.arrivals.bytes.Add(-l.waiting[sent].Message.Size())
		l.letGoIfLarge(l.waiting[sent].Message.Wire)
		sent++
	}
	l.waiting = slices.Delete(l.waiting, 0, sent)
}

// send reports whether it has dealt with an arrival, or else it has to wait.
func (l *link) send(t *queue.Turn, a *arrival) bool {
	s, owed := a.from, a.from
	if s.retired && s.core != nil {
		owed = l.successorOf(a.Destination)
	}
	if s.core == nil || owed == nil || s.NoLocal && a.Message.ID.Producer.Value == l.producer.Value {
		l.finish(t, &exchange{from: s, sequence: a.Sequence})
		return true
	}
	if a.Message.Compressed && (l.outbox.Congested() || l.HasQueuedEnough(l.heldBytes, unackedBytes)) {
		return false // Dispatch could not know how large it is.
	}
	packet, err := l.packetFor(t, owed, &a.Dispatch)
	noted := l.durable && packet.QoS == wire.ExactlyOnce
	switch {
	case err != nil:
		l.warnOnce("cannot convert a message for an MQTT client", err)
		// Rejecting may wait for the disk, which the pump must not: the store's own goroutine may be running it.
		core, unreadable := s.core, queue.One(queue.Tag{Sequence: a.Sequence})
		cause := "java.lang.Throwable: Unreadable body: " + err.Error()
		l.connection.Go(func(t *queue.Turn) { core.Reject(t, unreadable, cause) })
		l.finish(t, &exchange{from: s})
	case !l.fits(&packet):
		l.finish(t, &exchange{from: s, sequence: a.Sequence})
	case l.storing > 0 && !noted:
		return false
	case packet.QoS == wire.AtMostOnce:
		l.pushPublish(t, &packet)
		l.finish(t, &exchange{from: s, sequence: a.Sequence})
	case len(l.exchanges) >= l.window || l.HasQueuedEnough(l.heldBytes, unackedBytes):
		return false
	default:
		l.beginExchange(t, &exchange{packet: packet, from: s, sequence: a.Sequence}, a.Message.InTime)
	}
	return true
}

// fits reports whether the client takes a packet of that size. If not, the specification has it count as delivered.
func (l *link) fits(p *wire.Publish) bool {
	size := p.Size(l.version)
	if size > l.maxPacketBytes {
		l.warnOnce("dropped a message for an MQTT client", fmt.Errorf("it has %d bytes, and the client takes %d", size, l.maxPacketBytes))
	}
	return size <= l.maxPacketBytes
}

// beginExchange gives a message its identifier. That follows from the broker's number for it, so that one of QoS 1, which
// needs no note, as a rule gets the same after a crash.
func (l *link) beginExchange(t *queue.Turn, f *exchange, inTime int64) {
	p := &f.packet
	for p.ID = uint16(f.sequence%math.MaxUint16) + 1; l.exchanges[p.ID] != nil; {
		p.ID = p.ID%math.MaxUint16 + 1
	}
	if l.doubtful > 0 && p.QoS == wire.AtLeastOnce {
		l.doubtful, p.Duplicate = l.doubtful-1, inTime <= l.interruptedAt
	}
	l.track(f)
	switch {
	case p.QoS == wire.AtLeastOnce:
	case l.durable:
		l.storing++
		l.session.Amend(t, l.connection.Connection, f.moveToNote(), l.whenStored(func(t *queue.Turn) {
			l.storing--
			l.transmit(t, f)
			l.arrivals.schedule(t)
		}))
		return
	default:
		f.settle(t) // No other member of a shared subscription may get it now.
	}
	l.transmit(t, f)
}

func (l *link) track(f *exchange) {
	l.begun++
	if l.durable {
		l.Hold(f.packet.Payload)
	}
	l.heldBytes, f.order = l.heldBytes+len(f.packet.Payload), l.begun
	put(&l.exchanges, f.packet.ID, f)
}

// resend takes up an exchange of an earlier connection.
func (l *link) resend(f *exchange) {
	l.startOutbound()
	l.track(f)
	l.arrivals.load.Add(1)
	l.resends = append(l.resends, f)
}

// transmit sends the packet that an exchange is due.
func (l *link) transmit(t *queue.Turn, f *exchange) {
	switch {
	case f.released:
		f.awaits = wire.TypePubComp
		l.pushAck(t, wire.TypePubRel, f.packet.ID)
	case f.from == nil && !l.fits(&f.packet):
		l.finish(t, f)
	default:
		f.awaits = answers[f.packet.QoS]
		l.pushPublish(t, &f.packet)
		if !l.durable {
			l.dropPayload(f)
		}
	}
}

// dropPayload lets go of a message that will not be sent again.
func (l *link) dropPayload(f *exchange) {
	l.heldBytes -= len(f.packet.Payload)
	if l.durable {
		l.LetGo(f.packet.Payload)
	}
	f.packet.Payload, f.packet.Properties = nil, nil
}

// moveToNote returns the amendment that moves a message from its subscription into a note.
func (f *exchange) moveToNote() session.Amendment {
	f.note = new(session.Note)
	tag := queue.Tag{Sequence: f.sequence}
	f.sequence = 0
	return session.Amendment{Add: f.note, Data: noteOf(&f.packet), Consumer: f.from.core, Tag: tag}
}

// settle acknowledges the message to the broker, if it is still in flight there.
func (f *exchange) settle(t *queue.Turn) {
	if f.sequence != 0 && f.from.core != nil {
		adapter.Acknowledge(t, f.from.core, queue.Tag{Sequence: f.sequence})
	}
	f.sequence = 0
}

// finish ends an exchange, or stands for one that a message never needed.
func (l *link) finish(t *queue.Turn, f *exchange) {
	f.settle(t)
	if f.note != nil {
		l.amend(t, session.Amendment{Remove: f.note})
	}
	if f.from != nil {
		f.from.load.Add(-1)
	}
	l.arrivals.load.Add(-1)
	l.dropPayload(f)
	delete(l.exchanges, f.packet.ID)
}

// acknowledged takes a PUBACK, PUBREC or PUBCOMP. One that is not due is left from before a reconnection, or a repeat.
func (l *link) acknowledged(t *queue.Turn, ack *wire.Ack) {
	l.startOutbound()
	f := l.exchanges[ack.ID]
	switch received := ack.Type == wire.TypePubRec && !ack.Reason.Failed(); {
	case received && f == nil:
		l.push(t, &wire.Ack{Type: wire.TypePubRel, ID: ack.ID, Reason: wire.UnknownPacketID})
	case received && f.awaits == wire.TypePubComp:
		l.transmit(t, f)
	case f == nil || f.awaits != ack.Type:
	case received && l.durable:
		replaced := f.note
		f.note, f.awaits, f.released = new(session.Note), 0, true
		l.dropPayload(f)
		l.session.Amend(t, l.connection.Connection, session.Amendment{Add: f.note, Data: noteOf(&wire.Ack{Type: wire.TypePubRel, ID: ack.ID}), Remove: replaced},
			l.whenStored(func(t *queue.Turn) { l.transmit(t, f) }))
	case received:
		f.released = true
		l.transmit(t, f)
	default:
		l.finish(t, f)
		l.arrivals.schedule(t)
	}
}

// detach takes the unacknowledged messages of some subscriptions out of them, so that they can be sent again, in order
// and under the same identifiers, whatever becomes of those.
func (l *link) detach(t *queue.Turn, chosen func(*subscription) bool) {
	if l.outbound == nil {
		return
	}
	var exchanges []*exchange
	for _, f := range l.exchanges {
		if f.sequence != 0 && chosen(f.from) {
			exchanges = append(exchanges, f)
		}
	}
	slices.SortFunc(exchanges, func(a, b *exchange) int { return cmp.Compare(a.order, b.order) })
	for _, f := range exchanges {
		if l.durable {
			l.amend(t, f.moveToNote())
		} else {
			f.settle(t)
		}
	}
}
