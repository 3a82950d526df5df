//go:build !linux && !darwin

package config

import "errors"

func usableMemory() (int64, error)    { return 0, errors.ErrUnsupported }
func diskBytes(string) (int64, error) { return 0, errors.ErrUnsupported }
