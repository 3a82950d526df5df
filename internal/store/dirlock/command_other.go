//go:build unix && !linux

package dirlock

import "golang.org/x/sys/unix"

// These locks belong to the process, which loses them when it closes any descriptor of the file. Check takes them again.
const setLock, getLock = unix.F_SETLK, unix.F_GETLK
