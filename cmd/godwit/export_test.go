//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/godwit-mq/godwit/internal/store/kahadb/kahadbtest"
	"github.com/godwit-mq/godwit/internal/store/sql/sqltest"
)

// exportAndImport exports a stopped broker, and returns a site whose broker has imported that.
func (s *site) exportAndImport() (back *site, output string) {
	s.Helper()
	back = newSite(s.T, "1mb", "")
	before := s.stamps([]string{s.path("data")})
	output = s.finish(s.local("export", back.path("data")), 0)
	if diff := cmp.Diff(before, s.stamps([]string{s.path("data")})); diff != "" {
		s.Errorf("the export has changed the store:\n%s", diff)
	}
	return back, output + back.finish(back.local("import", back.path("data/kahadb")), 0)
}

func TestAnExportHasWhatAKilledBrokerHeldAndOnlyReadsIt(t *testing.T) {
	s := newSite(t, "1mb", "")
	s.wantWords(s.finish(s.local("export", s.path("out")), 1), "there is no store of Godwit's in")
	kahadbtest.Unpack(t, "6.3.3", s.path("data"))
	s.start()
	s.finish(s.remote("receive", "orders", "--count", "5"), 0)
	s.finish(s.remote("send", "orders", "order 9"), 0)
	s.wantWords(s.finish(s.local("export", s.path("out")), 1), "stop the broker")
	s.stop(syscall.SIGKILL)

	back, output := s.exportAndImport()
	s.wantWords(output, " 2  scheduled jobs\n", "takes the place of ActiveMQ's "+s.path("data/kahadb"),
		` 3  topic://prices.eu, subscription "all" of client "app"`, " 0  queue://empty\n", " 1  queue://retried\n")
	if logs, _ := filepath.Glob(back.path("data/scheduler/db-1.log")); len(logs) != 1 || strings.Count(output, " 2  queue://orders\n") != 2 {
		t.Errorf("got the scheduler's logs %q after:\n%s", logs, output)
	}
	back.start()
	back.wantWords(back.finish(back.remote("receive", "orders", "--count", "2"), 0), "order 8\norder 9\n")
}

func TestEveryStoreOnDiskIsExported(t *testing.T) {
	for name, adapter := range map[string]string{
		"several journals": `<mKahaDB directory="${activemq.data}/kahadb"><filteredPersistenceAdapters>
			<filteredKahaDB perDestination="true"/></filteredPersistenceAdapters></mKahaDB>`,
		"a replica": `<replicatedStore directory="${activemq.data}/replica" bind="tcp://ADDRESS" peers="tcp://ADDRESS" secret="a long and random secret"/>`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "1mb", "")
			s.useAdapter(strings.ReplaceAll(adapter, "ADDRESS", spareAddress(t, 9)))
			s.expectExportAfterKill()
		})
	}
}

func (s *site) expectExportAfterKill() {
	s.start()
	s.finish(s.remote("send", "a,b", "both"), 0)
	s.stop(syscall.SIGKILL)
	back, _ := s.exportAndImport()
	back.start()
	for _, queue := range []string{"a", "b"} {
		back.wantWords(back.finish(back.remote("receive", queue, "--count", "1"), 0), "both\n")
	}
}

func exportsTables(t *testing.T, server *sqltest.Server) {
	s := newSQLSite(t, server.NewDatabase(t).URL, "")
	s.must(os.Mkdir(s.path("data"), 0o700))
	s.expectExportAfterKill()
}
