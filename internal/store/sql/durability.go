package sql

import (
	"context"
	"errors"
	"fmt"
)

// minPacketBytes has room for the longest list of numbers in a statement.
const minPacketBytes = 32 << 10

// errUnfit is the cause of an error that lasts until a setting of the server is changed.
var errUnfit = errors.New("the database cannot be used")

// inspect adapts to the server's settings, or fails with errUnfit. They may change at any time, and with each failover.
func (d *database) inspect(ctx context.Context, on session, options *Options) error {
	var (
		unsynced    string
		syncsLate   bool
		packetBytes int64
	)
	if err := d.one(ctx, on, d.settings()).Scan(&unsynced, &syncsLate, &packetBytes); err != nil {
		return err
	}
	if unsynced != "" && !options.AllowUnsynced {
		return fmt.Errorf("%w: %s, so a power cut there would lose confirmed messages: change that, "+
			`or accept the risk with requireDurableCommits="false" on the jdbcPersistenceAdapter`, errUnfit, unsynced)
	}
	if packetBytes < minPacketBytes {
		return fmt.Errorf("%w: max_allowed_packet is %d: raise it to at least %d", errUnfit, packetBytes, minPacketBytes)
	}
	d.syncsLate.Store(syncsLate && !options.AllowUnsynced)
	// Escaping may double the data, and the rest of a statement needs room too.
	d.statementLimit.Store(min(statementBytes, packetBytes/2-1024))
	return nil
}

// flush makes sure that the session's last commit is on disk.
//
// With a binary log, InnoDB syncs a transaction as prepared, and leaves it to that log to record the commit. If the log is
// not synced, recovery rolls the transaction back. Preparing one more syncs all before it, and needs no privilege.
func (d *database) flush(ctx context.Context, on session) error {
	if !d.syncsLate.Load() {
		return nil
	}
	return d.exec(ctx, on, "INSERT INTO {records} ("+recordColumns+") VALUES (?, 0, 0, 0, 0, '') ON DUPLICATE KEY UPDATE tag = 1 - tag", kindFlush)
}
