package history

import (
	"log/slog"
	"testing"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/memory"
	"github.com/godwit-mq/godwit/internal/testkit"
)

var sent = description{action: info.Sent, arrives: true, where: destination.Parse("q", destination.Queue), client: info.Connection{User: "ann"}}

func TestSealedVolumesFindTheirPagesAlsoAfterALoad(t *testing.T) {
	b, _, err := broker.Open(broker.Options{Store: memory.New(memory.Options{}), Formats: []message.Format{wire.Format}, Logger: slog.New(slog.DiscardHandler)})
	testkit.NoError(t, err)
	t.Cleanup(func() { testkit.NoError(t, b.Close()) })
	testkit.NoError(t, b.Configure(policy.DefaultSettings()))
	s := newSection(New(b, nil), "")
	const count = 100_000
	for i := range uint32(count) {
		s.note(step{description: &sent, key: keyOf(uint64(i + 1)), hashes: hashes{[3]uint32{3 * i, 3*i + 1, 3*i + 2}, 3}})
		if i%10_000 == 9_999 {
			testkit.NoError(t, s.flush())
		}
	}
	for range 2 {
		if len(s.volumes) != 1 || len(s.unsealed) != 30_000 {
			t.Fatalf("there are %d volumes and %d postings in memory", len(s.volumes), len(s.unsealed))
		}
		for _, i := range []uint32{0, 12_345, 89_999, 90_000, count - 1} {
			found := 0
			testkit.NoError(t, s.history.readSteps(t.Context(), testkit.Must(s.pagesWith(t.Context(), 3*i+1, 0)), func(each *step) {
				if each.key == keyOf(uint64(i+1)) {
					found++
				}
			}))
			if found != 1 {
				t.Errorf("message %d was found %d times", i, found)
			}
		}
		s.index.remove(s.index.first()) // As a crash may leave it. No hash above is in that bucket.
		testkit.NoError(t, s.loadIndex(t.Context()))
	}
	testkit.NoError(t, s.shrink(t.Context(), 0))
	if s.bytes() != 0 {
		t.Errorf("%d bytes are left", s.bytes())
	}
}

func TestAListOfWaitingMessagesIsReadBack(t *testing.T) {
	keys, read := keysOf(keyOf(1), keyOf(3), keyOf(1<<40)), new(store.Keys)
	keys.AddRange(keyOf(100), keyOf(200_000))
	if at, err := readWaiting(encodeWaiting(7, keys), 7, read); at != 7 || err != nil || !read.Equals(keys) {
		t.Errorf("read %d keys of time %d: %v", read.GetCardinality(), at, err)
	}
}

func TestARecordOfALaterVersionIsRefused(t *testing.T) {
	record := new(pageWriter).finish(pageHeader{1, 1})
	record[0]++
	_, err := readPage(record, nil)
	testkit.ErrorIs(t, err, errBadRecord)
}

// FuzzRecords reads anything as each kind of record. What reads as a page has to be written and read back the same.
func FuzzRecords(f *testing.F) {
	var page pageWriter
	page.add(step{description: &sent, at: 5, key: keyOf(1), hashes: hashes{[3]uint32{1, 2}, 2}})
	page.add(step{description: &description{action: info.Dispatched, detail: "x"}, at: 6, key: keyOf(1), redeliveries: 2})
	f.Add(page.finish(pageHeader{6, keyOf(1)}))
	f.Add(appendPosting(bucketHeader{1, 2, 3}.encode(), posting{4, 3}, 2))
	f.Add(encodeWaiting(1, keysOf(keyOf(1), keyOf(2), keyOf(9))))
	f.Fuzz(func(t *testing.T, record []byte) {
		_, _ = readBucket(record, func(posting) {})
		_, _ = readWaiting(record, 0, new(store.Keys))
		var steps []step
		var again pageWriter
		header, _ := readPage(record, func(s *step) {
			steps = append(steps, *s)
			again.add(*s)
		})
		_, err := readPage(again.finish(header), func(s *step) {
			want := steps[0]
			steps = steps[1:]
			if *s.description != *want.description || s.at != want.at || s.key != want.key || s.hashes != want.hashes || s.redeliveries != want.redeliveries {
				t.Errorf("wrote %+v, read %+v", want, *s)
			}
		})
		if err != nil || len(steps) > 0 {
			t.Errorf("%d steps were not read back: %v", len(steps), err)
		}
	})
}
