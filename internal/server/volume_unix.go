//go:build unix

package server

import (
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// isMountPoint reports whether a folder exists, and is on another file system than the folder that lists it.
func isMountPoint(folder string) bool {
	var inner, outer unix.Stat_t
	return unix.Stat(folder, &inner) == nil && unix.Stat(filepath.Dir(folder), &outer) == nil && inner.Dev != outer.Dev
}

// isReadOnly reports whether a folder is on a file system that is mounted read-only.
func isReadOnly(folder string) bool { return errors.Is(unix.Access(folder, unix.W_OK), unix.EROFS) }
