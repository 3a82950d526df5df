// Package core puts the broker together with its features. Protocols and operators start from here.
// docs/architecture.md has a map of the packages beneath.
package core

import (
	"errors"
	"fmt"

	"github.com/godwit-mq/godwit/internal/core/access"
	"github.com/godwit-mq/godwit/internal/core/advisory"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/deadletter"
	"github.com/godwit-mq/godwit/internal/core/history"
	"github.com/godwit-mq/godwit/internal/core/housekeeping"
	"github.com/godwit-mq/godwit/internal/core/inspect"
	"github.com/godwit-mq/godwit/internal/core/logging"
	"github.com/godwit-mq/godwit/internal/core/manage"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/core/retain"
	"github.com/godwit-mq/godwit/internal/core/scheduler"
	"github.com/godwit-mq/godwit/internal/core/session"
	"github.com/godwit-mq/godwit/internal/core/txn"
	"github.com/godwit-mq/godwit/internal/core/userlimit"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Core is a running broker with its features.
type Core struct {
	*broker.Broker
	Transactions *txn.Manager
	Scheduler    *scheduler.Scheduler
	Sessions     *session.Manager
	Inspect      *inspect.Inspector
	Manage       *manage.Operator
	UserLimits   *userlimit.Limiter
	History      *history.History
	retainer     *retain.Retainer
	reviewer     *access.Reviewer
}

// New starts a broker on what its store holds. The broker closes the store, also if New fails.
// The observers are told of traffic, after those of the features.
func New(options broker.Options, observers ...broker.TrafficObserver) (*Core, error) {
	b, stored, err := broker.Open(options)
	c := &Core{
		Broker: b, Transactions: txn.NewManager(b), Scheduler: scheduler.New(b), Sessions: session.NewManager(b),
		Manage: manage.New(b), UserLimits: userlimit.New(b), retainer: retain.New(b), reviewer: access.New(b),
	}
	c.History = history.New(b, c.Scheduler)
	deadLetters, housekeeper := deadletter.New(b, c.Scheduler), housekeeping.New(b)
	logger, advisories := logging.Observer{Broker: b}, advisory.New(b)
	c.Inspect = inspect.New(b, c.Scheduler, c.Transactions, deadLetters, c.retainer)
	b.Features = broker.Features{
		Scheduler: c.Scheduler, DeadLetters: deadLetters, Retainer: c.retainer, Limiter: c.UserLimits, History: c.History,
		NewTransactions:  c.Transactions.NewClient,
		Services:         []broker.Service{c.Scheduler, c.Inspect},
		Observers:        []broker.Observer{c.Sessions, c.retainer, logger, advisories, c.Inspect, c.UserLimits, housekeeper, c.reviewer},
		TrafficObservers: []broker.TrafficObserver{logger, advisories, c.History},
	}
	b.Features.TrafficObservers = append(b.Features.TrafficObservers, observers...)
	if err == nil {
		err = b.Configure(options.Settings)
	}
	if err == nil {
		queue.InTurn(func(t *queue.Turn) { err = c.restore(t, stored) })
	}
	if err == nil {
		err = b.Reload(options.Settings)
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	if len(b.Quota.StoreQuotas()) > 0 {
		c.Scheduler.AwaitRestored() // Its jobs count towards those.
	}
	housekeeper.Start()
	c.reviewer.Start()
	c.UserLimits.Start()
	return c, nil
}

// Reload is the broker's, and then ends the connections whose logins no longer hold.
func (c *Core) Reload(settings policy.Settings) error {
	return c.reload(func(s *policy.Settings) { *s = settings })
}

// Reapply applies the settings in force again, for rights that have changed without a reload.
func (c *Core) Reapply() error { return c.reload(func(*policy.Settings) {}) }

func (c *Core) reload(change func(*policy.Settings)) error {
	if err := c.Amend(change); err != nil {
		return err
	}
	c.reviewer.ReviewAll()
	return nil
}

// restore gives each stored backlog to its feature. Branches and sessions come last, as they refer to the others.
func (c *Core) restore(t *queue.Turn, all []commit.Stored) error {
	r := c.Lock()
	defer r.Unlock()
	var branches, sessions, kept []commit.Stored
	for _, stored := range all {
		var err error
		switch definition := stored.Definition.(type) {
		case *catalog.Queue:
			err = r.RestoreQueue(t, stored, definition)
		case *catalog.Subscription:
			err = r.RestoreSubscription(t, stored, definition)
		case *catalog.Scheduler:
			c.Scheduler.Restore(stored)
		case *catalog.Retained:
			err = c.retainer.Restore(r, stored)
		case *catalog.Branch:
			branches = append(branches, stored)
		case *catalog.Session:
			sessions = append(sessions, stored)
		case *catalog.History:
			kept = append(kept, stored)
		case *catalog.Import:
			if len(definition.Fingerprints) == 0 {
				err = errors.New("it marks an import that did not finish")
			}
		}
		if err != nil {
			return fmt.Errorf("read the definition of backlog %d: %w", stored.Backlog.ID, err)
		}
	}
	c.History.Restore(kept)
	for _, stored := range branches {
		if err := c.Transactions.Restore(r, stored); err != nil {
			return fmt.Errorf("read a prepared transaction: %w", err)
		}
	}
	if err := c.Sessions.Restore(t, r, sessions); err != nil {
		return fmt.Errorf("read the will of a session: %w", err)
	}
	return nil
}
