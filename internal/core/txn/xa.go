package txn

import (
	"fmt"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/discard"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// AwaitBranch pauses while a prepare, commit or rollback of a branch is under way. A failover client replays these
// without waiting for answers, and each has to see the outcome of the one before. The pause is bounded, because the
// branch may be waiting for room that only this connection's acknowledgements can make.
func (c *Client) AwaitBranch(t *queue.Turn, id info.Transaction) {
	const patience = 10 * time.Second
	tx := c.manager.branch(id)
	if tx == nil {
		return
	}
	if settled := tx.whenSettled(); settled != nil {
		t.Finish()
		select {
		case <-settled:
		case <-c.connection.Peer.Done():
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

// Recover lists the prepared branches that the connection may complete. Those that are being completed are among them,
// as that may yet fail. It blocks until the store has shown that it is still this broker's.
func (c *Client) Recover(t *queue.Turn) ([]info.Transaction, error) {
	t.Finish()
	if err := c.manager.broker.Wait(c.connection.Sync); err != nil {
		return nil, err
	}
	ids := []info.Transaction{}
	c.manager.eachBranch(func(tx *transaction) {
		if tx.durable && c.mayResolve(tx) {
			ids = append(ids, tx.id)
		}
	})
	return ids, nil
}

// mayResolve reports whether the connection's user began a branch, or could have done all its work, which is not
// known if some is damaged. The branch is locked.
func (c *Client) mayResolve(tx *transaction) bool {
	mayNotSend := func(m *message.Message) bool { return c.connection.CheckWrite(m.Destination) != nil }
	mayNotConsume := func(d *queue.Delivery) bool { return !c.connection.MayRead(broker.BacklogOf(d).Name) }
	return tx.user == c.connection.User() ||
		tx.durable && tx.damaged == 0 &&
			!slices.ContainsFunc(tx.sends, mayNotSend) && !slices.ContainsFunc(tx.acks.Deliveries, mayNotConsume)
}

// Prepare makes a branch durable, and calls vote as a commit.Done is called. A branch that is read-only is finished by then.
func (c *Client) Prepare(t *queue.Turn, id info.Transaction, vote func(t *queue.Turn, readOnly bool, err error)) {
	c.report(t, "preparing a transaction", id)
	done := func(t *queue.Turn, err error) { vote(t, false, err) }
	tx, err := c.find(id)
	switch {
	case err != nil:
	case !id.XA:
		err = failure.New(failure.ErrTransactionState, "Transaction '%s' is local, so it cannot be prepared.", id)
	case tx.is(prepared):
		c.Verify(t, nil, done) // A failover client is asking again.
		return
	default:
		tx, err = c.complete(t, id)
	}
	if err != nil {
		c.Verify(t, err, done)
		return
	}
	if len(tx.sends)+len(tx.acks.Deliveries) == 0 {
		tx.end(t, true)
		c.Verify(t, nil, func(t *queue.Turn, err error) { vote(t, true, err) })
		return
	}
	answer := c.verifyingFailure(id, done)
	c.connection.SubmitWhenRoom(t, id, func(t *queue.Turn, err error) {
		if err != nil {
			err = tx.rollBackFor(t, err)
		} else {
			tx.move(busy, prepared)
		}
		answer(t, err)
	}, c.paced(tx, tx.buildPrepare))
}

func (tx *transaction) buildPrepare(batch *broker.Batch) error {
	// The commit will not be refused, so this is the moment to meet the limits.
	if err := batch.Try(tx.build); err != nil {
		return err
	}
	definition := catalog.NewBranch(tx.id, tx.user)
	for _, d := range tx.acks.Deliveries {
		if d.Stored() {
			definition.Acks = append(definition.Acks, [2]uint64{uint64(d.Ref().Backlog), d.Key()})
		}
	}
	tx.backlog = tx.manager.broker.Log.NewBacklog(definition)
	batch.Define(tx.backlog, nil)
	for _, m := range tx.sends {
		if m.Persistent {
			batch.Store(tx.backlog, m, store.Origin{})
		}
	}
	return nil
}

// CommitPrepared commits a prepared branch.
func (c *Client) CommitPrepared(t *queue.Turn, id info.Transaction, done commit.Done) {
	c.report(t, "committing a prepared transaction", id)
	done = c.verifyingFailure(id, done)
	if tx, err := c.find(id); err != nil {
		done(t, err)
	} else {
		c.resolve(t, tx, true, done)
	}
}

func (c *Client) resolve(t *queue.Turn, tx *transaction, committed bool, done commit.Done) {
	tx.mu.Lock()
	allowed := c.mayResolve(tx)
	tx.mu.Unlock()
	if !allowed {
		done(t, c.connection.Deny("complete transaction", fmt.Sprint(tx.id), "User %s is not authorized to complete the transaction '%s'.", c.connection.User(), tx.id))
		return
	}
	c.manager.broker.Quota.AwaitDisk(t, c.connection.Peer.Done())
	decided := rollBack
	if committed {
		decided = commitWhole
	}
	tx.resolve(t, &c.connection.Pipeline, decided, done)
}

// decision is how a prepared branch is to end.
type decision uint8

const (
	rollBack     decision = iota
	commitWhole           // fails if a send is damaged
	commitIntact          // gives up the sends that are damaged
)

// resolve commits or rolls back a prepared branch. If that fails, the branch stays prepared.
func (tx *transaction) resolve(t *queue.Turn, p *commit.Pipeline, decided decision, done commit.Done) {
	if !tx.move(prepared, busy) {
		done(t, failure.New(failure.ErrTransactionState, "Transaction '%s' is not prepared, or is being completed.", tx.id))
		return
	}
	committed := decided != rollBack
	finish := func(t *queue.Turn, err error) {
		if err != nil {
			tx.move(busy, prepared)
		} else {
			tx.end(t, committed)
		}
		done(t, err)
	}
	if committed {
		if err := tx.rereadDamaged(decided == commitIntact); err != nil {
			finish(t, err)
			return
		}
	}
	tx.manager.broker.Submit(t, p, finish, func(batch *broker.Batch) error {
		batch.AtLimit, batch.Purpose = broker.Exceed, store.Completing
		batch.Drop(tx.backlog)
		if !committed {
			return nil
		}
		for range tx.damaged {
			batch.CountDiscard(discard.Deleted)
		}
		return tx.build(batch)
	})
}
