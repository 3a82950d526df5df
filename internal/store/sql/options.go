// Package sql keeps backlogs in PostgreSQL, MariaDB or MySQL, for whichever of several brokers is the master.
//
// It has two tables. The store table has one row: the format's version, and who the master is. The records table holds
// pieces of data, each under a kind and a number, and cut into parts that fit a database's packet:
//
//	kind        number                   tag            data
//	message     its sequence number      its format     its payload
//	change      1, 2, 3 and so on        tagChange      a group of batches, without their payloads
//	change      the next of those        tagTakeover    none
//	checkpoint  the last change in it    0              all that the changes so far amount to
//	flush       0                        0 or 1         none; it is rewritten to make InnoDB sync, and never read
//
// One goroutine writes whatever batches have gathered as one change and its messages, usually in one INSERT. Another
// deletes the messages that no backlog holds, and replaces old changes with a checkpoint. Memory holds keys only.
//
// The numbers of the changes are the fence. A new master takes the next number for its takeover, which is never
// deleted, so the old master's next transaction breaks the primary key however long it was paused. They also tell
// whether a commit that was not answered took place. The lockers only decide when a takeover is allowed.
//
// On each new connection the writer commits an empty change before it confirms anything. That waits for the standbys
// which an earlier commit may have missed, and puts this server ahead of any that the master has used before.
package sql

import (
	"context"
	"crypto/tls"
	"log/slog"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

// Product is a family of databases.
type Product uint8

// The products. MySQL stands for MariaDB too.
const (
	PostgreSQL Product = iota + 1
	MySQL
)

// Database says how to reach a database.
type Database struct {
	Product Product
	// Addresses are searched for the one that takes writes and has the newest tables. Each is a host and a port.
	Addresses            []string
	Name, User, Password string
	// Schema is PostgreSQL's search path, and Application the name under which it lists the sessions.
	Schema, Application string
	// StartOptions are PostgreSQL's command-line options for a session, and Setup the statements that start each one.
	// The settings on which the store depends are made after both.
	StartOptions string
	Setup        []string
	// Create has MySQL make the database if it is missing.
	Create bool
	// TLS is nil for none. Its ServerName is set for each address. Unless NeedTLS is set, a server may decline it.
	TLS     *tls.Config
	NeedTLS bool
	// ConnectTimeout is 0 for the default.
	ConnectTimeout time.Duration
}

// Tables has the names of ActiveMQ's tables, each empty for its default. They go into statements as they are.
type Tables struct{ Prefix, Messages, Acks, Lock string }

// Locker says how brokers take turns.
type Locker struct {
	// Lease keeps the lock as a time in a row, which outlasts a connection. Otherwise a session of the database holds it.
	Lease bool
	// Holder names this broker to the others.
	Holder string
	// Timeout is how long a master keeps the lock without a sign of life, and goes on without an answer from the database.
	Timeout time.Duration
	// KeepAlive and Poll, unless they are 0, are the most time between a master's signs of life and a standby's attempts.
	KeepAlive, Poll time.Duration
	// FailIfLocked makes the first Acquire fail where it would stand by.
	FailIfLocked bool
}

// Options configure a Source.
type Options struct {
	Database Database
	Tables   Tables
	Locker   Locker
	// NoCreate makes it an error that the tables are missing.
	NoCreate bool
	// AllowUnsynced accepts a database that answers a commit before it is on disk.
	AllowUnsynced bool
	// Wipe has the first Acquire delete all that is stored.
	Wipe bool
	// LimitBytes refuses messages that would take Usage past it. Zero means no limit.
	LimitBytes int64
	// Adopt, unless it is nil, gets each store before Acquire returns, to compare it with what ActiveMQ has left.
	// It returns the store for the broker, or else closes it.
	Adopt  func(ctx context.Context, acquired store.Store, from *ActiveMQ) (store.Store, error)
	Logger *slog.Logger
}

// Own returns the names of the store table and the records table.
// Brokers that keep apart in one database by the name of ActiveMQ's message table stay apart.
func (t Tables) Own() (state, records string) {
	prefix := t.Prefix
	if t.Messages != "" && t.Messages != defaultMessages {
		prefix += t.Messages + "_"
	}
	return prefix + "GODWIT_STORE", prefix + "GODWIT_RECORDS"
}

// atMost returns the shorter of a limit and a setting that may be 0.
func atMost(limit, setting time.Duration) time.Duration {
	if setting > 0 {
		return min(limit, setting)
	}
	return limit
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return context.Cause(ctx)
}
