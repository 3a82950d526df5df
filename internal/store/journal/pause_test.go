package journal

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal/simulated"
)

// Copying a backlog allocates, so allocations count the backlogs that a step has copied.
func TestTheWriterCopiesOnlyTheBacklogsThatChange(t *testing.T) {
	const backlogs, allowed = 10_000, 100
	l := openReplica(t, simulated.New())
	defer func() { succeed(t, l.Close()) }()
	var all store.Batch
	for id := range store.BacklogID(backlogs) {
		all.Defines = append(all.Defines, store.Definition{Backlog: id + 1, Data: []byte("queue")})
		all.Adds = append(all.Adds, store.Add{Sequence: uint64(id + 1), Targets: []store.Target{{Backlog: id + 1}}})
	}
	w := l.writer
	w.state.Apply(&all)
	// A compactor that does not run leaves only the writer's own work to count.
	running := w.compactor
	w.compactor = new(compactor)
	defer func() { w.compactor = running }()

	for name, step := range map[string]func(){
		"a checkpoint":    func() { succeed(t, w.snapshot(routine)) },
		"a Raft snapshot": func() { l.RaftSnapshot() },
		"a new leader":    func() { l.Snapshot() },
		"a snapshot":      func() { w.state.Apply(&store.Batch{Snapshot: new(store.Snapshot)}) },
	} {
		allocations := testing.AllocsPerRun(10, func() {
			step()
			w.state.Remove(store.Ref{Backlog: 7, Key: 7})
		})
		if allocations > allowed {
			t.Errorf("%s and the next change take %.0f allocations", name, allocations)
		}
	}
}
