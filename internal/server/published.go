package server

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/transport"
)

// AddressPolicy says under which URL a connector is made known to clients and to other brokers.
type AddressPolicy struct {
	// HostStrategy is one of HostStrategies. Empty is the first.
	HostStrategy string
	// Hosts and Ports replace what the strategy has found, for a broker behind NAT.
	Hosts, Ports map[string]string
	// Query holds options for the clients.
	Query string
}

// HostStrategies name a host as the connector does, by its address, by a name, or by the name that its address has in DNS.
var HostStrategies = []string{"DEFAULT", "IPADDRESS", "HOSTNAME", "FQDN"}

// SpeaksOpenWire reports whether Java clients and other brokers can use the connector.
func (c *Connector) SpeaksOpenWire() bool {
	return c.Proxy == nil && (c.Family() == "tcp" || c.Family() == "auto" && slices.Contains(c.Auto.Protocols, transport.OpenWire))
}

// publishedURL applies the policy to the URL at which the connector listens. With an error, the host is left as it is.
func (c *Connector) publishedURL(listening string) (string, error) {
	_, address, _ := strings.Cut(listening, "://")
	host, port, _ := net.SplitHostPort(address)
	// A certificate is for the name, and not for the address that it stood for.
	if named, _, _ := net.SplitHostPort(c.Listen.Address); named != "" && net.ParseIP(named) == nil {
		host = named
	}
	policy := c.Published
	found, err := resolve(host, policy.HostStrategy)
	host = cmp.Or(found, host)
	published := url.URL{
		Scheme: c.Scheme, Host: net.JoinHostPort(cmp.Or(policy.Hosts[host], host), cmp.Or(policy.Ports[port], port)),
		RawQuery: strings.ReplaceAll(policy.Query, ",", "%2C"), // Commas part the URLs in a list.
	}
	// Java's client knows auto:// only with the broker's library beside it.
	if c.Family() == "auto" && c.SpeaksOpenWire() {
		if published.Scheme = "tcp"; c.Secure {
			published.Scheme = "ssl"
		}
	}
	return published.String(), err
}

func resolve(host, strategy string) (string, error) {
	const patience = 5 * time.Second
	if strategy == "" || strategy == "DEFAULT" || strategy == "HOSTNAME" && net.ParseIP(host) == nil {
		return host, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	addresses, err := net.DefaultResolver.LookupIP(ctx, "ip", host)
	if err != nil {
		return "", err
	}
	address := addresses[max(slices.IndexFunc(addresses, func(ip net.IP) bool { return ip.To4() != nil }), 0)].String()
	if strategy == "IPADDRESS" {
		return address, nil
	}
	names, err := net.DefaultResolver.LookupAddr(ctx, address)
	if len(names) == 0 {
		return "", err
	}
	return strings.TrimSuffix(names[0], "."), nil
}
