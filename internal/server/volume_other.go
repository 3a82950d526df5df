//go:build !unix

package server

// isMountPoint is false where volumes are drives, which a folder and its sibling always share.
func isMountPoint(string) bool { return false }

// isReadOnly is asked only about mount points, of which there are none.
func isReadOnly(string) bool { return false }
