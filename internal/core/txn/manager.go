package txn

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// Manager has a broker's XA branches, which any connection with the rights for their work may complete.
type Manager struct {
	broker        *broker.Broker
	interruptions interruptions
	// Overlong counts the transactions that have passed maxUncommittedCount.
	Overlong atomic.Int64

	mu       sync.Mutex // guards branches
	branches map[info.Transaction]*transaction
}

// NewManager returns the manager of a broker's transactions.
func NewManager(b *broker.Broker) *Manager {
	return &Manager{broker: b, branches: map[info.Transaction]*transaction{}}
}

// begin returns a new transaction, or the branch that has the id already.
func (m *Manager) begin(id info.Transaction, user string) *transaction {
	if !id.XA {
		return m.newTransaction(id, user)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.branches[id] == nil {
		m.branches[id] = m.newTransaction(id, user)
	}
	return m.branches[id]
}

func (m *Manager) branch(id info.Transaction) *transaction {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.branches[id]
}

func (m *Manager) removeBranch(id info.Transaction) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.branches, id)
}

// eachBranch visits the branches, each while it is locked.
func (m *Manager) eachBranch(visit func(*transaction)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, tx := range m.branches {
		tx.mu.Lock()
		visit(tx)
		tx.mu.Unlock()
	}
}

// eachPrepared is eachBranch for those that wait for their manager.
func (m *Manager) eachPrepared(visit func(*transaction)) {
	m.eachBranch(func(tx *transaction) {
		if tx.state == prepared {
			visit(tx)
		}
	})
}

// Restore makes a prepared branch again, once the backlogs that it has consumed from are back.
func (m *Manager) Restore(r *broker.Registry, stored commit.Stored) error {
	definition, _ := stored.Definition.(*catalog.Branch)
	tx := m.begin(definition.ID(), definition.User)
	tx.state, tx.durable, tx.backlog = prepared, true, stored.Backlog
	for _, ack := range definition.Acks {
		if bl := r.Backlog(store.BacklogID(ack[0])); bl != nil {
			if d := bl.Queue.Reserve(ack[1]); d != nil {
				_, _ = d.Dispatch() // This tells the delivery its size. A damaged message can be acknowledged without.
				tx.acks.Deliveries = append(tx.acks.Deliveries, d)
			}
		}
	}
	return tx.readSends(stored.Keys.ToArray())
}

// BranchState describes a prepared branch.
type BranchState struct {
	ID info.Transaction
	// Sends and Acks count the messages that it has sent to each destination, and consumed from each.
	Sends, Acks map[destination.Name]int
	// Bytes is the memory that its sends take, and Consumed has its Acks by backlog.
	Bytes    int64
	Consumed map[*broker.Backlog]int64
	// Damaged counts the further sends that cannot be read, and whose destinations are therefore unknown.
	Damaged int
}

// Branches describes the prepared branches, in no order.
func (m *Manager) Branches() (states []BranchState) {
	m.eachPrepared(func(tx *transaction) {
		state := BranchState{tx.id, map[destination.Name]int{}, map[destination.Name]int{}, tx.bytes, map[*broker.Backlog]int64{}, tx.damaged}
		for _, sent := range tx.sends {
			state.Sends[sent.Destination]++
		}
		for _, d := range tx.acks.Deliveries {
			state.Acks[broker.BacklogOf(d).Name]++
			state.Consumed[broker.BacklogOf(d)]++
		}
		states = append(states, state)
	})
	return states
}

// PreparedCount counts the prepared branches.
func (m *Manager) PreparedCount() (count int) {
	m.eachPrepared(func(*transaction) { count++ })
	return count
}

// Damaged counts the sends of prepared branches that cannot be read.
func (m *Manager) Damaged() (count int64) {
	m.eachPrepared(func(tx *transaction) { count += int64(tx.damaged) })
	return count
}

// ResolveBranch commits or rolls back a prepared branch for an operator, and waits until that is durable.
// A commit gives up the sends that are damaged.
func (m *Manager) ResolveBranch(id info.Transaction, committed bool) error {
	tx := m.branch(id)
	if tx == nil {
		return cmp.Or(m.broker.Sync(), failure.New(failure.ErrUnknownTransaction, "there is no prepared transaction %s", id))
	}
	decided := rollBack
	if committed {
		decided = commitIntact
	}
	return m.broker.Wait(func(t *queue.Turn, done commit.Done) { tx.resolve(t, nil, decided, done) })
}
