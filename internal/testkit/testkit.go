// Package testkit has what the tests of any package need: checks that end a test, polling, and a log to read back.
package testkit

import (
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"
)

// NoError ends the test if there is an error.
func NoError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// ErrorIs ends the test unless the error is, or wraps, the wanted one.
func ErrorIs(tb testing.TB, err, want error) {
	tb.Helper()
	if !errors.Is(err, want) {
		tb.Fatalf("got the error %v, want %v", err, want)
	}
}

// Must returns a value whose making cannot fail unless the test's own setup is broken.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Await polls until a condition holds.
func Await(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	const patience = 2 * time.Minute
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatal("this never happened: " + what)
		}
	}
}

// Log keeps what is written to it, from any goroutine. Its zero value is empty.
type Log struct {
	mutex sync.Mutex // guards text
	text  strings.Builder
}

// Logger returns one that writes text to the log, from a level up.
func (l *Log) Logger(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: level}))
}

func (l *Log) Write(line []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.Write(line)
}

func (l *Log) String() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.String()
}

// Has reports whether the words have been logged.
func (l *Log) Has(words string) bool { return strings.Contains(l.String(), words) }

// Await waits until the words have been logged.
func (l *Log) Await(tb testing.TB, words string) {
	tb.Helper()
	Await(tb, "a line in the log with "+words, func() bool { return l.Has(words) })
}

// ShowOnFailure has a test that fails print the log, when it ends.
func (l *Log) ShowOnFailure(tb testing.TB) {
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Logf("the log has:\n%s", l)
		}
	})
}
