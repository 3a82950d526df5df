package journal

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal/simulated"
)

// unreadableAmong reads each message by itself, and returns those that are damaged. The others have to be intact.
func (r *rig) unreadableAmong(keys []store.Key) (damaged []store.Key) {
	r.t.Helper()
	for _, key := range keys {
		if err := r.Read([]store.Key{key}, func(store.Key, byte, []byte) bool { return true }); errors.Is(err, store.ErrDamaged) {
			damaged = append(damaged, key)
		} else {
			r.expectIntact([]store.Key{key})
		}
	}
	return damaged
}

func expectSequences(t *testing.T, what string, got, want []store.Key) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: %v, want %v", what, got, want)
	}
}

// faults each strike the first segment of a journal, and return the messages that are beyond saving.
var faults = map[string]func(t *testing.T, d *simulated.Disk, keys []store.Key) []store.Key{
	"a byte": func(t *testing.T, d *simulated.Disk, keys []store.Key) []store.Key {
		spoil(t, d, label(keys[1]))
		return keys[1:2]
	},
	"the header": func(_ *testing.T, d *simulated.Disk, _ []store.Key) []store.Key {
		d.Names[segmentName(1)].Data[17] ^= 1
		return nil
	},
	"a byte, the header and the index": func(t *testing.T, d *simulated.Disk, keys []store.Key) []store.Key {
		spoil(t, d, label(keys[1]))
		d.Names[segmentName(1)].Data[0] ^= 1
		delete(d.Names, indexName(1))
		return keys[1:2]
	},
	"a bad sector": func(_ *testing.T, d *simulated.Disk, keys []store.Key) []store.Key {
		struck := d.Names[segmentName(1)]
		at := int64(bytes.Index(struck.Data, []byte(label(keys[1]))))
		d.Unreadable = func(node *simulated.Inode, offset, length int64) bool {
			return node == struck && offset <= at && at < offset+length
		}
		return keys[1:2]
	},
}

func TestDamageCostsOnlyItsOwnMessagesAndGoesWithThem(t *testing.T) {
	for name, strike := range faults {
		for _, finder := range []string{"the scrub", "a read"} {
			t.Run(name+" found by "+finder, func(t *testing.T) {
				options := simulatedOptions(8 << 10)
				simulate(t, options, func(t *testing.T, r *rig) {
					keys := r.sendMany(30, 1)
					r.rest()
					d := r.kill()
					lost := strike(t, d, keys)
					reports := make(chan []store.Key, 1)
					options.OnDamage = func(sequences []store.Key) { reports <- sequences }
					r = start(t, d, options)
					if finder == "the scrub" {
						time.Sleep(scrubDelay)
					} else {
						expectSequences(t, "unreadable", r.unreadableAmong(keys), lost)
					}
					r.rest()
					if len(lost) > 0 {
						expectSequences(t, "reported", <-reports, lost)
					}

					r.consume(1, lost)
					r.rest()
					r.Stop()
					report, r := mend(t, d)
					if len(report.Damage) > 0 || len(reports) > 0 {
						t.Errorf("damage is left:\n%v", report)
					}
					r.expectKeys(1, slices.DeleteFunc(slices.Clone(keys), func(key store.Key) bool { return slices.Contains(lost, key) }))
				})
			})
		}
	}
}

func TestScrubMovesTheCheckpointPastDamageInTheSegmentInUse(t *testing.T) {
	simulate(t, simulatedOptions(64<<10), func(t *testing.T, r *rig) {
		keys := r.sendMany(5, 1)
		time.Sleep(2 * scrubDelay)
		r.disk.Mutex.Lock()
		spoil(t, r.disk, label(keys[2]))
		r.disk.Mutex.Unlock()
		time.Sleep(scrubRest)
		r = start(t, r.kill(), simulatedOptions(64<<10))
		expectSequences(t, "unreadable", r.unreadableAmong(keys), keys[2:3])
	})
}

func TestScrubReadsSlowlyAndChangesNothingThatIsIntact(t *testing.T) {
	simulate(t, simulatedOptions(2<<20), func(t *testing.T, r *rig) {
		for range 100 {
			r.Send(strings.Repeat("x", 50<<10), 1)
		}
		time.Sleep(scrubDelay - time.Second/2)
		bytesRead := func() int { return simulated.Locked(r.disk, func() int { return r.disk.BytesRead }) }
		writes, before := r.count("write"), bytesRead()
		time.Sleep(time.Second)
		if read := bytesRead() - before; read == 0 || read > 2*scrubBytesPerSecond {
			t.Errorf("read %d bytes in the first step", read)
		}
		r.rest()
		if read := bytesRead() - before; read < 100*50<<10 || r.count("write") != writes {
			t.Errorf("a round read %d bytes, and wrote %d times", read, r.count("write")-writes)
		}
	})
}

func TestReplicaIsMendedWithGoodCopies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := simulated.New()
		hurt, peer := openReplica(t, disk), openReplica(t, simulated.New())
		var keys []store.Key
		for index := uint64(2); index < 13; index++ {
			batch := &store.Batch{
				Defines: []store.Definition{{Backlog: 1}},
				Adds:    []store.Add{{Sequence: index, Payload: []byte(label(index) + kilobyte), Targets: []store.Target{{Backlog: 1}}}},
			}
			for _, l := range []*Log{hurt, peer} {
				succeed(t, l.Append([]Entry{entryOf(2, index, batch)}, index-1), l.Commit(index))
			}
			keys = append(keys, index)
		}
		maintain := func(period time.Duration) {
			for range period / time.Second {
				time.Sleep(time.Second)
				succeed(t, hurt.Maintain())
			}
		}
		maintain(time.Minute)
		disk.Mutex.Lock()
		disk.Names[segmentName(1)].Data = nil
		delete(disk.Names, segmentName(1))
		spoil(t, disk, label(keys[4]))
		spoil(t, disk, label(keys[10]))
		disk.Mutex.Unlock()
		maintain(scrubDelay)
		expectSequences(t, "damaged", hurt.Damaged(), []store.Key{keys[0], keys[1], keys[4], keys[10]})

		succeed(t, peer.Read(hurt.Damaged(), func(_ store.Key, record []byte, _ *store.Add) bool {
			succeed(t, hurt.Mend(record))
			return true
		}))
		expectSequences(t, "damaged once mended", hurt.Damaged(), nil)
		maintain(time.Minute)
		restarted := openReplica(t, simulated.Locked(disk, disk.AfterKill))
		var read []store.Key
		succeed(t, restarted.Read(keys, func(key store.Key, _ []byte, message *store.Add) bool {
			read = append(read, key)
			return bytes.HasPrefix(message.Payload, []byte(label(key)))
		}))
		expectSequences(t, "read after a restart", read, keys)
		succeed(t, hurt.Close(), peer.Close(), restarted.Close())
	})
}
