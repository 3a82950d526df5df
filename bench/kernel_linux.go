package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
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

// startWithSlowSyncs starts a command whose every fsync and fdatasync first sleeps for the delay. A seccomp filter
// hands those calls to this process, so it works on any program, needs no privilege, and slows no other call.
func startWithSlowSyncs(command *exec.Cmd, delay time.Duration) error {
	started := make(chan error)
	go func() {
		// The filter is this thread's, and its children's. It stays locked, so that it ends with the goroutine.
		runtime.LockOSThread()
		listener, err := filterSyncs()
		if err != nil {
			started <- fmt.Errorf("-sync-delay needs seccomp notifications, of Linux 5.19 or later: %w", err)
			return
		}
		go delaySyncs(listener, delay)
		started <- command.Start()
	}()
	return <-started
}

// filterSyncs returns the descriptor on which the calling thread's syncs are announced.
func filterSyncs() (listener uintptr, err error) {
	const ifEqual, verdict = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // The call's number.
		{Code: ifEqual, K: unix.SYS_FSYNC, Jt: 2},
		{Code: ifEqual, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: verdict, K: unix.SECCOMP_RET_ALLOW},
		{Code: verdict, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return listener, nil
}

// The layouts of seccomp_notif and seccomp_notif_resp, from seccomp_unotify(2).
type (
	heldCall struct {
		id uint64
		_  [72]byte
	}
	release struct {
		id    uint64
		_     [12]byte
		flags uint32
	}
)

// delaySyncs lets each call go on after the delay, until the filter's last process has ended.
func delaySyncs(listener uintptr, delay time.Duration) {
	control := func(request uintptr, argument unsafe.Pointer) bool {
		errno := unix.EINTR
		for errno == unix.EINTR {
			_, _, errno = unix.Syscall(unix.SYS_IOCTL, listener, request, uintptr(argument))
		}
		if errno != 0 && errno != unix.ENOENT { // The caller has been interrupted, or has ended.
			log.Println("delaying a sync:", errno)
		}
		return errno == 0
	}
	var held sync.WaitGroup
	for events := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}; events[0].Revents&unix.POLLHUP == 0; {
		var call heldCall
		if _, err := unix.Poll(events, -1); err != nil || events[0].Revents&unix.POLLIN == 0 ||
			!control(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&call)) {
			continue
		}
		held.Go(func() {
			// Go's own timers may be a millisecond late.
			left := unix.NsecToTimespec(delay.Nanoseconds())
			for interrupted := true; interrupted; {
				interrupted = errors.Is(unix.Nanosleep(&left, &left), unix.EINTR)
			}
			control(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&release{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}))
		})
	}
	held.Wait()
	_ = unix.Close(int(listener)) // Nothing was written.
}
