package journal

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal/simulated"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

func succeed(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func openReplica(t testing.TB, d *simulated.Disk) *Log {
	t.Helper()
	options := simulatedOptions(2048)
	options.Folder = d
	l, err := OpenLog(options)
	succeed(t, err)
	if succeed(t, l.Damage()); l.Identity().ID == 0 {
		succeed(t, l.Bootstrap(Identity{ID: 1}, []byte("first")))
	}
	return l
}

// entryOf encodes a batch as it is, screened or not.
func entryOf(term, index uint64, batch *store.Batch) Entry {
	e := encoder{salt: entrySalt}
	e.batch(batch, 0, nil)
	return Entry{EntryID: EntryID{term, index}, Data: e.data}
}

// readOnly lets the model read a Log.
type readOnly struct {
	store.Store
	log *Log
}

func (r readOnly) Read(keys []store.Key, visit func(store.Key, byte, []byte) bool) error {
	return r.log.Read(keys, func(key store.Key, _ []byte, message *store.Add) bool {
		return visit(key, message.Format, message.Payload)
	})
}

func install(t testing.TB, from, to *Log) {
	snapshot, incoming := from.RaftSnapshot(), to.ExpectSnapshot()
	encoded, err := snapshot.Encode()
	succeed(t, err)
	var records [][]byte
	for keys := range snapshot.Messages(incoming.After) {
		succeed(t, from.Read(keys, func(_ store.Key, record []byte, _ *store.Add) bool {
			records = append(records, bytes.Clone(record))
			return true
		}))
	}
	_, _, err = incoming.Receive(encoded, func() (record []byte, _ error) {
		if len(records) == 0 {
			return nil, io.EOF
		}
		record, records = records[0], records[1:]
		return record, nil
	})
	succeed(t, err)
	succeed(t, to.InstallSnapshot())
}

// The follower is given entries that are later replaced, and twice falls so far behind that it takes a snapshot.
func TestAPowerCutAtEveryChangeLeavesAReplicaWithAllThatItAcknowledged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type cut struct {
			disk         *simulated.Disk
			acknowledged uint64
		}
		var cuts []cut
		var acknowledged uint64
		disk, random, workload := simulated.New(), rand.New(rand.NewPCG(1, 1)), storetest.NewWorkload(1)
		leader, follower := openReplica(t, simulated.New()), openReplica(t, disk)
		disk.Before = func(string, string) error {
			cuts = append(cuts, cut{disk.AfterPowerCut(random), acknowledged})
			return nil
		}
		const stale, current = 2, 3
		states := []string{1: storetest.Describe(workload.Model.Contents())}
		for index := uint64(2); index < 200; index++ {
			step := workload.Next()
			states = append(states, storetest.Describe(workload.Model.Contents()))
			added := []Entry{entryOf(current, index, &step.Batch)}
			succeed(t, leader.Append(added, index-1), leader.Commit(index))
			switch phase := index % 100; {
			case phase%10 == 0 && phase <= 50:
				never := &store.Batch{Adds: []store.Add{{Sequence: 1 << 40, Payload: []byte("never committed")}}}
				succeed(t, follower.Append([]Entry{entryOf(stale, index, never)}, index-1))
				if phase == 50 {
					continue
				}
				fallthrough
			case phase < 50:
				succeed(t, follower.Commit(index-1), follower.Append(added, index-1))
			case phase == 99:
				synctest.Wait()
				install(t, leader, follower)
			default:
				continue
			}
			simulated.Locked(disk, func() uint64 { acknowledged = index; return index })
		}
		succeed(t, leader.Close(), follower.Close())
		for _, c := range cuts {
			l := openReplica(t, c.disk)
			last := l.Last()
			if last.Term == stale {
				last.Index--
			}
			succeed(t, l.Commit(last.Index))
			if got := storetest.Describe(l.Contents()); last.Index < c.acknowledged || got != states[last.Index] {
				t.Fatalf("entry %d was acknowledged, and at entry %d it has\n%s", c.acknowledged, last.Index, got)
			}
			succeed(t, workload.Model.CheckPayloads(readOnly{log: l}, l.Contents()), l.Close())
		}
	})
}

func TestAReplicaRemembersItsVoteAndItsMembership(t *testing.T) {
	disk := simulated.New()
	l, voted := openReplica(t, disk), Identity{ID: 1, Term: 2, Vote: 3, Home: "a:1"}
	changes := []Entry{{EntryID{2, 2}, []byte("second"), true}, {EntryID{2, 3}, []byte("third"), true}}
	succeed(t, l.SaveIdentity(voted), l.Append(changes, 2), l.Close())
	l = openReplica(t, disk)
	applied, membership := l.Applied()
	if tail := l.Tail(); l.Identity() != voted || applied != changes[0].EntryID || string(membership) != "second" ||
		len(tail) != 1 || !tail[0].IsMembership || string(tail[0].Data) != "third" {
		t.Errorf("it has %v, the membership %q at %v, and the tail %v", l.Identity(), membership, applied, tail)
	}
	succeed(t, l.Close())
	if _, err := repair(disk); !errors.Is(err, ErrReplica) {
		t.Errorf("repair ended with %v", err)
	}

	// An id without its log must not pass for that of a new replica.
	for name := range disk.Names {
		if name != identityName {
			succeed(t, disk.Remove(name))
		}
	}
	l, err := OpenLog(Options{Directory: "simulated", Folder: disk})
	if succeed(t, err); l.Damage() == nil {
		t.Error("it is not damaged")
	}
	succeed(t, l.Close())
}

// FuzzReplica gives a log what a peer might send: the input as an entry, as the record in one, and as a snapshot.
func FuzzReplica(f *testing.F) {
	f.Add(entryOf(1, 2, seedBatch()).Data)
	f.Add(entryOf(1, 2, &store.Batch{Adds: seedBatch().Adds[:1]}).Data[recordHeaderBytes:])
	l := openReplica(f, simulated.New())
	succeed(f, l.Append([]Entry{entryOf(1, 2, seedBatch())}, 2), l.Commit(2))
	snapshot, err := l.RaftSnapshot().Encode()
	succeed(f, err, l.Close())
	f.Add(snapshot)
	f.Fuzz(func(t *testing.T, input []byte) {
		e := encoder{salt: entrySalt}
		e.record(kindDefine+recordKind(len(input)%4), input)
		for _, data := range [][]byte{input, e.data} {
			l := openReplica(t, simulated.New())
			for _, pair := range [][2][]byte{{input, nil}, {snapshot, input}} {
				incoming, records := l.ExpectSnapshot(), slices.Clone(pair[1:])
				_, _, _ = incoming.Receive(pair[0], func() ([]byte, error) {
					if records = append(records, nil); len(records) > 2 {
						return nil, io.EOF
					}
					return records[0], nil
				})
				succeed(t, l.AbandonSnapshot(incoming))
			}
			err := errors.Join(l.Append([]Entry{{EntryID: EntryID{1, 2}, Data: data}}, 1), l.Commit(2))
			if closeErr := l.Close(); (err == nil) != (closeErr == nil) {
				t.Errorf("the entry ended with %v, and the log with %v", err, closeErr)
			}
		}
	})
}
