//go:build unix

package server

import (
	"path/filepath"
	"syscall"
)

// isMountPoint reports whether a folder exists, and is on another file system than the folder that lists it.
func isMountPoint(folder string) bool {
	var inner, outer syscall.Stat_t
	return syscall.Stat(folder, &inner) == nil && syscall.Stat(filepath.Dir(folder), &outer) == nil && inner.Dev != outer.Dev
}
