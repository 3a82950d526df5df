package admin

import (
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/inspect"
	"github.com/godwit-mq/godwit/internal/destination"
)

// Connection is a client that has logged in.
type Connection struct {
	ID        string    `json:"id"`
	ClientID  string    `json:"clientId"`
	User      string    `json:"user"`
	Address   string    `json:"address"`
	Protocol  string    `json:"protocol"`
	Since     time.Time `json:"since"`
	Consumers int       `json:"consumers"`
	Producers int       `json:"producers"`
	// Connector is the name of the one that it came in by, if any. Bridge is set if the client is another broker.
	Connector string `json:"connector"`
	Bridge    bool   `json:"bridge"`
	// Blocked is set while a limit holds some of its sends.
	Blocked bool `json:"blocked"`
	// Transactions counts those that are open, of which the first began at TransactionsSince.
	Transactions      int       `json:"transactions"`
	TransactionsSince time.Time `json:"transactionsSince,omitzero"`
	// Unwritten counts the frames that wait for its socket. It is Congested while they are so many that dispatch pauses.
	Unwritten int  `json:"unwritten"`
	Congested bool `json:"congested"`
	// FailsOver is set for an OpenWire client that reconnects by itself, and Manageable for one that heeds the broker's commands.
	FailsOver  bool `json:"failsOver"`
	Manageable bool `json:"manageable"`
}

// Connections lists the connections, by id unless the query sorts them.
func (a *Admin) Connections(q Query) (List[Connection], error) {
	b, err := a.broker("list connections", filtered)
	if err != nil {
		return List[Connection]{}, err
	}
	visible := func(s *inspect.ConnectionState) bool { return a.Has(Monitor) || a.owns(s.User) }
	return list(q, b.Inspect.Connections(), visible, func(s *inspect.ConnectionState) Connection {
		return Connection{ID: s.ID, ClientID: s.ClientID, User: s.User, Address: s.Address, Protocol: s.Protocol, Since: s.Since.UTC(),
			Consumers: s.Consumers, Producers: s.Producers, Connector: s.Connector, Bridge: s.Bridge, Blocked: s.Parked > 0,
			Transactions: s.Transactions, TransactionsSince: s.TransactionsSince.UTC(), Unwritten: s.Unwritten, Congested: s.Congested,
			FailsOver: s.FailsOver, Manageable: s.Manageable}
	}, func(c *Connection, filter string) bool {
		return q.admits(c.ID) && (!q.Unhealthy || c.Blocked) && finds(filter, c.ID, c.ClientID, c.User, c.Address, c.Protocol)
	}, func(c *Connection) string { return c.ID })
}

func (q *Query) admits(connection string) bool {
	return q.Connection == "" || q.Connection == connection
}

// Consumer is a receiver, a subscriber or a browser that is online.
type Consumer struct {
	ID         string `json:"id"`
	Connection string `json:"connection"`
	ClientID   string `json:"clientId"`
	User       string `json:"user"`
	Address    string `json:"address"`
	// Destination may be a pattern, a composite or an advisory topic.
	Destination  string `json:"destination"`
	Selector     string `json:"selector"`
	Subscription string `json:"subscription"`
	Prefetch     int    `json:"prefetch"`
	Priority     int    `json:"priority"`
	Exclusive    bool   `json:"exclusive"`
	Browser      bool   `json:"browser"`
	NoLocal      bool   `json:"noLocal"`
	Retroactive  bool   `json:"retroactive"`
	// Durable is set if its Subscription outlives it, and Global if that belongs to no client id.
	Durable bool `json:"durable"`
	Global  bool `json:"global"`
	// Bridge is set if it forwards to another broker.
	Bridge bool `json:"bridge"`
	// Evicted counts what a topic subscriber has lost to MaxPending, which is -1 if there is no such limit.
	Evicted    int64 `json:"evicted"`
	MaxPending int   `json:"maxPending"`
	// Pending counts what waits in a topic subscriber's own backlog.
	Pending    int64 `json:"pending"`
	InFlight   int64 `json:"inFlight"`
	Enqueued   int64 `json:"enqueued"`
	Dispatched int64 `json:"dispatched"`
	Dequeued   int64 `json:"dequeued"`
	// Slow is set while its prefetch is full and more messages wait.
	Slow bool `json:"slow"`
	// Stalled is set while it has held messages for ten seconds, and acknowledged none.
	Stalled bool `json:"stalled"`
	// LastAck is the time of its last acknowledgement, or else of its opening.
	LastAck time.Time `json:"lastAck"`
}

