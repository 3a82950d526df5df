package admin

import "time"

// DeadLetters is the content of a dead-letter queue, in groups, the largest first.
type DeadLetters struct {
	Groups []DeadLetterGroup `json:"groups"`
	// Total counts the messages, and Ungrouped those beyond the limit of 1,000 groups.
	Total     int64 `json:"total"`
	Ungrouped int64 `json:"ungrouped"`
}

// DeadLetterGroup is the messages that died in one place for one kind of reason.
type DeadLetterGroup struct {
	// Cause is the first line of the recorded cause, with its numbers and ids masked. Example is one cause as it was recorded.
	Cause   string `json:"cause"`
	Example string `json:"example"`
	// Origin is the destination recorded on the messages, followed by the durable subscription if there is one.
	// Cause and Origin are Unknown if nothing is recorded.
	Origin string `json:"origin"`
	// Retryable is set if Retry has somewhere to return them to.
	Retryable bool  `json:"retryable"`
	Count     int64 `json:"count"`
	// Oldest and Newest are when the messages reached the broker.
	Oldest time.Time `json:"oldest,omitzero"`
	Newest time.Time `json:"newest,omitzero"`
}

// Unknown is the Cause or Origin of messages that record none.
const Unknown = "unknown"
