package policy

// EachUser is the User of a UserLimit that applies to each user who has no entry of their own.
const EachUser = "*"

// UserLimit bounds one user, or the members of one group together. A limit of 0 is none.
type UserLimit struct {
	// One of User and Group is set.
	User, Group                          string
	Connections, Consumers, Destinations int
	// SendRate is in messages a second.
	SendRate int
}
