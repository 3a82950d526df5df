package jolokia

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/web/mbean"
)

// overall is an attribute that the broker's overview has.
func overall[V any](name string, read func(*admin.Overview) V) attribute {
	return attribute{name: name, javaType: javaTypeOf[V](), read: func(x *exchange, _ *bean) any { return read(x.overview()) }}
}

func brokerClass() *class {
	return newClass("BrokerView", slices.Concat(
		figures(mbean.Broker, func(x *exchange, _ *bean) *admin.Overview { return x.overview() }),
		brokerListings(),
		[]attribute{
			overall("BrokerName", func(o *admin.Overview) string { return o.Name }),
			overall("BrokerId", func(o *admin.Overview) string { return o.ID }),
			overall("BrokerVersion", func(o *admin.Overview) string { return o.Version }),
			overall("DataDirectory", func(o *admin.Overview) string { return o.DataDirectory }),
			overall("Uptime", func(o *admin.Overview) string { return (time.Duration(o.UptimeSeconds) * time.Second).String() }),
			overall("Slave", func(o *admin.Overview) bool { return o.Role != admin.RoleMaster }),
			overall("Persistent", func(o *admin.Overview) bool { return o.Persistent }),
			overall("MaxUncommittedCount", func(o *admin.Overview) int { return o.MaxUncommitted }),
			overall("TotalMaxUncommittedExceededCount", func(o *admin.Overview) int64 { return o.OverlongTransactions }),
			// Jobs are kept in the one store.
			overall("JobSchedulerStoreLimit", func(o *admin.Overview) int64 { return o.Store.LimitBytes }),
			overall("JobSchedulerStorePercentUsage", func(o *admin.Overview) int { return o.Store.Percent }),
			always("StatisticsEnabled", true),
			field("TotalMessageCount", func(x *exchange) (total int64) {
				for _, b := range x.destinations() {
					total += queueSize(b.subject.(*admin.Destination))
				}
				return total
			}),
			field("TransportConnectors", func(x *exchange) object {
				urls := object{}
				for _, b := range x.connectors() {
					c := b.subject.(*admin.Connector)
					urls[c.Name] = c.PublishedURL
				}
				return urls
			}),
			nullable("JMSJobScheduler", javaName, func(x, _ *exchange) any {
				if scheduler := x.scheduler(); scheduler != nil {
					return scheduler[0].keys.reference()
				}
				return nil
			}),
			always("DedicatedTaskRunner", false), always("VirtualThreadTaskRunner", false),
		},
		absent("VMURL"),
	), brokerOperations(), lifeOperations(), statisticsOperations(func(*call) admin.Counted { return admin.Counted{} })).writtenBy(setters{
		"MemoryLimit":         func(c *call) error { return c.admin.ChangeLimits(admin.LimitsChange{MemoryBytes: c.newLong()}) },
		"StoreLimit":          func(c *call) error { return c.admin.ChangeLimits(admin.LimitsChange{StoreBytes: c.newLong()}) },
		"TempLimit":           func(c *call) error { return c.admin.ChangeLimits(admin.LimitsChange{TempBytes: c.newLong()}) },
		"MaxUncommittedCount": func(c *call) error { return c.admin.ChangeLimits(admin.LimitsChange{MaxUncommitted: c.newInt()}) },
	})
}

// brokerListings are the attributes that name or count other beans.
func brokerListings() []attribute {
	durables := func(name string, active bool) attribute {
		return field(name, func(x *exchange) []any {
			return references(x.subscribers(), func(s *subscriber) bool { return s.Durable && s.active == active })
		})
	}
	attributes := []attribute{
		durables("DurableTopicSubscribers", true), durables("InactiveDurableTopicSubscribers", false),
		field("DynamicDestinationProducers", func(x *exchange) []any {
			return references(x.producers(), func(p *admin.Producer) bool { return p.Destination == "" })
		}),
	}
	for kind, word := range map[destination.Kind]string{
		destination.Queue: "Queue", destination.Topic: "Topic", destination.TempQueue: "TemporaryQueue", destination.TempTopic: "TemporaryTopic",
	} {
		all := func(x *exchange) []any {
			return references[admin.Destination](x.destinationsOf(kind), nil)
		}
		count := func(x *exchange) int { return len(all(x)) }
		attributes = append(attributes, field(word+"s", all), field("Total"+word+"sCount", count),
			field(word+"Subscribers", func(x *exchange) []any {
				return references(x.subscribers(), func(s *subscriber) bool { return !s.Durable && s.name.Kind == kind })
			}),
			field(word+"Producers", func(x *exchange) []any {
				return references(x.producers(), func(p *admin.Producer) bool { return targetOf(p).Kind == kind })
			}))
		if !kind.IsTemporary() {
			attributes = append(attributes, field("TotalManaged"+word+"sCount", count))
		}
	}
	return attributes
}

