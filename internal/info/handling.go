package info

import "github.com/godwit-mq/godwit/internal/destination"

// Action is something that happens to a message. History stores these words, and operators read them.
type Action string

// The actions.
const (
	Sent   Action = "sent"
	Routed Action = "routed"
	// Scheduled hands a message to the scheduler, and Released ends its delay.
	Scheduled    Action = "scheduled"
	Released     Action = "released"
	Dispatched   Action = "dispatched"
	Returned     Action = "returned"
	RolledBack   Action = "rolled back"
	Acknowledged Action = "acknowledged"
	Forwarded    Action = "forwarded"
	// Postponed is the redelivery plugin's taking a rejected message away, and Redelivered its coming back.
	Postponed    Action = "postponed"
	Redelivered  Action = "redelivered"
	Expired      Action = "expired"
	Discarded    Action = "discarded"
	DeadLettered Action = "dead-lettered"
	Moved        Action = "moved"
	Copied       Action = "copied"
	Retried      Action = "retried"
	Deleted      Action = "deleted"
	Replayed     Action = "replayed"
)

// Handling tells why messages arrive somewhere or leave, and on whose behalf. All but the Action may be zero.
type Handling struct {
	Action   Action
	Client   *Connection
	Operator string
	From, To destination.Name
	// Detail is for people, such as the cause of a dead letter.
	Detail string
}
