package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// execute runs a command to its end, and returns what it printed.
func execute(t *testing.T, arguments ...string) (string, error) {
	t.Helper()
	var output strings.Builder
	root := rootCommand()
	root.SetOut(&output)
	root.SetErr(&output)
	root.SetArgs(arguments)
	err := root.ExecuteContext(t.Context())
	return output.String(), err
}

func writeConfig(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "activemq.xml")
	const xml = `<broker useJmx="true">
		<persistenceAdapter><kahaDB directory="${activemq.data}/kahadb" journalMaxFileLength="64kb"/></persistenceAdapter>
		<transportConnectors><transportConnector uri="tcp://${test.address}"/></transportConnectors></broker>`
	if err := os.WriteFile(path, []byte(xml), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCheckAndServeAgreeOnAFile(t *testing.T) {
	path, data := writeConfig(t), filepath.Join(t.TempDir(), "data")
	for _, c := range []struct {
		arguments []string
		accepted  bool
		says      string
	}{
		{[]string{"check", path, "-D", "test.address=127.0.0.1:0"}, true, path + ":1: ignored: useJmx: the beans are fixed, and served only over Jolokia\n" + path + " is accepted\n"},
		{[]string{"check", path}, false, path + ":3: refused: uri: ${test.address} is not set"},
		{[]string{"serve", "--config", path}, false, "${test.address} is not set"},
		{[]string{"check", path, "-D", "test.address"}, false, "name=value"},
	} {
		if output, err := execute(t, append(c.arguments, "--data", data)...); (err == nil) != c.accepted || !strings.Contains(output, c.says) {
			t.Errorf("%v: %v\n%s", c.arguments, err, output)
		}
	}
	if _, err := os.Stat(data); err == nil {
		t.Error("the data folder was made")
	}
}

func TestRepairChecksTheJournalOfAStoppedBrokerOnly(t *testing.T) {
	flags := []string{"--config", writeConfig(t), "--data", t.TempDir(), "-Dtest.address=127.0.0.1:0"}
	repair := append([]string{"repair"}, flags...)
	if output, err := execute(t, repair...); err == nil {
		t.Errorf("a journal that does not exist was repaired: %s", output)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	logs, logged := io.Pipe()
	root := rootCommand()
	root.SetErr(logged)
	root.SetArgs(append([]string{"serve", "--log-json"}, flags...))
	go func() { logged.CloseWithError(root.ExecuteContext(ctx)) }()
	lines := bufio.NewScanner(logs)
	for lines.Scan() {
		var record struct{ Msg string }
		if err := json.Unmarshal(lines.Bytes(), &record); err != nil {
			t.Fatal(err)
		}
		if record.Msg == "the broker has started" {
			if output, err := execute(t, repair...); err == nil || !strings.Contains(output, "locked") {
				t.Errorf("a journal in use: %v\n%s", err, output)
			}
			stop()
		}
	}
	if err := lines.Err(); err != nil {
		t.Fatal(err)
	}
	if output, err := execute(t, repair...); err != nil || !strings.Contains(output, filepath.Join("kahadb.godwit", "journal")) {
		t.Errorf("%v\n%s", err, output)
	}
}
