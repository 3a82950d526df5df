//go:build unix

package mirror

import (
	"os"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/sql"
	"github.com/godwit-mq/godwit/internal/store/sql/sqltest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestMain(m *testing.M) {
	status := m.Run()
	sqltest.Stop()
	os.Exit(status)
}

func TestADatabaseIsMirroredToAnother(t *testing.T) {
	t.Parallel()
	server := sqltest.Only(t, sql.PostgreSQL)
	newSource := func() store.Source {
		locker := sql.Locker{Holder: "tester", Timeout: time.Minute, Poll: 20 * time.Millisecond}
		source := sql.New(sql.Options{Database: server.NewDatabase(t).Database, Locker: locker})
		t.Cleanup(func() { testkit.NoError(t, source.Close()) })
		return source
	}
	mirrorBetween(t, newSource(), newSource())
}
