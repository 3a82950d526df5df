package network

import "strings"

// Connectors returns the network connectors that the broker has. The caller must not change them.
func (n *Network) Connectors() []Connector { return n.options.Connectors }

// URI names the peers that the connector dials, without any options. It is empty if they are all discovered.
func (c *Connector) URI() string {
	var peers []string
	for _, addresses := range c.Peers {
		var urls []string
		for _, address := range addresses {
			urls = append(urls, address.String())
		}
		peer := strings.Join(urls, ",")
		if len(urls) > 1 {
			peer = "failover:(" + peer + ")"
		}
		peers = append(peers, peer)
	}
	if peers == nil {
		return ""
	}
	return "static:(" + strings.Join(peers, ",") + ")"
}
