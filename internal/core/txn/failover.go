package txn

import (
	"cmp"
	"errors"
	"hash/maphash"
	"sync"

	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
)

// This file keeps a transaction whole when a connection that has worked in it fails.
//
// A failover client begins its open transactions again on its next connection, and replays their sends but not their
// acknowledgements. Each connection that shares an XA branch replays only its own part, whenever it gets through.
// A transaction that may lack any of its work is rolled back.

// ErrLostAck is why a replayed transaction is rolled back if it may have consumed.
var ErrLostAck = errors.New("its acknowledgements may have been lost in the failover")

var errLostPart = errors.New("the work of a connection that shared it may have been lost with that connection")

// digest stands for an id, which a client can make as long as it likes.
type digest uint64

var digestSeed = maphash.MakeSeed()

func digestOf[T comparable](id T) digest { return digest(maphash.Comparable(digestSeed, id)) }

// history is what failed connections have done to a transaction. It is zero until one has closed or replayed.
type history struct {
	// parts has the connections that have left the transaction or replayed it, each with the reason to doubt that its
	// work is all there, or nil.
	parts map[digest]error
	// mayHaveConsumed is set if a connection had unacknowledged messages as it left.
	mayHaveConsumed bool
	// unknown is set if a connection has replayed work that it did before this broker started, or on another.
	unknown bool
	// asked and marked are set once askShared and markShared have been called. sharedBefore is what they found: the branch
	// was shared under an earlier master, and nothing tells by whom.
	asked, marked, sharedBefore bool
}

func (h *history) setPart(c *Client, doubt error) {
	if h.parts == nil {
		h.parts = map[digest]error{}
	}
	h.parts[digestOf(c.connection.Info.ID)] = doubt
}

// interruption is what remains of a transaction that was rolled back because its last connection closed.
type interruption struct {
	history
	failure error
}

// keptInterruptions is how many of the latest are kept at least. One that is forgotten is replayed as after a restart.
const keptInterruptions = 4096

type interruptions struct {
	mu           sync.Mutex // guards both generations
	newer, older map[digest]interruption
}

func (all *interruptions) add(id info.Transaction, added interruption) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.newer == nil || len(all.newer) == keptInterruptions {
		all.newer, all.older = map[digest]interruption{}, all.newer
	}
	all.newer[digestOf(id)] = added
}

// take returns the zero interruption if there is none.
func (all *interruptions) take(id info.Transaction) interruption {
	all.mu.Lock()
	defer all.mu.Unlock()
	key := digestOf(id)
	taken, found := all.newer[key]
	if !found {
		taken = all.older[key]
	}
	delete(all.newer, key)
	delete(all.older, key)
	return taken
}

// join counts a connection among the members. A branch that was interrupted goes on from there, whoever joins it.
func (tx *transaction) join(c *Client) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.members++
	if tx.state == active {
		tx.sender = &c.connection.Info
	}
	if !tx.id.XA {
		return
	}
	tx.resume()
	others := tx.members - 1 + len(tx.parts)
	if _, returns := tx.parts[digestOf(c.connection.Info.ID)]; returns {
		tx.setPart(c, nil)
		others--
	}
	tx.shared = tx.shared || others > 0
}

// resume takes over the transaction's interruption, if it has one. The transaction is locked.
func (tx *transaction) resume() {
	if past := tx.manager.interruptions.take(tx.id); past.parts != nil {
		tx.history, tx.failure = past.history, cmp.Or(tx.failure, past.failure)
	}
}

// LeaveAll implements broker.Transactions. It rolls back those that no other connection has joined.
func (c *Client) LeaveAll(t *queue.Turn) {
	holdsMessages := len(c.open) > 0 && c.holdsMessages()
	for _, tx := range c.open {
		if tx.leave(c, holdsMessages) {
			tx.end(t, false)
		}
	}
}

func (c *Client) holdsMessages() bool {
	r := c.manager.broker.RLock()
	defer r.RUnlock()
	for consumer := range c.connection.Consumers.Keys() {
		if MayAcknowledge(consumer.Info()) && consumer.Queue.Health().InFlight > 0 {
			return true
		}
	}
	return false
}

