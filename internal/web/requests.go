package web

import (
	"errors"
	"fmt"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
)

// The types in this file are the inputs of the API's operations. A doc tag is a field's description in OpenAPI.

// Nothing is the input or the output of an operation that has none.
type Nothing struct{}

// nameOf returns the zero name for an empty text.
func nameOf(text string) destination.Name {
	if text == "" {
		return destination.Name{}
	}
	return destination.Parse(text, destination.Queue)
}

// Target names a destination.
type Target struct {
	Destination string `json:"destination" doc:"NAME or queue://NAME for a queue, topic://NAME for a topic."`
}

// Item names a connection, a job or a transaction.
type Item struct {
	ID string `json:"id" doc:"The id that its listing gives."`
}

// Named names a connector or a network connector.
type Named struct {
	Name string `json:"name" doc:"The name that its listing gives."`
}

// Address is that of a connector to add.
type Address struct {
	URI string `json:"uri" doc:"As the uri in activemq.xml."`
}

// Adjusting has new settings for one destination.
type Adjusting struct {
	Target
	admin.PolicyChange
}

// Stopping tells whether the broker stops.
type Stopping struct {
	Stopping bool `json:"stopping"`
}

// Groups names message groups of a queue.
type Groups struct {
	Target
	Groups []string `json:"groups,omitempty" doc:"Values of JMSXGroupID. Left out for all groups."`
}

// Replica names a member of a replicated store.
type Replica struct {
	Address string `json:"address" doc:"As in peers, such as tcp://host:61619."`
}

// Durable names a durable subscription.
type Durable struct {
	ClientID     string `json:"clientId,omitempty" doc:"Left out for a subscription that all clients share."`
	Subscription string `json:"subscription" doc:"The subscription's name."`
}

// Listing narrows, orders and pages a list.
type Listing struct {
	Filter     string `json:"filter,omitempty" doc:"Keeps the items that have this text in a name, id or address, in any case. It may have a prefix such as queue://, or wildcards."`
	Sort       string `json:"sort,omitempty" doc:"The field of the items to order them by."`
	Descending bool   `json:"descending,omitempty" doc:"Reverses the order."`
	Offset     int    `json:"offset,omitempty" doc:"How many items to skip."`
	Limit      int    `json:"limit,omitempty" doc:"The most items to return. The default is all."`
}

func (l Listing) query() admin.Query {
	return admin.Query{Filter: l.Filter, Sort: l.Sort, Descending: l.Descending, Offset: l.Offset, Limit: l.Limit}
}

// DestinationListing asks for destinations.
type DestinationListing struct {
	Listing
	Kind        string `json:"kind,omitempty" doc:"Keeps one kind: queue, topic, temp-queue or temp-topic."`
	DeadLetters bool   `json:"deadLetters,omitempty" doc:"Keeps only dead-letter queues."`
}

func (l DestinationListing) query() (admin.Query, error) {
	q := l.Listing.query()
	prefix := destination.Parse(l.Kind+"://", 0)
	if l.Kind != "" && (prefix.IsZero() || prefix.Path != "") {
		return q, fmt.Errorf("%w: the kind must be queue, topic, temp-queue or temp-topic", admin.ErrInvalid)
	}
	q.Kind, q.DeadLetters = prefix.Kind, l.DeadLetters
	return q, nil
}

// BridgeListing asks for bridges.
type BridgeListing struct {
	Listing
	Lost bool `json:"lost,omitempty" doc:"Adds those that other brokers had made, and that have ended within a day."`
}

func (l BridgeListing) query() admin.Query {
	q := l.Listing.query()
	q.Lost = l.Lost
	return q
}

// ConnectionListing asks for connections.
type ConnectionListing struct {
	Listing
	Unhealthy bool `json:"unhealthy,omitempty" doc:"Keeps those that are blocked."`
}

func (l ConnectionListing) query() admin.Query {
	q := l.Listing.query()
	q.Unhealthy = l.Unhealthy
	return q
}

// SubscriptionListing asks for durable subscriptions.
type SubscriptionListing struct {
	Listing
	Destination string `json:"destination,omitempty" doc:"Keeps those of one destination."`
}

