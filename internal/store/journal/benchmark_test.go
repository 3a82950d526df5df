package journal

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/storetest"
)

func mustOpen(b *testing.B, directory string) *Journal {
	j, err := Open(Options{Directory: directory, Admit: true})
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

func BenchmarkAppendLarge(b *testing.B) {
	for _, size := range []int{100 << 10, 1 << 20, 20 << 20} {
		b.Run(fmt.Sprint("bytes=", size), func(b *testing.B) {
			j := mustOpen(b, b.TempDir())
			b.SetBytes(int64(size))
			b.ReportAllocs()
			b.ResetTimer()
			storetest.Pump(b, j, b.N, min(64, (40<<20)/size), size, true)
		})
	}
}

// BenchmarkSendBehindAFanOut times a send to one backlog that is appended just after one to 10,000.
func BenchmarkSendBehindAFanOut(b *testing.B) {
	d := storetest.Drive(b, mustOpen(b, b.TempDir()))
	all := make([]store.BacklogID, 10_000)
	for i := range all {
		all[i] = store.BacklogID(i + 1)
	}
	d.Define(all...)
	var waits []time.Duration
	for b.Loop() {
		fanOut := &store.Batch{Adds: []store.Add{d.Message("to all", all...)}}
		begun := time.Now()
		d.Begin(fanOut)
		d.Send("bystander", 1)
		waits = append(waits, time.Since(begun))
		time.Sleep(10 * time.Millisecond)
	}
	slices.Sort(waits)
	b.ReportMetric(float64(waits[len(waits)/2].Microseconds()), "median-µs")
}
