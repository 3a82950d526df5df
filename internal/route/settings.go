// Package route works out which destinations a send reaches: through virtual topics, composite destinations and mirrors.
//
// A Router holds the settings. It makes a Plan for a destination, which the broker keeps until the set of queues
// changes, and walks for each message.
package route

import (
	"fmt"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/selector"
)

// Settings are the routing rules.
type Settings struct {
	VirtualTopics []VirtualTopic
	Composites    []Composite
	// Mirror, unless it is nil, copies each queue's messages to a topic.
	Mirror *Mirror
}

// DefaultSettings has ActiveMQ's default virtual topic, which declaring any virtual destination switches off.
func DefaultSettings() Settings {
	return Settings{VirtualTopics: []VirtualTopic{{Name: "VirtualTopic.>", Prefix: DefaultConsumerPrefix}}}
}

// The default prefixes of the queues of a virtual topic, and of the topic of a mirror.
const (
	DefaultConsumerPrefix = "Consumer.*."
	DefaultMirrorPrefix   = "VirtualTopic.Mirror."
)

// VirtualTopic copies the messages of the topics that Name matches to the queues named Prefix + topic + Postfix.
type VirtualTopic struct {
	Name, Prefix, Postfix string
	// SelectorAware copies only what a consumer of the queue selects.
	SelectorAware bool
	// DropOnResourceLimit leaves out a full queue, where otherwise the sender would wait or fail.
	DropOnResourceLimit bool
	// KeepDestination shows consumers the topic as a copy's destination, instead of their queue.
	KeepDestination bool
}

// queues returns the pattern of the queues that are fed by the topic.
func (v *VirtualTopic) queues(topic string) destination.Name {
	return destination.Name{Kind: destination.Queue, Path: v.Prefix + topic + v.Postfix}
}

// Topics returns the name or pattern of the topics that feed a queue, of which v is the Feeder.
func (v *VirtualTopic) Topics(queue destination.Name) destination.Name {
	before, after := strings.Split(v.Prefix, "."), strings.Split(v.Postfix, ".")
	elements := strings.Split(queue.Path, ".")[len(before)-1:]
	path := strings.Join(elements[:max(len(elements)-len(after)+1, 1)], ".")
	return destination.Name{Kind: destination.Topic, Path: strings.TrimSuffix(strings.TrimPrefix(path, before[len(before)-1]), after[0])}
}

// Composite forwards the messages of the destinations that Name matches.
type Composite struct {
	Name      destination.Name
	ForwardTo []Forward
	// ForwardOnly keeps nothing in the destination itself.
	ForwardOnly bool
	// SendWhenNotMatched keeps just the messages that were forwarded nowhere, whatever ForwardOnly says.
	SendWhenNotMatched bool
}

// Forward is where a composite sends the messages that Selector matches.
type Forward struct {
	To       destination.Name
	Selector *selector.Selector
}

// Mirror copies the messages of a queue to the topic named Prefix + queue + Postfix.
type Mirror struct {
	Prefix, Postfix string
	// Temporary mirrors temporary queues too.
	Temporary bool
}

// Router applies Settings. It is immutable.
type Router struct {
	settings   Settings
	virtual    destination.Tree[*VirtualTopic]
	composites destination.Tree[*Composite]
}

// New returns a router, or an error if the settings forward messages in a circle.
func New(settings Settings) (*Router, error) {
	r := &Router{settings: settings}
	for i, v := range settings.VirtualTopics {
		r.virtual.Add(destination.Name{Kind: destination.Topic, Path: v.Name}, &settings.VirtualTopics[i])
	}
	for i, c := range settings.Composites {
		r.composites.Add(c.Name, &settings.Composites[i])
	}
	for _, c := range settings.Composites {
		if _, err := Build(r, c.Name, noQueues{}); err != nil {
			return nil, fmt.Errorf("the composite destination %s: %w", c.Name, err)
		}
	}
	return r, nil
}

// noQueues is a registry in which any destination can be named, but no virtual topic has a queue.
type noQueues struct{}

func (noQueues) Ensure(name destination.Name) (destination.Name, error) { return name, nil }
func (noQueues) Overlapping(destination.Name) []destination.Name        { return nil }

// Plain reports whether the destination just keeps what is sent to it.
func (r *Router) Plain(name destination.Name) bool {
	return !r.mirrors(name) && len(r.virtual.Covering(name))+len(r.composites.Covering(name)) == 0
}

// mirrors leaves out a queue that is named by a pattern, which would be fed by its own mirror.
func (r *Router) mirrors(name destination.Name) bool {
	mirror := r.settings.Mirror
	return mirror != nil && !name.IsPattern() && (name.Kind == destination.Queue || name.Kind == destination.TempQueue && mirror.Temporary)
}

// MirrorOf returns the topic that mirrors a queue, or the zero name.
func (r *Router) MirrorOf(name destination.Name) destination.Name {
	if !r.mirrors(name) {
		return destination.Name{}
	}
	return destination.Name{Kind: destination.Topic, Path: r.settings.Mirror.Prefix + name.Path + r.settings.Mirror.Postfix}
}

// Source is where a queue gets messages from: the topics of a name or pattern, as far as Selector matches.
type Source struct {
	Topics   destination.Name
	Selector *selector.Selector
}

// Sources returns the virtual topic that feeds a queue, and the composite topics that forward straight to it.
func (r *Router) Sources(queue destination.Name) (sources []Source) {
	if v := r.Feeder(queue); v != nil {
		sources = append(sources, Source{Topics: v.Topics(queue)})
	}
	for _, c := range r.settings.Composites {
		for _, forward := range c.ForwardTo {
			members, _ := forward.To.Members() // New has checked them.
			if c.Name.Kind == destination.Topic && slices.Contains(members, queue) {
				sources = append(sources, Source{c.Name, forward.Selector})
			}
		}
	}
	return sources
}

// Feeder returns the virtual topic that feeds a queue, or nil. The queue may be named by a pattern such as
// Consumer.A.VirtualTopic.>, and then collects from many topics, but it must name one consumer.
func (r *Router) Feeder(name destination.Name) *VirtualTopic {
	for i := range r.settings.VirtualTopics {
		v := &r.settings.VirtualTopics[i]
		if v.queues(v.Name).Matches(name) && v.namesOneConsumer(name) {
			return v
		}
	}
	return nil
}

func (v *VirtualTopic) namesOneConsumer(queue destination.Name) bool {
	depth := strings.Count(v.Prefix, ".")
	elements := strings.SplitN(queue.Path, ".", depth+1)
	return len(elements) > depth && !destination.Name{Path: strings.Join(elements[:depth], ".")}.IsPattern()
}
