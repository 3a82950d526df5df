package xmpp

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/secure/precis"

	"github.com/godwit-mq/godwit/internal/destination"
)

// maxPartBytes bounds each part of an address (RFC 7622).
const maxPartBytes = 1023

// services are the first labels of the hosts that have each kind of room.
var services = [...]string{
	destination.Queue: "queue.", destination.Topic: "topic.", destination.TempQueue: "temp-queue.", destination.TempTopic: "temp-topic.",
}

// address is local@host/resource, as the client spelt it.
type address struct{ local, host, resource string }

func parseAddress(text string) (a address) {
	a.host, a.resource, _ = strings.Cut(text, "/")
	if local, host, found := strings.Cut(a.host, "@"); found {
		a.local, a.host = local, host
	}
	return a
}

// kindAt returns the kind of the rooms on a host. As with ActiveMQ, any host will do for topics.
func kindAt(host, domain string) destination.Kind {
	host, domain = strings.ToLower(host), strings.ToLower(domain)
	for kind, service := range services {
		if service != "" && strings.HasPrefix(host, service) && host != domain {
			return destination.Kind(kind)
		}
	}
	return destination.Topic
}

// resolve returns the destination that an address stands for.
func (l *link) resolve(a address) (destination.Name, error) {
	name := destination.Name{Kind: kindAt(a.host, l.domain), Path: unescape(a.local)}
	if a.local == "" || a.host == "" || max(len(a.local), len(a.host)) > maxPartBytes || !utf8.ValidString(name.Path) {
		return name, refuse("jid-malformed", "write a room as NAME@topic.%s or NAME@queue.%[1]s", l.domain)
	}
	return name, name.Check()
}

// spell returns the address of a destination, or "" if it has none.
func (l *link) spell(name destination.Name) string {
	local := escape(name.Path)
	if local == "" || len(local) > maxPartBytes {
		return ""
	}
	return local + "@" + services[name.Kind] + l.domain
}

// escape gives a name in a form that survives a client's folding of case: ^a is A, and \3e is the byte with that
// value. The second agrees with XEP-0106.
func escape(name string) string {
	local := make([]byte, 0, len(name))
	for _, b := range []byte(name) {
		switch {
		case 'A' <= b && b <= 'Z':
			local = append(local, '^', b-'A'+'a')
		case b <= ' ' || b > '~' || strings.IndexByte(`"&'/:<>@\^`, b) >= 0:
			local = hex.AppendEncode(append(local, '\\'), []byte{b})
		default:
			local = append(local, b)
		}
	}
	return string(local)
}

// unescape undoes escape. What is no escape stands for itself.
func unescape(local string) string {
	name := make([]byte, 0, len(local))
	for i := 0; i < len(local); i++ {
		b, rest := local[i], local[i+1:]
		if b == '^' && rest != "" && 'a' <= rest[0] && rest[0] <= 'z' {
			b, i = rest[0]-'a'+'A', i+1
		} else if b == '\\' && len(rest) >= 2 {
			if value, err := hex.DecodeString(rest[:2]); err == nil {
				b, i = value[0], i+2
			}
		}
		name = append(name, b)
	}
	return string(name)
}

// isResource reports whether clients accept a text as the last part of an address, which is also a nickname's place.
func isResource(text string) bool {
	if text == "" || len(text) > maxPartBytes {
		return false
	}
	_, err := precis.OpaqueString.String(text)
	return err == nil
}
