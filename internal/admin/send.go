package admin

// Draft is a message to send.
type Draft struct {
	// Text is the body of a text message. If Data is not nil, the message is of those bytes instead.
	Text       string     `json:"text,omitempty"`
	Data       []byte     `json:"data,omitempty"`
	Properties []Property `json:"properties,omitempty"`

	NonPersistent bool `json:"nonPersistent,omitempty"`
	// Priority is from 0 to 9, and 4 if it is nil.
	Priority         *int   `json:"priority,omitempty"`
	TimeToLiveMillis int64  `json:"timeToLiveMillis,omitempty"`
	DelayMillis      int64  `json:"delayMillis,omitempty"`
	CorrelationID    string `json:"correlationId,omitempty"`
	ReplyTo          string `json:"replyTo,omitempty"`
	Type             string `json:"type,omitempty"`
	GroupID          string `json:"groupId,omitempty"`
}
