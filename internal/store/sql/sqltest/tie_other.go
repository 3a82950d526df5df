//go:build unix && !linux

package sqltest

import "syscall"

func tieToTest(*syscall.SysProcAttr) {}