// MayAcknowledge reports whether a consumer's acknowledgements can be a part of a transaction that matters.
func MayAcknowledge(consumer info.Consumer) bool {
	return !consumer.Browser && !consumer.Destination.IsAdvisory()
}

// leave reports whether the transaction has lost its last member while it was active. It is then busy.
func (tx *transaction) leave(c *Client, holdsMessages bool) (interrupted bool) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.members--
	if tx.state != active {
		return false
	}
	tx.setPart(c, tx.parts[digestOf(c.connection.Info.ID)])
	tx.mayHaveConsumed = tx.mayHaveConsumed || holdsMessages
	if tx.members > 0 {
		return false
	}
	left := interruption{history: tx.history, failure: tx.failure}
	for part := range left.parts {
		left.parts[part] = errLostPart
	}
	if len(tx.acks.Deliveries) > 0 {
		left.failure = cmp.Or(left.failure, ErrLostAck)
	}
	tx.manager.interruptions.add(tx.id, left)
	tx.history, tx.state = history{}, busy
	return true
}

// Replay is Begin for a transaction that the client may have begun on an earlier connection. It cannot commit until
// SetDoubt has been called. Replay reports whether it is certain that the client had no message to acknowledge in it.
func (c *Client) Replay(t *queue.Turn, id info.Transaction) (consumedNothing bool, err error) {
	if err := c.Begin(t, id); err != nil {
		return false, err
	}
	tx := c.open[id]
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.resume()
	_, known := tx.parts[digestOf(c.connection.Info.ID)]
	tx.unknown = tx.unknown || !known
	tx.setPart(c, errLostPart)
	return !tx.unknown && !tx.mayHaveConsumed, nil
}

// SetDoubt says why the connection's part of a replayed transaction may not be whole, or with nil that it is.
func (c *Client) SetDoubt(id info.Transaction, doubt error) {
	tx := c.open[id]
	if tx == nil {
		return
	}
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.setPart(c, doubt)
}

// Doubt returns why an active branch would be rolled back as perhaps not whole, or nil. It may block.
func (c *Client) Doubt(t *queue.Turn, id info.Transaction) error {
	if tx := c.manager.branch(id); tx != nil {
		return tx.doubt(t)
	}
	return nil
}

func (tx *transaction) doubt(t *queue.Turn) error {
	tx.mu.Lock()
	mustAsk := tx.state == active && tx.id.XA && tx.unknown && !tx.marked && !tx.asked
	tx.asked = tx.asked || mustAsk
	tx.mu.Unlock()
	if mustAsk {
		t.Finish()
		if err := tx.askShared(); err != nil {
			return err
		}
	}
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.state != active {
		return nil
	}
	if tx.sharedBefore {
		return errLostPart
	}
	for _, doubt := range tx.parts {
		if doubt != nil {
			return doubt
		}
	}
	return nil
}

// End ends the connection's work in a branch. That several have shared it is stored by then, so that after a restart
// the replay of one is not taken for the whole.
func (c *Client) End(t *queue.Turn, id info.Transaction, done commit.Done) {
	tx := c.open[id]
	if tx == nil {
		done(t, nil)
		return
	}
	tx.mu.Lock()
	shared, marked := tx.shared && tx.state == active, tx.marked
	tx.marked = marked || shared
	tx.mu.Unlock()
	switch {
	case !shared:
		done(t, nil)
	case marked:
		c.connection.Sync(t, done)
	default:
		tx.markShared(t, &c.connection.Pipeline, done)
	}
}

// CommitReplayed commits a replayed branch in one phase, whatever the doubts. It is for one that was prepared before:
// as the broker did not have it any more, it has been committed whole, and the store will recognise its sends.
func (c *Client) CommitReplayed(t *queue.Turn, id info.Transaction, done commit.Done) {
	if tx := c.open[id]; tx != nil {
		tx.mu.Lock()
		tx.history = history{}
		tx.mu.Unlock()
	}
	c.Commit(t, id, c.verifying(done)) // A branch that has only consumed leaves nothing to store.
}
