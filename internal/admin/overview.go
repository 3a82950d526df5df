package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/godwit-mq/godwit/internal/broker"
	"github.com/godwit-mq/godwit/internal/store"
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

func usageOf(u broker.Usage) Usage {
	return Usage{Bytes: u.Bytes, LimitBytes: u.LimitBytes, Percent: u.Percent()}
}

// Cluster is the broker's place among those that share its store.
type Cluster struct {
	// Leader names the master, if it is known. Waiting says what a standby is waiting for.
	Leader  string `json:"leader,omitempty"`
	Waiting string `json:"waiting,omitempty"`
	// Lag is how many entries of a replicated log this broker has yet to store.
	Lag uint64 `json:"lag"`
	// Members is empty unless the store is replicated. Changeable is set if members can be added and removed.
	Members    []Member `json:"members"`
	Changeable bool     `json:"changeable"`
}

// Member is a replica. Only the leader knows the Lag and Reachable of the others.
type Member struct {
	Address   string `json:"address"`
	Self      bool   `json:"self"`
	Voting    bool   `json:"voting"`
	Reachable bool   `json:"reachable"`
	Lag       uint64 `json:"lag"`
}

// Overview describes the broker. It works on a standby too.
func (a *Admin) Overview() Overview {
	o := Overview{Name: a.options.Name, Version: a.options.Version, Started: a.since.UTC(), Role: RoleStandby, Cluster: a.Cluster(),
		Discards: map[string]int64{}, Connectors: []string{}}
	if b := a.options.Broker(); b != nil {
		s := b.Summary()
		o.Name, o.ID, o.Started, o.Role, o.Totals = b.Name(), b.ID(), s.Since.UTC(), RoleMaster, figuresOf(&s.Figures)
		o.Queues, o.Topics, o.Subscriptions, o.Jobs, o.Transactions = s.Queues, s.Topics, s.Durables, s.Jobs, s.Branches
		o.Connections, o.TotalConnections = s.Connections, s.Admitted
		o.Memory, o.Store, o.Temp = usageOf(s.Memory), usageOf(s.Store), usageOf(s.Temp)
		o.Discards, o.Connectors, o.DataDirectory = b.Discards(), append(o.Connectors, s.ConnectorURLs...), s.DataDirectory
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

// Cluster works on a standby too.
func (a *Admin) Cluster() Cluster {
	status := a.status()
	c := Cluster{Leader: status.Leader, Waiting: status.Waiting, Lag: status.Lag, Members: []Member{}}
	_, c.Changeable = a.options.Source.(store.Group)
	for _, m := range status.Members {
		c.Members = append(c.Members, Member(m))
	}
	return c
}

// AddMember adds a replica to a replicated store.
func (a *Admin) AddMember(ctx context.Context, who, address string) error {
	return a.changeGroup(ctx, who, "add member", address, store.Group.AddMember)
}

// RemoveMember removes a replica from a replicated store.
func (a *Admin) RemoveMember(ctx context.Context, who, address string) error {
	return a.changeGroup(ctx, who, "remove member", address, store.Group.RemoveMember)
}

func (a *Admin) changeGroup(ctx context.Context, who, operation, address string, do func(store.Group, context.Context, string) error) error {
	return a.change(who, operation, func(*broker.Broker) error {
		group, ok := a.options.Source.(store.Group)
		if !ok {
			return fail(ErrConflict, "only a replicatedStore has members")
		}
		if check := a.options.CheckMember; check != nil {
			if err := check(address); err != nil {
				return &failure{ErrInvalid, err}
			}
		}
		// A master that removes itself loses its role, which ends the context, just before it hears of its success.
		const lastWord = 500 * time.Millisecond
		patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(lastWord, cancel) })()
		err := classify(do(group, patient, address))
		if err != nil && ctx.Err() == nil && !errors.Is(err, ErrStandby) {
			// The rest are the group's refusals, such as of a member that does not answer.
			return &failure{ErrConflict, err}
		}
		return err
	}, "address", address)
}

// Backup writes a consistent copy of the store, while the broker serves.
func (a *Admin) Backup(ctx context.Context, who string, to io.Writer) error {
	return a.change(who, "back up", func(*broker.Broker) error {
		if a.options.Backup == nil {
			return fail(ErrConflict, "this broker's store cannot be backed up")
		}
		return a.options.Backup(ctx, to)
	})
}

// Health tells whether the broker can do its work. That it answers at all shows that the process is alive.
type Health struct {
	// Ready is set while it takes clients. A broker at a limit is still ready, as only consumers can bring it back.
	Ready bool   `json:"ready"`
	Role  string `json:"role"`
	// Problems are sentences. There is none if all is well.
	Problems []string `json:"problems"`
}

// Health works on a standby too, and costs the same however much the broker holds.
func (a *Admin) Health() Health {
	b := a.options.Broker()
	if b == nil {
		problem := "This broker is standing by."
		if waiting := a.status().Waiting; waiting != "" {
			problem = fmt.Sprintf("This broker is standing by, and waits for %s.", waiting)
		}
		return Health{Role: RoleStandby, Problems: []string{problem}}
	}
	h := Health{Ready: true, Role: RoleMaster, Problems: []string{}}
	check := func(setting string, u broker.Usage) {
		if u.LimitBytes > 0 && u.Bytes >= u.LimitBytes {
			h.Problems = append(h.Problems, fmt.Sprintf("%s has reached its limit of %s.", setting, bytesText(u.LimitBytes)))
		}
	}
	r := b.Resources()
	check("memoryUsage", r.Memory)
	check("storeUsage", r.Store)
	check("tempUsage", r.Temp)
	return h
}

func bytesText(bytes int64) string {
	if bytes < 1<<10 {
		return fmt.Sprintf("%d bytes", bytes)
	}
	size, unit := float64(bytes)/(1<<10), 0
	for ; size >= 1<<10; size /= 1 << 10 {
		unit++
	}
	return fmt.Sprintf("%.4g %ciB", size, "KMGTPE"[unit])
}
