package admin

import (
	"github.com/godwit-mq/godwit/internal/destination"
)

// Backlog names a queue, or else a durable subscription.
type Backlog struct {
	Queue                  destination.Name
	ClientID, Subscription string
}

// The sizes of a page of messages or jobs.
const (
	DefaultPageSize = 50
	MaxPageSize     = 1000
)

// PageQuery asks for a page of messages or jobs.
type PageQuery struct {
	Selector string
	// Cursor is the Next of the page before, or empty for the first.
	Cursor string
	// Limit is DefaultPageSize if it is 0, and is lowered to MaxPageSize.
	Limit int
	// BodyBytes is how much of each body is wanted: PreviewBytes if it is 0.
	BodyBytes int
	// Cause and Origin, unless they are empty, keep the messages of a DeadLetterGroup.
	Cause, Origin string
}

// Page is some messages or jobs, in the order in which they will be delivered. The work for one page is bounded, so
// with a selector a page may be short or even empty and still not be the last.
type Page[T any] struct {
	// Items is never nil.
	Items []T `json:"items"`
	// Next is the cursor of the following page, or empty after the last.
	Next string `json:"next,omitempty"`
	// Scanned counts those that were examined for this page, and Total all that there are, selected or not.
	Scanned int   `json:"scanned"`
	Total   int64 `json:"total"`
}
