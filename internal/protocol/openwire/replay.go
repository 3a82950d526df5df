package openwire

import (
	"math"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/txn"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

const (
	// maxReplayedPrepares is more than a client has under way at once. It ends the replay of one that only sends in XA
	// branches, whose new commands look just like replayed ones.
	maxReplayedPrepares = 1024
	// maxFollowedCommands bounds the wait for the end of a transaction, which may come on another connection.
	maxFollowedCommands = 1 << 21
	// connectionConsumers is the session of the consumers that an application server shares among all sessions.
	connectionConsumers = -1
)

// replay follows the transactions that a failover client begins again on a new connection.
//
// The client replays their sends but not their acknowledgements. It rolls back by itself, unless the commit of a local
// transaction had begun when the connection failed, or an XA branch had ended. Then only the commands' numbers show the
// loss: they are consecutive, and a replayed command keeps its own. With begin 10, send 11 and commit 13, command 12 may
// have been an acknowledgement.
type replay struct {
	open map[info.Transaction]*replayed
	// latest is the transaction that was last begun.
	latest *replayed
	// over is set by the first command that cannot be among those that restore transactions.
	over bool
	// numbers has those of all commands so far.
	numbers            roaring.Bitmap
	commands, prepares int
	// refused, unless it is zero, is the branch whose prepare was the last command, and failed.
	refused info.Transaction
}

// replayed is a transaction whose acknowledgements may be lost.
type replayed struct {
	begin uint32
	// session is known once the transaction has sent a message.
	session        int64
	hasSent, ended bool
	// closedProducers counts those that sent in it and were closed before the failover. The client replays the closing
	// without its number, so each explains one number that is missing.
	closedProducers uint64
	// whole is set once it is certain that no acknowledgement is missing.
	whole bool
}

// missing counts the commands between two that have not come. Both of those have.
func (r *replay) missing(first, last uint32) uint64 {
	if last < first {
		return math.MaxUint64
	}
	return uint64(last-first) - (r.numbers.Rank(last) - r.numbers.Rank(first))
}

// followReplay sees each command before it is carried out, and reports whether it has dealt with it.
func (l *link) followReplay(c *core.Connection, command wire.Command) (handled bool) {
	r, number := l.replay, uint32(command.Head().CommandID)
	r.numbers.Add(number)
	if !r.refused.IsZero() && l.settleRefused(c, command) {
		return true
	}
	switch command := command.(type) {
	case *wire.Send:
		if tx := r.open[command.Transaction]; tx != nil {
			tx.session, tx.hasSent = command.Producer.Session, true
		}
		r.over = r.over || command.Transaction.IsZero()
		r.noteWork(command.Transaction)
	case *wire.MessageAck:
		r.over = true
		r.noteWork(command.Transaction)
	case *wire.MessagePull, *wire.ConsumerControl:
		r.over = true
	case *wire.RemoveInfo:
		if command.What == wire.RemoveProducer && number == 0 && r.latest != nil {
			r.latest.closedProducers++
		}
	case *wire.TransactionInfo:
		handled = l.followTransaction(c, command)
	}
	r.commands++
	if r.commands >= maxFollowedCommands {
		for id, tx := range r.open {
			c.SetDoubt(id, l.doubtOf(id, tx, !r.over || r.missing(tx.begin, number) > 0))
		}
		clear(r.open)
		r.over = true
	}
	if r.over && len(r.open) == 0 && r.refused.IsZero() {
		l.replay = nil
	}
	return handled
}

// noteWork takes a send or an acknowledgement. If that is new, the application was still at work in the transaction when
// the connection failed, and the client will roll back by itself if it had consumed.
func (r *replay) noteWork(id info.Transaction) {
	if tx := r.open[id]; tx != nil && r.over && !tx.ended {
		tx.whole = true
	}
}

func (l *link) followTransaction(c *core.Connection, command *wire.TransactionInfo) (handled bool) {
	r, id, number := l.replay, command.Transaction, uint32(command.CommandID)
	tx := r.open[id]
	switch operation := command.Operation; {
	case operation == wire.Begin && tx == nil && !r.over:
		l.beginAgain(c, command)
		return true
	case operation == wire.Begin || tx == nil:
	case operation == wire.End:
		// Another connection may prepare the branch. A producer that was closed after the end would explain nothing.
		tx.ended = true
		c.SetDoubt(id, l.doubtOf(id, tx, r.missing(tx.begin, number) > 0))
	default:
		if !tx.ended || r.missing(tx.begin, number) <= tx.closedProducers {
			c.SetDoubt(id, l.doubtOf(id, tx, r.missing(tx.begin, number) > tx.closedProducers))
		}
		delete(r.open, id)
		handled = operation == wire.Prepare && l.refusePrepare(c, command)
	}
	if command.Operation == wire.Prepare {
		r.prepares++
	}
	endsLocal := !id.XA && command.Operation != wire.Begin
	r.over = r.over || endsLocal || command.Operation == wire.CommitOnePhase || r.prepares > maxReplayedPrepares
	return handled
}

func (l *link) beginAgain(c *core.Connection, command *wire.TransactionInfo) {
	r, id := l.replay, command.Transaction
	c.AwaitBranch(&l.turn, id)
	consumedNothing, err := c.Replay(&l.turn, id)
	if err == nil {
		r.latest = &replayed{begin: uint32(command.CommandID), whole: consumedNothing}
		r.open[id] = r.latest
	}
	l.respond(&l.turn, command.Base, err)
}

// doubtOf returns why a transaction must not commit, or nil.
func (l *link) doubtOf(id info.Transaction, tx *replayed, missesCommands bool) error {
	if tx.whole || !missesCommands {
		return nil
	}
	// A client keeps a consumer open until its acknowledgements are committed, so it has replayed that too.
	for consumer, c := range l.consumers {
		// All sessions of a resource adapter's connection work in one branch.
		inSession := id.XA || !tx.hasSent || consumer.Session == tx.session || consumer.Session == connectionConsumers
		if inSession && txn.MayAcknowledge(c.core.Info()) {
			return txn.ErrLostAck
		}
	}
	return nil
}

// refusePrepare fails the prepare of a branch that is in doubt, and leaves the rollback to settleRefused.
func (l *link) refusePrepare(c *core.Connection, command *wire.TransactionInfo) (refused bool) {
	doubt := c.Doubt(&l.turn, command.Transaction)
	if doubt == nil {
		return false
	}
	l.replay.refused = command.Transaction
	head := command.Base
	c.Verify(&l.turn, txn.RolledBack(command.Transaction, doubt), func(t *queue.Turn, err error) { l.respond(t, head, asXA(err)) })
	return true
}

// settleRefused sees the command after a refused prepare. If that is the commit, both are replayed: the prepare succeeded
// on an earlier connection, and only the answer to the commit was lost.
func (l *link) settleRefused(c *core.Connection, command wire.Command) (handled bool) {
	id := l.replay.refused
	l.replay.refused = info.Transaction{}
	next, _ := command.(*wire.TransactionInfo)
	switch same := next != nil && next.Transaction == id; {
	case same && (next.Operation == wire.CommitTwoPhase || next.Operation == wire.CommitOnePhase):
		head := next.Base
		c.CommitReplayed(&l.turn, id, func(t *queue.Turn, err error) { l.respond(t, head, asXA(err)) })
		return true
	case !same || next.Operation != wire.Rollback:
		c.Rollback(&l.turn, id, func(*queue.Turn, error) {}) // It fails only if another connection has been quicker.
	}
	return false
}
