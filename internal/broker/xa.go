package broker

import (
	"slices"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/store"
)

// branches has the XA transactions, which any connection with the rights for their work may complete.
//
// The store keeps a prepared branch as a backlog of its own: its persistent sends, and in its definition what it has
// consumed. Committing sends them for real and drops that backlog, in one change.
type branches struct {
	mu   sync.Mutex // guards byID
	byID map[info.Transaction]*transaction
}

// add returns the branch that has the id of tx: tx itself, if there was none.
func (x *branches) add(tx *transaction) *transaction {
	x.mu.Lock()
	defer x.mu.Unlock()
	if known := x.byID[tx.id]; known != nil {
		return known
	}
	if x.byID == nil {
		x.byID = map[info.Transaction]*transaction{}
	}
	x.byID[tx.id] = tx
	return tx
}

func (x *branches) get(id info.Transaction) *transaction {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.byID[id]
}

func (x *branches) remove(id info.Transaction) {
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.byID, id)
}

// AwaitBranch pauses while a prepare, commit or rollback of a branch is under way. A failover client replays these
// without waiting for answers, and each has to see the outcome of the one before. The pause is bounded, because the
// branch may be waiting for room that only this connection's acknowledgements can make.
func (c *Connection) AwaitBranch(t *queue.Turn, id info.Transaction) {
	const patience = 10 * time.Second
	tx := c.broker.branches.get(id)
	if tx == nil {
		return
	}
	if settled := tx.whenSettled(); settled != nil {
		t.Finish()
		select {
		case <-settled:
		case <-c.peer.Done():
		case <-time.After(patience):
		}
	}
}

// whenSettled returns a channel that is closed when the transaction is no longer busy, or nil if it is not busy.
func (tx *transaction) whenSettled() <-chan struct{} {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.state == busy && tx.settled == nil {
		tx.settled = make(chan struct{})
	}
	return tx.settled
}

// Recover lists the prepared branches that the connection may complete.
func (c *Connection) Recover() []info.Transaction {
	ids := []info.Transaction{}
	c.broker.branches.eachPrepared(func(tx *transaction) {
		if c.mayResolve(tx) {
			ids = append(ids, tx.id)
		}
	})
	return ids
}

// mayResolve reports whether the connection's user began a branch, or could have done all its work. The branch is locked.
func (c *Connection) mayResolve(tx *transaction) bool {
	if tx.user == c.user() {
		return true
	}
	mayNotSend := func(m *message.Message) bool {
		_, err := c.writable(m.Destination)
		return err != nil
	}
	mayNotConsume := func(d *queue.Delivery) bool { return c.mayNotRead(backlogOf(d).describe()) }
	return tx.state == prepared && !slices.ContainsFunc(tx.sends, mayNotSend) && !slices.ContainsFunc(tx.acks, mayNotConsume)
}

// eachPrepared visits the prepared branches, each while it is locked.
func (x *branches) eachPrepared(visit func(*transaction)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, tx := range x.byID {
		if tx.mu.Lock(); tx.state == prepared {
			visit(tx)
		}
		tx.mu.Unlock()
	}
}

// Prepare makes a branch durable. It reports whether the branch is read-only: then it is finished, and done is not called.
func (c *Connection) Prepare(t *queue.Turn, id info.Transaction, done Done) (readOnly bool) {
	c.traceTransaction("preparing a transaction", id)
	tx, err := c.transaction(id)
	if err == nil && !id.XA {
		err = fail(ErrTransactionState, "Transaction '%s' is local, so it cannot be prepared.", id)
	}
	if err == nil && tx.is(prepared) {
		done(t, nil) // A failover client is asking again.
		return false
	}
	if err == nil {
		err = c.start(t, tx)
	}
	if err != nil {
		done(t, err)
		return false
	}
	if len(tx.sends)+len(tx.acks) == 0 {
		tx.end(t, true)
		return true
	}
	c.awaitDisk(t)
	c.perform(t, laneKey{transaction: id}, work{build: tx.buildPrepare, abandon: c.peer.Done(), done: func(t *queue.Turn, err error) {
		if err != nil {
			err = tx.rollBackFor(t, err)
		} else {
			tx.move(busy, prepared)
		}
		done(t, err)
	}})
	return false
}

