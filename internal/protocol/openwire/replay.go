package openwire

import (
	"errors"

	"github.com/godwit-mq/godwit/internal/broker"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

// maxReplayed bounds the transactions that are followed. A client has at most one for each session.
const maxReplayed = 100_000

var errLostAck = errors.New("its acknowledgements may have been lost in the failover")

// replay follows the local transactions that a failover client begins again on a new connection.
//
// The client replays their sends but not their acknowledgements, which it sends just before the commit. It rolls back by
// itself unless the commit had begun when the connection failed. In that case only the commands' numbers show the loss:
// they are consecutive, and a replayed command keeps its own.
type replay struct {
	open map[info.Transaction]replayed
	// over is set by the first command that cannot be among those that restore transactions.
	over bool
	// latest is the number of the last command, and unbroken counts those that came before it with none missing.
	latest   int32
	unbroken uint32
}

func (r *replay) count(number int32) {
	if r.unbroken++; number != r.latest+1 {
		r.unbroken = 0
	}
	r.latest = number
}

// missesAfter reports whether a command between that one and the latest may not have come.
func (r *replay) missesAfter(number int32) bool { return uint32(r.latest-number-1) > r.unbroken }

// replayed is a transaction that has acknowledged nothing on this connection.
type replayed struct {
	lastCommand int32
	// session is known once the transaction has sent a message.
	session int64
	hasSent bool
}

// followReplay sees each command before it is carried out, and dooms a transaction whose commit would be only a part of it.
func (l *link) followReplay(c *broker.Connection, command wire.Command) {
	r := l.replay
	r.count(command.Head().CommandID)
	switch command := command.(type) {
	case *wire.Send:
		if _, found := r.open[command.Transaction]; found {
			r.open[command.Transaction] = replayed{command.CommandID, command.Producer.Session, true}
		}
		r.over = r.over || command.Transaction.IsZero()
	case *wire.MessageAck:
		delete(r.open, command.Transaction)
		r.over = true
	case *wire.TransactionInfo:
		id := command.Transaction
		tx, found := r.open[id]
		switch {
		case id.XA:
		case command.Operation != wire.Begin:
			if found && command.Operation == wire.CommitOnePhase && r.missesAfter(tx.lastCommand) && l.mayHaveConsumed(tx) {
				c.Doom(id, errLostAck)
			}
			delete(r.open, id)
			r.over = true
		case !r.over && len(r.open) < maxReplayed:
			r.open[id] = replayed{lastCommand: command.CommandID}
		}
	}
	if r.over && len(r.open) == 0 {
		l.replay = nil
	}
}

// mayHaveConsumed relies on clients beginning a transaction only when they first send or consume in it.
func (l *link) mayHaveConsumed(tx replayed) bool {
	for id := range l.consumers {
		if id.Session == tx.session {
			return true
		}
	}
	return !tx.hasSent
}
