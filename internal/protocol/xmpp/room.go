package xmpp

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/xmltree"
)

// brokerNick sends the messages that come from no occupant.
const brokerNick = "broker"

// room is a client's stay in a room, and the link's end of a broker.Consumer.
type room struct {
	link   *link
	name   destination.Name
	number int64
	// address is the room's, as this client spells it.
	address, nick string
	// core belongs to the reader.
	core *broker.Consumer
	// gate is opened once the client knows that it is in. The link's lock guards it.
	gate adapter.Gate
	left atomic.Bool
	// status is what the client's presence says. Rooms guards it.
	status markup
}

func (l *link) presence(stanza *xmltree.Element) error {
	to, kind := stanza.Attribute("to"), stanza.Attribute("type")
	switch {
	case kind == "subscribe":
		l.answer(&l.turn, envelopeOf(stanza), "unsubscribed", nil)
		return nil
	case kind != "" && kind != "unavailable":
		return nil
	case to == "":
		if kind != "" {
			l.leaveAll()
		}
		l.answer(&l.turn, envelope{"presence", stanza.Attribute("id"), l.address}, kind, statusOf(stanza))
		return nil
	}
	a := parseAddress(to)
	name, err := l.resolve(a)
	if err != nil {
		return err
	}
	switch r := l.room(name); {
	case kind != "":
		if r != nil {
			l.leave(r, stanza.Attribute("id"))
		}
		return nil
	case r == nil:
		return l.join(stanza, a, name)
	case r.nick != a.resource:
		return refuse("not-acceptable", "leave the room to change your nickname")
	default:
		return l.options.Rooms.enter(&l.turn, r, stanza, stanza.Child(spaceRooms, "x") != nil)
	}
}

// statusOf returns the part of a presence that others get to see.
func statusOf(presence *xmltree.Element) (m markup) {
	if show := presence.ChildText(spaceClient, "show"); slices.Contains([]string{"away", "chat", "dnd", "xa"}, show) {
		m = m.leaf("show", show)
	}
	return m.leaf("status", fmt.Sprintf("%.200s", presence.ChildText(spaceClient, "status")))
}

func (l *link) room(name destination.Name) *room {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.rooms[name]
}

func (l *link) allRooms() []*room {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.rooms))
}

func (l *link) join(presence *xmltree.Element, a address, name destination.Name) (err error) {
	if !isResource(a.resource) {
		return refuse("jid-malformed", "join a room with a nickname, as ROOM@HOST/NICKNAME")
	} else if strings.EqualFold(a.resource, brokerNick) {
		return refuse("conflict", "that nickname is the broker's")
	}
	l.lastRoom++
	r := &room{link: l, name: name, number: l.lastRoom, address: a.local + "@" + a.host, nick: a.resource}
	l.mu.Lock()
	l.rooms[name] = r
	l.mu.Unlock()

	// What the client says in a topic comes back as an echo, and not through its subscription.
	described := info.Consumer{ID: l.clientID(r.number), Destination: name, NoLocal: name.Kind.IsTopic()}
	described.Prefetch = policy.ClientPrefetch.Of(described)
	if r.core, err = adapter.Subscribe(&l.turn, l.connection, described, r); err != nil {
		r.forget(&l.turn)
		return err
	}
	if err = l.options.Rooms.enter(&l.turn, r, presence, true); err != nil {
		r.forget(&l.turn)
		r.core.Close(&l.turn, queue.Delivered{})
		return err
	}
	r.open(&l.turn)
	return nil
}

func (r *room) open(t *queue.Turn) {
	r.link.mu.Lock()
	for _, d := range r.gate.Open() {
		r.link.deliver(t, r, d)
	}
	r.link.mu.Unlock()
	r.core.Resume(t)
}

// leave returns what the client has not acknowledged: an application that has left may ignore it.
func (l *link) leave(r *room, id string) {
	r.core.Close(&l.turn, queue.Delivered{All: true})
	if r.forget(&l.turn) {
		l.say(r.presenceOf(r, "unavailable", id, statusSelf))
	}
}

func (l *link) leaveAll() {
	l.mu.Lock()
	l.unacked = nil // Each room would otherwise search it.
	l.mu.Unlock()
	for _, r := range l.allRooms() {
		l.leave(r, "")
	}
}

// ConsumerClosed implements broker.Peer.
func (l *link) ConsumerClosed(t *queue.Turn, closed info.Consumer) {
	for _, r := range l.allRooms() {
		if r.number == closed.ID.Value && r.forget(t) {
			l.push(t, output{text: r.presenceOf(r, "unavailable", "", statusSelf, statusKicked)})
		}
	}
}

// forget takes the client out of the room, and reports whether it was still in.
func (r *room) forget(t *queue.Turn) bool {
	if r.left.Swap(true) {
		return false
	}
	r.link.options.Rooms.exit(t, r)
	r.link.mu.Lock()
	defer r.link.mu.Unlock()
	delete(r.link.rooms, r.name)
	r.link.unacked = slices.DeleteFunc(r.link.unacked, func(u unacked) bool { return u.room == r })
	return true
}

// Deliver implements queue.Sink.
func (r *room) Deliver(t *queue.Turn, d queue.Dispatch) {
	r.link.mu.Lock()
	defer r.link.mu.Unlock()
	if !r.gate.Hold(d) {
		r.link.deliver(t, r, d)
	}
}

// Congested implements queue.Sink.
func (r *room) Congested() bool { return !r.gate.IsOpen() || r.link.outbox.Congested() }

// Drained implements queue.Sink.
func (*room) Drained(*queue.Turn) {}
