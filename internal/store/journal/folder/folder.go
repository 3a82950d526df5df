// Package folder says what the journal needs from a file system.
package folder

import "io"

// Folder is one flat directory. A file's contents and size are durable after its Sync, and names after
// SyncDirectory. Until then a power cut may keep any part of the changes.
type Folder interface {
	Open(name string) (File, error)
	// Create makes an empty file, or empties one.
	Create(name string) (File, error)
	Rename(from, to string) error
	Remove(name string) error
	// List returns the size of each file.
	List() (map[string]int64, error)
	SyncDirectory() error
	FreeBytes() (int64, error)
	Close() error
}

// File is an open file of a Folder.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// Allocate claims disk space for a range at the end of the file.
	Allocate(offset, length int64) error
	Sync() error
}
