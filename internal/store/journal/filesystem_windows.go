package journal

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

func syncDirectory(path string) error {
	// Windows flushes a directory only through a handle that may write to it.
	opened, err := os.OpenFile(path, os.O_RDWR|windows.O_FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err != nil {
		return err
	}
	return errors.Join(opened.Sync(), opened.Close())
}

func freeBytes(path string) (int64, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return 0, err
	}
	var free uint64
	err = windows.GetDiskFreeSpaceEx(name, &free, nil, nil)
	return int64(free), os.NewSyscallError("GetDiskFreeSpaceEx", err)
}

const errNoSpace = windows.ERROR_DISK_FULL

func outOfSpace(err error) bool {
	return errors.Is(err, errNoSpace) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL) || errors.Is(err, syscall.ENOSPC)
}
