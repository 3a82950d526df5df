//go:build unix

package kahadb

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// shareLock takes a record lock, as Java does. A flock would not meet it.
func shareLock(file *os.File) error {
	err := unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_RDLCK})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return ErrLocked
	}
	return os.NewSyscallError("fcntl", err)
}
