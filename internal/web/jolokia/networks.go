package jolokia

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/admin"
)

func (x *exchange) listNetworks() []*bean {
	return beansOf(x.admin.NetworkConnectors, func(n *admin.NetworkConnector) *bean {
		return x.newBean(classes.network, n, "connector", "networkConnectors", "networkConnectorName", n.Name)
	})
}

// listBridges has those that are up, as tools take a missing bean for a broken bridge. One that another broker has
// dialled is listed only if it forwards too.
func (x *exchange) listBridges() []*bean {
	return beansOf(x.admin.Bridges, func(b *admin.Bridge) *bean {
		if !b.Up() || b.Direction == "in" {
			return nil
		}
		connectors := "networkConnectors"
		if !b.Dialled {
			connectors = "duplexNetworkConnectors"
		}
		return x.newBean(classes.bridge, b, "connector", connectors, "networkConnectorName", b.Connector, "networkBridge", b.Address)
	})
}

func bridgeOperations() []operation {
	return []operation{
		{"start", "", "void", isSoAlready},
		{"stop", "", "void", refuse("a networkConnector dials for as long as the broker runs; take it out of activemq.xml, and restart")},
	}
}

func networkClass() *class {
	type n = admin.NetworkConnector
	return newClass("NetworkConnectorView", slices.Concat([]attribute{
		field("Name", func(n *n) string { return n.Name }),
		optional("Uri", func(n *n) string { return n.URI }),
		optional("UserName", func(n *n) string { return n.UserName }),
		optional("RemoteUserName", func(n *n) string { return n.RemoteUserName }),
		field("MessageTTL", func(n *n) int { return n.MessageTTL }),
		field("ConsumerTTL", func(n *n) int { return n.ConsumerTTL }),
		field("PrefetchSize", func(n *n) int { return n.PrefetchSize }),
		field("AdvisoryPrefetchSize", func(n *n) int { return n.AdvisoryPrefetchSize }),
		field("Duplex", func(n *n) bool { return n.Duplex }),
		field("DynamicOnly", func(n *n) bool { return n.DynamicOnly }),
		field("BridgeTempDestinations", func(n *n) bool { return n.BridgeTempDestinations }),
		field("ConduitSubscriptions", func(n *n) bool { return n.ConduitSubscriptions }),
		field("DecreaseNetworkConsumerPriority", func(n *n) bool { return n.DecreaseNetworkConsumerPriority }),
		field("SuppressDuplicateQueueSubscriptions", func(n *n) bool { return n.SuppressDuplicateQueueSubscriptions }),
		field("SuppressDuplicateTopicSubscriptions", func(n *n) bool { return n.SuppressDuplicateTopicSubscriptions }),
		overall("StartedTimestamp", func(o *admin.Overview) int64 { return o.Started.UnixMilli() }),
		always("AutoStart", true), always("Password", "****"), always("RemotePassword", "****"),
	}, absent(ofActiveMQ, "boolean DispatchAsync; String LocalUri"),
		absent(notKept, "long BridgeExceptionCount LocalExceptionCount RemoteExceptionCount StoppedTimestamp"),
	), bridgeOperations())
}

func bridgeClass() *class {
	type b = admin.Bridge
	return newClass("NetworkBridgeView", slices.Concat([]attribute{
		field("RemoteAddress", func(b *b) string { return b.Address }),
		field("RemoteBrokerId", func(b *b) string { return b.PeerID }),
		field("RemoteBrokerName", func(b *b) string { return b.Peer }),
		computed("LocalBrokerName", func(x *exchange, _ *b) string { return x.admin.Name() }),
		field("CreatedByDuplex", func(b *b) bool { return !b.Dialled }),
		field("StartedTimestamp", func(b *b) int64 { return b.Since.UnixMilli() }),
		field("EnqueueCounter", func(b *b) int64 { return b.Forwarded + b.Unconfirmed }),
		field("DequeueCounter", func(b *b) int64 { return b.Forwarded }),
		field("ReceivedCounter", func(b *b) int64 { return b.Received }),
	}, absent(ofActiveMQ, "String LocalAddress"), absent(notKept, "long LocalExceptionCount RemoteExceptionCount"),
	), bridgeOperations(), []operation{{"resetStats", "", "void", refuse("a bridge's counts last as long as the broker runs")}})
}
