package web_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/config"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

type javaType struct{ Type string }

// signatures are listed as one object, or as an array of them.
type signatures []struct{ Args []javaType }

func (s *signatures) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = []byte("[" + string(data) + "]")
	}
	return json.Unmarshal(data, (*[]struct{ Args []javaType })(s))
}

// harmless are the operations that only read, and those that change nothing for anybody.
var harmless = regexp.MustCompile(`^\w+\.(browse|get|query|health|is|does|cursorSize|connectionCount|(en|dis)ableStatistics|reloadLog4j)` +
	`|^(Broker|Connection|NetworkBridge)View\.start|^(Connection|PersistenceAdapter)View\.resetStatistics`)

// teamWork are the operations that a right on a destination can allow. No such right lets an attribute be written.
var teamWork = regexp.MustCompile(`Message|Queue$|Topic$|DurableSubscriber$|^(purge|pause|resume|destroy)$`)

// changes returns a request for each attribute that a bean lets write, and for each operation that is not harmless.
// Their names and arguments stay within the team's destinations.
func changes(s *servertest.Server) (requests []map[string]any) {
	var listed struct {
		Value map[string]struct {
			Desc string
			Op   map[string]signatures
			Attr map[string]struct {
				Type string
				RW   bool
			}
		}
	}
	s.Must(json.Unmarshal([]byte(s.Get("/api/jolokia/list/org.apache.activemq")), &listed))
	var consumer struct{ Value string }
	s.Must(json.Unmarshal([]byte(s.Get("/api/jolokia/read/"+bean+"/Subscriptions/0/objectName")), &consumer))
	value := func(feature, javaType string) any {
		switch {
		case strings.HasPrefix(feature, "abort"):
			return consumer.Value
		case feature == "sendTextMessageWithProperties":
			return "body=x"
		case strings.HasPrefix(feature, "removeAllJobs"):
			return "2001-01-01 00:00:00"
		case javaType == "java.util.Map":
			return map[string]any{}
		case javaType == "java.lang.String":
			return orders
		}
		return "1"
	}
	for keys, class := range listed.Value {
		name := "org.apache.activemq:" + keys
		for attribute, described := range class.Attr {
			if described.RW {
				requests = append(requests, map[string]any{"type": "write", "mbean": name, "attribute": attribute, "value": value(attribute, described.Type)})
			}
		}
		isAnothers := strings.Contains(keys, "destinationName=") && !strings.Contains(keys, "destinationName=team.")
		for operation, all := range class.Op {
			if isAnothers || harmless.MatchString(class.Desc+"."+operation) {
				continue
			}
			for _, signature := range all {
				var arguments []any
				for _, argument := range signature.Args {
					arguments = append(arguments, value(operation, argument.Type))
				}
				requests = append(requests, map[string]any{"type": "exec", "mbean": name, "operation": operation, "arguments": arguments})
			}
		}
	}
	return requests
}

func TestNoBeanIsChangedWithoutTheRight(t *testing.T) {
	audit := filepath.Join(t.TempDir(), "audit")
	s := startTeams(t, func(o *server.Options) {
		strategy := policy.DefaultAbortSlow()
		strategy.Name, strategy.ByAcks = "strict", true
		o.Broker.DefaultPolicy.AbortSlow, o.URIs, o.Audit.File = &strategy, config.URIs{}, audit
	})
	peer := servertest.Start(t, func(o *server.Options) { o.Broker.Name = "peer" })
	s.Do(http.StatusOK, "POST /api/v1/network-connectors/add", `{"uri": "static:(`+peer.OpenWireURL()+`)"}`)
	testkit.Await(t, "the bridge has a bean", func() bool { return strings.Contains(s.Get("/api/jolokia/list?maxDepth=2"), "networkBridge=") })
	requests := changes(s)
	if len(requests) < 100 {
		t.Fatalf("there are only %d changes", len(requests))
	}
	bulk := string(testkit.Must(json.Marshal(requests)))
	// The team comes last, as it changes what it has the rights to.
	for _, caller := range []who{tricked, ownViewer, groupViewer, ownMonitor, groupMonitor, stranger, writer, keeper, reader} {
		header := callers[caller]
		var answers []struct {
			Status int
			Error  string
		}
		s.Must(json.Unmarshal([]byte(s.Do(http.StatusOK, "POST /api/jolokia", bulk, header).Body), &answers))
		for i, answer := range answers {
			mayHaveTheRight := caller&team != 0 && teamWork.MatchString(fmt.Sprint(requests[i]["operation"]))
			closesItsOwn := caller == reader && strings.Contains(fmt.Sprint(requests[i]["mbean"]), "connectionName=")
			if answer.Status != http.StatusForbidden && answer.Status != http.StatusNotFound && !mayHaveTheRight && !closesItsOwn {
				t.Errorf("with %s, %v got %d %s", header, requests[i], answer.Status, answer.Error)
			}
		}
	}
	if log := string(testkit.Must(os.ReadFile(audit))); !regexp.MustCompile(`"action":"change limits","user":"viewer".*"outcome":"refused"`).MatchString(log) {
		t.Errorf("the audit log has %s", log)
	}
}
