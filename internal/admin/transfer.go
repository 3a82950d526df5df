package admin

// Selection chooses among the messages that wait in a backlog when an operation starts. Those in flight are left alone.
// A message has to meet every condition that is set. With none set, All has to be.
type Selection struct {
	// IDs are message ids or keys. It is ErrNotFound if none of them is there.
	IDs      []string `json:"ids,omitempty"`
	Selector string   `json:"selector,omitempty"`
	// Cause and Origin are those of a DeadLetterGroup.
	Cause  string `json:"cause,omitempty"`
	Origin string `json:"origin,omitempty"`
	All    bool   `json:"all,omitempty"`
	// Limit, unless it is 0, ends the operation after so many.
	Limit int64 `json:"limit,omitempty"`
}

// Progress is how far an operation on many messages has come. An operation reports it after each step, on the caller's
// goroutine, to a function that may be nil. It returns the last, even with an error: what is Done stays done.
type Progress struct {
	// Total is the size of the backlog at the start, and Scanned how much of it has been examined.
	Total   int64 `json:"total"`
	Scanned int64 `json:"scanned"`
	Done    int64 `json:"done"`
	// Skipped counts the selected messages that stay where they are, and Reason says why the first does.
	Skipped int64  `json:"skipped"`
	Reason  string `json:"reason,omitempty"`
}