func (tx *transaction) buildPrepare(ch *change) error {
	b := tx.broker
	// The commit will not be refused, so this is the moment to meet the limits.
	trial := b.newChange(ch.turn, nil)
	trial.mayWrite = ch.mayWrite
	err := tx.build(trial)
	if trial.recycle(); err != nil {
		return err
	}
	described := definition{Kind: kindBranch, User: tx.user, Format: tx.id.Format, Global: []byte(tx.id.Global), Branch: []byte(tx.id.Branch)}
	for _, d := range tx.acks {
		if d.Stored() {
			described.Acks = append(described.Acks, [2]uint64{uint64(backlogOf(d).id), d.Key()})
		}
	}
	tx.backlog = &backlog{broker: b, id: b.nextBacklogID(), durable: true, definition: described}
	ch.defines = tx.backlog
	for _, m := range tx.sends {
		if m.Persistent {
			ch.addHidden(tx.backlog, m, message.ID{}, nil)
		}
	}
	return nil
}

// CommitPrepared commits a prepared branch.
func (c *Connection) CommitPrepared(t *queue.Turn, id info.Transaction, done Done) {
	c.traceTransaction("committing a prepared transaction", id)
	if tx, err := c.transaction(id); err != nil {
		done(t, err)
	} else {
		c.resolve(t, tx, true, done)
	}
}

func (c *Connection) resolve(t *queue.Turn, tx *transaction, commit bool, done Done) {
	tx.mu.Lock()
	allowed := c.mayResolve(tx)
	if tx.mu.Unlock(); !allowed {
		done(t, fail(security.ErrDenied, "User %s is not authorized to complete the transaction '%s'.", c.user(), tx.id))
		return
	}
	c.awaitDisk(t)
	tx.resolve(t, &c.pipeline, commit, done)
}

// resolve commits or rolls back a prepared branch. If that fails, the branch stays prepared.
func (tx *transaction) resolve(t *queue.Turn, p *pipeline, commit bool, done Done) {
	if !tx.move(prepared, busy) {
		done(t, fail(ErrTransactionState, "Transaction '%s' is not prepared, or is being completed.", tx.id))
		return
	}
	finish := func(t *queue.Turn, err error) {
		if err != nil {
			tx.move(busy, prepared)
		} else {
			tx.end(t, commit)
		}
		done(t, err)
	}
	err := tx.broker.makeChange(t, p, finish, func(ch *change) error {
		ch.stored.Purpose = store.Completing
		if ch.drops, ch.force = tx.backlog, true; commit {
			return tx.build(ch)
		}
		return nil
	})
	if err != nil {
		finish(t, err)
	}
}

func (b *Broker) restoreBranch(stored *storedBacklog) error {
	described := stored.definition
	tx := &transaction{
		broker: b, user: described.User, state: prepared, backlog: &backlog{broker: b, id: stored.id, durable: true, definition: described},
		id: info.Transaction{XA: true, Format: described.Format, Global: string(described.Global), Branch: string(described.Branch)},
	}
	for _, ack := range described.Acks {
		if bl := b.backlogs[store.BacklogID(ack[0])]; bl != nil {
			if d := bl.queue.Reserve(ack[1]); d != nil {
				tx.acks = append(tx.acks, d)
			}
		}
	}
	b.branches.add(tx)
	return b.read(b.store, stored.keys.ToArray(), func(_ store.Key, m *message.Message) bool {
		tx.hold(m)
		return true
	})
}

// BranchState describes a prepared branch, by how many messages it has sent to each destination and consumed from each.
type BranchState struct {
	ID          info.Transaction
	Sends, Acks map[destination.Name]int
}

// Branches describes the prepared branches, in no order.
func (b *Broker) Branches() (states []BranchState) {
	b.branches.eachPrepared(func(tx *transaction) {
		state := BranchState{tx.id, map[destination.Name]int{}, map[destination.Name]int{}}
		for _, m := range tx.sends {
			state.Sends[m.Destination]++
		}
		for _, d := range tx.acks {
			state.Acks[backlogOf(d).describe()]++
		}
		states = append(states, state)
	})
	return states
}

// ResolveBranch commits or rolls back a prepared branch for an operator, and waits until that is durable.
func (b *Broker) ResolveBranch(id info.Transaction, commit bool) error {
	tx := b.branches.get(id)
	if tx == nil {
		return fail(ErrUnknownTransaction, "there is no prepared transaction %s", id)
	}
	return b.attend(func(t *queue.Turn, done Done) error {
		tx.resolve(t, new(pipeline), commit, done)
		return nil
	})
}
