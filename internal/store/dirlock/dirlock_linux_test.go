package dirlock

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func want(t *testing.T, err, wanted error) {
	t.Helper()
	if !errors.Is(err, wanted) {
		t.Fatalf("got %v, want %v", err, wanted)
	}
}

func TestTheLockMeetsJavasAndOutlastsOtherDescriptors(t *testing.T) {
	directory := t.TempDir()
	master, err := Take(directory)
	want(t, err, nil)
	_, err = Take(directory)
	want(t, err, ErrTaken)

	java, err := os.OpenFile(filepath.Join(directory, "lock"), os.O_RDWR, 0)
	want(t, err, nil)
	lock := func() error {
		return unix.FcntlFlock(java.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Len: 1})
	}
	want(t, lock(), unix.EAGAIN)
	want(t, errors.Join(master.Check(), master.Close(), lock()), nil)
	_, err = Take(directory)
	want(t, err, ErrActiveMQ)
	want(t, java.Close(), nil)
}

func TestAMasterNoticesThatItsLockIsLost(t *testing.T) {
	for name, lose := range map[string]func(*Lock) error{
		"deleted": func(l *Lock) error { return os.Remove(l.file.Name()) },
		"lapsed":  func(l *Lock) error { return set(l.file, unix.F_UNLCK) },
	} {
		directory := t.TempDir()
		old, err := Take(directory)
		want(t, err, nil)
		want(t, lose(old), nil)
		next, err := Take(directory)
		if want(t, err, nil); old.Check() == nil {
			t.Errorf("the %s lock still counts", name)
		}
		want(t, errors.Join(old.Close(), next.Check(), next.Close()), nil)
	}
}
