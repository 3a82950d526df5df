//go:build unix

package journal

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func syncDirectory(path string) error {
	opened, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(opened.Sync(), opened.Close())
}

func freeBytes(path string) (int64, error) {
	var status unix.Statfs_t
	if err := unix.Statfs(path, &status); err != nil {
		return 0, os.NewSyscallError("statfs", err)
	}
	return int64(uint64(status.Bavail) * blockBytes(&status)), nil //nolint:unconvert // The types differ between systems.
}

const errNoSpace = unix.ENOSPC

func outOfSpace(err error) bool { return errors.Is(err, errNoSpace) || errors.Is(err, unix.EDQUOT) }
