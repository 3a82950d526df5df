package sql

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

const (
	defaultMessages = "ACTIVEMQ_MSGS"
	defaultAcks     = "ACTIVEMQ_ACKS"
	defaultLock     = "ACTIVEMQ_LOCK"
	// markerPriority marks a row of the acknowledgements that only says that a destination exists.
	markerPriority = 11
	pageRows       = 2048
)

// ActiveMQ reads the tables of ActiveMQ's JDBC store. It changes nothing in them.
type ActiveMQ struct {
	*database
	messages, acks, lock string
}

// Reader is given the contents of ActiveMQ's tables: the destinations and subscriptions first, and then the messages in
// their order. Destinations are named with their prefix, such as queue://.
type Reader interface {
	Destination(name string) error
	Subscription(Subscription) error
	Message(Message) error
	// Damage is told of a row that is left out because it cannot be read, and may return nil to go on.
	Damage(err error) error
}

// Subscriber names a durable subscription. The zero value stands for the consumers of a queue.
type Subscriber struct{ ClientID, Name string }

// Subscription comes once for each topic that it collects from. Topics is what the client subscribed to.
type Subscription struct {
	Subscriber
	Topics, Selector string
}

// Branch is a prepared XA branch.
type Branch struct {
	Format            int32
	Global, Qualifier string
}

// Debt says that a message is still to be consumed, unless the branch AckedBy, which may be nil, commits.
type Debt struct {
	To      Subscriber
	AckedBy *Branch
}

// Message has Debts, or else is SentBy a prepared branch. Its Frame is OpenWire, and is valid only during the call.
type Message struct {
	Destination string
	Frame       []byte
	Debts       []Debt
	SentBy      *Branch
}

func newActiveMQ(d *database, t Tables) *ActiveMQ {
	return &ActiveMQ{d, t.Prefix + cmp.Or(t.Messages, defaultMessages), t.Prefix + cmp.Or(t.Acks, defaultAcks), t.Prefix + cmp.Or(t.Lock, defaultLock)}
}

// String names the tables for an operator.
func (a *ActiveMQ) String() string { return "the tables " + a.messages + " and " + a.acks }

// failed sorts an error from the database.
func (a *ActiveMQ) failed(err error) error {
	if _, refused := errors.AsType[refusal](err); err == nil || refused {
		return err
	}
	err = fmt.Errorf("read %s: %w", a, err)
	if a.classify(err) == passing {
		return outage{err}
	}
	return err
}

var errOwnLock = errors.New("a session that was cut off may still hold ActiveMQ's lock")

// locked runs work while ActiveMQ's database locker cannot get its lock. It fails if either of its lockers has that.
func (a *ActiveMQ) locked(ctx context.Context, work func(session) error) error {
	var rows int
	err := a.one(ctx, a.pool, "SELECT COUNT(*) FROM "+a.lock).Scan(&rows)
	if a.classify(err) == noSuchTable {
		return work(a.pool)
	} else if err != nil {
		return err
	}
	err = a.inTransaction(ctx, func(tx session) error {
		var holder sql.NullString
		var remaining sql.NullInt64
		err := a.each(ctx, tx, "SELECT BROKER_NAME, TIME - {now} FROM "+a.lock+" FOR UPDATE NOWAIT", nil, []any{&holder, &remaining}, func() error {
			if holder.Valid && remaining.Int64 > 0 {
				return refuse("ActiveMQ's broker %q holds the lease in the table %s for another %d ms: stop ActiveMQ, and its standby too",
					holder.String, a.lock, remaining.Int64)
			}
			return nil
		})
		if err != nil {
			return err
		}
		return work(tx)
	})
	switch {
	case err == nil:
	case a.classify(err) != rowLocked:
		a.abandoned = time.Now()
	// The server takes Locker.Timeout to end an idle session.
	case time.Since(a.abandoned) < 2*a.connector.idle:
		return errOwnLock
	default:
		return refuse("ActiveMQ holds the lock in the table %s: stop ActiveMQ, and its standby too", a.lock)
	}
	return err
}

// Fingerprint returns a text that changes with the tables' contents, and is empty if they are empty or absent.
// It fails while ActiveMQ holds its lock.
func (a *ActiveMQ) Fingerprint(ctx context.Context) (string, error) {
	var lines []string
	err := a.locked(ctx, func(session) error { return nil })
	absent := 0
	for _, part := range []struct {
		query   string
		columns int
	}{
		{"SELECT COUNT(*), SUM(ID), COUNT(XID) FROM " + a.messages + " HAVING COUNT(*) > 0", 3},
		// ActiveMQ uses the numbers of the newest messages again after a restart.
		{"SELECT MSGID_PROD, MSGID_SEQ FROM " + a.messages + " ORDER BY ID DESC LIMIT 1", 2},
		{"SELECT CONTAINER, CLIENT_ID, SUB_NAME, SELECTOR, PRIORITY, LAST_ACKED_ID, XID FROM " + a.acks, 7},
	} {
		if err != nil {
			break
		}
		values, fields := make([]sql.NullString, part.columns), make([]any, part.columns)
		for i := range values {
			fields[i] = &values[i]
		}
		err = a.each(ctx, a.pool, part.query, nil, fields, func() error {
			lines = append(lines, fmt.Sprint(values))
			return nil
		})
		if a.classify(err) == noSuchTable {
			err, absent = nil, absent+1
		}
	}
	if err != nil || len(lines) == 0 {
		return "", a.failed(err)
	}
	if absent > 0 {
		return "", refuse("only one of %s is there: restore the other, or drop or rename both", a)
	}
	slices.Sort(lines)
	return fmt.Sprintf("jdbc-%x", sha256.Sum256([]byte(strings.Join(lines, "\n")))), nil
}

