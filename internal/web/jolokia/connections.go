package jolokia

import (
	"math"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
)

func connectorKeys(name string, further ...string) []string {
	return append([]string{"connector", "clientConnectors", "connectorName", name}, further...)
}

func (x *exchange) listConnectors() []*bean {
	return beansOf(x.admin.Connectors, func(c *admin.Connector) *bean { return x.newBean(classes.connector, c, connectorKeys(c.Name)...) })
}

func connectorClass() *class {
	type c = admin.Connector
	connector := func(call *call) *c { return call.bean.subject.(*c) }
	return newClass("ConnectorView", slices.Concat([]attribute{
		field("Name", func(c *c) string { return c.Name }),
		field("URI", func(c *c) string { return c.URI }),
		field("ConnectURI", func(c *c) string { return c.URL }),
		field("PublishableConnectURI", func(c *c) string { return c.PublishedURL }),
		optional("DiscoveryURI", func(c *c) string { return c.Discovery }),
		computed("BrokerName", func(x *exchange, _ *c) string { return x.admin.Name() }),
		field("Started", func(c *c) bool { return !c.Stopped }),
		field("ConnectionCount", func(c *c) int { return c.Connections }),
		field("MaxConnectionExceededCount", func(c *c) int64 { return c.Refused }),
		field("AllowLinkStealingEnabled", func(c *c) bool { return c.AllowLinkStealing }),
		field("UpdateClusterClients", func(c *c) bool { return c.UpdateClusterClients }),
		field("UpdateClusterClientsOnRemove", func(c *c) bool { return c.UpdateClusterClientsOnRemove }),
		field("RebalanceClusterClients", func(c *c) bool { return c.RebalanceClusterClients }),
		optional("UpdateClusterFilter", func(c *c) string { return c.UpdateClusterFilter }),
		field("MaximumConsumersAllowedPerConnection", func(c *c) int { return orUnlimited(c.MaxConsumers) }),
		field("MaximumProducersAllowedPerConnection", func(c *c) int { return orUnlimited(c.MaxProducers) }),
		always("AutoStart", true), always("StatisticsEnabled", true), always("AuditNetworkProducers", true), always("EnableStatusMonitor", false),
	}, absent("BrokerInfoString"),
	), statisticsOperations(func(c *call) admin.Counted { return admin.Counted{Connector: connector(c).Name} }), []operation{
		{"connectionCount", "", "int", func(c *call) (any, error) { return connector(c).Connections, nil }},
		{"start", "", "void", func(c *call) (any, error) { return nil, c.admin.StartConnector(connector(c).Name) }},
		{"stop", "", "void", func(c *call) (any, error) { return nil, c.admin.StopConnector(connector(c).Name) }},
	})
}

// orUnlimited gives the lack of a limit as ActiveMQ does.
func orUnlimited(limit *int) int {
	if limit == nil {
		return math.MaxInt32
	}
	return *limit
}

// listConnections gives each connection that has come in by a connector two beans: by its client id, and by its address.
func (x *exchange) listConnections() []*bean {
	view := func(c *admin.Connection, by, name string) *bean {
		return x.newBean(classes.connection, c, connectorKeys(c.Connector, "connectionViewType", by, "connectionName", name)...)
	}
	var byAddress []*bean
	byClient := beansOf(x.admin.Connections, func(c *admin.Connection) *bean {
		if c.Connector == "" {
			return nil
		}
		byAddress = append(byAddress, view(c, "remoteAddress", c.Address))
		return view(c, "clientId", c.ClientID)
	})
	return append(byClient, byAddress...)
}

// indexConnections has the beans that go by client id.
func (x *exchange) indexConnections() map[string]*bean {
	byID := map[string]*bean{}
	for _, b := range slices.Backward(x.connections()) {
		byID[b.subject.(*admin.Connection).ID] = b
	}
	return byID
}

func connectionClass() *class {
	type c = admin.Connection
	return newClass("ConnectionView", []attribute{
		field("ClientId", func(c *c) string { return c.ClientID }),
		field("ConnectionId", func(c *c) string { return c.ClientID }), // So it is in ActiveMQ.
		field("RemoteAddress", func(c *c) string { return c.Address }),
		optional("UserName", func(c *c) string { return c.User }),
		field("ConnectedTimestamp", func(c *c) int64 { return c.Since.UnixMilli() }),
		field("Blocked", func(c *c) bool { return c.Blocked }),
		field("NetworkConnection", func(c *c) bool { return c.Bridge }),
		field("WireFormatInfo", func(c *c) string { return c.Protocol }),
		computed("Consumers", func(x *exchange, c *c) []any { return references[subscriber](x.index().subscribers[c.ID], nil) }),
		computed("Producers", func(x *exchange, c *c) []any { return references[admin.Producer](x.index().producers[c.ID], nil) }),
		field("ActiveTransactionCount", func(c *c) int { return c.Transactions }),
		nullable("OldestActiveTransactionDuration", "java.lang.Long", func(_ *exchange, c *c) any {
			if c.Transactions == 0 {
				return nil
			}
			return time.Since(c.TransactionsSince).Milliseconds()
		}),
		field("DispatchQueueSize", func(c *c) int { return c.Unwritten }),
		field("Slow", func(c *c) bool { return c.Congested }),
		field("FaultTolerantConnection", func(c *c) bool { return c.FailsOver }),
		field("Manageable", func(c *c) bool { return c.Manageable }),
		always("Active", true), always("Connected", true),
	}, []operation{
		{"start", "", "void", isSoAlready},
		{"stop", "", "void", func(call *call) (any, error) { return nil, call.admin.CloseConnection(call.bean.subject.(*c).ID) }},
		{"resetStatistics", "", "void", isSoAlready},
	})
}

// targetOf is zero for a producer whose messages each name their destination.
func targetOf(p *admin.Producer) destination.Name {
	if p.Destination == "" {
		return destination.Name{}
	}
	return destination.Parse(p.Destination, destination.Queue)
}

func (x *exchange) listProducers() []*bean {
	return beansOf(x.admin.Producers, func(p *admin.Producer) *bean {
		place := []string{"endpoint", "dynamicProducer"}
		if p.Destination != "" {
			place = destinationKeys(targetOf(p), "endpoint", "Producer")
		}
		return x.newBean(classes.producer, p, append(place, "clientId", p.ClientID, "producerId", p.ID)...)
	})
}

func producerClass() *class {
	type p = admin.Producer
	return newClass("ProducerView", slices.Concat(kindAttributes(targetOf), []attribute{
		field("ProducerId", func(p *p) string { return p.ID }),
		field("ClientId", func(p *p) string { return p.ClientID }),
		field("ConnectionId", func(p *p) string { return p.Connection }),
		optional("UserName", func(p *p) string { return p.User }),
		field("SessionId", func(p *p) int64 { return idPart(p.ID, 2) }),
		field("ProducerBlocked", func(p *p) bool { return p.Blocked }),
		field("SentCount", func(p *p) int64 { return p.Sent }),
		field("TotalTimeBlocked", func(p *p) int64 { return p.BlockedMillis }),
		field("PercentageBlocked", func(p *p) int { return p.BlockedPercent }),
		field("ProducerWindowSize", func(p *p) int { return p.WindowBytes }),
		always("DispatchAsync", false),
	}), []operation{
		resetOperation(func(c *call) admin.Counted { return admin.Counted{Producer: c.bean.subject.(*p).ID} }),
		{"resetFlowControlStats", "", "void", func(c *call) (any, error) {
			return nil, c.admin.ResetStatistics(admin.Counted{Producer: c.bean.subject.(*p).ID, FlowControl: true})
		}},
	})
}
