package main

import (
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"

	"github.com/godwit-mq/godwit/internal/testkit/syncs"
)

// cpuTime is the user and system time of all of a process's threads, past and present. It is read from the clock that
// clock_getcpuclockid(3) gives, as /proc counts only hundredths of a second.
func cpuTime(process *os.Process) (time.Duration, error) {
	const scheduledTime = 2
	var used unix.Timespec
	err := unix.ClockGettime(int32(^process.Pid<<3|scheduledTime), &used)
	return time.Duration(used.Nano()), os.NewSyscallError("reading a process's CPU clock", err)
}

// evict takes a file's clean pages out of the page cache.
func evict(file *os.File) error { return unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) }

// startWithSlowSyncs starts a command whose every fsync and fdatasync first sleeps for the delay.
func startWithSlowSyncs(command *exec.Cmd, delay time.Duration) error {
	return syncs.Start(command, func() unix.Errno {
		syncs.Sleep(delay)
		return 0
	})
}
