package journal

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

func mustOpen(b *testing.B, directory string) *Journal {
	j, err := Open(Options{Directory: directory})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		if err := j.Close(); err != nil {
			b.Error(err)
		}
	})
	return j
}

// pump sends count messages of 1 KiB to backlog 1, with so many waiting for their sync at a time.
func pump(b *testing.B, j *Journal, count, outstanding int, consume bool) {
	payload, done := make([]byte, 1024), make(chan struct{})
	sent, completed := 0, 0
	send := func(batch *store.Batch) {
		if sent < count {
			sent++
			batch.Adds[0].Sequence, batch.Adds[0].Origin.Sequence = uint64(sent), batch.Adds[0].Origin.Sequence+1
			j.Append(batch)
		}
	}
	j.Start(func(batches []*store.Batch) {
		for _, batch := range batches {
			if batch.Err != nil {
				b.Error(batch.Err)
			}
			if len(batch.Defines) > 0 {
				for producer := range outstanding {
					origin := storetest.Origin(fmt.Sprint("ID:benchmark-40000-1700000000000-1:", producer), 0)
					send(&store.Batch{Adds: []store.Add{{Payload: payload, Targets: []store.Target{{Backlog: 1}}, Origin: origin}}})
				}
				continue
			}
			if consume {
				j.Remove(store.Ref{Backlog: 1, Key: batch.Adds[0].Sequence})
			}
			send(batch)
			if completed++; completed == count {
				close(done)
			}
		}
	})
	j.Append(&store.Batch{Defines: []store.Definition{{Backlog: 1}}})
	<-done
}

func BenchmarkAppend(b *testing.B) {
	for _, consume := range []bool{true, false} {
		for _, outstanding := range []int{1, 16, 256} {
			b.Run(fmt.Sprintf("consumed=%t/outstanding=%d", consume, outstanding), func(b *testing.B) {
				j := mustOpen(b, b.TempDir())
				b.SetBytes(1024)
				b.ReportAllocs()
				b.ResetTimer()
				pump(b, j, b.N, outstanding, consume)
			})
		}
	}
}

func BenchmarkRead(b *testing.B) {
	const stored, perRead = 200_000, 200
	j := mustOpen(b, b.TempDir())
	pump(b, j, stored, 1024, false)
	for _, stride := range []int{1, 16} {
		b.Run(fmt.Sprint("stride=", stride), func(b *testing.B) {
			b.SetBytes(1024)
			b.ReportAllocs()
			keys := make([]store.Key, perRead)
			for read := 0; read < b.N; read += perRead {
				for i := range keys {
					keys[i] = store.Key(1 + (read+i)*stride%stored)
				}
				if err := j.Read(keys, func(store.Key, byte, []byte) bool { return true }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkOpenAfterKill has a million messages stored, and almost a whole segment to replay.
func BenchmarkOpenAfterKill(b *testing.B) {
	running := b.TempDir()
	j := mustOpen(b, running)
	pump(b, j, 1_030_000, 1024, false)
	unclosed, err := os.ReadFile(filepath.Join(running, checkpointName))
	if err != nil {
		b.Fatal(err)
	}
	if err := j.Close(); err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for b.Loop() {
		b.StopTimer()
		if err := os.WriteFile(filepath.Join(running, checkpointName), unclosed, 0o600); err != nil {
			b.Fatal(err)
		}
		b.StartTimer()
		j := mustOpen(b, running)
		j.Start(func([]*store.Batch) {})
		b.StopTimer()
		if err := j.Close(); err != nil {
			b.Fatal(err)
		}
		b.StartTimer()
	}
}
