//go:build !unix

package server

// isReadOnly is asked only about mount points, of which there are none.
func isReadOnly(string) bool { return false }
