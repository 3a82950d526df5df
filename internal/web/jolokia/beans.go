package jolokia

import (
	"slices"
	"strings"
	"sync"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
)

// bean is something of the broker's under the name that ActiveMQ gives it.
type bean struct {
	class *class
	keys  keys
	// subject is what the class's attributes are read from.
	subject any
}

// newBean takes the keys that follow the broker's own, with their values as they are.
func (x *exchange) newBean(c *class, subject any, further ...string) *bean {
	return &bean{c, x.keys(further...), subject}
}

func (x *exchange) keys(further ...string) keys {
	k := slices.Concat(keys{"type", "Broker", "brokerName", x.admin.Name()}, further)
	for i := 3; i < len(k); i += 2 {
		k[i] = encode(k[i])
	}
	return k
}

// references gives the names of the beans that keep accepts, which may be nil for all.
func references[T any](beans []*bean, keep func(*T) bool) []any {
	names := []any{}
	for _, b := range beans {
		if keep == nil || keep(b.subject.(*T)) {
			names = append(names, b.keys.reference())
		}
	}
	return names
}

// snapshot asks admin for each thing at most once, and only if it is needed. A listing that admin refuses is empty: the
// broker stands by, or the caller may not see it.
type snapshot struct {
	overview                             func() *admin.Overview
	timetable                            func() (admin.Timetable, error)
	destinations, subscribers, producers func() []*bean
	connectors, connections              func() []*bean
	networks, bridges, transactions      func() []*bean
	advisories, strategies               func() []*bean
	index                                func() *index
	connectionsByID                      func() map[string]*bean
}

// refresh forgets what is known.
func (x *exchange) refresh() {
	x.snapshot = snapshot{
		overview:     sync.OnceValue(func() *admin.Overview { return new(x.admin.Overview()) }),
		timetable:    sync.OnceValues(func() (admin.Timetable, error) { return x.admin.Timetable(x.ctx, admin.Period{}) }),
		destinations: sync.OnceValue(x.listDestinations), subscribers: sync.OnceValue(x.listSubscribers), producers: sync.OnceValue(x.listProducers),
		connectors: x.forMonitors(x.listConnectors), connections: sync.OnceValue(x.listConnections),
		networks: x.forMonitors(x.listNetworks), bridges: x.forMonitors(x.listBridges), transactions: x.forMonitors(x.listTransactions),
		advisories: sync.OnceValue(x.listAdvisories), strategies: x.forMonitors(x.listStrategies),
		index: sync.OnceValue(x.newIndex), connectionsByID: sync.OnceValue(x.indexConnections),
	}
}

// forMonitors spares the audit log a refusal each time that a user without a role lists its beans.
func (x *exchange) forMonitors(list func() []*bean) func() []*bean {
	if !x.admin.Has(admin.Monitor) {
		return func() []*bean { return nil }
	}
	return sync.OnceValue(list)
}

// beansOf makes a bean of each item of one of admin's listings.
func beansOf[T any](list func(admin.Query) (admin.List[T], error), describe func(*T) *bean) (beans []*bean) {
	all, _ := list(admin.Query{})
	for i := range all.Items {
		if b := describe(&all.Items[i]); b != nil {
			beans = append(beans, b)
		}
	}
	return beans
}