// Consumers lists the consumers, by id unless the query sorts them.
func (a *Admin) Consumers(q Query) (List[Consumer], error) {
	b, err := a.broker("list consumers", filtered)
	if err != nil {
		return List[Consumer]{}, err
	}
	visible := func(s *inspect.ConsumerState) bool { return a.seesClient(s.Connection.User, s.Destination) }
	return list(q, b.Inspect.Consumers(q.Destination), visible, func(s *inspect.ConsumerState) Consumer {
		return Consumer{
			ID: s.ID.String(), Connection: s.Connection.ID, ClientID: s.Connection.ClientID, User: s.Connection.User, Address: s.Connection.Address,
			Destination: s.Destination.String(), Selector: s.Selector, Subscription: s.Subscription, Prefetch: s.Health.Prefetch,
			Priority: int(s.Priority), Exclusive: s.Exclusive, Browser: s.Browser, Pending: s.Pending, InFlight: int64(s.InFlight),
			Enqueued: s.Enqueued, Dispatched: s.Dispatched, Dequeued: s.Dequeued, Slow: s.SlowSince != 0, LastAck: timeOf(s.LastAck),
			NoLocal: s.NoLocal, Retroactive: s.Retroactive, Global: s.Sharing.Global, Bridge: s.Path != "", Evicted: s.Evicted, MaxPending: s.MaxPending,
			Stalled: s.InFlight > 0 && !s.Browser && !s.Destination.IsAdvisory() && silent(s.Health),
			Durable: s.Subscription != "" && s.Destination.Kind.IsTopic() && !s.Sharing.Transient,
		}
	}, func(c *Consumer, filter string) bool {
		return q.admits(c.Connection) && (!q.Unhealthy || c.Slow || c.Stalled) &&
			finds(filter, c.ID, c.ClientID, c.User, c.Address, c.Destination, c.Subscription)
	}, func(c *Consumer) string { return c.ID })
}

// Producer is a sender that its protocol has announced, a STOMP connection that has sent, or any other that is blocked.
type Producer struct {
	ID         string `json:"id"`
	Connection string `json:"connection"`
	ClientID   string `json:"clientId"`
	User       string `json:"user"`
	Address    string `json:"address"`
	// Destination is empty if each message names its own.
	Destination string `json:"destination"`
	// Blocked is set while a limit holds its sends, and BlockedOn has where they go.
	Blocked   bool     `json:"blocked"`
	BlockedOn []string `json:"blockedOn,omitempty"`
	Sent      int64    `json:"sent"`
	// BlockedMillis adds up the waits for a limit that have ended. BlockedPercent is the share of its sends that have had to wait.
	BlockedMillis  int64 `json:"blockedMillis"`
	BlockedPercent int   `json:"blockedPercent"`
	// WindowBytes is an OpenWire producer's producerWindowSize.
	WindowBytes int `json:"windowBytes"`
}

