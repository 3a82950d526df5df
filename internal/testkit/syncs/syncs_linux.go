package syncs

import (
	"errors"
	"fmt"
	"log"
	"os/exec"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Start starts a command whose every fsync and fdatasync first calls intercept, on a goroutine of its own.
// The call fails with what that returns, and goes on if that is 0.
func Start(command *exec.Cmd, intercept func() unix.Errno) error {
	started := make(chan error)
	go func() {
		// The filter is this thread's, and its children's. It stays locked, so that it ends with the goroutine.
		runtime.LockOSThread()
		listener, err := filterSyncs()
		if err != nil {
			started <- fmt.Errorf("intercepting syncs needs seccomp notifications, of Linux 5.19 or later: %w", err)
			return
		}
		go supervise(listener, intercept)
		if err := command.Start(); err != nil {
			started <- err
			return
		}
		child := command.Process.Pid
		started <- nil
		// The end of this thread would send the child its Pdeathsig.
		for interrupted := true; interrupted; {
			interrupted = errors.Is(unix.Waitid(unix.P_PID, child, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR)
		}
	}()
	return <-started
}

// Sleep is for delays that Go's own timers, which may be a millisecond late, are too coarse for.
func Sleep(delay time.Duration) {
	left := unix.NsecToTimespec(delay.Nanoseconds())
	for interrupted := true; interrupted; {
		interrupted = errors.Is(unix.Nanosleep(&left, &left), unix.EINTR)
	}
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
		_     int64
		errno int32
		flags uint32
	}
)

// supervise answers each call, until the filter's last process has ended.
func supervise(listener uintptr, intercept func() unix.Errno) {
	control := func(request uintptr, argument unsafe.Pointer) bool {
		errno := unix.EINTR
		for errno == unix.EINTR {
			_, _, errno = unix.Syscall(unix.SYS_IOCTL, listener, request, uintptr(argument))
		}
		if errno != 0 && errno != unix.ENOENT { // The caller has been interrupted, or has ended.
			log.Println("intercepting a sync:", errno)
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
			answer := release{id: call.id, errno: -int32(intercept())}
			if answer.errno == 0 {
				answer.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
			}
			control(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer))
		})
	}
	held.Wait()
	_ = unix.Close(int(listener)) // Nothing was written.
}
