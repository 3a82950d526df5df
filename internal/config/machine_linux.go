package config

import (
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"
)

// usableMemory returns how many bytes the process may use.
func usableMemory() (int64, error) {
	var system syscall.Sysinfo_t
	if err := syscall.Sysinfo(&system); err != nil {
		return 0, err
	}
	return withinCgroups(os.DirFS("/"), int64(system.Totalram)*int64(system.Unit)), nil
}

// withinCgroups lowers a size to the memory limits of the process's cgroup and of those above it.
// A file that is missing, or says "max", sets no limit.
func withinCgroups(root fs.FS, bytes int64) int64 {
	groups, err := fs.ReadFile(root, "proc/self/cgroup")
	if err != nil {
		return bytes
	}
	for line := range strings.Lines(string(groups)) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(line, ":")
		mount, file := "sys/fs/cgroup", "memory.max"
		if controllers == "memory" {
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
		} else if controllers != "" {
			continue
		}
		for group, above := path.Join("/", group), true; above; group, above = path.Dir(group), group != "/" {
			if text, err := fs.ReadFile(root, path.Join(mount, group, file)); err == nil {
				if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
					bytes = min(bytes, limit)
				}
			}
		}
	}
	return bytes
}

func diskBytes(folder string) (int64, error) {
	var disk syscall.Statfs_t
	err := syscall.Statfs(folder, &disk)
	return int64(disk.Blocks * uint64(disk.Frsize)), err
}
