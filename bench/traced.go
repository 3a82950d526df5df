package main

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const eightQueuesTitle = "8 persistent queues"

// eightQueues has a STOMP sender and a receiver on each.
var eightQueues = stream{from: stompClient, to: stompClient, durable: true, destinations: 8}

var tracedWorkload = workload{name: "cores", alone: traceEightQueues, protocols: []protocol{stomp}, godwitOnly: true, figures: []figure{
	{name: "busiest", table: coresTable, title: eightQueuesTitle + ": the busiest goroutine", ceiling: 20},
	{name: "serial", table: coresTable, title: eightQueuesTitle + ": all goroutines of which there is only one"},
	{name: "locks", table: coresTable, title: eightQueuesTitle + ": time in which a goroutine waits for a lock"},
	{name: "ceiling", table: estimateTable, title: eightQueuesTitle + ": cores that it could keep busy, of 16"},
}}

// traceEightQueues runs a build of the broker that writes an execution trace between two signals. The last trace is kept.
func traceEightQueues(t *turn, record func(int, float64)) (err error) {
	path := filepath.Join(t.broker.tools.out, string(t.broker.entrant)+".trace")
	traced := *t
	traced.broker = new(*t.broker)
	if traced.broker.tools.godwitBinary, err = t.broker.buildTraced(path); err != nil {
		return err
	}
	return traced.broker.with(func() error {
		if _, err := eightQueues.measure(&traced, warmUpSlice); err != nil {
			return err
		}
		for range t.runs {
			if err := traceOneRun(&traced, path); err != nil {
				return err
			}
			used, err := readTrace(path)
			if err != nil {
				return err
			}
			used.log()
			recordAll(record, used.figures())
		}
		return nil
	})
}

func traceOneRun(t *turn, path string) error {
	if err := errors.Join(os.RemoveAll(path), t.broker.process.Signal(syscall.SIGUSR1)); err != nil {
		return err
	}
	if _, err := eightQueues.measure(t, t.duration); err != nil {
		return err
	}
	if err := t.broker.process.Signal(syscall.SIGUSR1); err != nil {
		return err
	}
	return awaitFile(t.broker.ctx, path, time.Time{})
}

// buildTraced builds the broker with tracer.go.tmpl added, and returns the binary.
func (b *broker) buildTraced(trace string) (string, error) {
	source, err := b.source()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(b.tools.out, string(b.entrant)+"-traced")
	// The name does not end in .go, so that the file is no package of the module that the folder may lie in.
	tracer, overlay := binary+".source", binary+".json"
	var text bytes.Buffer
	if err := templates.ExecuteTemplate(&text, "tracer.go.tmpl", trace); err != nil {
		return "", err
	}
	listing, err := json.Marshal(map[string]any{"Replace": map[string]string{filepath.Join(source, "cmd", "godwit", "tracer.go"): tracer}})
	if err = errors.Join(err, os.WriteFile(tracer, text.Bytes(), 0o600), os.WriteFile(overlay, listing, 0o600)); err != nil {
		return "", err
	}
	return binary, b.tools.run(b.ctx, "env", "CGO_ENABLED=0", "go", "build", "-C", source, "-buildvcs=false", "-overlay", overlay, "-o", binary, "./cmd/godwit")
}

// source returns the folder of the code that the broker's binary was built from: the repository for the benchmark's own
// build, and otherwise a copy of the commit that the binary names.
func (b *broker) source() (string, error) {
	if b.tools.godwitBinary == b.tools.ownBuild() {
		return b.tools.root, nil
	}
	built, err := buildinfo.ReadFile(b.tools.godwitBinary)
	if err != nil {
		return "", err
	}
	settings := map[string]string{}
	for _, setting := range built.Settings {
		settings[setting.Key] = setting.Value
	}
	commit := settings["vcs.revision"]
	if commit == "" || settings["vcs.modified"] != "false" {
		return "", fmt.Errorf("%s was not built from a clean commit, so it cannot be built again for tracing", b.tools.godwitBinary)
	}
	const unpack = `mkdir -p "$2" && git archive -o "$2.tar" "$1" && tar -xf "$2.tar" -C "$2" && rm "$2.tar"`
	folder := filepath.Join(b.tools.out, "_source-"+commit)
	return folder, b.tools.run(b.ctx, "sh", "-c", unpack, "sh", commit, folder)
}

// awaitFile returns when there is a file that was last written after a moment.
func awaitFile(ctx context.Context, path string, after time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if file, err := os.Stat(path); err == nil && file.ModTime().After(after) {
			return nil
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", path, ctx.Err())
		}
	}
}
