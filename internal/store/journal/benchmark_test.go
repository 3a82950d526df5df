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

func BenchmarkAppend(b *testing.B) {
	for _, consume := range []bool{true, false} {
		for _, outstanding := range []int{1, 16, 256} {
			b.Run(fmt.Sprintf("consumed=%t/outstanding=%d", consume, outstanding), func(b *testing.B) {
				j := mustOpen(b, b.TempDir())
				b.SetBytes(1024)
				b.ReportAllocs()
				b.ResetTimer()
				storetest.Pump(b, j, b.N, outstanding, 1024, consume)
			})
		}
	}
}

func BenchmarkRead(b *testing.B) {
	const stored, perRead = 200_000, 200
	j := mustOpen(b, b.TempDir())
	storetest.Pump(b, j, stored, 1024, 1024, false)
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
	storetest.Pump(b, j, 1_030_000, 1024, 1024, false)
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
