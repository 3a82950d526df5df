package broker

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/maphash"
	"sync"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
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
	// marked is set once markShared has been called. sharedBefore is what that found: the branch was shared under an
	// earlier master, and nothing tells by whom.
	marked, sharedBefore bool
}

func (h *history) setPart(c *Connection, doubt error) {
	if h.parts == nil {
		h.parts = map[digest]error{}
	}
	h.parts[digestOf(c.info.ID)] = doubt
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
func (tx *transaction) join(c *Connection) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.members++
	if !tx.id.XA {
		return
	}
	tx.resume()
	others := tx.members - 1 + len(tx.parts)
	if _, returns := tx.parts[digestOf(c.info.ID)]; returns {
		tx.setPart(c, nil)
		others--
	}
	tx.shared = tx.shared || others > 0
}

// resume takes over the transaction's interruption, if it has one. The transaction is locked.
func (tx *transaction) resume() {
	if past := tx.broker.interruptions.take(tx.id); past.parts != nil {
		tx.history, tx.failure = past.history, cmp.Or(tx.failure, past.failure)
	}
}

// leaveTransactions rolls back those that no other connection has joined.
func (c *Connection) leaveTransactions(t *queue.Turn) {
	holdsMessages := len(c.transactions) > 0 && c.holdsMessages()
	for _, tx := range c.transactions {
		if tx.leave(c, holdsMessages) {
			tx.end(t, false)
		}
	}
}

func (c *Connection) holdsMessages() bool {
	c.broker.mu.RLock()
	defer c.broker.mu.RUnlock()
	for consumer := range c.consumers {
		if MayAcknowledgeInTransaction(consumer.info) && consumer.queue.Health().InFlight > 0 {
			return true
		}
	}
	return false
}

// MayAcknowledgeInTransaction reports whether a consumer's acknowledgements can be a part of a transaction that matters.
func MayAcknowledgeInTransaction(consumer info.Consumer) bool {
	return !consumer.Browser && !isAdvisory(consumer.Destination)
}

// leave reports whether the transaction has lost its last member while it was active. It is then busy.
func (tx *transaction) leave(c *Connection, holdsMessages bool) (interrupted bool) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.members--
	if tx.state != active {
		return false
	}
	tx.setPart(c, tx.parts[digestOf(c.info.ID)])
	tx.mayHaveConsumed = tx.mayHaveConsumed || holdsMessages
	if tx.members > 0 {
		return false
	}
	left := interruption{history: tx.history, failure: tx.failure}
	for part := range left.parts {
		left.parts[part] = errLostPart
	}
	if len(tx.acks) > 0 {
		left.failure = cmp.Or(left.failure, ErrLostAck)
	}
	tx.broker.interruptions.add(tx.id, left)
	tx.history, tx.state = history{}, busy
	return true
}

// Replay is Begin for a transaction that the client may have begun on an earlier connection. It cannot commit until
// SetDoubt has been called. Replay reports whether it is certain that the client had no message to acknowledge in it.
func (c *Connection) Replay(id info.Transaction) (consumedNothing bool, err error) {
	if err := c.Begin(id); err != nil {
		return false, err
	}
	tx := c.transactions[id]
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.resume()
	_, known := tx.parts[digestOf(c.info.ID)]
	tx.unknown = tx.unknown || !known
	tx.setPart(c, errLostPart)
	return !tx.unknown && !tx.mayHaveConsumed, nil
}

// SetDoubt says why the connection's part of a replayed transaction may not be whole, or with nil that it is.
func (c *Connection) SetDoubt(id info.Transaction, doubt error) {
	tx := c.transactions[id]
	if tx == nil {
		return
	}
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.setPart(c, doubt)
}

// Doubt returns why an active branch would be rolled back as perhaps not whole, or nil. It may block.
func (c *Connection) Doubt(t *queue.Turn, id info.Transaction) error {
	if tx := c.broker.branches.get(id); tx != nil {
		return tx.doubt(t)
	}
	return nil
}

func (tx *transaction) doubt(t *queue.Turn) error {
	tx.mu.Lock()
	mustAsk := tx.state == active && tx.id.XA && tx.unknown && !tx.marked
	tx.marked = tx.marked || mustAsk
	tx.mu.Unlock()
	if mustAsk {
		t.Finish()
		err := tx.broker.attend(func(t *queue.Turn, done Done) error {
			tx.markShared(t, new(pipeline), done)
			return nil
		})
		if err != nil {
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
func (c *Connection) End(t *queue.Turn, id info.Transaction, done Done) {
	tx := c.transactions[id]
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
		c.Sync(t, done)
	default:
		tx.markShared(t, &c.pipeline, done)
	}
}

// markShared enters the branch in the store's audit, as a message for no backlog. That is also the only way to find out
// whether it was there before.
func (tx *transaction) markShared(t *queue.Turn, p *pipeline, done Done) {
	b := tx.broker
	name := fmt.Sprintf("shared branch:%.16x", sha256.Sum256([]byte(tx.id.String())))
	mark := message.ID{Producer: message.ClientID{Connection: name}, Sequence: 1}
	ch := b.newChange(t, p)
	ch.stored.Purpose = store.Completing
	ch.numbered = append(ch.numbered, func() {
		b.lastSequence++
		ch.stored.Adds = append(ch.stored.Adds, store.Add{Sequence: b.lastSequence, Origin: mark})
	})
	ch.commit(func(t *queue.Turn, err error) {
		tx.mu.Lock()
		tx.marked, tx.sharedBefore = err == nil, ch.stored.Adds[0].Duplicate
		tx.mu.Unlock()
		done(t, err)
	})
}

// CommitReplayed commits a replayed branch in one phase, whatever the doubts. It is for one that was prepared before:
// as the broker did not have it any more, it has been committed whole, and the store will recognise its sends.
func (c *Connection) CommitReplayed(t *queue.Turn, id info.Transaction, done Done) {
	if tx := c.transactions[id]; tx != nil {
		tx.mu.Lock()
		tx.history = history{}
		tx.mu.Unlock()
	}
	c.Commit(t, id, done)
}
