package wire

import (
	"math"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

func (c *coder) path(v *message.Path) {
	brokers := v.Brokers()
	c.brokerIDs(&brokers)
	if c.writing {
		return
	}
	for _, id := range brokers {
		if id == "" || strings.Contains(id, message.PathSeparator) {
			c.fail("a path has the broker id %.80q", id)
		}
	}
	*v = message.Path(strings.Join(brokers, message.PathSeparator))
}

// origin codes the ids that a bridge's consumer has had at each broker. The first is enough to recognise it by.
func (c *coder) origin(v *message.ClientID) {
	var ids []message.ClientID
	if v.Connection != "" {
		ids = append(ids, *v)
	}
	array(c, &ids, func(c *coder, id *message.ClientID) { c.consumerID(id, inline) })
	if len(ids) > 0 {
		*v = ids[0]
	}
}

func (c *coder) skipBridgeFilter() {
	var ttl int32
	if c.version < 10 {
		c.int32(&ttl)
	}
	c.brokerID(new(string), cached)
	if c.version >= 10 {
		c.int32(&ttl)
		c.int32(&ttl)
	}
}

const (
	// SubscriptionsVersion is the first that has BrokerSubscriptionInfo.
	SubscriptionsVersion = 12
	// MaxSubscriptions is how many that can list.
	MaxSubscriptions = math.MaxInt16
)

// BrokerSubscriptionInfo lists a broker's durable subscriptions.
type BrokerSubscriptionInfo struct {
	Base
	BrokerID, Name string
	Subscriptions  []info.Consumer
}

func (*BrokerSubscriptionInfo) code() byte { return typeBrokerSubscriptionInfo }

func (v *BrokerSubscriptionInfo) fields(c *coder) {
	v.Base.fields(c)
	c.brokerID(&v.BrokerID, inline)
	c.string(&v.Name)
	array(c, &v.Subscriptions, func(c *coder, described *info.Consumer) {
		consumer := ConsumerInfo{Consumer: *described}
		if c.expect(typeConsumerInfo, true) {
			consumer.fields(c)
		}
		// These elements are as large on the wire as in memory, give or take, so only the arrays in each are limited.
		*described, c.counted = consumer.Consumer, 0
	})
}

// Forward is a message as a bridge sends it on. It is only written: the other end reads a Send.
type Forward struct {
	Base
	// Message must have this package's Format.
	Message     *message.Message
	Destination destination.Name
	// Producer is the bridge's, and Broker the id of the one that the message leaves.
	Producer     message.ClientID
	Broker       string
	Redeliveries int32
}

func (v *Forward) code() byte { return v.Message.Wire[0] }

func (v *Forward) fields(c *coder) {
	var e Envelope
	e.reread(v.Message)
	if e.Destination != v.Destination {
		e.OriginalDestination, e.Destination = e.Destination, v.Destination
	}
	if !e.Transaction.IsZero() {
		e.OriginalTransaction, e.Transaction = e.Transaction, info.Transaction{}
	}
	e.Base, e.Producer, e.Path, e.Redeliveries = v.Base, v.Producer, e.Path.Then(v.Broker), v.Redeliveries
	e.Cluster, e.FirstOfGroup = nil, false
	e.fields(c)
}

// SubjectOf returns what an advisory of this package's Format is about, as a type of package info.
func SubjectOf(m *message.Message) any { return format{}.Subject(m) }
