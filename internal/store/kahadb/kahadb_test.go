package kahadb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/store/kahadb/kahadbtest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

var must = testkit.NoError

// contents is a Visitor that lists the texts of the messages under each queue, subscription and so on.
// Without lists it skips them.
type contents struct {
	lists           map[string]string
	damage, remarks []string
}

func (c *contents) add(list string, frame []byte, suffix string) error {
	if c.lists == nil {
		return nil
	}
	text := string(frame)
	if m, err := wire.DecodeStored(frame); err == nil {
		body, err := m.Body()
		if err != nil {
			return err
		}
		text = string(body.Bytes)
	}
	c.lists[list] = strings.Trim(c.lists[list]+", "+text+suffix, ", ")
	return nil
}

func (c *contents) Queue(name string) error                 { return c.add(name, nil, "") }
func (c *contents) Subscription(key string, _ []byte) error { return c.add(key, nil, "") }
func (c *contents) Branch(id XID) error                     { return c.add(id.Global, nil, "") }
func (c *contents) Remark(text string)                      { c.remarks = append(c.remarks, text) }

func (c *contents) Message(frame []byte, in Destination, debts []Debt) (err error) {
	for _, debt := range debts {
		list, suffix := debt.Subscription, ""
		if !in.Topic {
			list = in.Name
		}
		if debt.AckedBy != nil {
			suffix = " by " + debt.AckedBy.Global
		}
		err = c.add(list, frame, suffix)
	}
	return err
}

func (c *contents) PreparedSend(frame []byte, to Destination, id XID) error {
	if strings.Contains(to.Name, "VirtualTopic") {
		return nil // The order of a message's copies differs between versions.
	}
	return c.add(id.Global, frame, " to "+to.Name)
}

func (c *contents) Job(frame []byte, job Job) error {
	return c.add("scheduler", frame, fmt.Sprintf(" %dx%d", job.Repeats, job.Period))
}

func (c *contents) Damage(err error) error {
	c.damage = append(c.damage, err.Error())
	return nil
}

func read(tb testing.TB, paths ...string) (*contents, error) {
	found, err := Find(paths)
	must(tb, err)
	c := &contents{lists: map[string]string{}}
	return c, Read(tb.Context(), found, c)
}

// expect reads folders, and checks what they hold and the words of each report of damage.
func expect(t *testing.T, paths []string, want map[string]string, damage ...string) *contents {
	t.Helper()
	c, err := read(t, paths...)
	must(t, err)
	delete(c.lists, "churn")
	if diff := cmp.Diff(want, c.lists); diff != "" {
		t.Errorf("the contents differ (-want +got):\n%s", diff)
	}
	if !slices.EqualFunc(c.damage, damage, strings.Contains) {
		t.Errorf("got the damage %q, want %q", c.damage, damage)
	}
	return c
}

func traffic() map[string]string {
	return map[string]string{
		"orders": "order 3, order 4, order 5, order 6, order 7, order 8", "ranked": "priority 9, priority 8, priority 4, priority 1",
		"empty": "", "jobs": "", "xa.out": "", "Consumer.a.VirtualTopic.t": "", "café🐦": "bird", "retried": "retried",
		"xa.in": "taken by global, left", "global": "prepared to xa.out", "scheduler": "delayed 0x0, repeated 3x1000",
		"app:all": "eu 2, eu 3, eu 4", "app:large": "eu 3, eu 4", "app:late": "eu 4", "app:wild": "eu 1, eu 2, eu 3, eu 4, us 1",
		"app:idle": "", "app:virtual": "", "app:AT_LEAST_ONCE:sensors/+/heat": "21",
	}
}

func TestStoresOfRealBrokersAreRead(t *testing.T) {
	for _, sample := range kahadbtest.Samples(t) {
		t.Run(sample, func(t *testing.T) {
			if c := expect(t, kahadbtest.Unpack(t, sample, t.TempDir()), traffic()); c.remarks != nil {
				t.Errorf("got the remarks %q", c.remarks)
			}
		})
	}
}

func TestWithoutAnIndexTheLogsAreReplayed(t *testing.T) {
	want := traffic()
	want["ranked"] = "priority 1, priority 9, priority 4, priority 8"
	delete(want, "empty")
	for _, sample := range []string{"6.3.3", "6.3.3-killed"} {
		paths := kahadbtest.Unpack(t, sample, t.TempDir())
		must(t, errors.Join(os.Remove(filepath.Join(paths[0], messageIndex)), os.Remove(filepath.Join(paths[1], schedulerIndex))))
		if c := expect(t, paths, want); len(c.remarks) != 2 {
			t.Errorf("got the remarks %q", c.remarks)
		}
	}
}

