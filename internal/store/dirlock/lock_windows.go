package dirlock

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// set locks the first byte, which Java's lock always covers.
func set(file *os.File, flags uint32) error {
	err := windows.LockFileEx(windows.Handle(file.Fd()), flags|windows.LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, new(windows.Overlapped))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrTaken
	}
	return os.NewSyscallError("LockFileEx", err)
}

// win cannot ask whose lock it has met, so it waits for ActiveMQ as for any master.
func win(file *os.File) error {
	if err := set(file, windows.LOCKFILE_EXCLUSIVE_LOCK); err != nil {
		return err
	}
	if err := set(file, 0); err != nil {
		return err
	}
	// Of the two locks, the exclusive one goes first.
	return os.NewSyscallError("UnlockFileEx", windows.UnlockFileEx(windows.Handle(file.Fd()), 0, 1, 0, new(windows.Overlapped)))
}

// renew has nothing to do: a lock lasts as long as its handle is valid.
func renew(*os.File) error { return nil }
