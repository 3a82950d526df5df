//go:build unix

package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/godwit-mq/godwit/internal/store/kahadb/kahadbtest"
)

func (s *site) useFilters(filters string) {
	s.useAdapter(`<mKahaDB directory="${activemq.data}/kahadb" journalMaxFileLength="1mb"><filteredPersistenceAdapters>` + filters +
		`</filteredPersistenceAdapters></mKahaDB>`)
}

const perDestination = `<filteredKahaDB perDestination="true"><persistenceAdapter><kahaDB journalMaxFileLength="64kb"/></persistenceAdapter></filteredKahaDB>`

func (s *site) glob(pattern string) []string {
	found, err := filepath.Glob(s.path(pattern))
	s.must(err)
	return found
}

func TestAnMKahaDBIsImportedAndRepaired(t *testing.T) {
	s := newSite(t, "", "")
	s.useFilters(perDestination)
	kahadbtest.Unpack(t, "6.3.3-multi-killed", s.path("data"))
	s.wantWords(s.finish(s.local("import"), 0), " 6  queue://orders\n", " 0  queue://empty\n", " 2  scheduled jobs\n")
	segments := s.glob("data/kahadb.godwit/stores/all+queue-orders-*/*.log")
	if len(segments) != 1 {
		t.Fatalf("the orders are in %q", segments)
	}
	data, err := os.ReadFile(segments[0])
	s.must(err)
	s.must(os.WriteFile(segments[0], bytes.Replace(data, []byte("order 4"), []byte("ORDER 4"), 1), 0o600))
	s.wantWords(s.finish(s.local("repair"), 0), `Lost from the queue "orders": 1 messages`, "all+topic-prices.eu")
	s.start()
	s.wantWords(s.finish(s.remote("receive", "orders", "--count", "2"), 0), "order 3\norder 5\n")
	s.wantWords(s.finish(s.remote("receive", "xa.in", "--count", "1"), 0), "left\n")
}

func TestAFiltersOwnDirectoryIsImported(t *testing.T) {
	s := newSite(t, "", "")
	s.useFilters(`<filteredKahaDB queue="orders"><persistenceAdapter><kahaDB directory="${activemq.data}/disk2" journalMaxFileLength="64kb"/>
		</persistenceAdapter></filteredKahaDB>`)
	kahadbtest.Unpack(t, "6.3.3-multi-killed", s.path("data"))
	const orders = "queue#3a#2f#2forders"
	s.must(os.Mkdir(s.path("data/disk2"), 0o700))
	s.must(os.Rename(s.path("data/kahadb/"+orders), s.path("data/disk2/"+orders)))
	s.wantWords(s.finish(s.local("import"), 0), " 6  queue://orders\n", " 4  queue://ranked\n")
	s.start()
	s.wantWords(s.finish(s.remote("receive", "orders", "--count", "2"), 0), "order 3\norder 4\n")
}

func TestFiltersHaveTheirOwnFolderAndCanBeRemoved(t *testing.T) {
	s := newSite(t, "", "")
	s.useFilters(perDestination + `<filteredKahaDB queue="small.>"><usage><storeUsage limit="16kb"/></usage>
		<persistenceAdapter><kahaDB directory="${activemq.data}/disk2" enableJournalDiskSyncs="false"/></persistenceAdapter></filteredKahaDB>`)
	s.start()
	large := strings.Repeat("x", 20_000)
	s.finish(s.remote("send", "small.a,other", "kept"), 0)
	s.finish(s.remote("send", "large", large), 0)
	s.stop(syscall.SIGKILL)

	s.useAdapter(`<kahaDB directory="${activemq.data}/kahadb" journalMaxFileLength="1mb"/>`)
	s.start()
	if len(s.glob("data/disk2/godwit/queue-small*")) != 1 {
		t.Error("the filter's journal is not in its directory")
	}
	for _, queue := range []string{"small.a", "other"} {
		if output := s.finish(s.remote("receive", queue, "--count", "2", "--timeout", "100ms"), 2); !strings.HasPrefix(output, "kept\n") {
			t.Errorf("%s has %.100q", queue, output)
		}
	}
	s.stop(syscall.SIGTERM)
	s.start()
	if left := append(s.glob("data/disk2/godwit/*"), s.glob("data/kahadb.godwit/stores/*")...); len(left) != 1 {
		t.Errorf("one queue has messages, and these journals are left: %q", left)
	}
}

func TestConsumedJournalFilesAreArchived(t *testing.T) {
	s := newSite(t, "", "")
	s.useAdapter(`<kahaDB directory="${activemq.data}/kahadb" journalMaxFileLength="4kb" archiveDataLogs="true" directoryArchive="${activemq.data}/old"/>`)
	s.start()
	conn := s.connect("client")
	s.must((&stream{to: "q"}).run(conn, 100))
	s.drain(s.connect("reader"), reading("q"), 1)
	s.must((&stream{to: "later"}).run(s.connect("other"), 100))
	s.await("the first file is archived", func() bool { return len(s.glob("data/old/000000000001-*.log")) > 0 })
}