// cursor is how far a subscription has got in one topic. A topic with prioritizedMessages has one for each priority.
type cursor struct {
	lastAcked int64
	// ackedBy, unless it is nil, has acknowledged the messages up to lastPrepared.
	ackedBy      *Branch
	lastPrepared int64
}

// follower is a subscription to one topic.
type follower struct {
	Subscriber
	cursors map[int64]cursor
}

// Copy gives the contents of the tables to a reader.
func (a *ActiveMQ) Copy(ctx context.Context, to Reader) error {
	return a.failed(a.locked(ctx, func(on session) error {
		followers, err := a.copyAcks(ctx, on, to)
		for after, rows := int64(math.MinInt64), pageRows; err == nil && rows == pageRows; {
			rows, err = a.copyMessages(ctx, on, to, followers, &after)
		}
		return err
	}))
}

// final marks a reader's error, so that it is not taken for the database's.
func final(err error) error {
	if err != nil {
		return refusal{err}
	}
	return nil
}

// copyAcks returns the subscriptions of each topic.
func (a *ActiveMQ) copyAcks(ctx context.Context, on session, to Reader) (map[string][]follower, error) {
	var (
		followers             = map[string][]follower{}
		known                 = map[[3]string]map[int64]cursor{}
		container             string
		name                  Subscriber
		topics, selector, xid sql.NullString
		priority              int64
		lastAcked             sql.NullInt64
	)
	return followers, a.each(ctx, on, "SELECT CONTAINER, CLIENT_ID, SUB_NAME, SUB_DEST, SELECTOR, PRIORITY, LAST_ACKED_ID, XID FROM "+a.acks, nil,
		[]any{&container, &name.ClientID, &name.Name, &topics, &selector, &priority, &lastAcked, &xid}, func() error {
			if priority == markerPriority {
				return final(to.Destination(container))
			}
			at := cursor{lastAcked: lastAcked.Int64}
			if xid.Valid {
				if mark, ok := decodeXID(xid.String); ok {
					at.ackedBy, at.lastPrepared = &mark.Branch, mark.lastAcked
				} else if err := to.Damage(fmt.Errorf("the subscription %q in %s has a malformed XID", name.Name, a.acks)); err != nil {
					return final(err)
				}
			}
			key := [3]string{container, name.ClientID, name.Name}
			if known[key] == nil {
				known[key] = map[int64]cursor{}
				followers[container] = append(followers[container], follower{name, known[key]})
				if err := to.Subscription(Subscription{name, cmp.Or(topics.String, container), selector.String}); err != nil {
					return final(err)
				}
			}
			known[key][priority] = at
			return nil
		})
}

// copyMessages reads the page of rows that follows an id, and moves that on.
func (a *ActiveMQ) copyMessages(ctx context.Context, on session, to Reader, followers map[string][]follower, id *int64) (rows int, _ error) {
	var (
		container string
		priority  sql.NullInt64
		xid       sql.NullString
		frame     sql.RawBytes
	)
	query := fmt.Sprintf("SELECT ID, CONTAINER, PRIORITY, XID, MSG FROM %s WHERE ID > ? ORDER BY ID LIMIT %d", a.messages, pageRows)
	err := a.each(ctx, on, query, []any{*id}, []any{id, &container, &priority, &xid, &frame}, func() error {
		rows++
		m := Message{Destination: container, Frame: frame}
		mark, prepared := decodeXID(xid.String)
		switch {
		case xid.Valid && !prepared:
			return final(to.Damage(fmt.Errorf("row %d of %s has a malformed XID", *id, a.messages)))
		case prepared && mark.sent:
			m.SentBy = &mark.Branch
		case prepared:
			m.Debts = []Debt{{AckedBy: &mark.Branch}}
		case !strings.HasPrefix(container, "topic://"):
			m.Debts = []Debt{{}}
		default:
			m.Debts = debtsOf(followers[container], *id, priority.Int64)
			if m.Debts == nil {
				return nil
			}
		}
		return final(to.Message(m))
	})
	return rows, err
}

func debtsOf(followers []follower, id, priority int64) (debts []Debt) {
	for _, f := range followers {
		at, prioritized := f.cursors[priority]
		if !prioritized {
			at = f.cursors[0]
		}
		if id > at.lastPrepared {
			at.ackedBy = nil
		}
		if id > at.lastAcked {
			debts = append(debts, Debt{f.Subscriber, at.ackedBy})
		}
	}
	return debts
}

// xidMark is what ActiveMQ writes, in Base64, on a row that a prepared branch has touched:
//
//	'+' for a send (1) | last acknowledged id (8) | priority (1) | format (4) | size of global id (2) | global id | qualifier
type xidMark struct {
	Branch
	sent      bool
	lastAcked int64
}

func decodeXID(text string) (mark xidMark, ok bool) {
	const headerBytes = 16
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(data) < headerBytes {
		return mark, false
	}
	ids, split := string(data[headerBytes:]), int(binary.BigEndian.Uint16(data[14:]))
	if split > len(ids) {
		return mark, false
	}
	branch := Branch{int32(binary.BigEndian.Uint32(data[10:])), ids[:split], ids[split:]}
	return xidMark{branch, data[0] == '+', int64(binary.BigEndian.Uint64(data[1:]))}, true
}
