// Package proxy decides whose word is taken for where a client is.
package proxy

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/security"
)

// List has the networks of the proxies that are trusted. An empty one trusts nobody.
type List []netip.Prefix

// Parse reads addresses and networks, such as "10.0.0.5, 10.1.0.0/16".
func Parse(text string) (List, error) {
	var list List
	for item := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		network, err := netip.ParsePrefix(item)
		if address, notAddress := netip.ParseAddr(item); notAddress == nil {
			network, err = address.Unmap().Prefix(address.Unmap().BitLen())
		}
		if err != nil || network.Addr().Is4In6() {
			return nil, fmt.Errorf("%q is neither an IP address nor a network such as 10.0.0.0/8", item)
		}
		list = append(list, network.Masked())
	}
	return list, nil
}

// Trusts reports whether an address, with or without a port, is that of a listed proxy.
func (l List) Trusts(peer string) bool {
	address, err := netip.ParseAddr(security.HostOf(peer))
	address = address.Unmap().WithZone("")
	return err == nil && slices.ContainsFunc(l, func(network netip.Prefix) bool { return network.Contains(address) })
}

// Client returns where a request comes from, as HOST:PORT. Each proxy appends its peer to X-Forwarded-For, so the header
// is believed from its end for as long as the one who wrote an entry is listed. A port that is not told is 0.
func (l List) Client(r *http.Request) string {
	client := r.RemoteAddr
	if !l.Trusts(client) {
		return client
	}
	hops := strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")
	for _, hop := range slices.Backward(hops) {
		previous, err := parseHop(strings.TrimSpace(hop))
		if err != nil {
			break
		}
		client = previous.String()
		if !l.Trusts(client) {
			break
		}
	}
	return client
}

func parseHop(text string) (netip.AddrPort, error) {
	hop, err := netip.ParseAddrPort(text)
	address := hop.Addr()
	if err != nil {
		address, err = netip.ParseAddr(strings.Trim(text, "[]"))
	}
	return netip.AddrPortFrom(address.Unmap().WithZone(""), hop.Port()), err
}