// Producers lists the producers, by id unless the query sorts them.
func (a *Admin) Producers(q Query) (List[Producer], error) {
	b, err := a.broker("list producers", filtered)
	if err != nil {
		return List[Producer]{}, err
	}
	visible := func(s *inspect.ProducerState) bool {
		sees := func(name destination.Name) bool { return a.seesClient(s.Connection.User, name) }
		return sees(s.Destination) || slices.ContainsFunc(s.BlockedOn, sees)
	}
	return list(q, b.Inspect.Producers(q.Destination), visible, func(s *inspect.ProducerState) Producer {
		p := Producer{ID: s.ID.String(), Connection: s.Connection.ID, ClientID: s.Connection.ClientID, User: s.Connection.User,
			Address: s.Connection.Address, Destination: s.Destination.String(), Blocked: len(s.BlockedOn) > 0,
			Sent: s.Sent, BlockedMillis: s.BlockedMillis, BlockedPercent: s.BlockedPercent, WindowBytes: int(s.WindowBytes)}
		for _, name := range s.BlockedOn {
			if a.seesClient(s.Connection.User, name) {
				p.BlockedOn = append(p.BlockedOn, name.String())
			}
		}
		slices.Sort(p.BlockedOn)
		return p
	}, func(p *Producer, filter string) bool {
		return q.admits(p.Connection) && (!q.Unhealthy || p.Blocked) &&
			(finds(filter, p.ID, p.ClientID, p.User, p.Address, p.Destination) || finds(filter, p.BlockedOn...))
	}, func(p *Producer) string { return p.ID })
}

// Subscription is a durable subscription, online or not.
type Subscription struct {
	// ClientID is empty for one that all clients share.
	ClientID    string `json:"clientId"`
	Name        string `json:"name"`
	Destination string `json:"destination"`
	Selector    string `json:"selector"`
	NoLocal     bool   `json:"noLocal"`
	Shared      bool   `json:"shared"`
	Active      bool   `json:"active"`
	// OfflineSince is no earlier than the broker's start.
	OfflineSince time.Time `json:"offlineSince,omitzero"`
	// Cached counts the waiting messages that are in memory.
	Cached int64 `json:"cached"`
	Figures
}

func subscriptionOf(s *inspect.SubscriptionState) Subscription {
	described := Subscription{ClientID: s.ClientID, Name: s.Name, Destination: s.Topics.String(), Selector: s.Selector,
		NoLocal: s.NoLocal, Shared: s.Shared, Active: s.Consumers > 0, Cached: s.Cached, Figures: figuresOf(&s.Figures)}
	if !described.Active {
		described.OfflineSince = timeOf(s.OfflineSince)
	}
	return described
}

// Subscriptions lists the durable subscriptions, by client id and name unless the query sorts them.
func (a *Admin) Subscriptions(q Query) (List[Subscription], error) {
	b, err := a.broker("list subscriptions", filtered)
	if err != nil {
		return List[Subscription]{}, err
	}
	visible := func(s *inspect.SubscriptionState) bool { return a.May(See, s.Topics) }
	return list(q, b.Inspect.Subscriptions(q.Destination), visible, subscriptionOf, func(s *Subscription, filter string) bool {
		return finds(filter, s.ClientID, s.Name, s.Destination)
	}, func(s *Subscription) string { return s.ClientID + "\x00" + s.Name })
}

// CloseConnection disconnects a client, which may well connect again. A user may close its own.
func (a *Admin) CloseConnection(id string) error {
	return a.change("close connection", id, clientOr(Administrator), func(b *core.Core) error {
		own := func(s inspect.ConnectionState) bool { return s.ID == id && a.owns(s.User) }
		if !a.Has(Administrator) && !slices.ContainsFunc(b.Inspect.Connections(), own) {
			return fail(ErrDenied, "the user %.80q has no connection %.200q, and may close only its own", a.caller.Name, id)
		}
		return b.Manage.Disconnect(id)
	})
}

// DeleteSubscription deletes a durable subscription with its messages. It is ErrConflict while that is active.
func (a *Admin) DeleteSubscription(clientID, name string) error {
	var messages int64
	subscription := Backlog{ClientID: clientID, Subscription: name}
	return a.change("delete subscription", subscription.String(), over(Consume, subscription), func(b *core.Core) (err error) {
		messages, err = b.Manage.DeleteSubscription(clientID, name)
		return err
	}, "messages", &messages)
}
