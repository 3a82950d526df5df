package web

import "github.com/godwit-mq/godwit/internal/admin"

// Tracing asks for the stories of some messages.
type Tracing struct {
	Text        string `json:"text" doc:"A message id, a correlation id or a selector."`
	Destination string `json:"destination,omitempty" doc:"Searches only this destination or pattern."`
	Limit       int    `json:"limit,omitempty" doc:"The most stories to return: 20 by default, and at most 200."`
	Thorough    bool   `json:"thorough,omitempty" doc:"Reads all waiting messages without history, even if history has had an answer."`
}

func (t Tracing) query() admin.TraceQuery {
	return admin.TraceQuery{Text: t.Text, Destination: nameOf(t.Destination), Limit: t.Limit, Thorough: t.Thorough}
}

// PastChoice is some of the messages in a destination's history.
type PastChoice struct {
	Target
	admin.PastSelection
}

// Replaying is some past messages and where they go. With no target, they go to the queue that they are from.
type Replaying struct {
	PastChoice
	To           string `json:"to,omitempty" doc:"The destination that gets them."`
	ClientID     string `json:"clientId,omitempty" doc:"The client id of the subscription, unless all clients share it."`
	Subscription string `json:"subscription,omitempty" doc:"The durable subscription that alone gets a topic's messages."`
}

func (r Replaying) replay() admin.Replay {
	return admin.Replay{From: nameOf(r.Destination), Which: r.PastSelection, To: nameOf(r.To), ClientID: r.ClientID, Subscription: r.Subscription}
}
