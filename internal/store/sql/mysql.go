package sql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

type mySQL struct{}

const unknownDatabase = 1049

func (mySQL) connect(ctx context.Context, database Database, address string, idle time.Duration) (driver.Conn, error) {
	conn, err := connectMySQL(ctx, database, address, idle)
	if !database.Create || !errors.Is(err, &mysql.MySQLError{Number: unknownDatabase}) {
		return conn, err
	}
	bare := database
	bare.Name, bare.Setup = "", nil
	if conn, err = connectMySQL(ctx, bare, address, idle); err != nil {
		return nil, err
	}
	err = execMySQL(ctx, conn, "CREATE DATABASE IF NOT EXISTS `"+strings.ReplaceAll(database.Name, "`", "``")+"`")
	if err = errors.Join(err, conn.Close()); err != nil {
		return nil, err
	}
	return connectMySQL(ctx, database, address, idle)
}

func connectMySQL(ctx context.Context, database Database, address string, idle time.Duration) (driver.Conn, error) {
	const mostIdle = 365 * 24 * time.Hour
	config := mysql.NewConfig()
	config.Net, config.Addr = "tcp", address
	config.DBName, config.User, config.Passwd = database.Name, database.User, database.Password
	config.TLS, config.AllowFallbackToPlaintext = database.tlsFor(address), !database.NeedTLS
	// A statement then takes one round trip, and counts the rows that it matched.
	config.InterpolateParams, config.ClientFoundRows = true, true
	config.Logger = &mysql.NopLogger{}
	config.Params = map[string]string{
		"autocommit": "1", "sql_mode": "'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'",
		"wait_timeout": fmt.Sprint(int64((min(idle, mostIdle) + time.Second - 1) / time.Second)),
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	conn, err := connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := prepareMySQL(ctx, conn, withOwnSettings(database.Setup, config.Params)); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// oneStatement runs up to a semicolon that is not within quotes.
var oneStatement = regexp.MustCompile(`(?s)[^;\s](?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^;])*`)

// withOwnSettings returns the statements one by one, and then those that undo whatever in them could leave a write
// uncommitted, cut a read short, or change the meaning of an escaped byte.
func withOwnSettings(setup []string, variables map[string]string) (statements []string) {
	if len(setup) == 0 {
		return nil
	}
	for _, text := range setup {
		statements = append(statements, oneStatement.FindAllString(text, -1)...)
	}
	own := "SET NAMES utf8mb4, completion_type = 0, sql_select_limit = DEFAULT, sql_safe_updates = 0, unique_checks = 1"
	for name, value := range variables {
		own += ", " + name + " = " + value
	}
	return append(statements, own, "COMMIT")
}

func execMySQL(ctx context.Context, conn driver.Conn, statement string) error {
	_, err := conn.(driver.ExecerContext).ExecContext(ctx, statement, nil)
	return err
}

func prepareMySQL(ctx context.Context, conn driver.Conn, setup []string) error {
	// Aurora's readers set only innodb_read_only.
	const query = "SELECT CONCAT(@@read_only) IN ('0', 'OFF') AND NOT @@innodb_read_only, @@log_bin AND @@binlog_format = 'STATEMENT'"
	rows, err := conn.(driver.QueryerContext).QueryContext(ctx, query, nil)
	if err != nil {
		return err
	}
	answers := make([]driver.Value, 2)
	if err := errors.Join(rows.Next(answers), rows.Close()); err != nil {
		return err
	}
	if answers[0] != int64(1) {
		return errReadOnly
	}
	for _, statement := range setup {
		if err := execMySQL(ctx, conn, statement); err != nil {
			return failedSetup[*mysql.MySQLError](err)
		}
	}
	// This level locks no gaps, so deleting never holds up a send. A log of statements does not allow it.
	if answers[1] != int64(1) {
		return execMySQL(ctx, conn, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
	}
	return nil
}

func (mySQL) driver() driver.Driver { return mysql.MySQLDriver{} }

func (mySQL) bind(statement string) string { return statement }

func (mySQL) recordsTable(name string) []string {
	return []string{"CREATE TABLE IF NOT EXISTS " + name + " (number BIGINT NOT NULL, size INTEGER NOT NULL, part INTEGER NOT NULL, " +
		"kind SMALLINT NOT NULL, tag SMALLINT NOT NULL, data MEDIUMBLOB NOT NULL, PRIMARY KEY (kind, number, part)) ENGINE=InnoDB"}
}

func (mySQL) storeOptions() string { return " ENGINE=InnoDB CHARACTER SET utf8mb4" }

func (mySQL) insert(table string, rows []row) (string, []any) {
	text, arguments := []byte("INSERT INTO "+table+" ("+recordColumns+") VALUES "), make([]any, len(rows))
	for i, r := range rows {
		text = appendNumbers(append(text, '('), int64(r.kind), r.number, int64(r.part), int64(r.tag), int64(r.size))
		text, arguments[i] = append(text, "?),"...), r.data
	}
	return string(text[:len(text)-1]), arguments
}

func (mySQL) among(numbers []int64) (string, []any) {
	text := appendNumbers([]byte("IN ("), numbers...)
	return string(text[:len(text)-1]) + ")", nil
}

// appendNumbers puts a comma after each.
func appendNumbers(text []byte, numbers ...int64) []byte {
	for _, number := range numbers {
		text = append(strconv.AppendInt(text, number, 10), ',')
	}
	return text
}

// now avoids the session's time zone, in which an hour of each year is ambiguous.
func (mySQL) now() string {
	return "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000)"
}

func (mySQL) sessionLock(table string) (take, release string) {
	// Names are shared by the whole server, and have at most 64 characters.
	name := "CONCAT('godwit-', HEX(CRC32(DATABASE())), '-', RIGHT('" + table + "', 38), '-', HEX(CRC32('" + table + "')))"
	return "SELECT GET_LOCK(" + name + ", 0)", "SELECT RELEASE_LOCK(" + name + ")"
}

func (mySQL) settings() string {
	const flush = "@@innodb_flush_log_at_trx_commit"
	return "SELECT IF(" + flush + " IN (1, 3), '', CONCAT('innodb_flush_log_at_trx_commit is ', " + flush + ", ' and not 1')), " +
		"@@log_bin AND @@sync_binlog <> 1 AND " + flush + " = 1, LEAST(@@session.max_allowed_packet, @@global.max_allowed_packet)"
}

func (mySQL) classify(err error) fault {
	if errors.Is(err, mysql.ErrNoTLS) {
		return misconfigured
	}
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		switch refusal.Number {
		case 1146:
			return noSuchTable
		case 1205, 3572:
			return rowLocked
		case 1044, 1045, 1046, unknownDatabase, 1054, 1064, 1130, 1142, 1698, 3159:
			return misconfigured
		}
	}
	return passing
}
