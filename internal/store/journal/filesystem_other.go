//go:build !linux

package journal

func (f osFile) Allocate(offset, length int64) error { return f.fill(offset, length) }
