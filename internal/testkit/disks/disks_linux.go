package disks

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/testkit"
	"github.com/godwit-mq/godwit/internal/testkit/syncs"
)

// syncTime leaves room for a fault between a write and its sync, which takes no time in memory.
const syncTime = 300 * time.Microsecond

// Isolated returns the attributes of a process that may mount disks, and that ends with its parent.
func Isolated() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Pdeathsig:   syscall.SIGKILL,
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
}

// Rerun returns the command that runs this test again, Isolated, with the flags that its package has defined.
func Rerun(t *testing.T) *exec.Cmd {
	test := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			test.Args = append(test.Args, "-"+f.Name+"="+f.Value.String())
		}
	})
	test.SysProcAttr, test.Stdout = Isolated(), t.Output()
	test.Stderr = test.Stdout
	return test
}

// Disk is a file system in memory. A nil one stands for the machine's own disk.
type Disk struct {
	// Failing makes each sync fail while it is set.
	Failing atomic.Bool

	t      *testing.T
	folder string
	bytes  uint64
	full   bool
}

// Mount puts a disk on a folder. A test that fails keeps a copy of its files beside that.
func Mount(t *testing.T, folder string, bytes uint64) *Disk {
	testkit.NoError(t, syscall.Mount("disk", folder, "tmpfs", 0, fmt.Sprint("size=", bytes)))
	t.Cleanup(func() {
		if t.Failed() {
			testkit.NoError(t, os.CopyFS(folder+".copy", os.DirFS(folder)))
		}
		testkit.NoError(t, syscall.Unmount(folder, syscall.MNT_DETACH))
	})
	return &Disk{t: t, folder: folder, bytes: bytes}
}

// Start starts a command whose syncs are this disk's.
func (d *Disk) Start(command *exec.Cmd) error {
	if d == nil {
		return command.Start()
	}
	return syncs.Start(command, func() syscall.Errno {
		if d.Failing.Load() {
			return syscall.EIO
		}
		syncs.Sleep(syncTime)
		return 0
	})
}

// UsedBytes returns the space that its files take.
func (d *Disk) UsedBytes() uint64 {
	var usage syscall.Statfs_t
	testkit.NoError(d.t, syscall.Statfs(d.folder, &usage))
	return (usage.Blocks - usage.Bfree) * uint64(usage.Bsize)
}

func (d *Disk) resize(bytes uint64) error {
	return syscall.Mount("", d.folder, "", syscall.MS_REMOUNT, fmt.Sprint("size=", bytes))
}

// Fill shrinks the disk to what it holds, as if another program had taken the rest.
func (d *Disk) Fill() {
	// The kernel refuses if the files have grown meanwhile.
	var err error = syscall.EINVAL
	for tries := 0; errors.Is(err, syscall.EINVAL) && tries < 1000; tries++ {
		err = d.resize(max(1, d.UsedBytes()))
	}
	testkit.NoError(d.t, err)
	d.full = true
}

// MakeRoom undoes Fill.
func (d *Disk) MakeRoom() {
	if d != nil && d.full {
		testkit.NoError(d.t, d.resize(d.bytes))
		d.full = false
	}
}
