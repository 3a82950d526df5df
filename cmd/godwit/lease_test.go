//go:build unix

package main

import (
	"fmt"
	"html"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/godwit-mq/godwit/internal/store/sql/sqltest"
)

func newLeasingSite(t *testing.T, database sqltest.Database, directory string) *site {
	s := newSite(t, "", "")
	s.useAdapter(fmt.Sprintf(`<kahaDB directory=%q lockKeepAlivePeriod="20"><locker>
		<lease-database-locker createTablesOnStartup="true" lockAcquireSleepInterval="600000"><dataSource>
			<bean class="org.apache.commons.dbcp2.BasicDataSource" url="%s" username="%s" password="%s"/>
		</dataSource></lease-database-locker></locker></kahaDB>`,
		directory, html.EscapeString(database.URL), sqltest.User, html.EscapeString(sqltest.Password)))
	return s
}

// The test ends each lease itself, so that it waits for no clock.
func leasesAFolder(t *testing.T, server *sqltest.Server) {
	database, directory := server.NewDatabase(t), filepath.Join(t.TempDir(), "kahadb")
	pair := replicas{newLeasingSite(t, database, directory), newLeasingSite(t, database, directory)}
	pair[0].start()
	pair[1].joinAsStandby()
	pair.takeTurns(2, func(master *site) {
		before := strings.Count(master.log(), "closed its connectors")
		database.Exec(t, "UPDATE ACTIVEMQ_LOCK SET BROKER_NAME = NULL, TIME = 0")
		master.await("it steps down", func() bool { return strings.Count(master.log(), "closed its connectors") > before })
	})
}

// Folders of their own stand for a file server whose locks reach no other machine.
func leasesWithoutFileLocks(t *testing.T, server *sqltest.Server) {
	database := server.NewDatabase(t)
	first, second := newLeasingSite(t, database, filepath.Join(t.TempDir(), "a")), newLeasingSite(t, database, filepath.Join(t.TempDir(), "b"))
	first.start()
	second.joinAsStandby()
	first.stop(syscall.SIGTERM)
	replicas{second}.connect("probe")
	second.stop(syscall.SIGTERM)

	database.Exec(t, "UPDATE ACTIVEMQ_LOCK SET BROKER_NAME = 'old', TIME = 99999999999999")
	for _, command := range []string{"serve", "import"} {
		first.wantWords(first.finish(first.local(command), 1), "stop ActiveMQ")
	}
}
