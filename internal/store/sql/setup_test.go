//go:build unix

package sql_test

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/store/sql"
	"github.com/godwit-mq/godwit/internal/store/sql/sqltest"
)

func TestASessionsFirstStatementsApplyButCannotLoseMessages(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		database, elsewhere := server.NewDatabase(t), server.NewDatabase(t)
		database.Setup = []string{
			"SET @a = ';'; USE " + elsewhere.Name + ";", "SELECT 1", "SET NAMES gbk",
			"SET autocommit = 0, completion_type = 1, sql_select_limit = 1, sql_safe_updates = 1", "BEGIN",
		}
		if server.Product == sql.PostgreSQL {
			database.Setup = []string{"SET search_path TO " + elsewhere.Schema, "SELECT 1; BEGIN"}
		}
		b := newBroker(t, database.Database)
		d := b.lead()
		d.Define(1)
		// In GBK the first byte would swallow the backslash that escapes the quote.
		want := []string{"\xbf'", "second"}
		d.Send(want[0], 1)
		d.Send(want[1], 1)
		if committed := elsewhere.Number(t, "SELECT COUNT(*) FROM GODWIT_RECORDS WHERE kind = 3"); committed != 2 {
			t.Errorf("%d messages are committed", committed)
		}
		d.Stop()
		expectPayloads(t, b.lead(), want...)

		database.Setup = []string{"SET no_such_setting = 1"}
		newBroker(t, database.Database).expectRefusal("no_such_setting")
	})
}

func TestPostgreSQLsOptionsApplyButCommitsStaySynchronous(t *testing.T) {
	server := sqltest.Only(t, sql.PostgreSQL)
	for _, weaken := range []func(*sql.Database){
		func(d *sql.Database) { d.StartOptions += " -c synchronous_commit=off" },
		func(d *sql.Database) { d.StartOptions += " -c synchronous_commit=local" },
		func(d *sql.Database) { d.Setup = []string{"SET synchronous_commit TO local"} },
	} {
		database := server.NewDatabase(t)
		database.StartOptions, database.Schema = "-c statement_timeout=1h -c search_path="+database.Schema, ""
		weaken(&database.Database)
		d := newBroker(t, database.Database).lead()
		database.Exec(t, `ALTER TABLE GODWIT_RECORDS ADD session TEXT;
			ALTER TABLE GODWIT_RECORDS ALTER session SET DEFAULT current_setting('synchronous_commit') || current_setting('statement_timeout')`)
		d.Define(1)
		d.Send("synced", 1)
		if database.Number(t, "SELECT COUNT(*) FROM GODWIT_RECORDS WHERE kind = 3 AND session = 'on1h'") != 1 {
			t.Errorf("the writer's session has other settings with %q and %q", database.StartOptions, database.Setup)
		}
		d.Stop()
		database.StartOptions = "-c no_such_setting=1"
		newBroker(t, database.Database).expectRefusal("no_such_setting")
	}
}

func TestAMissingDatabaseIsCreatedOnlyIfThatIsAskedFor(t *testing.T) {
	database := sqltest.Only(t, sql.MySQL).NewDatabase(t)
	database.Name += "-`new"
	newBroker(t, database.Database).expectRefusal("Unknown database")
	database.Create = true
	b := newBroker(t, database.Database)
	d := b.lead()
	d.Define(1)
	d.Send("kept", 1)
	d.Stop()
	expectPayloads(t, b.lead(), "kept")
}
