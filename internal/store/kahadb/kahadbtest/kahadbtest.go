// Package kahadbtest gives tests stores of ActiveMQ's: samples that real brokers have written, and logs to order.
package kahadbtest

import (
	"archive/zip"
	"bytes"
	"embed"
	"encoding/binary"
	"fmt"
	"hash/adler32"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

//go:embed testdata/*.zip
var samples embed.FS

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Samples names the samples, each by the version of ActiveMQ and how that ran. All hold the same: what Traffic.java in
// test/interop/moving leaves.
func Samples(tb testing.TB) (names []string) {
	entries, err := samples.ReadDir("testdata")
	must(tb, err)
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".zip"))
	}
	return names
}

// Unpack puts a sample in a data folder, and returns the folders of its messages and of its jobs.
func Unpack(tb testing.TB, sample, data string) []string {
	packed, err := samples.ReadFile("testdata/" + sample + ".zip")
	must(tb, err)
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	must(tb, err)
	must(tb, os.CopyFS(data, archive))
	return []string{filepath.Join(data, "kahadb"), filepath.Join(data, "localhost", "scheduler")}
}

// Fields encodes a protocol buffer. The values have the numbers from 1 on, and each is an int, a string, bytes or nil.
func Fields(values ...any) []byte {
	data := []byte{}
	for i, value := range values {
		if text, ok := value.(string); ok {
			value = []byte(text)
		}
		switch v := value.(type) {
		case int:
			data = binary.AppendUvarint(append(data, byte(i+1)<<3), uint64(v))
		case []byte:
			data = append(binary.AppendUvarint(append(data, byte(i+1)<<3|2), uint64(len(v))), v...)
		}
	}
	return data
}

// Batch encodes a batch of one command.
func Batch(typ byte, values ...any) []byte {
	fields := Fields(values...)
	command := append(binary.AppendUvarint([]byte{typ}, uint64(len(fields))), fields...)
	record := append(append(binary.BigEndian.AppendUint32(nil, uint32(len(command)+5)), 1), command...)
	head := binary.BigEndian.AppendUint32([]byte("\x00\x00\x00\x1c\x02WRITE BATCH"), uint32(len(record)))
	return append(binary.BigEndian.AppendUint64(head, uint64(adler32.Checksum(record))), record...)
}

// Frame puts the prefix before an OpenWire command.
func Frame(command []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(command))), command...)
}

// WriteLog writes batches as the log with a number.
func WriteLog(tb testing.TB, folder string, number int, batches ...[]byte) {
	must(tb, os.MkdirAll(folder, 0o700))
	must(tb, os.WriteFile(filepath.Join(folder, fmt.Sprintf("db-%d.log", number)), bytes.Join(batches, nil), 0o600))
}

// WriteQueue writes logs, and no index, in which a queue has so many messages. frame gives each, from 1 on.
func WriteQueue(tb testing.TB, folder, queue string, count int, frame func(n int) []byte) {
	const perLog = 20_000
	var batches [][]byte
	for n := 1; n <= count; n++ {
		batches = append(batches, Batch(1, nil, Fields(0, queue), fmt.Sprint(n), frame(n)))
		if n%perLog == 0 || n == count {
			WriteLog(tb, folder, (n+perLog-1)/perLog, batches...)
			batches = nil
		}
	}
}
