//go:build !linux

package netns

import (
	"errors"
	"os/exec"
)

// Isolate keeps the command from starting, as only Linux has namespaces.
func Isolate(c *exec.Cmd) { c.Err = errors.ErrUnsupported }

func startInNewNetwork(*exec.Cmd) error { return errors.ErrUnsupported }
