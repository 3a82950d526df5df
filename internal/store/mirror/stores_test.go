package mirror

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"testing"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/store/replicated"
	"github.com/godwit-mq/godwit/internal/store/sharded"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// shards is the source of a store in three journals, as mKahaDB's is.
type shards struct{ folder }

func (s shards) Acquire(context.Context, func(error)) (store.Store, error) {
	return sharded.Open(sharded.Options{
		Place: func(d store.Definition) string { return fmt.Sprint("shard", d.Backlog%2) },
		Open: func(name string) (*journal.Journal, int64, error) {
			opened, err := journal.Open(journalIn(filepath.Join(string(s.folder), "journal-"+name)))
			return opened, 0, err
		},
	})
}

func journalIn(directory string) journal.Options {
	return journal.Options{Directory: directory, SegmentBytes: 1 << 20, NoSync: true, Logger: slog.New(slog.DiscardHandler)}
}

// newGroup returns one replica, which is a whole group.
func newGroup(t *testing.T) store.Source {
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().String()
	node := testkit.Must(replicated.Open(replicated.Options{
		Journal: journalIn(t.TempDir()), Listener: listener, Address: address, Peers: []string{address}, Key: []byte("key"),
	}))
	t.Cleanup(func() { testkit.NoError(t, node.Close()) })
	return node
}

// mirrorBetween takes stores whose cleanups then run after those of the sites.
func mirrorBetween(t *testing.T, from, to store.Source) {
	source, mirror := newPair(t)
	source.source, mirror.source = from, to
	expectEqualThroughRestarts(t, source, mirror, 1, 30)
}

func TestSeveralJournalsAreMirroredToAGroup(t *testing.T) {
	t.Parallel()
	mirrorBetween(t, shards{folder(t.TempDir())}, newGroup(t))
}

func TestAGroupIsMirroredToSeveralJournals(t *testing.T) {
	t.Parallel()
	mirrorBetween(t, newGroup(t), shards{folder(t.TempDir())})
}
