//go:build unix && !linux

package journal

import "golang.org/x/sys/unix"

// blockBytes is the unit of the counts of blocks.
func blockBytes(status *unix.Statfs_t) uint64 { return uint64(status.Bsize) }
