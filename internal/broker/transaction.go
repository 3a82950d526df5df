package broker

import (
	"cmp"
	"errors"
	"sync"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// maxTransactionBytes limits the messages of one transaction, with room to spare in the store's largest batch.
const maxTransactionBytes = store.MaxBatchBytes / 2

type transactionState uint8

const (
	active   transactionState = iota
	busy                      // a prepare, commit or rollback is under way
	prepared                  // durable, and waiting for the transaction manager
	ended
)

// transaction gathers sends and acknowledgements in memory. Its commit is one change, which routes the sends only then.
type transaction struct {
	broker *Broker
	id     info.Transaction
	// user is the one who began it.
	user string

	mu    sync.Mutex // guards what follows, while the state is active: several connections can share an XA branch
	state transactionState
	// settled is closed when the state is no longer busy. It is nil unless somebody waits for that.
	settled chan struct{}
	// members counts the open connections that have begun the transaction.
	members int
	history
	// shared is set once a second connection has joined.
	shared bool
	// held has the ids of an XA branch's sends, which a member repeats after a failover.
	held  map[message.ID]struct{}
	sends []*message.Message
	acks  []*queue.Delivery
	after []func(*queue.Turn)
	bytes int64
	// charge is for the transaction itself.
	charge usage.Charge
	// failure is why the transaction can only roll back.
	failure error
	// backlog is where the store keeps a prepared branch.
	backlog *backlog
}

// Begin starts a transaction, or joins an XA branch. Beginning one again is harmless.
func (c *Connection) Begin(id info.Transaction) error {
	if c.transactions[id] != nil && !id.XA {
		return nil
	}
	c.forgetEnded()
	if id.IsZero() || len(c.transactions) >= maxPerConnection {
		return fail(ErrLimit, "a transaction needs an id, and a connection may have at most %d open", maxPerConnection)
	}
	if err := c.roomForOwn("a transaction", len(c.transactions), bytesOfTransaction(id)); err != nil {
		return err
	}
	fresh := &transaction{broker: c.broker, id: id, user: c.user()}
	fresh.charge.Set(c.broker.accounts.objects, bytesOfTransaction(id))
	tx := fresh
	if id.XA {
		tx = c.broker.branches.add(fresh)
	}
	if tx != fresh {
		fresh.charge.Set(c.broker.accounts.objects, 0)
	}
	if c.transactions[id] != tx {
		c.transactions[id] = tx
		tx.join(c)
	}
	c.traceTransaction("began a transaction", id)
	return nil
}

// forgetEnded drops, now and then, the connection's branches that another connection has finished.
func (c *Connection) forgetEnded() {
	if len(c.transactions) < c.forgetAt {
		return
	}
	for id, tx := range c.transactions {
		if tx.is(ended) {
			delete(c.transactions, id)
		}
	}
	c.forgetAt = 2*len(c.transactions) + 16
}

func (c *Connection) traceTransaction(event string, id info.Transaction) {
	if c.broker.rules.Load().Plugins.Logging.Transactions {
		c.broker.log.Info(event, "transaction", id, "connection", c.info.ID)
	}
}

// transaction finds a local transaction of this connection, or any XA branch.
func (c *Connection) transaction(id info.Transaction) (*transaction, error) {
	tx := c.transactions[id]
	if id.XA {
		tx = c.broker.branches.get(id)
	}
	if tx == nil {
		return nil, fail(ErrUnknownTransaction, "Transaction '%s' has not been started.", id)
	}
	return tx, nil
}

func (tx *transaction) is(state transactionState) bool {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	return tx.state == state
}

// move changes the state if it is as expected.
func (tx *transaction) move(from, to transactionState) bool {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.state != from {
		return false
	}
	if tx.state = to; tx.settled != nil {
		close(tx.settled)
		tx.settled = nil
	}
	return true
}

// sendInTransaction adds a message, or dooms the transaction if it was refused: the client may not be waiting to hear.
func (c *Connection) sendInTransaction(t *queue.Turn, m *message.Message, id info.Transaction, refusal error) error {
	b := c.broker
	tx, err := c.transaction(id)
	if err != nil {
		return err
	}
	if refusal == nil {
		refusal = c.checkSend(t, m)
	}
	tx.mu.Lock()
	defer tx.mu.Unlock()
	_, repeated := tx.held[m.ID]
	switch {
	case repeated:
		return nil // A failover client is repeating what the branch has already.
	case tx.state != active && !m.Persistent:
		return nil // This may be a repeat too: a restart leaves a prepared branch only its persistent sends.
	case tx.state != active:
		return tx.notActive()
	case tx.failure != nil:
		return refusal
	case refusal != nil:
	case tx.bytes+m.Size() > maxTransactionBytes:
		refusal = fail(ErrLimit, "a transaction may hold at most %d bytes of messages", maxTransactionBytes)
	case b.transactionsAreFull():
		refusal = fail(ErrLimit, "open transactions hold all that is left of the %d bytes that memoryUsage allows; commit more often", b.uncommitted.Limit())
	default:
		tx.hold(m)
	}
	tx.failure = refusal
	return refusal
}

func (tx *transaction) hold(m *message.Message) {
	tx.sends, tx.bytes = append(tx.sends, m), tx.bytes+m.Size()
	if tx.broker.uncommitted.Add(m.Size()); tx.id.XA {
		if tx.held == nil {
			tx.held = map[message.ID]struct{}{}
		}
		tx.held[m.ID] = struct{}{}
	}
}

// checkSend finds what would make a message fail at commit, and makes its destinations while the sender is known.
func (c *Connection) checkSend(t *queue.Turn, m *message.Message) error {
	b := c.broker
	if r := b.rules.Load(); r.Scheduler && schedule.Wanted(m) {
		if _, err := schedule.Parse(m, t.Now(), r.MaxSchedulerRepeats); err != nil {
			return err
		}
	}
	b.mu.RLock()
	exists := b.destinations[m.Destination] != nil
	if b.mu.RUnlock(); exists {
		return nil
	}
	return b.makeChange(t, &c.pipeline, nil, func(ch *change) error {
		ch.sender = c
		return ch.eachMember(m.Destination, func(*target) error { return nil })
	})
}

func (c *Consumer) acknowledgeInTransaction(t *queue.Turn, span queue.Range, id info.Transaction) error {
	tx, err := c.connection.transaction(id)
	if err != nil {
		return err
	}
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.state != active {
		return tx.notActive()
	}
	before, exact := len(tx.acks), false
	if tx.acks, exact = c.queue.Claim(t, span, tx.acks); !exact {
		tx.failure = cmp.Or(tx.failure, errUnmatchedAck)
	}
	for _, d := range tx.acks[before:] {
		if advise := c.consumedAdvisory(d); advise != nil {
			tx.after = append(tx.after, advise)
		}
	}
	return nil
}

var errUnmatchedAck = errors.New("it acknowledged messages that were not dispatched to that consumer")

// Doom makes a transaction roll back, if there is one, because the protocol could not carry out a part of it.
func (c *Connection) Doom(id info.Transaction, cause error) {
	if tx, err := c.transaction(id); err == nil {
		tx.mu.Lock()
		defer tx.mu.Unlock()
		if tx.state == active {
			tx.failure = cmp.Or(tx.failure, cause)
		}
	}
}

// start takes an active transaction out of the clients' hands. If it is doomed, it is rolled back instead.
func (c *Connection) start(t *queue.Turn, tx *transaction) error {
	doubt := tx.doubt(t)
	if !tx.move(active, busy) {
		return tx.notActive()
	}
	delete(c.transactions, tx.id)
	if cause := cmp.Or(tx.failure, doubt); cause != nil {
		return tx.rollBackFor(t, cause)
	}
	return nil
}

func (tx *transaction) notActive() error {
	return fail(ErrTransactionState, "Transaction '%s' is prepared or is being completed.", tx.id)
}

func (tx *transaction) rollBackFor(t *queue.Turn, cause error) error {
	tx.end(t, false)
	return RolledBack(tx.id, cause)
}

// RolledBack returns the error of a commit or a prepare that has ended in a rollback.
func RolledBack(id info.Transaction, cause error) error {
	return errors.Join(fail(ErrRolledBack, "Transaction '%s' was rolled back:", id), cause)
}

// Commit commits a transaction in one phase.
func (c *Connection) Commit(t *queue.Turn, id info.Transaction, done Done) {
	c.traceTransaction("committing a transaction", id)
	tx, err := c.transaction(id)
	if err == nil {
		err = c.start(t, tx)
	}
	if err != nil {
		done(t, err)
		return
	}
	c.awaitDisk(t)
	c.perform(t, laneKey{transaction: id}, work{build: tx.build, abandon: c.peer.Done(), done: func(t *queue.Turn, err error) {
		if err != nil {
			err = tx.rollBackFor(t, err)
		} else {
			tx.end(t, true)
		}
		done(t, err)
	}})
}

// build makes the change that commits the transaction.
func (tx *transaction) build(ch *change) error {
	ch.settles, ch.after, ch.sender = tx.acks, tx.after[:len(tx.after):len(tx.after)], nil
	ch.accepted = true
	for _, m := range tx.sends {
		if err := ch.send(m); err != nil {
			return err
		}
	}
	return nil
}

// Rollback undoes a transaction, prepared or not.
func (c *Connection) Rollback(t *queue.Turn, id info.Transaction, done Done) {
	c.traceTransaction("rolling back a transaction", id)
	tx, err := c.transaction(id)
	switch {
	case err != nil:
		done(t, err)
	case tx.abandon(t):
		delete(c.transactions, id)
		done(t, nil)
	default:
		c.resolve(t, tx, false, done)
	}
}

// abandon rolls back the transaction if it is active.
func (tx *transaction) abandon(t *queue.Turn) bool {
	if !tx.move(active, busy) {
		return false
	}
	tx.end(t, false)
	return true
}

// end lets go of a busy transaction. After a rollback its consumers keep their messages, as clients redeliver those themselves.
func (tx *transaction) end(t *queue.Turn, committed bool) {
	if !committed {
		queue.Unclaim(t, tx.acks)
	}
	tx.broker.uncommitted.Add(-tx.bytes)
	tx.charge.Set(tx.broker.accounts.objects, 0)
	if tx.sends, tx.acks, tx.after = nil, nil, nil; tx.id.XA {
		tx.broker.branches.remove(tx.id)
	}
	tx.move(busy, ended)
}
