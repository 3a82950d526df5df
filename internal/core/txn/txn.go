// Package txn has local and XA transactions.
//
// A transaction gathers sends and acknowledgements in memory. Its commit is one batch, which routes the sends only then.
// A prepared XA branch is stored as a backlog of its own: its persistent sends, and in its definition what it has
// consumed. Committing it sends them for real and drops that backlog, again in one batch.
package txn

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// maxBytes limits the messages of one transaction, with room to spare in the store's largest batch.
const maxBytes = store.MaxBatchBytes / 2

type state uint8

const (
	active   state = iota
	busy           // a prepare, commit or rollback is under way
	prepared       // durable, and waiting for the transaction manager
	ended
)

type transaction struct {
	manager *Manager
	id      info.Transaction
	// user is the one who began it.
	user string
	// since is when it began, or was restored.
	since time.Time

	mu    sync.Mutex // guards what follows, while the state is active: several connections can share an XA branch
	state state
	// durable is set from the prepare until the branch has ended, so also while it is busy being completed.
	durable bool
	// settled is closed when the state is no longer busy. It is nil unless somebody waits for that.
	settled chan struct{}
	// members counts the open connections that have begun the transaction. shared is set once there has been a second.
	members int
	shared  bool
	history
	// sender is the last connection to join. It is nil for a restored branch.
	sender *info.Connection
	sends  []*message.Message
	// sent has the ids of an XA branch's sends, which a member repeats after a failover.
	sent  map[message.ID]struct{}
	bytes int64
	acks  broker.Acks
	// failure is why the transaction can only roll back.
	failure error
	// backlog is where the store keeps a prepared branch.
	backlog *commit.Backlog
	// keys are those of a restored branch's stored sends, and damaged counts the ones that could not be read.
	keys    []store.Key
	damaged int
}

// ownBytes estimates the memory of a transaction without its messages.
func ownBytes(id info.Transaction) int64 {
	return quota.TransactionBytes + int64(len(id.Connection)+len(id.Global)+len(id.Branch))
}

func (m *Manager) newTransaction(id info.Transaction, user string) *transaction {
	m.broker.Quota.Objects.Add(ownBytes(id))
	return &transaction{manager: m, id: id, user: user, since: time.Now()}
}

func (tx *transaction) is(wanted state) bool {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	return tx.state == wanted
}

// move changes the state if it is as expected.
func (tx *transaction) move(from, to state) bool {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.state != from {
		return false
	}
	tx.state = to
	tx.durable = tx.durable || to == prepared
	if tx.settled != nil {
		close(tx.settled)
		tx.settled = nil
	}
	return true
}

// addSend adds a message with its other versions, or dooms the transaction if that was refused: the client may not be waiting to hear.
func (tx *transaction) addSend(m *message.Message, more []*message.Message, refusal error) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	q, repeated := tx.manager.broker.Quota, false
	mostSends := tx.manager.broker.Rules().MaxUncommitted
	if m != nil {
		_, repeated = tx.sent[m.ID]
	}
	switch {
	case repeated:
		return nil // A failover client is repeating what the branch has already.
	case tx.state != active && m != nil && !m.Persistent:
		return nil // This may be a repeat too: a restart leaves a prepared branch only its persistent sends.
	case tx.state != active:
		return tx.notActive()
	case tx.failure != nil:
		return refusal
	case refusal != nil:
	case tx.bytes+m.Size()*int64(1+len(more)) > maxBytes:
		refusal = failure.New(failure.ErrLimit, "a transaction may hold at most %d bytes of messages", maxBytes)
	case mostSends > 0 && len(tx.sends) >= mostSends:
		tx.manager.countOverlong(m.Destination)
		refusal = failure.New(failure.ErrLimit, "Can not send message on transaction with id: '%s', it has the %d sends that maxUncommittedCount allows", tx.id, mostSends)
	case q.TransactionsAreFull():
		refusal = failure.New(failure.ErrLimit, "open transactions hold all that is left of the %d bytes that memoryUsage allows; commit more often", q.Uncommitted.Limit())
	default:
		tx.hold(m)
		for _, version := range more {
			tx.hold(version)
		}
	}
	tx.failure = refusal
	return refusal
}

func (tx *transaction) hold(m *message.Message) {
	tx.sends = append(tx.sends, m)
	tx.bytes += m.Size()
	tx.manager.broker.Quota.Uncommitted.Add(m.Size())
	if tx.id.XA {
		if tx.sent == nil {
			tx.sent = map[message.ID]struct{}{}
		}
		tx.sent[m.ID] = struct{}{}
	}
}

var errUnmatchedAck = errors.New("it acknowledged messages that were not dispatched to that consumer")

func (tx *transaction) addAck(t *queue.Turn, c *broker.Consumer, acknowledged queue.Range) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.state != active {
		return tx.notActive()
	}
	if !c.Claim(t, acknowledged, &tx.acks) {
		tx.failure = cmp.Or(tx.failure, errUnmatchedAck)
	}
	return nil
}

func (tx *transaction) notActive() error {
	return failure.New(failure.ErrTransactionState, "Transaction '%s' is prepared or is being completed.", tx.id)
}

// build makes a batch commit the transaction.
func (tx *transaction) build(batch *broker.Batch) error {
	batch.SentEarlier = true
	batch.Handling = info.Handling{Action: info.Sent, Client: tx.sender, Detail: "in a transaction"}
	if tx.sender == nil {
		batch.Handling.Client = &info.Connection{User: tx.user}
	}
	batch.Acknowledge(tx.acks)
	for _, m := range tx.sends {
		if err := batch.Send(m, store.OriginOf(m.ID)); err != nil {
			return err
		}
	}
	return nil
}

// rollBackFor ends a busy transaction, and returns the error for its client.
func (tx *transaction) rollBackFor(t *queue.Turn, cause error) error {
	tx.end(t, false)
	return RolledBack(tx.id, cause)
}

// RolledBack returns the error of a commit or a prepare that has ended in a rollback.
func RolledBack(id info.Transaction, cause error) error {
	return errors.Join(failure.New(failure.ErrRolledBack, "Transaction '%s' was rolled back:", id), cause)
}

// end lets go of a busy transaction. After a rollback its consumers keep their messages, as clients redeliver those themselves.
func (tx *transaction) end(t *queue.Turn, committed bool) {
	if !committed {
		for _, d := range tx.acks.Deliveries {
			tx.manager.broker.Report(t, broker.RolledBack, d, nil)
		}
		queue.Unclaim(t, tx.acks.Deliveries)
	}
	q := tx.manager.broker.Quota
	q.Uncommitted.Add(-tx.bytes)
	q.Objects.Add(-ownBytes(tx.id))
	tx.mu.Lock()
	tx.sends, tx.acks, tx.durable = nil, broker.Acks{}, false
	tx.mu.Unlock()
	if tx.id.XA {
		tx.manager.removeBranch(tx.id)
	}
	tx.move(busy, ended)
}
