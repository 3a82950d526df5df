package chaos

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/testkit/syncs"
)

const (
	diskBytes = 1 << 30
	// syncTime leaves room for a fault between a write and its sync, which takes no time in memory.
	syncTime = 300 * time.Microsecond
)

// disk is a file system in memory, in the test's own mount namespace. It can be filled, and its syncs can fail.
type disk struct {
	t       *testing.T
	folder  string
	full    bool
	failing atomic.Bool
}

// newDisk mounts one on a folder. A test that fails keeps a copy of its files beside that.
func newDisk(t *testing.T, folder string) *disk {
	must(t, syscall.Mount("disk", folder, "tmpfs", 0, fmt.Sprint("size=", diskBytes)))
	t.Cleanup(func() {
		if t.Failed() {
			must(t, os.CopyFS(folder+".copy", os.DirFS(folder)))
		}
		must(t, syscall.Unmount(folder, syscall.MNT_DETACH))
	})
	return &disk{t: t, folder: folder}
}

func (d *disk) resize(bytes uint64) error {
	return syscall.Mount("", d.folder, "", syscall.MS_REMOUNT, fmt.Sprint("size=", bytes))
}

// fill shrinks the disk to what it holds. That is refused if it has grown meanwhile.
func (d *disk) fill() {
	var err error = syscall.EINVAL
	for tries := 0; errors.Is(err, syscall.EINVAL) && tries < 1000; tries++ {
		var usage syscall.Statfs_t
		must(d.t, syscall.Statfs(d.folder, &usage))
		err = d.resize(max(1, usage.Blocks-usage.Bfree) * uint64(usage.Bsize))
	}
	must(d.t, err)
	d.full = true
}

// makeRoom undoes fill. A broker on the machine's own disk has a nil one.
func (d *disk) makeRoom() {
	if d != nil && d.full {
		must(d.t, d.resize(diskBytes))
		d.full = false
	}
}

func (d *disk) sync() syscall.Errno {
	if d.failing.Load() {
		return syscall.EIO
	}
	syncs.Sleep(syncTime)
	return 0
}
