package wire

import (
	"encoding/xml"
	"errors"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/xmltree"
)

const (
	xpathDialect = "http://www.w3.org/TR/1999/REC-xpath-19991116"
	// The limits bound what a subscription keeps.
	maxQueries, maxReferenceBytes = 8, 16 << 10
)

// NotifyAction is the action of a Notify.
const NotifyAction = "http://docs.oasis-open.org/wsn/bw-2/NotificationConsumer/Notify"

// Subscription is what a Subscribe asks for, its termination time aside. It is stored as JSON.
type Subscription struct {
	Consumer string `json:"consumer"`
	// Parameters are the header blocks that the consumer's reference wants in each push.
	Parameters string `json:"parameters,omitempty"`
	// Topics is the path of a name, a pattern or a list.
	Topics  string  `json:"topics"`
	Dialect Dialect `json:"dialect"`
	// Queries all have to be true of a payload.
	Queries []Query `json:"queries,omitempty"`
	// Raw pushes each payload without a Notify around it.
	Raw     bool    `json:"raw,omitempty"`
	Version Version `json:"soap"`
}

// Query is an expression of XPath 1.0, and what its prefixes stand for.
type Query struct {
	Text       string            `json:"text"`
	Namespaces map[string]string `json:"namespaces,omitempty"`
}

// Subscription reads a Subscribe.
func (r *Request) Subscription() (*Subscription, error) {
	s := &Subscription{Version: r.Version}
	if err := s.readConsumer(r.Operation.Child(Namespace, "ConsumerReference")); err != nil {
		return nil, err
	}
	for _, filter := range childrenOf(r.Operation.Child(Namespace, "Filter")) {
		if err := s.readFilter(filter); err != nil {
			return nil, err
		}
	}
	if s.Topics == "" {
		s.Topics, s.Dialect = ">", Simple
	}
	for _, policy := range childrenOf(r.Operation.Child(Namespace, "SubscriptionPolicy")) {
		if s.Raw = policy.Is(Namespace, "UseRaw"); !s.Raw {
			return nil, Refuse("UnrecognizedPolicyRequestFault", "the only policy is UseRaw").naming("UnrecognizedPolicy", policy)
		}
	}
	return s, nil
}

func childrenOf(e *xmltree.Element) []*xmltree.Element {
	if e == nil {
		return nil
	}
	return e.Children
}

func (s *Subscription) readConsumer(reference *xmltree.Element) error {
	s.Consumer = strings.TrimSpace(reference.ChildText(addressing, "Address"))
	for _, parameter := range childrenOf(reference.Child(addressing, "ReferenceParameters")) {
		if len(s.Parameters) > maxReferenceBytes {
			break
		}
		if attribute(parameter, addressing, "IsReferenceParameter") == "" {
			prefix := "a"
			for taken := parameter.Namespaces(); taken[prefix] != ""; {
				prefix += "a"
			}
			parameter.Attributes = append(parameter.Attributes, xml.Attr{Name: xml.Name{Space: "xmlns", Local: prefix}, Value: addressing},
				xml.Attr{Name: xml.Name{Space: prefix, Local: "IsReferenceParameter"}, Value: "true"})
		}
		s.Parameters += string(parameter.Append(nil))
	}
	if s.Consumer == "" || len(s.Consumer)+len(s.Parameters) > maxReferenceBytes {
		return Refuse("SubscribeCreationFailedFault", "a ConsumerReference is needed, with an Address of %s, and of at most %d bytes", addressing, maxReferenceBytes)
	}
	return nil
}

func (s *Subscription) readFilter(filter *xmltree.Element) error {
	switch {
	case filter.Is(Namespace, "TopicExpression") && s.Topics == "":
		topics, dialect, err := ReadTopics(filter)
		s.Topics, s.Dialect = topics.Path, dialect
		return err
	case filter.Is(Namespace, "MessageContent") && len(s.Queries) < maxQueries:
		query, bytes := Query{Text: strings.TrimSpace(filter.Text), Namespaces: map[string]string{}}, len(filter.Text)
		if bytes <= maxReferenceBytes {
			for prefix, namespace := range filter.Namespaces() {
				if prefix != "" && strings.Contains(query.Text, prefix+":") {
					query.Namespaces[prefix], bytes = namespace, bytes+len(prefix)+len(namespace)
				}
			}
		}
		if strings.TrimSpace(filter.Attribute("Dialect")) != xpathDialect || bytes > maxReferenceBytes {
			return Refuse("InvalidMessageContentExpressionFault", "MessageContent must have the Dialect %s, and at most %d bytes with its namespaces", xpathDialect, maxReferenceBytes)
		}
		s.Queries = append(s.Queries, query)
		return nil
	default:
		return Refuse("InvalidFilterFault", "a Filter may have one TopicExpression and %d MessageContents", maxQueries).naming("UnknownFilter", filter)
	}
}

// Push returns the envelope that brings the consumer notifications: only one, if the subscription is raw.
// It is in parts, so that no payload is copied.
func (s *Subscription) Push(notifications ...Notification) [][]byte {
	header := append(appendText(nil, "wsa:To", s.Consumer), s.Parameters...)
	if !s.Raw {
		header = appendText(header, "wsa:Action", NotifyAction)
	}
	empty := s.Version.Envelope(header, nil)
	start, end := empty[:len(empty)-len(envelopeEnd)], empty[len(empty)-len(envelopeEnd):]
	if s.Raw {
		return [][]byte{start, notifications[0].Payload, end}
	}
	return append(appendNotify([][]byte{start}, notifications), end)
}

// QueueName returns the queue that a CreatePullPoint names in CXF's way, or "".
func (r *Request) QueueName() string { return attribute(r.Operation, Namespace, "pullPointQueueName") }

// MaximumNumber returns that of a GetMessages, or limit if that is less or it has none.
func (r *Request) MaximumNumber(limit int) (int, error) {
	e := r.Operation.Child(Namespace, "MaximumNumber")
	if e == nil {
		return limit, nil
	}
	number, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(e.Text), "+"), 10, 31)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0, Refuse("UnableToGetMessagesFault", "MaximumNumber must be a whole number, and not negative")
	}
	return min(int(number), limit), nil
}
