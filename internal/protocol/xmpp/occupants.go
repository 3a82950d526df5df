package xmpp

import (
	"slices"
	"sync"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/xmltree"
)

const (
	// maxOccupants bounds those who see each other in a room, whose presence grows with their square. Further clients
	// get the messages, unseen.
	maxOccupants = 200
	// maxPresenceBytes is how much of others' presence may wait for a client. It misses the rest.
	maxPresenceBytes = 1 << 20
)

// The status codes of XEP-0045.
const statusSelf, statusKicked = "110", "307"

// Rooms knows who is in each topic's room. A queue's consumers do not see each other. The zero value is ready.
type Rooms struct {
	mu        sync.Mutex // guards occupants, and the status of each
	occupants map[destination.Name][]*room
}

// enter takes a client's presence in a room. With welcome, the client is told all that a newcomer is.
// One account may use a nickname several times, so that it can come back before its dead connection is noticed.
func (rooms *Rooms) enter(t *queue.Turn, r *room, presence *xmltree.Element, welcome bool) error {
	rooms.mu.Lock()
	defer rooms.mu.Unlock()
	l, others := r.link, rooms.occupants[r.name]
	if r.left.Load() {
		return refuse("not-allowed", "the broker has closed the subscription")
	} else if slices.ContainsFunc(others, func(o *room) bool { return o.nick == r.nick && o.link.account != l.account }) {
		return refuse("conflict", "somebody else has that nickname")
	}
	r.status = statusOf(presence)
	seen := slices.Contains(others, r)
	if !seen && welcome && r.name.Kind.IsTopic() && len(others) < maxOccupants {
		if rooms.occupants == nil {
			rooms.occupants = map[destination.Name][]*room{}
		}
		rooms.occupants[r.name], seen = append(others, r), true
	}
	for _, other := range others {
		if seen && other.nick != r.nick {
			other.tell(t, r, "")
			if welcome {
				l.push(t, output{text: r.presenceOf(other, "", "")})
			}
		}
	}
	text := r.presenceOf(r, "", presence.Attribute("id"), statusSelf)
	if welcome { // Clients wait for the subject, which ends the joining.
		text = text.open("message", "type", "groupchat", "from", r.address, "to", l.address).empty("subject").end("message")
	}
	l.push(t, output{text: text})
	return nil
}

func (rooms *Rooms) exit(t *queue.Turn, r *room) {
	rooms.mu.Lock()
	defer rooms.mu.Unlock()
	others := rooms.occupants[r.name]
	i := slices.Index(others, r)
	if i < 0 {
		return
	}
	others = slices.Delete(others, i, i+1)
	rooms.occupants[r.name] = others
	if len(others) == 0 {
		delete(rooms.occupants, r.name)
	}
	if !slices.ContainsFunc(others, func(other *room) bool { return other.nick == r.nick }) {
		for _, other := range others {
			other.tell(t, r, "unavailable")
		}
	}
}

// tell passes another occupant's presence on.
func (r *room) tell(t *queue.Turn, of *room, kind string) {
	if l := r.link; l.presenceBytes.Load() < maxPresenceBytes {
		text := r.presenceOf(of, kind, "")
		l.presenceBytes.Add(int64(len(text)))
		l.outbox.Push(t, output{text: text, presence: true}, len(text))
	}
}

// presenceOf gives an occupant's presence as this client gets it. Unless it is unavailable, Rooms is locked.
func (r *room) presenceOf(of *room, kind, id string, codes ...string) markup {
	m, role := markup{}.open("presence", "type", kind, "id", id, "from", r.address+"/"+of.nick, "to", r.link.address), "none"
	if kind == "" {
		m, role = m.add(of.status), "participant"
	}
	m = m.open("x", "xmlns", spaceOccupant).empty("item", "affiliation", "none", "role", role)
	for _, code := range codes {
		m = m.empty("status", "code", code)
	}
	return m.end("x").end("presence")
}
