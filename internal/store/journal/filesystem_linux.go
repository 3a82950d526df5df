package journal

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Sync leaves out the file's times, so that a write over written blocks needs no change to the file system's own log.
func (f osFile) Sync() error {
	for {
		if err := unix.Fdatasync(int(f.Fd())); !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("fdatasync", err)
		}
	}
}

func (f osFile) Allocate(offset, length int64) error {
	err := unix.Fallocate(int(f.Fd()), 0, offset, length)
	// NFS before 4.2 has no such call, and tmpfs gives up at any signal.
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EINTR) {
		return f.fill(offset, length)
	}
	return os.NewSyscallError("fallocate", err)
}
