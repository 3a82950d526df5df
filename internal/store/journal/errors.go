package journal

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/store"
)

// Reasons for which a directory cannot be opened or repaired.
var (
	ErrLocked  = errors.New("another process has locked the directory")
	ErrVersion = errors.New("a file was written by another version of Godwit")
	ErrReplica = errors.New("the directory is one copy of a replicated store; to have it filled again from the others, empty it; " +
		"to take it out of its group for good, delete the file `" + identityName + "` in it")
)

// DamageError names confirmed data that is missing or has changed.
type DamageError struct {
	// File is a name within the journal's directory.
	File    string
	Offset  int64
	Problem string
}

func (e *DamageError) Error() string {
	return e.finding() + "; restore the directory from a backup, or stop the broker and run `godwit repair` to save what is intact"
}

func (e *DamageError) finding() string {
	return fmt.Sprintf("file %s, offset %d: %s", e.File, e.Offset, e.Problem)
}

// replicaDamage is a DamageError without the advice to restore or repair: a replica takes good copies from the others.
type replicaDamage struct{ damage *DamageError }

func (e replicaDamage) Error() string { return e.damage.finding() }

func (e replicaDamage) Unwrap() error { return e.damage }

// inReplica words damage as a replica reports it, and returns any other error as it is.
func inReplica(err error) error {
	var damage *DamageError
	if errors.As(err, &damage) {
		return replicaDamage{damage}
	}
	return err
}

func isDamage(err error) bool {
	var damage *DamageError
	return errors.As(err, &damage)
}

// Unwrap makes the error a store.ErrDamaged.
func (*DamageError) Unwrap() error { return store.ErrDamaged }

func missing(name string) error { return &DamageError{name, 0, "the file is missing"} }

func unreadable(number uint64, offset int64) error {
	return &DamageError{segmentName(number), offset, "confirmed data is damaged or cut off"}
}

// failure is the first error that stopped a journal.
type failure struct {
	err    atomic.Pointer[error]
	notify func(error)
}

func (f *failure) get() error {
	if err := f.err.Load(); err != nil {
		return *err
	}
	return nil
}

// set ignores nil, and every error after the first.
func (f *failure) set(cause error) {
	if cause == nil {
		return
	}
	err := fmt.Errorf("the journal has stopped, and confirms nothing more until the broker is restarted: %w", cause)
	if f.err.CompareAndSwap(nil, &err) {
		f.notify(err)
	}
}
