package store_test

import (
	"hash/crc32"
	"math/rand/v2"
	"testing"

	"github.com/godwit-mq/godwit/internal/store"
)

func TestAPreparedPayloadHasTheChecksumOfAnyOther(t *testing.T) {
	source := rand.NewChaCha8([32]byte{1})
	random, data := rand.New(source), make([]byte, 1<<21)
	if _, err := source.Read(data); err != nil {
		t.Fatal(err)
	}
	for range 300 {
		payload, before := data[:random.IntN(len(data)>>random.IntN(12))], random.Uint32()
		batch := store.Batch{Adds: []store.Add{{Payload: payload}}}
		batch.Prepare()
		want := crc32.Update(before, crc32.MakeTable(crc32.Castagnoli), payload)
		if got := batch.Adds[0].UpdateChecksum(before); got != want {
			t.Fatalf("%d bytes after %#x have the checksum %#x, want %#x", len(payload), before, got, want)
		}
	}
}
