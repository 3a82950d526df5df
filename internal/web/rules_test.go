package web_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/intercept"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestARulesRejectionReachesRESTTheAPITheConsoleAndTheAuditLog(t *testing.T) {
	file := filepath.Join(t.TempDir(), "audit.log")
	s := servertest.Start(t, servertest.WithQueues("closed.console"), func(o *server.Options) {
		o.Audit.File = file
		o.Broker.Intercept.Rules = []intercept.Rule{{Pattern: destination.Parse("closed.>", destination.Queue), Reject: "It is closed"}}
	})
	for queue, answer := range map[string]servertest.Answer{
		"closed.rest": s.Do(http.StatusForbidden, "POST /api/message/closed/rest?type=queue", "x"),
		"closed.api":  s.Do(http.StatusForbidden, "POST /api/v1/messages/send", `{"destination": "closed.api", "text": "x"}`),
		"closed.console": s.Do(http.StatusForbidden, "POST /admin/do", "action=send&name=closed.console&text=x",
			"Content-Type:application/x-www-form-urlencoded"),
	} {
		line := `"target":"queue://` + queue + `","outcome":"refused","reason":"It is closed"`
		if log := string(testkit.Must(os.ReadFile(file))); !strings.Contains(answer.Body, "It is closed") || !strings.Contains(log, line) {
			t.Errorf("%s got %.300q, and the log has %s", queue, answer.Body, log)
		}
	}
}
