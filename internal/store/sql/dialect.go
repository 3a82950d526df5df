package sql

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"
)

// dialect is what differs between the products.
type dialect interface {
	// connect opens a session that takes writes. The server ends it once it has been idle for so long.
	connect(ctx context.Context, database Database, address string, idle time.Duration) (driver.Conn, error)
	driver() driver.Driver
	// bind rewrites a statement whose parameters are question marks.
	bind(statement string) string
	// recordsTable returns the statements that make the records table, and storeOptions ends that of the store table.
	recordsTable(name string) []string
	storeOptions() string
	insert(table string, rows []row) (statement string, arguments []any)
	// among returns what follows a column to say that it is one of the numbers.
	among(numbers []int64) (condition string, arguments []any)
	// now is an expression for the database's time, in milliseconds since 1970.
	now() string
	// sessionLock returns queries for one boolean, which try to take the lock that belongs to a table and give it up.
	sessionLock(table string) (take, release string)
	// settings is a query for three things: the setting, if there is one, that keeps commits from being synced; whether a
	// commit is synced only with the next one; and the size of the longest statement that the server takes.
	settings() string
	classify(err error) fault
}

// fault is the kind of an error from a database.
type fault uint8

const (
	passing fault = iota
	noSuchTable
	rowLocked
	// misconfigured is a refusal that only a person can cure, such as of a password.
	misconfigured
)

const (
	recordColumns         = "kind, number, part, tag, size, data"
	defaultConnectTimeout = 10 * time.Second
	maxConnections        = 8
)

var errReadOnly = errors.New("the database is read-only")

// database is a pool of connections, and the names of the tables there.
type database struct {
	dialect
	hosts
	connector      connector
	pool           *sql.DB
	state, records string
	// syncsLate and statementLimit, which bounds a statement's rows in bytes, follow from the server's settings.
	syncsLate      atomic.Bool
	statementLimit atomic.Int64
	// abandoned is when a session that may hold ActiveMQ's lock was last cut off. It belongs to Acquire.
	abandoned time.Time
	// names writes out {store}, {records} and {now} in a statement.
	names *strings.Replacer
}

// session is a pool, a connection or a transaction.
type session interface {
	ExecContext(ctx context.Context, statement string, arguments ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, arguments ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, arguments ...any) *sql.Row
}

func openDatabase(options Options) *database {
	d := &database{dialect: postgreSQL{}}
	if options.Database.Product == MySQL {
		d.dialect = mySQL{}
	}
	d.state, d.records = options.Tables.Own()
	d.names = strings.NewReplacer("{store}", d.state, "{records}", d.records, "{now}", d.now())
	d.log = options.Logger
	d.address.Store(&options.Database.Addresses[0])
	d.connector = connector{d.dialect, options.Database, options.Locker.Timeout, func() string { return *d.address.Load() }}
	d.pool = sql.OpenDB(d.connector)
	d.pool.SetMaxOpenConns(maxConnections)
	d.pool.SetMaxIdleConns(maxConnections)
	d.pool.SetConnMaxIdleTime(options.Locker.Timeout / 2)
	return d
}

// forgetIdle closes the connections that are not in use.
func (d *database) forgetIdle() {
	d.pool.SetMaxIdleConns(0)
	d.pool.SetMaxIdleConns(maxConnections)
}

func (d *database) text(statement string) string { return d.bind(d.names.Replace(statement)) }

func (d *database) exec(ctx context.Context, on session, statement string, arguments ...any) error {
	_, err := on.ExecContext(ctx, d.text(statement), arguments...)
	return err
}

// update changes the store table's row, and fails with otherwise if that does not match the statement's condition.
func (d *database) update(ctx context.Context, on session, otherwise error, statement string, arguments ...any) error {
	result, err := on.ExecContext(ctx, d.text(statement), arguments...)
	if err != nil {
		return err
	}
	if rows, err := result.RowsAffected(); err != nil || rows != 1 {
		return cmp.Or(err, otherwise)
	}
	return nil
}

func (d *database) one(ctx context.Context, on session, query string, arguments ...any) *sql.Row {
	return on.QueryRowContext(ctx, d.text(query), arguments...)
}

// each scans a query's rows into the fields, and calls visit after each.
func (d *database) each(ctx context.Context, on session, query string, arguments, fields []any, visit func() error) error {
	rows, err := on.QueryContext(ctx, d.text(query), arguments...)
	if err != nil {
		return err
	}
	for err == nil && rows.Next() {
		if err = rows.Scan(fields...); err == nil {
			err = visit()
		}
	}
	return cmp.Or(err, rows.Err(), rows.Close())
}

// transact commits what work does on a connection, unless work fails.
func transact(ctx context.Context, conn *sql.Conn, work func() error) error {
	// A sql.Tx would roll back and close the connection behind its user's back when the context ends.
	_, err := conn.ExecContext(ctx, "BEGIN")
	if err == nil {
		err = work()
	}
	if err == nil {
		_, err = conn.ExecContext(ctx, "COMMIT")
	}
	if err != nil {
		discard(conn)
	}
	return err
}

// inTransaction is transact on a connection from the pool.
func (d *database) inTransaction(ctx context.Context, work func(session) error) error {
	conn, err := d.pool.Conn(ctx)
	if err == nil {
		err = transact(ctx, conn, func() error { return work(conn) })
	}
	if err != nil {
		return err
	}
	return conn.Close()
}

// discard ends a session, and with it its transaction and its locks.
func discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // The error is what makes the pool close it.
}

// connector gives a pool its connections.
type connector struct {
	dialect
	database Database
	idle     time.Duration
	address  func() string
}

func (c connector) Driver() driver.Driver { return c.driver() }

func (c connector) timeout() time.Duration {
	return cmp.Or(c.database.ConnectTimeout, defaultConnectTimeout)
}

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout())
	defer cancel()
	address := c.address()
	conn, err := c.connect(ctx, c.database, address, c.idle)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", address, err)
	}
	return conn, nil
}

// failedSetup marks a server's refusal of one of the Setup statements, which is an R, as a mistake in the settings.
func failedSetup[R error](err error) error {
	if _, refused := errors.AsType[R](err); refused {
		return fmt.Errorf("%w: it refuses one of the data source's first statements or session variables: %w", errUnfit, err)
	}
	return err
}

// tlsFor returns nil if the database is reached without TLS.
func (d Database) tlsFor(address string) *tls.Config {
	config := d.TLS.Clone()
	if config == nil {
		return nil
	}
	config.ServerName, _, _ = net.SplitHostPort(address)
	if verify := d.TLS.VerifyConnection; verify != nil {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			state.ServerName = config.ServerName // The handshake leaves an IP address out.
			return verify(state)
		}
	}
	return config
}