// find returns the beans that a name matches, and whether it is a pattern. It lists only the kinds that have the name's keys.
func (x *exchange) find(text string) (found []*bean, pattern bool, err error) {
	n, err := parseName(text)
	if err != nil {
		return nil, false, err
	}
	for _, kind := range []struct {
		keys string
		list func() []*bean
	}{
		{"", func() []*bean { return []*bean{x.newBean(classes.broker, x)} }},
		{"service", func() []*bean { return []*bean{x.newBean(classes.health, x, "service", "Health")} }},
		{"service name", x.scheduler},
		{"service instanceName", x.persistence},
		{"service instanceName", x.strategies},
		{"destinationType destinationName", func() []*bean { return x.destinationsFor(n) }},
		{"destinationType destinationName endpoint clientId consumerId", x.subscribers},
		{"destinationType destinationName endpoint clientId producerId", x.producers},
		{"endpoint clientId producerId", x.producers},
		{"connector connectorName", x.connectors},
		{"connector connectorName connectionViewType connectionName", x.connections},
		{"connector networkConnectorName", x.networks},
		{"connector networkConnectorName networkBridge", x.bridges},
		{"transactionType xid", x.transactions},
	} {
		names := strings.Fields("type brokerName " + kind.keys)
		if !n.allows(names...) {
			continue
		}
		for _, b := range kind.list() {
			if len(b.keys) == 2*len(names) && n.matches(b.keys) {
				found = append(found, b)
			}
		}
	}
	return found, n.pattern, nil
}

// findSome is find for a name that has to match.
func (x *exchange) findSome(text string) (found []*bean, pattern bool, err error) {
	if found, pattern, err = x.find(text); err == nil && len(found) == 0 {
		err = fail(notFound, noBean, "%.500s", text)
	}
	return found, pattern, err
}

// findOne is find for a change.
func (x *exchange) findOne(text string) (*bean, error) {
	beans, pattern, err := x.findSome(text)
	switch {
	case err != nil:
		return nil, err
	case pattern || len(beans) > 1:
		return nil, fail(badRequest, illegalArgument, "This needs the name of just one MBean")
	}
	return beans[0], nil
}

// index finds the beans that belong to a destination or a connection.
type index struct {
	// byDestination has the subscribers that name it, and wildcards those that have a pattern.
	byDestination map[destination.Name][]*bean
	wildcards     []*bean
	// The rest are by the id of a connection.
	subscribers, producers map[string][]*bean
}

func (x *exchange) newIndex() *index {
	in := &index{byDestination: map[destination.Name][]*bean{}, subscribers: map[string][]*bean{}, producers: map[string][]*bean{}}
	for _, b := range x.subscribers() {
		s := b.subject.(*subscriber)
		in.subscribers[s.Connection] = append(in.subscribers[s.Connection], b)
		if slices.ContainsFunc(s.members, destination.Name.IsWildcard) {
			in.wildcards = append(in.wildcards, b)
			continue
		}
		for _, name := range s.members {
			in.byDestination[name] = append(in.byDestination[name], b)
		}
	}
	for _, b := range x.producers() {
		id := b.subject.(*admin.Producer).Connection
		in.producers[id] = append(in.producers[id], b)
	}
	return in
}

func (in *index) subscribersOf(name destination.Name) []*bean {
	found := slices.Clone(in.byDestination[name])
	for _, b := range in.wildcards {
		if b.subject.(*subscriber).reads(name) {
			found = append(found, b)
		}
	}
	return found
}

// classes are made at the first request, so that a broker without one pays nothing.
var (
	classes struct {
		broker, health, scheduler, persistence, transaction *class
		queue, topic, prefetchStrategy, ackStrategy         *class
		consumer, topicConsumer, durable, inactive          *class
		producer, connector, connection, network, bridge    *class
	}
	makeClasses = sync.OnceFunc(func() {
		c := &classes
		c.broker, c.health, c.scheduler = brokerClass(), healthClass(), schedulerClass()
		c.persistence, c.transaction = persistenceClass(), transactionClass()
		c.queue, c.topic = queueClass(), topicClass()
		c.consumer, c.topicConsumer = consumerClass(), topicConsumerClass()
		c.durable, c.inactive = durableClass("DurableSubscriptionView"), durableClass("InactiveDurableSubscriptionView")
		c.producer, c.connector, c.connection = producerClass(), connectorClass(), connectionClass()
		c.prefetchStrategy, c.ackStrategy = strategyClass("AbortSlowConsumerStrategyView"), ackStrategyClass()
		c.network, c.bridge = networkClass(), bridgeClass()
	})
)
