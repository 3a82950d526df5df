package store

// Share is a part of a store that has a limit of its own.
type Share struct {
	// Usage returns the bytes in use. It is cheap.
	Usage      func() int64
	LimitBytes int64
}

// Divided is a Store in whose parts backlogs have limits of their own. It refuses nothing for those: it is for the
// caller to hold messages back.
type Divided interface {
	// ShareOf returns nil unless the backlog lives in a part with a limit. It does not block.
	ShareOf(BacklogID) *Share
}
