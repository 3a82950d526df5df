package admin

// Transaction is a prepared XA branch, which waits for its transaction manager.
type Transaction struct {
	// ID is the format, the global id and the branch id, joined by colons. The last two are in hexadecimal.
	ID string `json:"id"`
	// Sends and Acks count the messages that it would add and remove, and Destinations are where.
	Sends        int      `json:"sends"`
	Acks         int      `json:"acks"`
	Destinations []string `json:"destinations"`
}
