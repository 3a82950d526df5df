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

// blockBytes is the unit of the counts of blocks. Bsize is only the best size for a transfer, which on virtiofs and
// other FUSE mounts can be hundreds of times as much.
func blockBytes(status *unix.Statfs_t) uint64 { return uint64(status.Frsize) }
