package admin

import (
	"context"
	"errors"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/store"
)

// Cluster is the broker's place among those that share its store.
type Cluster struct {
	// Leader names the master, if it is known. Waiting says what a standby is waiting for.
	Leader  string `json:"leader,omitempty"`
	Waiting string `json:"waiting,omitempty"`
	// Following is set on a replica that votes, hears a leader, and has caught up with it.
	Following bool `json:"following,omitempty"`
	// Lag is how many entries of a replicated log this broker has yet to store. It is nil if that is unknown.
	Lag *uint64 `json:"lag,omitempty"`
	// Format is the newest that a group of replicas may store.
	Format int `json:"format,omitempty"`
	// Members is empty unless the store is replicated. Changeable is set if members can be added and removed.
	Members    []Member `json:"members"`
	Changeable bool     `json:"changeable"`
}

// Member is a replica, as the broker that answers sees it. That one is Self. Lag and Version are left out if they are unknown.
type Member struct {
	Address   string  `json:"address"`
	Self      bool    `json:"self"`
	Voting    bool    `json:"voting"`
	Reachable bool    `json:"reachable"`
	Lag       *uint64 `json:"lag,omitempty"`
	Version   string  `json:"version,omitempty"`
}

// Cluster works on a standby too.
func (a *Admin) Cluster() (Cluster, error) {
	if err := role(Monitor)(a); err != nil {
		a.record("list members", "", err)
		return Cluster{}, err
	}
	return a.cluster(), nil
}

func (a *Admin) cluster() Cluster {
	status := a.status()
	c := Cluster{
		Leader: status.Leader, Waiting: status.Waiting, Following: status.Following, Lag: lagOf(status.Lag, status.LagUnknown),
		Format: status.Format, Members: []Member{},
	}
	if _, c.Changeable = a.options.Source.(store.Group); c.Changeable && c.Leader == "" {
		c.Leader = a.options.Source.Status().Leader // A site that does not serve has no master, but its group has a leader.
	}
	for _, m := range status.Members {
		c.Members = append(c.Members, Member{
			Address: m.Address, Self: m.Self, Voting: m.Voting, Reachable: m.Reachable, Lag: lagOf(m.Lag, m.LagUnknown), Version: m.Version,
		})
	}
	return c
}

func lagOf(entries uint64, unknown bool) *uint64 {
	if unknown {
		return nil
	}
	return &entries
}

// AddMember adds a replica to a replicated store.
func (a *Admin) AddMember(ctx context.Context, address string) error {
	return a.changeGroup(ctx, "add member", address, store.Group.AddMember)
}

// RemoveMember removes a replica from a replicated store.
func (a *Admin) RemoveMember(ctx context.Context, address string) error {
	return a.changeGroup(ctx, "remove member", address, store.Group.RemoveMember)
}

func (a *Admin) changeGroup(ctx context.Context, operation, address string, do func(store.Group, context.Context, string) error) error {
	return a.change(operation, address, role(Administrator), func(*core.Core) error {
		group, ok := a.options.Source.(store.Group)
		if !ok {
			return fail(ErrConflict, "only a replicatedStore has members")
		}
		if check := a.options.CheckMember; check != nil {
			if err := check(address); err != nil {
				return &refusal{ErrInvalid, err}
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
			return &refusal{ErrConflict, err}
		}
		return err
	})
}
