package jolokia

import "github.com/godwit-mq/godwit/internal/admin"

func strategyKeys(name string) []string {
	return []string{"service", "SlowConsumerStrategy", "instanceName", name}
}

func (x *exchange) listStrategies() []*bean {
	return beansOf(x.admin.SlowStrategies, func(s *admin.SlowStrategy) *bean {
		class := classes.prefetchStrategy
		if s.ByAcks {
			class = classes.ackStrategy
		}
		return x.newBean(class, s, strategyKeys(s.Name)...)
	})
}

func (c *call) changeStrategy(to admin.SlowChange) error {
	to.Name = c.bean.subject.(*admin.SlowStrategy).Name
	return c.admin.ChangeSlowStrategy(to)
}

func strategyClass(className string, further ...attribute) *class {
	type s = admin.SlowStrategy
	abortConsumer := onConsumer(func(a *admin.Admin, s *subscriber) error { return a.CloseConsumer(s.ID) })
	abortConnection := onConsumer(func(a *admin.Admin, s *subscriber) error { return a.CloseConnection(s.Connection) })
	return newClass(className, append(further,
		field("MaxSlowCount", func(s *s) int64 { return s.MaxSlowCount }),
		field("MaxSlowDuration", func(s *s) int64 { return s.MaxSlowMillis }),
		field("CheckPeriod", func(s *s) int64 { return s.CheckPeriodMillis }),
		nullable("SlowConsumers", javaTable, slowConsumers),
	), []operation{
		{"abortConsumer", "consumer", "void", abortConsumer}, {"abortConsumer", "consumer:" + javaName, "void", abortConsumer},
		{"abortConnection", "consumer", "void", abortConnection}, {"abortConnection", "consumer:" + javaName, "void", abortConnection},
	}).writtenBy(setters{
		"MaxSlowCount":    func(c *call) error { return c.changeStrategy(admin.SlowChange{MaxSlowCount: c.newInt()}) },
		"MaxSlowDuration": func(c *call) error { return c.changeStrategy(admin.SlowChange{MaxSlowMillis: c.newLong()}) },
	})
}

func ackStrategyClass() *class {
	type s = admin.SlowStrategy
	c := strategyClass("AbortSlowAckConsumerStrategyView",
		field("MaxTimeSinceLastAck", func(s *s) int64 { return s.MaxMillisSinceLastAck }),
		field("IgnoreIdleConsumers", func(s *s) bool { return s.IgnoreIdleConsumers }),
		field("IgnoreNetworkConsumers", func(s *s) bool { return s.IgnoreNetworkConsumers }))
	c.setters["MaxTimeSinceLastAck"] = func(c *call) error { return c.changeStrategy(admin.SlowChange{MaxMillisSinceLastAck: c.newLong()}) }
	c.setters["IgnoreIdleConsumers"] = func(c *call) error { return c.changeStrategy(admin.SlowChange{IgnoreIdleConsumers: c.newFlag()}) }
	c.setters["IgnoreNetworkConsumers"] = func(c *call) error { return c.changeStrategy(admin.SlowChange{IgnoreNetworkConsumers: c.newFlag()}) }
	return c
}

// slowConsumers gives the table as Jolokia gives one whose index is no plain value.
func slowConsumers(x *exchange, s *admin.SlowStrategy) any {
	rows, byID := []any{}, map[string]admin.SlowConsumer{}
	for _, slow := range s.Slow {
		byID[slow.ID] = slow
	}
	for _, b := range x.subscribers() {
		if slow, found := byID[b.subject.(*subscriber).ID]; found {
			rows = append(rows, object{"subscription": b.keys.reference(), "slowCount": slow.Times, "markCount": slow.Millis / max(s.CheckPeriodMillis, 1)})
		}
	}
	return object{"indexNames": []any{"subscription"}, "values": rows}
}

// onConsumer acts on the consumer whose bean an operation names. As in ActiveMQ, one that has gone is no error.
func onConsumer(do func(*admin.Admin, *subscriber) error) func(*call) (any, error) {
	return func(c *call) (any, error) {
		beans, pattern, err := c.find(c.text("consumer"))
		if pattern {
			return nil, fail(badRequest, illegalArgument, "This needs the name of just one consumer")
		}
		if err != nil || len(beans) == 0 {
			return nil, err
		}
		s, isSubscriber := beans[0].subject.(*subscriber)
		if !isSubscriber {
			return nil, fail(badRequest, illegalArgument, "%.300s is not a consumer", c.text("consumer"))
		}
		return nil, unlessGone(do(c.admin, s))
	}
}
