package admin

// Disk tells what holds the store's space.
type Disk struct {
	Store Usage `json:"store"`
	// Holders are the largest first. A message that several hold is stored once, but counts for each. The store also
	// has its index, and space that it has yet to reclaim.
	Holders []Holder `json:"holders"`
}

// Holder is a backlog that has stored messages.
type Holder struct {
	// Kind is queue, subscription, scheduler, transaction, retained or session.
	Kind string `json:"kind"`
	// Destination is a queue, or the topic of a subscription.
	Destination  string `json:"destination,omitempty"`
	ClientID     string `json:"clientId,omitempty"`
	Subscription string `json:"subscription,omitempty"`
	Messages     int64  `json:"messages"`
	// Bytes comes from a sample of the messages if Estimated is set.
	Bytes     int64 `json:"bytes"`
	Estimated bool  `json:"estimated"`
}
