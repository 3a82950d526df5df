package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/web/access"
)

// managed starts the broker that the commands find through the environment.
func managed(t *testing.T, changes ...func(*server.Options)) *servertest.Server {
	s := servertest.Start(t, changes...)
	t.Setenv(addressVariable, s.HTTPURL())
	t.Setenv(access.AdminVariable, servertest.Password)
	t.Setenv(access.ViewerVariable, "")
	return s
}

// expectOutput runs a command line whose arguments have no spaces, and matches its output with spaces squeezed.
func expectOutput(t *testing.T, line string, status int, pattern string) string {
	t.Helper()
	return expectOutputAfter(t, "", line, status, pattern)
}

func expectOutputAfter(t *testing.T, typed, line string, status int, pattern string) string {
	t.Helper()
	var output strings.Builder
	root := rootCommand()
	root.SetIn(strings.NewReader(typed))
	root.SetOut(&output)
	root.SetErr(&output)
	root.SetArgs(strings.Fields(line))
	exited := 0
	if err := root.ExecuteContext(t.Context()); err != nil {
		exited = exitStatus(err)
	}
	if exited != status || !regexp.MustCompile(pattern).MatchString(strings.Join(strings.Fields(output.String()), " ")) {
		t.Errorf("%s exited with %d, and was to print %s:\n%.2000s", line, exited, pattern, &output)
	}
	return output.String()
}

func firstID(t *testing.T, line string) string {
	t.Helper()
	var found struct{ Items []struct{ ID string } }
	if err := json.Unmarshal([]byte(expectOutput(t, line+" --json", 0, "")), &found); err != nil || len(found.Items) == 0 {
		t.Fatalf("%s: %v, %v", line, found, err)
	}
	return found.Items[0].ID
}

func TestAnOperatorsDay(t *testing.T) {
	s := managed(t)
	s.Send("orders", "one", "two", "three")
	durable, err := s.Connect("shop").Subscribe(info.Consumer{Destination: destination.Parse("prices", destination.Topic), Subscription: "feed"})
	if err != nil {
		t.Fatal(err)
	}
	s.Send("topic://prices", "cheap")
	expectOutput(t, "consumers topic://prices", 0, "topic://prices .* subscription feed")
	if err := durable.Close(); err != nil {
		t.Fatal(err)
	}
	expectOutput(t, "send later soon -p AMQ_SCHEDULED_DELAY:long=3600000 --url "+s.OpenWireURL(), 0, "^$")
	first := firstID(t, "browse orders")
	for _, step := range []struct {
		line    string
		status  int
		pattern string
	}{
		{"status", 0, "Role master .* 1 durable subscription .* 4 held"},
		{"destinations --sort size --descending --limit 1", 0, "NOTES orders queue 3 .* and 2 more"},
		{"destinations create topic://new", 0, "topic://new exists"},
		{"destinations delete topic://new --yes", 0, "Deleted topic://new"},
		{"destinations --filter new", 0, "^No destinations"},
		{"producers orders", 0, "^No producers"},
		{"transactions", 0, "^No transactions"},
		{"transactions rollback 1:aa:bb --yes", 1, "1:aa:bb"},
		{"members", 0, "no members"},
		{"members add tcp://127.0.0.1:1", 1, "replicatedStore"},
		{"disk", 0, "3 queue queue://orders"},
		{"pause orders", 0, "Paused"},
		{"why orders", 0, "Blocked: .*paused"},
		{"resume orders --json", 0, "^{}$"},
		{"jobs", 0, "queue://later - soon"},
		{"jobs delete --yes " + firstID(t, "jobs"), 0, "Deleted job"},
		{"jobs --json", 0, `^{"items":\[ \],"total":0}$`},
		{"subscriptions", 0, "shop feed topic://prices no 1"},
		{"browse feed --client-id shop", 0, "cheap$"},
		{"subscriptions delete feed --client-id shop -y", 0, "Deleted subscription feed of shop"},
		{"connections close " + firstID(t, "connections --filter shop"), 0, "Closed"},
		{"browse orders --limit 2", 0, "one .* two Listed 2 of 3"},
		{"browse orders --selector a=1", 0, "None of the 3"},
		{"show orders " + first, 0, "Persistent yes .* one$"},
		{"move orders other", 1, "say which"},
		{"move orders other --all --id " + first, 1, "say which"},
		{"move orders other --all --selector=", 1, "--selector is empty"},
		{"move orders other --all --limit 0", 1, "at least 1"},
		{"move orders other --id " + first, 0, "^Moved 1 message from queue://orders to queue://other.$"},
		{"copy orders other --all --json", 0, `^{[^{]*"done":2,[^{]*}$`},
		{"dead-letters", 0, "^No dead letters"},
		{"dead-letters orders", 0, "holds 2 messages.* 2 unknown .* cannot be retried: it records no"},
		{"retry orders --all", 2, "Retried 0 .* skipped 2 messages"},
		{"delete other --yes --id " + first, 0, "Deleted 1 message"},
		{"purge other --yes", 0, "Purged 2 messages"},
		{"purge nowhere --yes", 1, "queue://nowhere does not exist"},
		{"__complete move o", 0, "^orders other :4"},
		{"__complete copy orders t", 0, "^topic://prices :4"},
		{"version", 0, "^godwit "},
	} {
		expectOutput(t, step.line, step.status, step.pattern)
	}
}

