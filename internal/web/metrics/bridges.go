package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/godwit-mq/godwit/internal/admin"
)

func (s *scrape) collectBridges(c *collection) {
	for _, metric := range []struct {
		name string
		kind prometheus.ValueType
		help string
		read func(admin.Bridge) float64
	}{
		{"godwit_bridge_up", gauge, "1 while a bridge is up.", func(b admin.Bridge) float64 { return flag(b.Up()) }},
		{"godwit_bridge_forwarded_messages_total", counter, "Messages that have left by a bridge.", func(b admin.Bridge) float64 { return float64(b.Forwarded) }},
		{"godwit_bridge_received_messages_total", counter, "Messages that have come by a bridge.", func(b admin.Bridge) float64 { return float64(b.Received) }},
		{"godwit_bridge_unconfirmed_messages", gauge, "Messages that the peer has not answered for, or has refused.",
			func(b admin.Bridge) float64 { return float64(b.Unconfirmed) }},
	} {
		// Bridges whose labels are the same are added up, as a series may come only once.
		sums := map[[3]string]float64{}
		for _, b := range s.bridges {
			if !b.Dialled {
				b.Address = "" // Its port differs with each connection.
			}
			sums[[...]string{b.Connector, b.Peer, b.Address}] += metric.read(b)
		}
		c.begin(metric.name, metric.kind, metric.help, "connector", "peer", "address")
		for labels, sum := range sums {
			c.sample(sum, labels[:]...)
		}
	}
}
