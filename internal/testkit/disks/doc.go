// Package disks gives a test on Linux small disks that can really fill, and whose syncs can fail. It needs no root: the
// test runs again in a user and a mount namespace of its own, where each disk is a file system in memory.
package disks
