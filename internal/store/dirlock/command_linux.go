package dirlock

import "golang.org/x/sys/unix"

// These locks belong to the open file. They meet Java's, also on NFS, and last when the process closes another descriptor.
const setLock, getLock = unix.F_OFD_SETLK, unix.F_OFD_GETLK
