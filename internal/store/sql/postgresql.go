package sql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

type postgreSQL struct{}

// postgreSQLSession sets those of its settings that the server's version has. The records table grows and shrinks
// faster than its statistics follow, so the planner is told to use the index whatever they say.
const postgreSQLSession = `SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES
	('idle_session_timeout', '%[1]d'), ('idle_in_transaction_session_timeout', '%[1]d'),
	('default_transaction_isolation', 'read committed'), ('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('jit', 'off'),
	('client_min_messages', 'warning'), ('client_encoding', 'UTF8'),
	('synchronous_commit', (SELECT CASE WHEN setting = 'off' OR setting = 'local' AND source IN ('client', 'session') THEN 'on' ELSE setting END
		FROM pg_settings WHERE name = 'synchronous_commit'))) AS settings (name, wanted) USING (name)`

func (postgreSQL) connect(ctx context.Context, database Database, address string, idle time.Duration) (driver.Conn, error) {
	config, err := pgx.ParseConfig("sslmode=disable")
	if err != nil {
		return nil, err
	}
	host, digits, _ := net.SplitHostPort(address)
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return nil, err
	}
	config.Host, config.Port, config.Fallbacks = host, uint16(port), nil
	config.Database, config.User, config.Password = database.Name, database.User, database.Password
	config.TLSConfig = database.tlsFor(address)
	if config.TLSConfig != nil && !database.NeedTLS {
		config.Fallbacks = []*pgconn.FallbackConfig{{Host: host, Port: config.Port}}
	}
	config.RuntimeParams = map[string]string{"application_name": database.Application, "client_encoding": "UTF8"}
	if database.Schema != "" {
		config.RuntimeParams["search_path"] = database.Schema
	}
	if database.StartOptions != "" {
		config.RuntimeParams["options"] = database.StartOptions
	}
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		if err := setUpPostgreSQL(ctx, conn, database.Setup); err != nil {
			return failedSetup[*pgconn.PgError](err)
		}
		return conn.Exec(ctx, fmt.Sprintf(postgreSQLSession, min(idle.Milliseconds(), math.MaxInt32))).Close()
	}
	wrapped := new(postgreSQLConn)
	config.OnNotice = wrapped.notice
	conn, err := stdlib.GetConnector(*config).Connect(ctx)
	if err != nil {
		return nil, err
	}
	wrapped.Conn = conn.(*stdlib.Conn)
	return wrapped, nil
}

// setUpPostgreSQL leaves no transaction open, as nothing in that would ever be committed.
func setUpPostgreSQL(ctx context.Context, conn *pgconn.PgConn, statements []string) error {
	const idle = 'I'
	for _, statement := range statements {
		if err := conn.Exec(ctx, statement).Close(); err != nil {
			return err
		}
	}
	if conn.TxStatus() == idle {
		return nil
	}
	return conn.Exec(ctx, "COMMIT").Close()
}

var errUnreplicated = errors.New("the commit's wait for a synchronous standby was cancelled")

// postgreSQLConn fails a commit whose wait for a synchronous standby is cancelled. The server only warns, and reports success.
type postgreSQLConn struct {
	*stdlib.Conn
	unreplicated bool
}

// notice goes by the server's function, as the text is translated and has no code of its own.
func (c *postgreSQLConn) notice(_ *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.Routine == "SyncRepWaitForLSN" {
		c.unreplicated = true
	}
}

func (c *postgreSQLConn) ExecContext(ctx context.Context, statement string, arguments []driver.NamedValue) (driver.Result, error) {
	c.unreplicated = false
	result, err := c.Conn.ExecContext(ctx, statement, arguments)
	if err == nil && c.unreplicated {
		return nil, errUnreplicated
	}
	return result, err
}

func (postgreSQL) driver() driver.Driver { return stdlib.GetDefaultDriver() }

func (postgreSQL) bind(statement string) string {
	for n := 1; strings.Contains(statement, "?"); n++ {
		statement = strings.Replace(statement, "?", "$"+strconv.Itoa(n), 1)
	}
	return statement
}

func (postgreSQL) recordsTable(name string) []string {
	return []string{
		"CREATE TABLE IF NOT EXISTS " + name + " (number BIGINT NOT NULL, size INTEGER NOT NULL, part INTEGER NOT NULL, " +
			"kind SMALLINT NOT NULL, tag SMALLINT NOT NULL, data BYTEA NOT NULL, PRIMARY KEY (kind, number, part))",
		// Compressing a payload that is soon deleted costs more than writing it.
		"ALTER TABLE " + name + " ALTER data SET STORAGE EXTERNAL",
	}
}

func (postgreSQL) storeOptions() string { return "" }

// insert lists the two rows of a lone send, which is the least work for the server. Any others go in arrays, so that
// one prepared statement serves them.
func (postgreSQL) insert(table string, rows []row) (string, []any) {
	start := "INSERT INTO " + table + " (" + recordColumns + ") "
	if len(rows) == 2 {
		a, b := rows[0], rows[1]
		return start + "VALUES ($1, $2, $3, $4, $5, $6), ($7, $8, $9, $10, $11, $12)",
			[]any{a.kind, a.number, a.part, a.tag, a.size, a.data, b.kind, b.number, b.part, b.tag, b.size, b.data}
	}
	n := len(rows)
	kinds, numbers, parts, tags, sizes, data := make([]int16, n), make([]int64, n), make([]int32, n), make([]int16, n), make([]int32, n), make([][]byte, n)
	for i, r := range rows {
		kinds[i], numbers[i], parts[i], tags[i], sizes[i], data[i] = r.kind, r.number, r.part, r.tag, r.size, r.data
	}
	return start + "SELECT * FROM unnest($1::int2[], $2::int8[], $3::int4[], $4::int2[], $5::int4[], $6::bytea[])",
		[]any{kinds, numbers, parts, tags, sizes, data}
}

func (postgreSQL) among(numbers []int64) (string, []any) { return "= ANY (?)", []any{numbers} }

func (postgreSQL) now() string { return "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)" }

func (postgreSQL) sessionLock(table string) (take, release string) {
	// The first half of the key spells "gdwt".
	key := "(1734637428, '" + table + "'::regclass::oid::int4)"
	return "SELECT pg_try_advisory_lock" + key, "SELECT pg_advisory_unlock" + key
}

func (postgreSQL) settings() string {
	return "SELECT CASE current_setting('fsync') WHEN 'on' THEN '' ELSE 'fsync is off' END, false, 1 << 30"
}

func (postgreSQL) classify(err error) fault {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok:
	case refusal.Code == "42P01":
		return noSuchTable
	case refusal.Code == "55P03":
		return rowLocked
	case refusal.Code == "28000", refusal.Code == "28P01", refusal.Code == "3D000", refusal.Code == "3F000",
		refusal.Code == "42501", refusal.Code == "42601", refusal.Code == "42703",
		refusal.SeverityUnlocalized == "FATAL" && (refusal.Code == "42704" || refusal.Code == "22023" || refusal.Code == "55P02"):
		return misconfigured
	}
	return passing
}
