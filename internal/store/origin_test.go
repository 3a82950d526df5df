package store_test

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
)

func TestAnOriginIsStoredWithItsScopeBeforeItsConnection(t *testing.T) {
	for _, test := range []struct {
		scope              []string
		connection, stored string
	}{
		{nil, "c", "c"},
		{[]string{""}, "c", "\x00c"},
		{[]string{"login", "", "queue"}, "c", "login\x00\x00queue\x00c"},
		{[]string{"login"}, "odd\x00c", "login\x00odd\x00c"},
	} {
		id := message.ID{Producer: message.ClientID{Connection: test.connection, Session: 1, Value: 2}, Sequence: 3}
		origin, want := store.ScopedOrigin(id, test.scope...), id
		want.Producer.Connection = test.stored
		if origin.Flatten() != want || store.OriginOf(want) != origin || (origin.Producer.Scope == "") != (test.scope == nil) {
			t.Errorf("%q in the scope %q is %#v, and is stored as %q", test.connection, test.scope, origin, origin.Flatten())
		}
	}
}
