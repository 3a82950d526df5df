package xmpp

import (
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/xmltree"
)

// maxListed bounds the rooms in one answer.
const maxListed = 1000

// request answers an iq stanza.
func (l *link) request(stanza *xmltree.Element) (err error) {
	kind, to := stanza.Attribute("type"), stanza.Attribute("to")
	if kind != "get" && kind != "set" || len(stanza.Children) != 1 || stanza.Attribute("id") == "" {
		return refuse("bad-request", "a request has an id, the type get or set, and one child")
	}
	var result markup
	switch query, a := stanza.Children[0], parseAddress(to); {
	case kind == "set" && query.Is(spaceSession, "session"):
	case kind == "get" && query.Is(spaceRoster, "query"):
		result = result.empty("query", "xmlns", spaceRoster)
	case kind == "get" && query.Is(spacePing, "ping"):
		// A ping to one's own nickname asks whether one is still in the room (XEP-0410).
		if name, _ := l.resolve(a); a.resource != "" && to != l.address && l.room(name) == nil {
			return refuse("not-acceptable", "you are not in that room")
		}
	case kind != "get" || !query.Is(spaceInfo, "query") && !query.Is(spaceItems, "query") || a.resource != "":
		return refuse("service-unavailable", "%.80q is not served there", query.Space)
	case query.Attribute("node") != "":
		return refuse("item-not-found", "there are no nodes")
	case query.Space == spaceItems:
		result = l.list(result.open("query", "xmlns", spaceItems), a).end("query")
	default:
		if result, err = l.describe(result.open("query", "xmlns", spaceInfo), a); err != nil {
			return err
		}
		result = result.end("query")
	}
	l.answer(&l.turn, envelopeOf(stanza), "result", result)
	return nil
}

// describe says what an address is. A room is made when it is used, so this does not tell whether it exists.
func (l *link) describe(m markup, a address) (markup, error) {
	features := []string{spaceInfo, spaceItems, spacePing, spaceRooms}
	switch {
	case a.host == "" || a.local+"@"+a.host == l.account:
		m, features = m.empty("identity", "category", "account", "type", "registered"), features[:2]
	case a.local != "":
		name, err := l.resolve(a)
		if err != nil {
			return nil, err
		}
		m = m.empty("identity", "category", "conference", "type", "text", "name", name.Path)
		features = append(features, spaceHeaders, spaceReceipts, "muc_open", "muc_public", "muc_unmoderated", "muc_unsecured")
	case strings.EqualFold(a.host, l.domain):
		m = m.empty("identity", "category", "server", "type", "im", "name", "Godwit")
	default:
		m = m.empty("identity", "category", "conference", "type", "text")
	}
	for _, feature := range features {
		m = m.empty("feature", "var", feature)
	}
	return m, nil
}

// list gives the domain's services, or those of a service's rooms that the client may read.
func (l *link) list(m markup, a address) markup {
	if a.local != "" || a.host == "" {
		return m
	}
	if strings.EqualFold(a.host, l.domain) {
		return m.empty("item", "jid", services[destination.Topic]+l.domain, "name", "Topics").
			empty("item", "jid", services[destination.Queue]+l.domain, "name", "Queues")
	}
	kind := kindAt(a.host, l.domain)
	var paths []string
	for _, d := range l.broker.Inspect.Destinations() {
		if d.Name.Kind == kind && !kind.IsTemporary() && !strings.HasPrefix(d.Name.Path, "ActiveMQ.Advisory.") && l.connection.MayRead(d.Name) {
			paths = append(paths, d.Name.Path)
		}
	}
	slices.Sort(paths)
	for _, path := range paths[:min(len(paths), maxListed)] {
		if room := l.spell(destination.Name{Kind: kind, Path: path}); room != "" {
			m = m.empty("item", "jid", room, "name", path)
		}
	}
	return m
}
