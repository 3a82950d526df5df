package config

import "golang.org/x/sys/unix"

// usableMemory returns how many bytes the process may use.
func usableMemory() (int64, error) {
	bytes, err := unix.SysctlUint64("hw.memsize")
	return int64(bytes), err
}

func diskBytes(folder string) (int64, error) {
	var disk unix.Statfs_t
	err := unix.Statfs(folder, &disk)
	return int64(disk.Blocks * uint64(disk.Bsize)), err
}