func brokerOperations() []operation {
	const paging = "filter page:int pageSize:int"
	return []operation{
		{"addQueue", "name", "void", func(c *call) (any, error) { return nil, c.admin.CreateDestination(c.named(destination.Queue)) }},
		{"addTopic", "name", "void", func(c *call) (any, error) { return nil, c.admin.CreateDestination(c.named(destination.Topic)) }},
		{"removeQueue", "name", "void", func(c *call) (any, error) {
			return nil, unlessGone(c.admin.DeleteDestination(c.named(destination.Queue)))
		}},
		{"removeTopic", "name", "void", func(c *call) (any, error) {
			return nil, unlessGone(c.admin.DeleteDestination(c.named(destination.Topic)))
		}},
		{"browseQueue", "name", javaMessages, func(c *call) (any, error) { return c.browse(admin.Backlog{Queue: c.named(destination.Queue)}) }},
		{"queryQueues", paging, javaString, func(c *call) (any, error) { return c.queryDestinations(destination.Queue) }},
		{"queryTopics", paging, javaString, func(c *call) (any, error) { return c.queryDestinations(destination.Topic) }},
		{"createDurableSubscriber", "clientId subscriberName topicName selector", javaName, func(c *call) (any, error) {
			s := admin.NewSubscription{ClientID: c.text("clientId"), Subscription: c.text("subscriberName"), Topic: c.text("topicName"), Selector: c.text("selector")}
			topic := destination.Name{Kind: destination.Topic, Path: s.Topic}
			return c.subscriberKeys(topic, s.ClientID, durableID(s.ClientID, s.Subscription)).reference(), c.admin.CreateSubscription(s)
		}},
		{"destroyDurableSubscriber", "clientId subscriberName", "void", func(c *call) (any, error) {
			return nil, c.admin.DeleteSubscription(c.text("clientId"), c.text("subscriberName"))
		}},
		{"getTransportConnectorByType", "type", javaString, func(c *call) (any, error) {
			for _, b := range c.connectors() {
				if connector := b.subject.(*admin.Connector); strings.HasPrefix(connector.URI, c.text("type")+"://") {
					return connector.PublishedURL, nil
				}
			}
			return nil, nil
		}},
	}
}

// lifeOperations start and stop the broker and its parts.
func lifeOperations() []operation {
	stop := func(c *call) (any, error) { return nil, c.admin.Stop() }
	return []operation{
		{"stop", "", "void", stop},
		{"terminateJVM", "exitCode:int", "void", stop},
		{"start", "", "void", func(c *call) (any, error) {
			if c.overview().Role != admin.RoleMaster {
				return refuse("a standby starts when it gets the store")(c)
			}
			return isSoAlready(c)
		}},
		{"restart", "", "void", func(c *call) (any, error) { return nil, c.admin.Restart(c.ctx) }},
		{"stopGracefully", "connectorName queueName timeout:long pollInterval:long", "void", func(c *call) (any, error) {
			millis := func(name string) int64 { return 1000 * min(max(c.number(name), 0), math.MaxInt32) }
			_, err := c.admin.StopGracefully(c.ctx, admin.Draining{
				Connectors: c.text("connectorName"), Queues: c.text("queueName"), TimeoutMillis: millis("timeout"), PollMillis: millis("pollInterval"),
			})
			return nil, err
		}},
		{"addConnector", "discoveryAddress", javaString, func(c *call) (any, error) { return c.admin.AddConnector(c.text("discoveryAddress")) }},
		{"addNetworkConnector", "discoveryAddress", javaString, func(c *call) (any, error) {
			return c.admin.AddNetworkConnector(c.text("discoveryAddress"))
		}},
		{"removeConnector", "connectorName", "boolean", func(c *call) (any, error) { return true, c.admin.RemoveConnector(c.text("connectorName")) }},
		{"removeNetworkConnector", "connectorName", "boolean", func(c *call) (any, error) {
			return true, c.admin.RemoveNetworkConnector(c.text("connectorName"))
		}},
		{"gc", "", "void", func(c *call) (any, error) { return nil, c.admin.Tidy() }},
		{"reloadLog4jProperties", "", "void", refuse("Log4j needs Java; give serve --log-level")},
	}
}

// statisticsOperations are those of the broker and of a connector.
func statisticsOperations(of func(*call) admin.Counted) []operation {
	return []operation{
		resetOperation(of),
		{"enableStatistics", "", "void", isSoAlready},
		{"disableStatistics", "", "void", refuse("statistics are always kept")},
	}
}

