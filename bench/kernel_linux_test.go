package main

import (
	"errors"
	"os"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestCPUTimeIsThatOfTheWholeProcess(t *testing.T) {
	var before, after unix.Timespec
	first := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &before)
	got, err := cpuTime(&os.Process{Pid: os.Getpid()})
	err = errors.Join(first, err, unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &after))
	if err != nil || got.Nanoseconds() < before.Nano() || got.Nanoseconds() > after.Nano() {
		t.Errorf("got %v, %v; want from %v to %v", got, err, before, after)
	}
}

func TestASlowedSyncWaitsAndThenSucceeds(t *testing.T) {
	const delay = 200 * time.Millisecond
	command, began := exec.CommandContext(t.Context(), "sync", t.TempDir()), time.Now()
	if err := startWithSlowSyncs(command, delay); err != nil {
		t.Skip(err)
	}
	if err := command.Wait(); err != nil || time.Since(began) < delay {
		t.Errorf("the sync took %v, and gave %v", time.Since(began), err)
	}
}
