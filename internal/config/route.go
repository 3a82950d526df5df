package config

import (
	"errors"
	"sort"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/route"
	"github.com/godwit-mq/godwit/internal/selector"
)

// routing gathers the routes. As in ActiveMQ, <destinationInterceptors> replaces those that the broker's flags ask for.
type routing struct {
	*loader
	declared route.Settings
	// places has the node of each composite.
	places []*node
}

func (l *loader) routeRules(at *node) []rule {
	r := &routing{loader: l}
	virtualTopics, mirrors, temporaryMirrors, intercepted := true, false, true, false
	l.later(at, always(func() {
		routes := r.declared
		if !intercepted && virtualTopics {
			routes = route.DefaultSettings()
		}
		if !intercepted && mirrors {
			routes.Mirror = &route.Mirror{Prefix: route.DefaultMirrorPrefix}
		}
		if routes.Mirror != nil {
			routes.Mirror.Temporary = temporaryMirrors
		}
		l.Options.Broker.Routes = routes
		r.refuseLoop(at, routes)
	}))
	return []rule{
		flag("useVirtualTopics", &virtualTopics, "Without `destinationInterceptors`, has `VirtualTopic.>` feed the queues `Consumer.*.VirtualTopic.>`."),
		flag("useMirroredQueues", &mirrors, "Without `destinationInterceptors`, mirrors each queue to `VirtualTopic.Mirror.` and its name."),
		flag("useVirtualDestSubs", &l.Options.Broker.VirtualDemand, "Tells bridges that a virtual destination is wanted while what it feeds has a consumer."),
		flag("useVirtualDestSubsOnCreation", &l.Options.Broker.VirtualDemandOfQueues, "With that, also while a queue that it feeds exists."),
		flag("useTempMirroredQueues", &temporaryMirrors, "Mirrors temporary queues too."),
		element("destinationInterceptors", "", func(*node) scope {
			intercepted = true
			return scope{rules: r.interceptorRules()}
		}).lastCounting(),
	}
}

func (r *routing) interceptorRules() []rule {
	mirror := &route.Mirror{Prefix: route.DefaultMirrorPrefix}
	return []rule{
		group("virtualDestinationInterceptor", "", listOf("virtualDestinations",
			element("virtualTopic", "Copies the messages of topics to the queues of their consumers.", r.virtualTopicScope),
			r.compositeRule("compositeQueue", destination.Queue),
			r.compositeRule("compositeTopic", destination.Topic),
		)).repeated(),
		marker("mirroredQueue", "Copies the messages of each queue to a topic.", func() { r.declared.Mirror = mirror },
			text("prefix", &mirror.Prefix, "Go around the queue's name, to make the topic's."),
			text("postfix", &mirror.Postfix, likewise),
			copyMessageRule()),
	}
}

func copyMessageRule() rule {
	return ignored("copyMessage", "messages are immutable, so each destination behaves as if it had a copy")
}

// refuseLoop reports a routing loop at the composite that closes it.
func (r *routing) refuseLoop(at *node, routes route.Settings) {
	_, problem := route.New(routes)
	if problem == nil {
		return
	}
	all := routes.Composites
	closing := sort.Search(len(all), func(i int) bool {
		routes.Composites = all[:i+1]
		_, err := route.New(routes)
		return err != nil
	})
	if closing < len(all) {
		at = r.places[closing]
	}
	r.refuse(at, problem)
}

func (r *routing) virtualTopicScope(*node) scope {
	v := route.VirtualTopic{Name: ">", Prefix: route.DefaultConsumerPrefix}
	var local bool
	return scope{rules: []rule{
		text("name", &v.Name, "The topics, with wildcards and commas."),
		text("prefix", &v.Prefix, "Go around the topic's name, to make the pattern of its queues."),
		text("postfix", &v.Postfix, likewise),
		flag("selectorAware", &v.SelectorAware, "Copies only what a consumer of the queue selects."),
		flag("dropOnResourceLimit", &v.DropOnResourceLimit, "Leaves out a full queue, instead of holding or refusing the send."),
		inverse("setOriginalDestination", &v.KeepDestination, "Gives a copy its queue as the destination, and the topic as the original one."),
		ignored("concurrentSend transactedSend", "all copies are always stored in one atomic write"),
		flag("local", &local, "Copies only what was published at this broker, and not what has come over a bridge."),
	}, finish: func() error {
		topics, err := destination.Name{Kind: destination.Topic, Path: v.Name}.Members()
		for _, topic := range topics {
			v.Name = topic.Path
			queues := destination.Name{Kind: destination.Queue, Path: v.Prefix + v.Name + v.Postfix}
			if _, err := queues.Members(); err != nil {
				return err
			} else if queues.IsComposite() || topic.Kind != destination.Topic {
				return errors.New("its name lists only topics, and its prefix and postfix have no comma")
			}
			if r.declared.VirtualTopics = append(r.declared.VirtualTopics, v); local {
				r.Options.Broker.LocalVirtualTopics = append(r.Options.Broker.LocalVirtualTopics, v)
			}
		}
		return err
	}}
}

func (r *routing) compositeRule(name string, kind destination.Kind) rule {
	return element(name, "Forwards the messages that are sent to it.", func(at *node) scope {
		c := route.Composite{ForwardOnly: true}
		forward := func(to destination.Name, filter *selector.Selector) error {
			members, err := to.Members()
			for _, member := range members {
				c.ForwardTo = append(c.ForwardTo, route.Forward{To: member, Selector: filter})
			}
			return err
		}
		return scope{rules: []rule{
			destinationName("name", &c.Name, kind, "Its name, with wildcards."),
			flag("forwardOnly", &c.ForwardOnly, "Keeps nothing in the destination itself."),
			flag("sendWhenNotMatched", &c.SendWhenNotMatched, "Keeps just the messages that were forwarded nowhere."),
			listOf("forwardTo", append(
				destinationRules("Gets every message.", func(to destination.Name) error { return forward(to, nil) }),
				filteredRule(forward))...),
			ignored("concurrentSend", "all copies are always stored in one atomic write"),
			copyMessageRule(),
		}, finish: func() error {
			if c.Name.IsZero() || len(c.ForwardTo) == 0 {
				return errors.New("it needs a name, and a destination within <forwardTo>")
			}
			members, err := c.Name.Members()
			for _, c.Name = range members {
				r.declared.Composites, r.places = append(r.declared.Composites, c), append(r.places, at)
			}
			return err
		}}
	})
}

func filteredRule(forward func(destination.Name, *selector.Selector) error) rule {
	return element("filteredDestination", "Gets the messages that a selector matches.", func(*node) scope {
		var to destination.Name
		var filter *selector.Selector
		return scope{rules: []rule{
			value("selector", &filter, "selector", selector.Parse, "Chooses the messages.").withDefault(""),
			destinationName("queue", &to, destination.Queue, "What gets them."),
			destinationName("topic", &to, destination.Topic, likewise),
			destinationRule(&to, "What gets them."),
		}, finish: func() error {
			if to.IsZero() || filter == nil {
				return errors.New("it needs a selector, and a queue or a topic")
			}
			return forward(to, filter)
		}}
	})
}