func TestNothingIsDestroyedWithoutAYes(t *testing.T) {
	managed(t).Send("q", "kept")
	destroying := []string{
		"purge q", "delete q --all", "destinations delete q", "subscriptions delete s", "jobs delete j",
		"transactions commit t", "transactions rollback t", "members remove m",
	}
	for _, line := range destroying {
		expectOutputAfter(t, "y\n", line, 1, "give --yes")
	}
	was := isTerminal
	defer func() { isTerminal = was }()
	isTerminal = func(any) bool { return true }
	for _, line := range destroying {
		for _, typed := range []string{"", "\n", "n\n", "yesterday\n"} {
			expectOutputAfter(t, typed, line, 1, `\[y/N\] .*nothing was changed`)
		}
	}
	expectOutputAfter(t, "Y\n", "purge q", 0, `holds 1 message\? .*Purged 1 message`)
}

func TestClientsTextCannotSteerATerminalOrAShell(t *testing.T) {
	const text = "a\x1b[2J\u009b\u202e\r\a\x7f\U000e0001z"
	s := managed(t)
	s.Send(text, "")
	s.Send("a$(b)", "")
	s.Send("q", text)
	id := firstID(t, "browse q")
	for _, line := range []string{"destinations", "disk", "browse q", "show q " + id, "destinations --json", "browse q --json"} {
		output := expectOutput(t, line, 0, `a\\(x|u00)1b\[2J.*z`)
		if strings.ContainsFunc(output, func(c rune) bool { return c != '\n' && !unicode.IsGraphic(c) }) {
			t.Errorf("%s printed %q", line, output)
		}
	}
	var m admin.Message
	if err := json.Unmarshal([]byte(expectOutput(t, "show --json q "+id, 0, "")), &m); err != nil || m.Body.Text != text {
		t.Errorf("%q, %v", m.Body.Text, err)
	}
	if body := expectOutput(t, "show --body q "+id, 0, ""); body != text {
		t.Errorf("the body is %q", body)
	}
	expectOutput(t, "__complete purge a", 0, "^:4")
}

func TestBrowsingGoesThroughEveryPage(t *testing.T) {
	const count = 2*admin.MaxPageSize + 1
	conn := managed(t).Connect("")
	for i := range count {
		conn.Pipeline(message.Content{
			Header: message.Header{Destination: destination.Parse("q", destination.Queue)},
			Body:   message.Body{Kind: message.TextBody, Bytes: fmt.Append(nil, i)},
		})
	}
	if err := conn.Close(); err != nil {
		t.Fatal(err)
	}
	for limit, want := range map[int]int{0: count, admin.MaxPageSize + 1: admin.MaxPageSize + 1} {
		var page admin.Page[admin.Message]
		err := json.Unmarshal([]byte(expectOutput(t, fmt.Sprint("browse q --json --limit ", limit), 0, "")), &page)
		if err != nil || len(page.Items) != want || page.Items[want-1].Body.Text != fmt.Sprint(want-1) || page.Total != count {
			t.Errorf("%d of %d with a limit of %d: %v", len(page.Items), page.Total, limit, err)
		}
	}
}

func TestTheCommandsFindTheirLogin(t *testing.T) {
	data, other := t.TempDir(), t.TempDir()
	managed(t, func(o *server.Options) { o.HTTP.AdminPassword, o.HTTP.PasswordFile = "", access.PasswordFile(data) })
	expectOutput(t, "status --data "+data, 1, `refuses the password in \$GODWIT_ADMIN_PASSWORD`)
	t.Setenv(access.AdminVariable, "")
	expectOutput(t, "destinations create q --data "+data, 0, "exists")
	expectOutput(t, "status --data "+other, 1, "give its data folder")
	t.Setenv(access.ViewerVariable, servertest.Password)
	expectOutput(t, "status --data "+other, 0, "master")
	expectOutput(t, "pause q --data "+other, 1, "may not create, delete or pause")
	expectOutput(t, "status --user viewer", 1, `needs a password or a token in \$GODWIT_PASSWORD`)
	t.Setenv(passwordVariable, servertest.Password)
	expectOutput(t, "pause q --user viewer --data "+data, 1, `"viewer" may not`)
	expectOutput(t, "status --user nobody --data "+data, 1, `refuses the user "nobody"`)
	if err := os.WriteFile(access.PasswordFile(other), []byte("stale"), 0o600); err != nil {
		t.Fatal(err)
	}
	expectOutput(t, "status --data "+other, 1, "refuses the password in .*admin.password")
}
