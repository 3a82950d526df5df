package admin

import "time"

// Job is a scheduled message.
type Job struct {
	ID  string    `json:"id"`
	Due time.Time `json:"due"`
	// Repeats is how many deliveries follow the next one; negative is for ever.
	Repeats      int64   `json:"repeats"`
	PeriodMillis int64   `json:"periodMillis"`
	Cron         string  `json:"cron,omitempty"`
	Message      Message `json:"message"`
}
