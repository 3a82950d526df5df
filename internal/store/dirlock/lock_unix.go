//go:build unix

package dirlock

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// set locks the whole file, however long it may grow.
func set(file *os.File, kind int16) error {
	err := unix.FcntlFlock(file.Fd(), setLock, &unix.Flock_t{Type: kind})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return ErrTaken
	}
	return os.NewSyscallError("fcntl", err)
}

// rival returns the error for another's lock on the file, if there is one. On NFS it asks the server.
func rival(file *os.File) error {
	other := unix.Flock_t{Type: unix.F_WRLCK}
	switch err := unix.FcntlFlock(file.Fd(), getLock, &other); {
	case err != nil || other.Type == unix.F_UNLCK:
		return os.NewSyscallError("fcntl", err)
	case other.Type == unix.F_WRLCK && other.Len != 0: // ActiveMQ locks only the bytes that the file has.
		return ErrActiveMQ
	}
	return ErrTaken
}

func win(file *os.File) error {
	err := set(file, unix.F_WRLCK)
	if err == nil {
		return set(file, unix.F_RDLCK)
	} else if errors.Is(err, ErrTaken) && errors.Is(rival(file), ErrActiveMQ) {
		return ErrActiveMQ
	}
	return err
}

// renew takes the lock again, in case it has been dropped, and fails if another has had it meanwhile and has it still.
func renew(file *os.File) error {
	if err := set(file, unix.F_RDLCK); err != nil {
		return err
	}
	return rival(file)
}
