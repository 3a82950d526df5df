package admin

import (
	"time"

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

	Memory Usage `json:"memory"`
	Store  Usage `json:"store"`
	Temp   Usage `json:"temp"`
	// Accounts has the other memory that is limited, by the names in docs/limits.md.
	Accounts map[string]Usage `json:"accounts"`
	// Discards counts the dropped messages by reason.
	Discards map[string]int64 `json:"discards"`
	// Connectors are URLs.
	Connectors    []string `json:"connectors"`
	DataDirectory string   `json:"dataDirectory"`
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
	o := Overview{Name: a.options.Name, Version: a.options.Version, Started: a.since.UTC(), Role: RoleStandby, Cluster: a.Cluster(),
		Accounts: map[string]Usage{}, Discards: map[string]int64{}, Connectors: []string{}}
	if b := a.options.Broker(); b != nil {
		s := b.Inspect.Summary()
		o.Name, o.ID, o.Started, o.Role, o.Totals = b.Name(), b.ID(), s.Since.UTC(), RoleMaster, figuresOf(&s.Figures)
		o.Queues, o.Topics, o.Subscriptions, o.Jobs, o.Transactions = s.Queues, s.Topics, s.Durables, s.Jobs, s.Branches
		o.Connections, o.TotalConnections = s.Connections, s.Admitted
		o.Memory, o.Store, o.Temp = usageOf(s.Memory), usageOf(s.Store), usageOf(s.Temp)
		for name, account := range b.Inspect.Accounts() {
			o.Accounts[name] = usageOf(account)
		}
		o.Discards, o.Connectors, o.DataDirectory = b.Discards.ByName(), append(o.Connectors, s.ConnectorURLs...), s.DataDirectory
	}
	o.UptimeSeconds = int64(time.Since(o.Started).Seconds())
	return o
}

// Name returns the broker's name, at no cost.
func (a *Admin) Name() string {
	if b := a.options.Broker(); b != nil {
		return b.Name()
	}
	return a.options.Name
}
