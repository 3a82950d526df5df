package client

import (
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

// Branch is a transaction that is part of a distributed one. Once it is prepared, any connection can complete it.
type Branch struct{ Transaction }

// Branch names the branch of a global transaction, which need not exist.
func (c *Conn) Branch(global string) Branch {
	return Branch{Transaction{c, info.Transaction{XA: true, Format: 1, Global: global, Branch: "1"}}}
}

// Begin starts the branch.
func (b Branch) Begin() error { return b.conn.Post(b.command(wire.Begin)) }

// Prepare ends the branch's work, and waits until the broker has promised to commit it on request.
func (b Branch) Prepare() error {
	if err := b.conn.Post(b.command(wire.End)); err != nil {
		return err
	}
	return b.conn.Request(b.command(wire.Prepare))
}

// CommitPrepared waits until the broker has confirmed the second phase.
func (b Branch) CommitPrepared() error { return b.conn.Request(b.command(wire.CommitTwoPhase)) }