func resetOperation(of func(*call) admin.Counted) operation {
	return operation{"resetStatistics", "", "void", func(c *call) (any, error) { return nil, c.admin.ResetStatistics(of(c)) }}
}

// queryDestinations gives a page of hawtio's table of destinations, as JSON in a string.
func (c *call) queryDestinations(kind destination.Kind) (any, error) {
	var q struct{ Name, Filter, SortColumn, SortOrder string }
	page, pageSize := c.number("page"), c.number("pageSize")
	if err := json.Unmarshal([]byte(cmp.Or(strings.TrimSpace(c.text("filter")), "{}")), &q); err != nil || page < 1 || pageSize < 0 {
		return nil, fail(badRequest, illegalArgument, "The filter is a JSON object of name, filter, sortColumn and sortOrder, and pages count from 1")
	}
	beans := slices.DeleteFunc(c.destinationsOf(kind), func(b *bean) bool {
		d := b.subject.(*admin.Destination)
		return !strings.Contains(d.Name, q.Name) || q.Filter == "empty" && queueSize(d) != 0 ||
			q.Filter == "nonEmpty" && queueSize(d) == 0 || q.Filter == "noConsumer" && d.Consumers != 0 ||
			q.Filter == "nonAdvisory" && d.FullName().IsAdvisory()
	})
	c.sortBy(beans, q.SortColumn)
	if strings.EqualFold(q.SortOrder, "desc") {
		slices.Reverse(beans)
	}
	count, data := int64(len(beans)), object{}
	for _, b := range beans[min((page-1)*pageSize, count):min(page*pageSize, count)] {
		properties := object{}
		for name, value := range c.values(b, nil) {
			capitals := max(len(name)-len(strings.TrimLeft(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")), 1)
			properties[strings.ToLower(name[:capitals])+name[capitals:]] = value
		}
		data[domain+":"+b.keys.String()] = properties
	}
	text, err := json.Marshal(object{"data": data, "count": count})
	return string(text), err
}

// sortBy orders beans by an attribute that is a number, whose name may be in any case. Any other leaves them as they are.
func (x *exchange) sortBy(beans []*bean, name string) {
	numbers := map[*bean]float64{}
	for _, b := range beans {
		for _, a := range b.class.attributes {
			if !strings.EqualFold(a.name, name) {
				continue
			}
			switch value := a.read(x, b).(type) {
			case int:
				numbers[b] = float64(value)
			case int64:
				numbers[b] = float64(value)
			case float64:
				numbers[b] = value
			}
		}
	}
	slices.SortStableFunc(beans, func(a, b *bean) int { return cmp.Compare(numbers[a], numbers[b]) })
}

func healthClass() *class {
	return newClass("HealthView", []attribute{field("CurrentStatus", (*exchange).healthStatus)}, []operation{
		{"healthStatus", "", javaString, func(c *call) (any, error) { return c.healthStatus(), nil }},
		{"healthList", "", javaList, func(c *call) (any, error) { return c.healthList(), nil }},
		{"health", "", javaTable, func(c *call) (any, error) {
			return tabulate(c.healthList(), "healthId", "level", "message", "resource"), nil
		}},
	})
}

func (x *exchange) healthStatus() string {
	if problems := x.admin.Health().Problems; len(problems) > 0 {
		return "Getting Worried {" + strings.Join(problems, " , ") + "}"
	}
	return "Good"
}

// healthList also warns, as ActiveMQ's does, of each queue that has producers and no consumer.
func (x *exchange) healthList() []any {
	rows := []any{}
	warn := func(id, text string, about keys) {
		rows = append(rows, object{"healthId": id, "level": "WARNING", "message": text, "resource": domain + ":" + about.String()})
	}
	for _, problem := range x.admin.Health().Problems {
		warn("godwit.problem", problem, x.keys())
	}
	for _, b := range x.destinations() {
		if d := b.subject.(*admin.Destination); d.Kind == "queue" && d.Producers > 0 && d.Consumers == 0 {
			warn(domain+".noConsumer", "Queue "+d.Name+" has no consumers", b.keys)
		}
	}
	return rows
}

// tabulate gives rows as Jolokia gives a TabularData: in nested objects, a level for each column of its index.
func tabulate(rows []any, index ...string) object {
	table := object{}
	for _, row := range rows {
		level := table
		for _, column := range index[:len(index)-1] {
			key := row.(object)[column].(string)
			if level[key] == nil {
				level[key] = object{}
			}
			level = level[key].(object)
		}
		level[row.(object)[index[len(index)-1]].(string)] = row
	}
	return table
}
