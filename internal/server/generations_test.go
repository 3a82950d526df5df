//go:build unix

package server_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/config"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/store/backup"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/store/replicated"
	"github.com/godwit-mq/godwit/internal/store/sql/sqltest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// Each folder here has the stores of one generation of Godwit. None is ever changed or removed.
const generations = "testdata/generations"

var newGeneration = flag.String("new-generation", "", "first write this version's stores to a new folder of that name in "+generations)

var silent = slog.New(slog.DiscardHandler)

// shape is a way to keep messages.
type shape struct {
	name string
	// adapter is the content of <persistenceAdapter>. Its files have the size ${segment}.
	adapter string
	// attach, unless it is nil, changes the options before each start.
	attach func(*testing.T, *server.Options)
	// save puts the contents of a running broker in an empty folder, and load prepares a start on a copy of that folder.
	save func(s *servertest.Server, data, to string)
	load func(t *testing.T, options server.Options)
	// settle, unless it is nil, has the store write a checkpoint, which the others do when they stop.
	settle func(*servertest.Server)
}

const plainJournal = `<kahaDB directory="${activemq.data}/kahadb" journalMaxFileLength="${segment}"/>`

func TestTheStoresOfEveryGenerationAreServedWhole(t *testing.T) {
	for _, s := range []shape{
		{name: "journal", adapter: plainJournal, save: copyData},
		{name: "shards", save: copyData, adapter: `<mKahaDB directory="${activemq.data}/kahadb" journalMaxFileLength="${segment}">
			<filteredPersistenceAdapters><filteredKahaDB queue="xa.>" perDestination="true">
				<persistenceAdapter><kahaDB journalMaxFileLength="${segment}"/></persistenceAdapter>
			</filteredKahaDB><filteredKahaDB topic=">">
				<persistenceAdapter><kahaDB journalMaxFileLength="${segment}"/></persistenceAdapter>
			</filteredKahaDB></filteredPersistenceAdapters></mKahaDB>`},
		{name: "replica", adapter: plainJournal, attach: attachReplica, save: copyData},
		{name: "backup", adapter: plainJournal, save: saveBackup, load: loadBackup},
	} {
		t.Run(s.name, func(t *testing.T) { s.test(t, func() shape { return s }) })
	}
	t.Cleanup(sqltest.Stop)
	t.Run("sql", func(t *testing.T) {
		sqltest.Each(t, func(t *testing.T, database *sqltest.Server) {
			shape{name: database.Name}.test(t, func() shape { return tablesIn(t, database) })
		})
	})
}

// test opens each generation's store in a fresh place.
func (s shape) test(t *testing.T, fresh func() shape) {
	if *newGeneration != "" {
		fresh().write(t, filepath.Join(generations, *newGeneration, s.name+".zip"))
	}
	archives := testkit.Must(filepath.Glob(filepath.Join(generations, "*", s.name+".zip")))
	if len(archives) == 0 {
		t.Fatal("no generation has this store")
	}
	for _, path := range archives {
		generation := filepath.Base(filepath.Dir(path))
		t.Run(generation, func(t *testing.T) {
			place, data, archive := fresh(), t.TempDir(), testkit.Must(zip.OpenReader(path))
			must(t, errors.Join(os.CopyFS(data, archive), archive.Close()))
			if place.load != nil {
				place.load(t, place.options(t, data, "32kb"))
			}
			started := place.start(t, data, "32kb")
			if generation != "1" {
				expectRecorded(started)
			}
			// A backup leaves out the ids by which a repeated message is recognised.
			expectContents(started, s.name != "backup")
		})
	}
}

// write leaves a store as a kill would, with sealed files, a checkpoint, and changes since that.
func (s shape) write(t *testing.T, path string) {
	data, saved := t.TempDir(), t.TempDir()
	first := s.start(t, data, "2kb")
	fillRecorded(first)
	fillBeforeCheckpoint(first)
	if s.settle != nil {
		s.settle(first)
	}
	first.Stop()
	second := s.start(t, data, "32kb")
	fillAfterCheckpoint(second)
	s.save(second, data, saved)
	second.Stop()

	must(t, os.MkdirAll(filepath.Dir(path), 0o750))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	must(t, err)
	archive := zip.NewWriter(file)
	must(t, errors.Join(archive.AddFS(os.DirFS(saved)), archive.Close(), file.Close()))
}

func (s shape) options(t *testing.T, data, segment string) server.Options {
	file := filepath.Join(t.TempDir(), "activemq.xml")
	must(t, os.WriteFile(file, []byte(`<broker><persistenceAdapter>`+s.adapter+`</persistenceAdapter>
		<destinationPolicy><policyMap><policyEntries>
			<policyEntry queue="ranked" prioritizedMessages="true"/>`+recordedPolicy+`
		</policyEntries></policyMap></destinationPolicy></broker>`), 0o600))
	loaded := config.Load(config.Source{File: file, Data: data, Defines: map[string]string{"segment": segment}})
	if loaded.Err() != nil {
		t.Fatal(loaded.Refused)
	}
	return loaded.Options
}

