//go:build unix

package server

import (
	"errors"

	"golang.org/x/sys/unix"
)

// isReadOnly reports whether a folder is on a file system that is mounted read-only.
func isReadOnly(folder string) bool { return errors.Is(unix.Access(folder, unix.W_OK), unix.EROFS) }
