package xmpp

import "github.com/godwit-mq/godwit/internal/xmltree"

// The namespaces.
const (
	spaceClient       = "jabber:client"
	spaceStream       = "http://etherx.jabber.org/streams"
	spaceStreamErrors = "urn:ietf:params:xml:ns:xmpp-streams"
	spaceStanzaErrors = "urn:ietf:params:xml:ns:xmpp-stanzas"
	spaceTLS          = "urn:ietf:params:xml:ns:xmpp-tls"
	spaceSASL         = "urn:ietf:params:xml:ns:xmpp-sasl"
	spaceBind         = "urn:ietf:params:xml:ns:xmpp-bind"
	spaceSession      = "urn:ietf:params:xml:ns:xmpp-session"
	spaceRoster       = "jabber:iq:roster"
	spaceInfo         = "http://jabber.org/protocol/disco#info"
	spaceItems        = "http://jabber.org/protocol/disco#items"
	spaceRooms        = "http://jabber.org/protocol/muc"
	spaceOccupant     = "http://jabber.org/protocol/muc#user"
	spaceHeaders      = "http://jabber.org/protocol/shim"
	spacePing         = "urn:xmpp:ping"
	spaceReceipts     = "urn:xmpp:receipts"
)

// markup is XML that is being written. Its methods append, and escape all values and text. They take attributes as
// names and values in turn, and leave out those without a value.
type markup []byte

func (m markup) tag(name string, attributes []string) markup {
	m = append(append(m, '<'), name...)
	for i := 0; i+1 < len(attributes); i += 2 {
		if value := attributes[i+1]; value != "" {
			m = append(append(append(m, ' '), attributes[i]...), "='"...)
			m = append(xmltree.AppendText(m, value), '\'')
		}
	}
	return m
}

func (m markup) open(name string, attributes ...string) markup {
	return append(m.tag(name, attributes), '>')
}

func (m markup) empty(name string, attributes ...string) markup {
	return append(m.tag(name, attributes), "/>"...)
}

func (m markup) end(name string) markup { return append(append(append(m, "</"...), name...), '>') }

// leaf appends an element that holds a text, or nothing if that is empty.
func (m markup) leaf(name, text string, attributes ...string) markup {
	if text == "" {
		return m
	}
	return markup(xmltree.AppendText(m.open(name, attributes...), text)).end(name)
}

func (m markup) add(more markup) markup { return append(m, more...) }
