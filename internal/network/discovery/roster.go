package discovery

import (
	"regexp"
	"slices"
	"strings"
)

// RosterOptions say which brokers clients are told about.
type RosterOptions struct {
	// Filter, unless it is empty, is a regular expression for the whole name of each broker that is listed.
	Filter string
	// Forget takes a broker off the list when its last bridge ends. Otherwise clients go on trying it.
	Forget bool
}

// Broker is what one says of itself over a bridge.
type Broker struct{ Name, URL string }

// Roster is the list of brokers for the clients of one connector. It is not safe for concurrent use.
type Roster struct {
	own    string
	forget bool
	filter *regexp.Regexp
	// peers are in the order in which they came.
	peers []string
}

// NewRoster returns a list that starts with the connector's own URL. The filter must be valid.
func NewRoster(own string, options RosterOptions) *Roster {
	r := &Roster{own: own, forget: options.Forget}
	if options.Filter != "" {
		r.filter = regexp.MustCompile(`^(?:` + options.Filter + `)$`)
	}
	return r
}

// Update takes the brokers to which there is a bridge now, and returns the list. It has at most MaxPeers other brokers,
// and those that have gone make way first.
func (r *Roster) Update(bridged []Broker) []string {
	var present []string
	for _, b := range bridged {
		if url, ok := clientURL(b.URL); ok && url != r.own && (r.filter == nil || r.filter.MatchString(b.Name)) {
			present = append(present, url)
			if !slices.Contains(r.peers, url) {
				r.peers = append(r.peers, url)
			}
		}
	}
	excess := len(r.peers) - MaxPeers
	r.peers = slices.DeleteFunc(r.peers, func(url string) bool {
		drop := (r.forget || excess > 0) && !slices.Contains(present, url)
		if drop {
			excess--
		}
		return drop
	})
	r.peers = r.peers[:min(len(r.peers), MaxPeers)]
	return append([]string{r.own}, r.peers...)
}

// clientURL keeps a peer's options for clients, but lets it name only a port: in a Java client, other schemes can load code.
func clientURL(peer string) (string, bool) {
	const longest = 1024
	url, ok := Endpoint(peer)
	if scheme, _, _ := strings.Cut(peer, ":"); ok && strings.HasPrefix(scheme, "nio") {
		url = scheme + url[len("tcp"):]
	}
	if _, query, _ := strings.Cut(peer, "?"); query != "" {
		url += "?" + strings.ReplaceAll(query, ",", "%2C")
	}
	return url, ok && len(url) <= longest
}
