// Package dirlock elects one master among the brokers that share a directory, by the record lock that ActiveMQ uses.
//
// A broker wins by getting the exclusive lock on the file, and at once turns that into a shared one. This keeps out
// all others, who want it exclusively too, and still lets in an import, which shares it. It also tells the two kinds of
// broker apart: ActiveMQ's lock stays exclusive. The file is made if it is missing, and never written.
package dirlock

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Reasons for which Take fails.
var (
	ErrTaken    = errors.New("another broker has locked it")
	ErrActiveMQ = errors.New("ActiveMQ holds its lock")
	// ErrReadOnly says that this process may not write to the file, which an exclusive lock needs.
	ErrReadOnly = errors.New("it is read-only")
)

// Lock is held until it is closed, or its process ends.
type Lock struct{ file *os.File }

// Take returns the lock on a directory, which it makes if need be. It does not wait.
func Take(directory string) (*Lock, error) {
	path := filepath.Join(directory, "lock")
	var file *os.File
	err := os.MkdirAll(directory, 0o750)
	if err == nil {
		file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o660)
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return nil, fmt.Errorf("%s: %w", path, ErrReadOnly)
	} else if err != nil {
		return nil, err
	}
	if err := win(file); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return &Lock{file}, nil
}

// Check returns an error if the lock no longer keeps others out.
func (l *Lock) Check() error {
	held, err := l.file.Stat()
	if err != nil {
		return err
	}
	named, err := os.Stat(l.file.Name())
	if err != nil {
		return err
	}
	if !os.SameFile(held, named) {
		return fmt.Errorf("%s has been replaced", l.file.Name())
	}
	if err = renew(l.file); errors.Is(err, ErrTaken) {
		// A broker that only looks for data to import shares the lock for a moment.
		const moment = 100 * time.Millisecond
		time.Sleep(moment)
		err = renew(l.file)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", l.file.Name(), err)
	}
	return nil
}

// Close gives the lock up.
func (l *Lock) Close() error { return l.file.Close() }
