package admin

import (
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/inspect"
)

// The roles of a broker.
const (
	RoleMaster  = "master"
	RoleStandby = "standby"
)

// Overview is the state of the whole broker. On a standby it has only the name, version, start, role and Cluster.
type Overview struct {
	Name    string `json:"name"`
	ID      string `json:"id"`
	Version string `json:"version"`
	// Started is when the broker became the master, or when a standby's process started.
	Started       time.Time `json:"started"`
	UptimeSeconds int64     `json:"uptimeSeconds"`
	Role          string    `json:"role"`
	Cluster       Cluster   `json:"cluster"`
	// Partial is set for a caller without a role. The totals and counts are then of what it sees, and the rest is left out.
	Partial bool `json:"partial,omitempty"`
	// Totals count since Started, also for destinations that have since been deleted.
	Totals Figures `json:"totals"`

	Queues        int   `json:"queues"`
	Topics        int   `json:"topics"`
	Subscriptions int   `json:"subscriptions"`
	Jobs          int   `json:"jobs"`
	Transactions  int   `json:"transactions"`
	Connections   int64 `json:"connections"`
	// TotalConnections counts all since Started.
	TotalConnections int64 `json:"totalConnections"`
	// MaxUncommitted, unless it is 0, is how many messages a transaction may send. OverlongTransactions have tried more.
	MaxUncommitted       int   `json:"maxUncommitted,omitempty"`
	OverlongTransactions int64 `json:"overlongTransactions,omitempty"`

	Memory Usage `json:"memory"`
	Store  Usage `json:"store"`
	Temp   Usage `json:"temp"`
	// Accounts has the other memory that is limited, by the names in docs/reference/limits.md.
	Accounts map[string]Usage `json:"accounts"`
	// Discards counts the dropped messages by reason.
	Discards map[string]int64 `json:"discards"`
	// Connectors are URLs.
	Connectors    []string `json:"connectors"`
	DataDirectory string   `json:"dataDirectory"`
	// Persistent is false if all messages are kept only in memory.
	Persistent bool `json:"persistent"`
}

// Usage is how much of a resource is in use. Without a limit, LimitBytes and Percent are 0.
type Usage struct {
	Bytes      int64 `json:"bytes"`
	LimitBytes int64 `json:"limitBytes"`
	Percent    int   `json:"percent"`
}

func usageOf(u inspect.Usage) Usage {
	return Usage{Bytes: u.Bytes, LimitBytes: u.LimitBytes, Percent: u.Percent()}
}

// Overview describes the broker. It works on a standby too.
func (a *Admin) Overview() Overview {
	o := Overview{Name: a.options.Name, Version: a.options.Version, Started: a.since.UTC(), Role: RoleStandby, Cluster: Cluster{Members: []Member{}},
		Partial: !a.Has(Monitor), Accounts: map[string]Usage{}, Discards: map[string]int64{}, Connectors: []string{}}
	if !o.Partial {
		o.Cluster = a.cluster()
	}
	if b := a.options.Broker(); b != nil {
		s := b.Inspect.Summary()
		o.Name, o.ID, o.Started, o.Role = b.Name(), b.ID(), s.Since.UTC(), RoleMaster
		o.Persistent = !a.controls.InMemory
		if o.Partial {
			a.addVisible(&o)
		} else {
			o.addWhole(b, &s)
		}
	}
	o.UptimeSeconds = int64(time.Since(o.Started).Seconds())
	return o
}

// addVisible leaves a count at 0 if its listing fails, as it does once the broker has stopped.
func (a *Admin) addVisible(o *Overview) {
	destinations, _ := a.Destinations(Query{})
	subscriptions, _ := a.Subscriptions(Query{Limit: 1})
	connections, _ := a.Connections(Query{Limit: 1})
	o.Subscriptions, o.Connections = subscriptions.Total, int64(connections.Total)
	for _, d := range destinations.Items {
		if d.FullName().Kind.IsTopic() {
			o.Topics++
		} else {
			o.Queues++
		}
		o.Totals.Size += d.Size
		o.Totals.InFlight += d.InFlight
		o.Totals.Enqueued += d.Enqueued
		o.Totals.Dispatched += d.Dispatched
		o.Totals.Dequeued += d.Dequeued
		o.Totals.Expired += d.Expired
		o.Totals.Consumers += d.Consumers
		o.Totals.Producers += d.Producers
	}
}

func (o *Overview) addWhole(b *core.Core, s *inspect.Summary) {
	o.Totals = figuresOf(&s.Figures)
	o.Queues, o.Topics, o.Subscriptions, o.Jobs, o.Transactions = s.Queues, s.Topics, s.Durables, s.Jobs, s.Branches
	o.Connections, o.TotalConnections = s.Connections, s.Admitted
	o.MaxUncommitted, o.OverlongTransactions = b.Rules().MaxUncommitted, b.Transactions.Overlong.Load()
	o.Memory, o.Store, o.Temp = usageOf(s.Memory), usageOf(s.Store), usageOf(s.Temp)
	for name, account := range b.Inspect.Accounts() {
		o.Accounts[name] = usageOf(account)
	}
	o.Discards, o.Connectors, o.DataDirectory = b.Discards.ByName(), append(o.Connectors, s.ConnectorURLs...), s.DataDirectory
}

// Name returns the broker's name, at no cost.
func (a *Admin) Name() string {
	if b := a.options.Broker(); b != nil {
		return b.Name()
	}
	return a.options.Name
}