func (l SubscriptionListing) query() admin.Query {
	q := l.Listing.query()
	q.Destination = nameOf(l.Destination)
	return q
}

// ClientListing asks for consumers or producers.
type ClientListing struct {
	SubscriptionListing
	Connection string `json:"connection,omitempty" doc:"Keeps those of the connection with this id."`
	Unhealthy  bool   `json:"unhealthy,omitempty" doc:"Keeps the producers that are blocked, or the consumers that are slow or stalled."`
}

func (l ClientListing) query() admin.Query {
	q := l.SubscriptionListing.query()
	q.Connection, q.Unhealthy = l.Connection, l.Unhealthy
	return q
}

// Past asks for history.
type Past struct {
	Destination string `json:"destination,omitempty" doc:"The default is the whole broker. A destination is sampled from when it is first asked for."`
	AfterMillis int64  `json:"afterMillis,omitempty" doc:"Keeps the samples after this time, in milliseconds since 1970."`
}

// Backlog names a queue or a durable subscription.
type Backlog struct {
	Destination  string `json:"destination,omitempty" doc:"A queue. Give this or subscription."`
	ClientID     string `json:"clientId,omitempty" doc:"The client id of the subscription, unless all clients share it."`
	Subscription string `json:"subscription,omitempty" doc:"The name of a durable subscription."`
}

func (b Backlog) named() admin.Backlog {
	return admin.Backlog{Queue: nameOf(b.Destination), ClientID: b.ClientID, Subscription: b.Subscription}
}

func (b Backlog) check() error {
	if (b.Destination == "") == (b.Subscription == "") || b.Destination != "" && b.ClientID != "" {
		return errors.New("give either a destination or a subscription")
	}
	return nil
}

// Paging asks for a page of messages or jobs.
type Paging struct {
	Selector  string `json:"selector,omitempty" doc:"Keeps the messages that match. A page may then be empty and still have a next."`
	Text      string `json:"text,omitempty" doc:"Keeps the messages that have this text in an id, a property's value or the body, in any case."`
	Cursor    string `json:"cursor,omitempty" doc:"The next of the page before."`
	Limit     int    `json:"limit,omitempty" doc:"The size of the page: 50 by default, and at most 1000."`
	BodyBytes int    `json:"bodyBytes,omitempty" doc:"How much of each body to return: 256 bytes by default."`
}

func (p Paging) query() admin.PageQuery {
	return admin.PageQuery{Selector: p.Selector, Text: p.Text, Cursor: p.Cursor, Limit: p.Limit, BodyBytes: p.BodyBytes}
}

// Browsing asks for a page of a backlog.
type Browsing struct {
	Backlog
	Paging
	Cause  string `json:"cause,omitempty" doc:"Keeps the dead letters of the groups with this cause."`
	Origin string `json:"origin,omitempty" doc:"Keeps the dead letters of the groups with this origin."`
}

func (b Browsing) query() admin.PageQuery {
	q := b.Paging.query()
	q.Cause, q.Origin = b.Cause, b.Origin
	return q
}

// Counting asks how many messages of a backlog meet some conditions.
type Counting struct {
	Backlog
	Selector string `json:"selector,omitempty" doc:"Counts the messages that match."`
	Text     string `json:"text,omitempty" doc:"Counts the messages that have this text in an id, a property's value or the body, in any case."`
	Cause    string `json:"cause,omitempty" doc:"Counts the dead letters of the groups with this cause."`
	Origin   string `json:"origin,omitempty" doc:"Counts the dead letters of the groups with this origin."`
}

// Lookup asks for one message.
type Lookup struct {
	Backlog
	ID        string `json:"id" doc:"The message's id, or its key, which spares a search."`
	BodyBytes int    `json:"bodyBytes,omitempty" doc:"How much of the body to return: 64 KiB by default, and at most 64 MiB."`
}

// Sending is a message and where it goes.
type Sending struct {
	Target
	admin.Draft
}

// Choice is some of the messages in a backlog.
type Choice struct {
	Backlog
	admin.Selection
}

// Transfer is some messages and where they go.
type Transfer struct {
	Choice
	To string `json:"to" doc:"The destination that gets the messages."`
}