func (s shape) start(t *testing.T, data, segment string) *servertest.Server {
	return servertest.Start(t, func(options *server.Options) {
		loaded, soap := s.options(t, data, segment), server.DefaultConnector()
		soap.Scheme, soap.Listen.Address = "wsn", "127.0.0.1:0"
		options.Connectors = append(options.Connectors, soap)
		if options.Broker, options.Store = loaded.Broker, loaded.Store; s.attach != nil {
			s.attach(t, options)
		}
	})
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func copyData(s *servertest.Server, data, to string) { s.Must(os.CopyFS(to, os.DirFS(data))) }

// attachReplica makes a group of one. A replica remembers its address, so that cannot be the free port that it listens on.
func attachReplica(t *testing.T, options *server.Options) {
	const address = "replica.invalid:61619"
	node, err := replicated.Open(replicated.Options{
		Journal:  journal.Options{Directory: options.Store.Journal, SegmentBytes: options.Store.SegmentBytes, Logger: silent},
		Listener: testkit.Must(net.Listen("tcp", "127.0.0.1:0")), Address: address, Peers: []string{address},
		Key:  testkit.Must(replicated.KeyOf("secret")),
		Dial: func(context.Context, string) (net.Conn, error) { return nil, errors.ErrUnsupported },
	})
	must(t, err)
	options.Store.Backend = server.Given{Source: node}
}

func saveBackup(s *servertest.Server, _, to string) {
	var stream bytes.Buffer
	s.Must(s.Backup(s.Context(), &stream))
	s.Must(os.WriteFile(filepath.Join(to, "backup"), stream.Bytes(), 0o600))
}

func loadBackup(t *testing.T, options server.Options) {
	stream := testkit.Must(fs.ReadFile(os.DirFS(options.DataDirectory), "backup"))
	summary, err := backup.Verify(t.Context(), bytes.NewReader(stream), nil)
	must(t, err)
	must(t, server.Restore(t.Context(), options, bytes.NewReader(stream), summary, nil, silent))
}

// tablesIn is the shape of a new database, which is saved as the statements that make its tables and rows.
func tablesIn(t *testing.T, product *sqltest.Server) shape {
	database := product.NewDatabase(t)
	return shape{
		adapter: plainJournal,
		attach: func(_ *testing.T, options *server.Options) {
			backend := server.SQL{Database: database.Database}
			backend.Locker.Holder, backend.Locker.Timeout = "writer", patience
			options.Store.Backend = backend
		},
		settle: func(s *servertest.Server) {
			long := fmt.Sprintf(`{"destination": %q}`, strings.Repeat("x", 4000))
			for database.Number(t, "SELECT COUNT(*) FROM GODWIT_RECORDS WHERE kind = 1") == 0 {
				change(s, "/destinations/create", long)
				change(s, "/destinations/delete", long)
			}
		},
		save: func(s *servertest.Server, _, to string) {
			statements := dump(t, database, "GODWIT_STORE") + dump(t, database, "GODWIT_RECORDS")
			s.Must(os.WriteFile(filepath.Join(to, "tables.sql"), []byte(statements), 0o600))
		},
		load: func(t *testing.T, options server.Options) {
			database.Exec(t, string(testkit.Must(fs.ReadFile(os.DirFS(options.DataDirectory), "tables.sql"))))
		},
	}
}

// dump returns the statements that make a table again.
func dump(t *testing.T, database sqltest.Database, table string) string {
	query := func(text string) (all []string) {
		rows := testkit.Must(database.Pool.QueryContext(t.Context(), text))
		defer func() { must(t, errors.Join(rows.Err(), rows.Close())) }()
		for rows.Next() {
			all = append(all, "")
			must(t, rows.Scan(&all[len(all)-1]))
		}
		return all
	}
	schema, binary := database.Name, "'X''', HEX(%s), ''''"
	if database.Schema != "" {
		schema, binary = database.Schema, `'''\x', encode(%s, 'hex'), ''''`
	}
	own := fmt.Sprintf(" WHERE table_schema = '%s' AND UPPER(table_name) = '%s' ORDER BY ordinal_position", schema, table)
	columns := query("SELECT CONCAT(column_name, ' ', data_type, ' NOT NULL') FROM information_schema.columns" + own)
	key := query("SELECT column_name FROM information_schema.key_column_usage" + own)
	var values []string
	for _, column := range columns {
		name, form := strings.Fields(column)[0], "'''', %s, ''''"
		if strings.Contains(column, "blob") || strings.Contains(column, "bytea") {
			form = binary
		}
		values = append(values, fmt.Sprintf(form, name))
	}
	rows := query("SELECT CONCAT('(', " + strings.Join(values, ", ', ', ") + ", ')') FROM " + table)
	return fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s));\nINSERT INTO %[1]s VALUES\n%[4]s;\n",
		table, strings.Join(columns, ", "), strings.Join(key, ", "), strings.Join(rows, ",\n"))
}
