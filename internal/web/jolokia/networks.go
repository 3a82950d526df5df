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

func networkClass() *class {
	type n = admin.NetworkConnector
	nameOf := func(c *call) string { return c.bean.subject.(*n).Name }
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
		field("StartedTimestamp", func(n *n) int64 { return n.Started.UnixMilli() }),
		field("StoppedTimestamp", func(n *n) int64 { return max(n.Stopped.UnixMilli(), 0) }),
		field("BridgeExceptionCount", func(n *n) int64 { return n.Failures }),
		field("LocalExceptionCount", func(n *n) int64 { return n.Local }),
		field("RemoteExceptionCount", func(n *n) int64 { return n.Remote }),
		always("AutoStart", true), always("DispatchAsync", true),
		field("Password", func(*n) string { return "****" }), field("RemotePassword", func(*n) string { return "****" }),
	}, absent("LocalUri")), []operation{
		{"start", "", "void", func(c *call) (any, error) { return nil, c.admin.StartNetworkConnector(nameOf(c)) }},
		{"stop", "", "void", func(c *call) (any, error) { return nil, c.admin.StopNetworkConnector(nameOf(c)) }},
	}).writtenBy(networkSetters())
}

func networkSetters() setters {
	type change = admin.NetworkChange
	all := setters{}.ignoring("DispatchAsync")
	for name, changeOf := range map[string]func(*call) change{
		"UserName":                            func(c *call) change { return change{UserName: c.newText()} },
		"Password":                            func(c *call) change { return change{Password: c.newText()} },
		"RemoteUserName":                      func(c *call) change { return change{RemoteUserName: c.newText()} },
		"RemotePassword":                      func(c *call) change { return change{RemotePassword: c.newText()} },
		"MessageTTL":                          func(c *call) change { return change{MessageTTL: c.newInt()} },
		"ConsumerTTL":                         func(c *call) change { return change{ConsumerTTL: c.newInt()} },
		"PrefetchSize":                        func(c *call) change { return change{PrefetchSize: c.newInt32()} },
		"AdvisoryPrefetchSize":                func(c *call) change { return change{AdvisoryPrefetchSize: c.newInt32()} },
		"DynamicOnly":                         func(c *call) change { return change{DynamicOnly: c.newFlag()} },
		"BridgeTempDestinations":              func(c *call) change { return change{BridgeTempDestinations: c.newFlag()} },
		"ConduitSubscriptions":                func(c *call) change { return change{ConduitSubscriptions: c.newFlag()} },
		"DecreaseNetworkConsumerPriority":     func(c *call) change { return change{DecreaseNetworkConsumerPriority: c.newFlag()} },
		"SuppressDuplicateQueueSubscriptions": func(c *call) change { return change{SuppressDuplicateQueueSubscriptions: c.newFlag()} },
		"SuppressDuplicateTopicSubscriptions": func(c *call) change { return change{SuppressDuplicateTopicSubscriptions: c.newFlag()} },
	} {
		all[name] = func(c *call) error {
			to := changeOf(c)
			to.Name = c.bean.subject.(*admin.NetworkConnector).Name
			return c.admin.ChangeNetworkConnector(to)
		}
	}
	return all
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
		field("LocalExceptionCount", func(b *b) int64 { return b.Local }),
		field("RemoteExceptionCount", func(b *b) int64 { return b.Remote }),
	}, absent("LocalAddress")), []operation{
		{"start", "", "void", isSoAlready},
		{"stop", "", "void", func(c *call) (any, error) {
			bridge := c.bean.subject.(*b)
			return nil, c.admin.StopBridge(admin.BridgeName{Connector: bridge.Connector, Address: bridge.Address})
		}},
		{"resetStats", "", "void", func(c *call) (any, error) {
			bridge := c.bean.subject.(*b)
			return nil, c.admin.ResetStatistics(admin.Counted{Connector: bridge.Connector, Address: bridge.Address})
		}},
	})
}