func edit(tb testing.TB, path string, change func([]byte) []byte) {
	data, err := os.ReadFile(path)
	must(tb, err)
	must(tb, os.WriteFile(path, change(data), 0o600))
}

func TestDamageIsNamedAndTheRestIsRead(t *testing.T) {
	paths, want := kahadbtest.Unpack(t, "6.3.3", t.TempDir()), traffic()
	edit(t, filepath.Join(paths[0], "db-1.log"), func(data []byte) []byte {
		// The first has been consumed, so its loss does not matter.
		return []byte(strings.NewReplacer("order 1", "ORDER 1", "order 4", "ORDER 4").Replace(string(data)))
	})
	must(t, os.Remove(filepath.Join(paths[1], "db-1.log")))
	want["orders"] = strings.Replace(want["orders"], "order 4, ", "", 1)
	delete(want, "scheduler")
	c := expect(t, paths, want, "in queue://orders is lost: KahaDB is damaged: db-1.log from byte", "the logs end before db-1.log",
		"is lost: KahaDB is damaged: db-1.log is missing", "the scheduled job")
	if len(c.remarks) != 2 {
		t.Errorf("got the remarks %q", c.remarks)
	}
}

func TestADamagedIndexIsRefusedWithARemedy(t *testing.T) {
	paths := kahadbtest.Unpack(t, "6.3.3", t.TempDir())
	must(t, os.Truncate(filepath.Join(paths[0], messageIndex), 20_000))
	if _, err := read(t, paths...); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "without that file") {
		t.Errorf("got %v", err)
	}
}

func TestAnUnfinishedWriteOfPagesIsRedone(t *testing.T) {
	paths := kahadbtest.Unpack(t, "6.3.3-killed", t.TempDir())
	edit(t, filepath.Join(paths[0], messageIndex), func(data []byte) []byte {
		page, redo := data[pageFileHeaderBytes:][:usualPageBytes], make([]byte, pageFileHeaderBytes+8)
		binary.BigEndian.PutUint64(redo[8:], uint64(adler32.Checksum(page)))
		binary.BigEndian.PutUint32(redo[16:], 1)
		must(t, os.WriteFile(filepath.Join(paths[0], "db.redo"), append(redo, page...), 0o600))
		clear(page)
		return data
	})
	expect(t, paths, traffic())
}

var inQueue = kahadbtest.Fields(kindQueue, "q")

func xid(format int, global string) []byte {
	return kahadbtest.Fields(nil, kahadbtest.Fields(format, "b", global))
}

func add(transaction any, id string) []byte {
	return kahadbtest.Batch(typeAdd, transaction, inQueue, id, id)
}

func TestOnlyTheLastWriteMayBeTorn(t *testing.T) {
	folder, torn := t.TempDir(), add(nil, "torn")[:40]
	kahadbtest.WriteLog(t, folder, 1, add(nil, "a"), torn, make([]byte, 100))
	if c := expect(t, []string{folder}, map[string]string{"q": "a"}); !strings.Contains(fmt.Sprint(c.remarks), "did not finish") {
		t.Errorf("got the remarks %q", c.remarks)
	}
	kahadbtest.WriteLog(t, folder, 2, add(nil, "b"), make([]byte, 100), add(nil, "c"))
	expect(t, []string{folder}, map[string]string{"q": "a, b, c"}, "db-1.log from byte", "db-2.log from byte")
}

func TestCompactedAcknowledgementsTakeTheirOldPlace(t *testing.T) {
	folder, remove := t.TempDir(), kahadbtest.Batch(typeRemove, nil, inQueue, "returned")
	kahadbtest.WriteLog(t, folder, 1, add(nil, "returned"), add(nil, "a"))
	kahadbtest.WriteLog(t, folder, 3, add(nil, "returned"))
	kahadbtest.WriteLog(t, folder, 4, kahadbtest.Batch(typeCompacted, 2), remove, kahadbtest.Batch(0, "LOADED"), add(nil, "b"))
	want := map[string]string{"q": "a, returned, b"}
	expect(t, []string{folder}, want)
	kahadbtest.WriteLog(t, folder, 2, remove)
	expect(t, []string{folder}, want)
}

func TestMKahaDBsOwnTransactionsEndAsItDecided(t *testing.T) {
	folder := t.TempDir()
	var batches [][]byte
	for _, id := range []string{"decided", "undecided"} {
		batches = append(batches, add(xid(localFormat, id), id), kahadbtest.Batch(typePrepare, xid(localFormat, id)))
	}
	kahadbtest.WriteLog(t, filepath.Join(folder, "queue#q"), 1, batches...)
	kahadbtest.WriteLog(t, filepath.Join(folder, decisionFolder), 1, batches[1])
	expect(t, []string{folder}, map[string]string{"q": "decided"})
}

