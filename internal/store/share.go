package store

// Share is a part of a store that has a limit of its own.
type Share struct {
	// Usage returns the bytes in use. It is cheap.
	Usage      func() int64
	LimitBytes int64
}
