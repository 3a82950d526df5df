//go:build !linux

package main

import (
	"errors"
	"os"
	"os/exec"
	"time"
)

func cpuTime(*os.Process) (time.Duration, error) { return 0, errors.ErrUnsupported }

func evict(*os.File) error { return errors.ErrUnsupported }

func startWithSlowSyncs(*exec.Cmd, time.Duration) error { return errors.ErrUnsupported }