func TestAFingerprintFollowsContentsOnly(t *testing.T) {
	prints := func(paths []string) (all []string) {
		found, err := Find(paths)
		must(t, err)
		for _, folder := range found {
			fingerprint, err := folder.Fingerprint()
			must(t, err)
			all = append(all, fingerprint)
		}
		return all
	}
	first, second := kahadbtest.Unpack(t, "6.3.3-multi-killed", t.TempDir()), kahadbtest.Unpack(t, "6.3.3-multi-killed", t.TempDir())
	if !slices.Equal(prints(first), prints(append(second, second[0]))) {
		t.Error("a copy has other fingerprints")
	}
	// Two copies of a running broker's folder differ in neither the header nor the size of a log, but in the last command.
	const lastCommand = pageFileHeaderBytes + pageHeadBytes + 20
	for file, at := range map[string]int{"txStore/db-1.log": 0, "queue#3a#2f#2forders/db.data": 0, "../localhost/scheduler/scheduleDB.data": lastCommand} {
		before := prints(second)
		edit(t, filepath.Join(second[0], file), func(data []byte) []byte {
			data[at]++
			return data
		})
		if slices.Equal(before, prints(second)) {
			t.Errorf("a change to %s does not show", file)
		}
	}
}

// FuzzReplay replays records, each after a varint that gives its length. It needs no file, and so runs far more often
// than FuzzRead.
func FuzzReplay(f *testing.F) {
	for _, sample := range []string{"5.8.0-killed", "6.3.3"} {
		found, err := Find(kahadbtest.Unpack(f, sample, f.TempDir()))
		must(f, err)
		for _, folder := range found {
			var seed []byte
			j := newJournal(folder)
			must(f, j.scan(1, func(_ location, record []byte) error {
				if seed = append(binary.AppendUvarint(seed, uint64(len(record))), record...); len(seed) > 1000 {
					f.Add(seed)
					seed = nil
				}
				return nil
			}, func(flaw) {}))
			f.Add(seed)
			must(f, j.file.close())
		}
	}
	f.Fuzz(func(t *testing.T, records []byte) {
		r := &reading{ctx: t.Context(), visitor: new(contents), journal: newJournal(Folder{})}
		backlogs, jobs := newBacklogs(r), timetable{}
		var c command
		for in := newInput(records); in.More(); {
			if r.last = (location{1, r.last.offset + 1}); c.parse(in.Bytes(), r.last) == nil {
				jobs.apply(&c, r.last)
				backlogs.track(&c, r.last)
			}
		}
		// There is no log, so all that waits is reported as lost.
		if err := errors.Join(backlogs.report(nil), r.reportJobs(jobs)); err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatal(err)
		}
	})
}

// FuzzRead overwrites a part of one file of a sample. The older one has no checksums to shield the parser.
func FuzzRead(f *testing.F) {
	files, folder := map[string][]byte{}, f.TempDir()
	var paths []string
	for _, sample := range []string{"5.8.0-killed", "6.3.3-compacted-killed"} {
		paths = append(paths, kahadbtest.Unpack(f, sample, filepath.Join(folder, sample))...)
	}
	for _, path := range paths {
		// Its checksum would take most of the time. The scheduler's is small, and has the same form.
		must(f, os.RemoveAll(filepath.Join(path, "db.redo")))
		names, err := filepath.Glob(filepath.Join(path, "*.*"))
		must(f, err)
		for _, name := range names {
			files[name], err = os.ReadFile(name)
			must(f, err)
		}
	}
	names := slices.Sorted(maps.Keys(files))
	for i := range names {
		f.Add(uint8(i), uint16(1), uint8(22), []byte{0xFF})
		f.Add(uint8(i), uint16(0), uint8(0), kahadbtest.Batch(typeRemoveJobs, "JMS", 0, 1<<62))
	}
	f.Fuzz(func(t *testing.T, file uint8, page uint16, offset uint8, patch []byte) {
		name := names[int(file)%len(names)]
		original := files[name]
		// Most of an index is padding, and what counts is at the start of each page.
		at := (int(page)*4096 + int(offset)) % max(len(original), 1)
		if strings.HasSuffix(name, ".log") {
			at = int(page) % max(len(bytes.TrimRight(original, "\x00")), 1)
		}
		patch = patch[:min(len(patch), len(original)-at)]
		overwrite := func(data []byte) {
			file, err := os.OpenFile(name, os.O_WRONLY, 0)
			must(t, err)
			_, err = file.WriteAt(data, int64(at))
			must(t, errors.Join(err, file.Close()))
		}
		overwrite(patch)
		defer overwrite(original[at:][:len(patch)])
		found, err := Find([]string{filepath.Dir(name)})
		must(t, err)
		if err := Read(t.Context(), found, new(contents)); err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatal(err)
		}
	})
}
