package mqtt

import (
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt/wire"
)

const virtualPrefix = "VirtualTopic."

// The separators and wildcards change places with the broker's, as in ActiveMQ. A comma or a question mark would make
// a composite of a name, or options, so they are escaped, and so is what looks like such an escape. A wildcard
// character within a name has no place in a topic.
var (
	toPath = strings.NewReplacer("/", ".", ".", "/", "+", "*", "*", "+", "#", ">", ">", "#",
		",", "%2C", "?", "%3F", "%2C", "%252C", "%3F", "%253F", "%25", "%2525")
	toTopic = strings.NewReplacer(".", "/", "/", ".", "+", "*", "#", ">", "*", "%2A", ">", "%3E",
		"%2C", ",", "%3F", "?", "%25", "%")
	toElement = strings.NewReplacer("%", "%25", ".", "%2E")
)

// qosNames are ActiveMQ's, for the names of subscriptions.
var qosNames = [...]string{wire.AtMostOnce: "AT_MOST_ONCE", wire.AtLeastOnce: "AT_LEAST_ONCE", wire.ExactlyOnce: "EXACTLY_ONCE"}

// isReserved reports whether a topic or filter belongs to the server.
func isReserved(topic string) bool { return strings.HasPrefix(topic, "$") }

// destinationOf returns the topic or pattern that a topic or filter stands for.
func (o *Options) destinationOf(topic string) (destination.Name, error) {
	path := toPath.Replace(topic)
	if o.VirtualTopics && !isReserved(topic) && !strings.HasPrefix(path, virtualPrefix) {
		path = virtualPrefix + path
	}
	// Java's clients cannot read a blank name.
	if len(path) > destination.MaxNameBytes || strings.TrimFunc(path, func(r rune) bool { return r <= ' ' }) == "" {
		return destination.Name{}, wire.Errorf(wire.InvalidTopic, "the topic %.100q is blank, or longer than %d bytes",
			topic, destination.MaxNameBytes)
	}
	return destination.Name{Kind: destination.Topic, Path: path}, nil
}

// topicOf undoes destinationOf. The result shares no memory with the name.
func (o *Options) topicOf(name destination.Name) string {
	path := name.Path
	if rest, ok := strings.CutPrefix(path, virtualPrefix); ok && o.VirtualTopics && rest != "" {
		path = rest
	}
	return strings.Clone(asText(toTopic.Replace(path)))
}

// queueFor returns the queue that collects a virtual topic's messages for a session.
func queueFor(clientID string, qos byte, topics destination.Name) destination.Name {
	consumer := toElement.Replace(toPath.Replace(clientID))
	return destination.Name{Kind: destination.Queue, Path: "Consumer." + consumer + ":" + qosNames[qos] + "." + topics.Path}
}

// asText makes a string of another protocol fit for a packet.
func asText(s string) string {
	if wire.IsText(s) {
		return s
	}
	s = strings.ReplaceAll(s, "\x00", "?")
	return strings.ToValidUTF8(s[:min(len(s), wire.MaxTextBytes)], "?")
}

// lastName remembers one translation, since a client mostly keeps to a topic for a while.
type lastName struct {
	topic string
	name  destination.Name
}
