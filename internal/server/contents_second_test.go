//go:build unix

package server_test

import (
	"encoding/json"
	"fmt"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// This file has what the stores hold from the second generation on: history, a tally, and a count of redeliveries.

const (
	recordedPolicy = `<policyEntry queue="recorded" historyPeriod="3153600000000"/>`
	// recordedMessages are enough for their tally to be saved.
	recordedMessages = 20
)

func recorded(i int) string { return fmt.Sprint("recorded ", i) }

// fillRecorded leaves the first message only in history, and has the second come back from a consumer.
func fillRecorded(s *servertest.Server) {
	u := logIn(s)
	testkit.Await(u, "a replica may store history", func() bool {
		var overview admin.Overview
		u.Must(json.Unmarshal([]byte(u.Get("/api/v1/overview")), &overview))
		return len(overview.Cluster.Members) == 0 || overview.Cluster.Format == store.NewestFormat
	})
	for i := range recordedMessages {
		u.send(numbered(int64(100+i), "recorded", recorded(i)))
	}
	u.take(queue("recorded"), recorded(0))
	consumer := testkit.Must(u.conn.Subscribe(info.Consumer{Destination: named("recorded"), Prefetch: 1}))
	testkit.Must(consumer.Receive(u.ctx))
	u.Must(u.conn.Close())
}

// expectRecorded ends by deleting the queue, which leaves what the first generation has.
func expectRecorded(s *servertest.Server) {
	u := logIn(s)
	var trace admin.Trace
	u.Must(json.Unmarshal([]byte(u.Get("/api/v1/trace?text=ID:writer:1:1:100")), &trace))
	var told []string
	for _, story := range trace.Stories {
		told = append(told, story.Message.Body.Text)
		for _, step := range story.Steps {
			told = append(told, step.Action+" by "+step.ClientID)
		}
	}
	u.same("the story", told, []string{recorded(0), "sent by writer", "dispatched by writer", "acknowledged by writer"})

	consumer := testkit.Must(u.conn.Subscribe(info.Consumer{Destination: named("recorded"), Prefetch: recordedMessages}))
	for i := 1; i < recordedMessages; i++ {
		d := testkit.Must(consumer.Receive(u.ctx))
		u.same("a recorded message", []any{string(testkit.Must(d.Message.Body()).Bytes), d.Redeliveries > 0}, []any{recorded(i), i == 1})
	}
	u.Must(u.conn.Close())
	change(s, "/destinations/delete", `{"destination": "recorded"}`)
}
