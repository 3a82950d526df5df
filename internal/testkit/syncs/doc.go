// Package syncs slows or fails the syncs of another program, on Linux 5.19 or later. A seccomp filter hands those calls
// to this process, so it works on any program, needs no privilege, and slows no other call.
package syncs
