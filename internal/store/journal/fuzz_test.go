package journal

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal/simulated"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

// A fuzzer cannot guess checksums. So each input is used twice: as a file, and as a list of records, each a kind, a
// length and a body, that are given good checksums.
func fuzzedRecords(e *encoder, input []byte) {
	for len(input) >= 2 {
		end := min(len(input), 2+int(input[1]))
		e.record(recordKind(input[0]), input[2:end])
		input = input[end:]
	}
}

// addSeeds adds a file in both those forms.
func addSeeds(f *testing.F, data []byte, salt uint32) {
	var list []byte
	for found, at, ok := nextRecord(data, 0, salt); ok; found, at, ok = nextRecord(data, at+found.size(), salt) {
		if len(found.body) < 256 && found.kind != kindGroup {
			list = append(append(list, byte(found.kind), byte(len(found.body))), found.body...)
		}
	}
	f.Add(data)
	f.Add(list)
}

var fuzzedHeader = fileHeader{segmentFile, 1, 42}

func fuzzedSegment(fill func(*encoder)) []byte {
	e := encoder{salt: fuzzedHeader.salt}
	e.beginGroup()
	fill(&e)
	e.endGroup(1, group{offset: fileHeaderBytes, synced: fileHeaderBytes})
	return append(fuzzedHeader.encode(), e.data...)
}

func seedBatch() *store.Batch {
	return &store.Batch{
		Defines: []store.Definition{{Backlog: 1, Data: []byte("one")}, {Backlog: 2, Data: []byte("two")}},
		Adds: []store.Add{
			{Sequence: 1, Payload: []byte("first"), Targets: []store.Target{{Backlog: 1, Rank: 4}}, Origin: storetest.Origin("a", 1)},
			{Sequence: 3, Payload: []byte("second"), Targets: []store.Target{{Backlog: 1}, {Backlog: 2}}},
		},
		Removes: []store.Ref{{Backlog: 1, Key: 3}},
		Drops:   []store.BacklogID{2},
	}
}

func FuzzChange(f *testing.F) {
	e := encoder{}
	e.batch(seedBatch(), 0, nil)
	for found, at, ok := nextRecord(e.data, 0, 0); ok; found, at, ok = nextRecord(e.data, at+found.size(), 0) {
		f.Add(byte(found.kind), found.body)
	}
	f.Fuzz(func(t *testing.T, kind byte, body []byte) {
		var first, second store.Batch
		if decodeChange(record{kind: recordKind(kind), body: body}, &first) != nil || len(body) == 0 || recordKind(kind) == kindMembership {
			return
		}
		var e encoder
		e.batch(&first, 0, nil)
		if found, ok := decodeRecord(e.data, 0); !ok || decodeChange(found, &second) != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v came back as %+v", first, second)
		}
	})
}

func FuzzSegment(f *testing.F) {
	addSeeds(f, fuzzedSegment(func(e *encoder) { e.batch(seedBatch(), 0, nil) }), fuzzedHeader.salt)
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, data := range [][]byte{input, fuzzedSegment(func(e *encoder) { fuzzedRecords(e, input) })} {
			d := simulated.New()
			if err := startSegment(newDisk(d, 1<<10, nil), 1, new(checkpoint)); err != nil {
				t.Fatal(err)
			}
			d.Names[segmentName(1)].Data = bytes.Clone(data)
			if j, err := open(d.AfterKill(), simulatedOptions(1<<10)); err == nil {
				drive(t, j).Stop()
			}
			if _, err := repair(d); err == nil {
				start(t, d, simulatedOptions(1<<10)).Stop()
			}
		}
	})
}

func FuzzCheckpoint(f *testing.F) {
	state := store.NewState(store.Contents{}, new(store.DuplicateIndex))
	state.Apply(seedBatch())
	seed := checkpoint{position: position{2, 24}, contents: state.Contents(), segments: []summary{{1, 3, 1, 50}}, duplicates: encodeDuplicates(state.Duplicates())}
	rest, err := seed.encodeRest()
	if err != nil {
		f.Fatal(err)
	}
	addSeeds(f, seed.frame(seed.encodeDefinitions(), rest), checkpointSalt)
	f.Fuzz(func(t *testing.T, input []byte) {
		e := encoder{data: fileHeader{checkpointFile, 1, checkpointSalt}.encode(), salt: checkpointSalt}
		fuzzedRecords(&e, input)
		for _, data := range [][]byte{input, e.data} {
			found, err := decodeCheckpoint(checkpointName, data)
			if err != nil {
				continue
			}
			state, err := found.state()
			if err != nil {
				continue
			}
			encoded := encodeDuplicates(state.Duplicates())
			if duplicates, err := decodeDuplicates(encoded); err != nil || !bytes.Equal(encodeDuplicates(duplicates), encoded) {
				t.Errorf("the duplicates did not come back: %v", err)
			}
		}
	})
}

func FuzzIndex(f *testing.F) {
	addSeeds(f, encodeIndex(fuzzedHeader, []entry{{1, 76, 30}, {3, 106, 30}}), fuzzedHeader.salt)
	f.Fuzz(func(t *testing.T, input []byte) {
		e := encoder{data: fileHeader{indexFile, 1, fuzzedHeader.salt}.encode(), salt: fuzzedHeader.salt}
		fuzzedRecords(&e, input)
		for _, data := range [][]byte{input, e.data} {
			d := simulated.New()
			d.Names["index"] = &simulated.Inode{Data: data}
			opened, _ := d.Open("index")
			x, err := readIndex(opened, fuzzedHeader)
			if err != nil {
				continue
			}
			_, allErr := x.all()
			if _, err := x.pageFor(3); err != nil && allErr == nil {
				t.Errorf("a page of an intact index gave %v", err)
			}
		}
	})
}
