//go:build unix

package sql_test

import (
	"errors"
	"testing"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/sql/sqltest"
)

func TestAReadThatTheDatabaseDoesNotAnswerMayBeTriedAgain(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, server *sqltest.Server) {
		d := newBroker(t, server.NewDatabase(t).Database).lead()
		d.Define(1)
		keys := []store.Key{d.Send("kept", 1)}
		server.Shutdown()
		err := d.Read(keys, func(store.Key, byte, []byte) bool { return true })
		if server.Start(t); !errors.Is(err, store.ErrAway) {
			t.Errorf("the read ended with %v", err)
		}
	})
}
