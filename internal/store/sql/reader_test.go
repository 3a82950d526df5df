//go:build unix

package sql_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/sql/sqltest"
)

func TestAReaderChangesNoRowAndNoticesABroker(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		database := server.NewDatabase(t)
		source := newBroker(t, database.Database)
		expectError := func(err error, want string) {
			t.Helper()
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
		}
		_, err := source.OpenReader(t.Context())
		expectError(err, "no Godwit has used the table")
		for _, b := range []*broker{newBroker(t, database.Database), newBroker(t, database.Database, leased)} {
			d := b.lead()
			d.Define(1)
			d.Send("kept", 1)
			_, err = source.OpenReader(t.Context())
			expectError(err, "tester holds the lock")
			d.Stop()
		}

		const state = "SELECT term + (SELECT COUNT(*) FROM GODWIT_RECORDS) FROM GODWIT_STORE"
		before := database.Number(t, state)
		r, err := source.OpenReader(t.Context())
		must(t, err)
		var payloads []string
		must(t, r.Read(r.Contents().Backlogs[1].Keys.ToArray(), func(_ store.Key, _ byte, payload []byte) bool {
			payloads = append(payloads, string(payload))
			return true
		}))
		must(t, r.Close())
		if after := database.Number(t, state); !slices.Equal(payloads, []string{"kept", "kept"}) || after != before {
			t.Errorf("got %q, and the tables went from %d to %d", payloads, before, after)
		}

		r, err = source.OpenReader(t.Context())
		must(t, err)
		newBroker(t, database.Database).lead().Stop()
		expectError(r.Close(), "while it was read")
	})
}
