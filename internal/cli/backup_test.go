package cli_test

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/godwit-mq/godwit"
	"github.com/godwit-mq/godwit/internal/cli"
	"github.com/godwit-mq/godwit/internal/config"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/web/access"
)

func TestBackupAndRestoreLeaveNothingHalfDone(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	folder := t.TempDir()
	in := func(name string) string { return filepath.Join(folder, name) }
	running, err := godwit.Start(t.Context(), godwit.Options{Data: in("running")})
	check(err)
	defer func() { check(running.Close()) }()
	conn, err := running.Connect(godwit.Login{})
	check(err)
	check(conn.Send(t.Context(), "q", godwit.Message{Body: "kept"}))
	var stream bytes.Buffer
	check(running.Backup(t.Context(), &stream))
	half := stream.Bytes()[:stream.Len()/2]
	check(os.WriteFile(in("half"), half, 0o600))
	check(os.WriteFile(in("memory.xml"), []byte(`<broker persistent="false"/>`), 0o600))
	check(os.WriteFile(in("wipe.xml"), []byte(`<broker deleteAllMessagesOnStartup="true"/>`), 0o600))

	var requests atomic.Int32
	port := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) > 1 {
			_, _ = w.Write(half)
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}
		_, _ = w.Write(stream.Bytes())
	}))
	defer port.Close()
	t.Setenv(cli.AddressVariable, port.URL)
	t.Setenv(access.AdminVariable, "any")

	for _, c := range []struct {
		arguments []string
		succeeds  bool
		says      string
	}{
		{[]string{"backup", in("whole")}, true, "Backed up 1 message\n"},
		{[]string{"backup", in("whole")}, false, "give --replace"},
		{[]string{"backup", in("whole"), "--replace"}, false, "broke the backup off"},
		{[]string{"backup", in("running"), "--replace"}, false, "not a plain file"},
		{[]string{"restore", in("whole"), "--data", in("unused"), "--check"}, true, "whole, with 1 message\n"},
		{[]string{"restore", in("half"), "--data", in("unused")}, false, "breaks off"},
		{[]string{"restore", in("wipe.xml"), "--data", in("unused")}, false, "not a backup"},
		{[]string{"restore", "-", "--data", in("unused")}, false, "plain file"},
		{[]string{"restore", in("whole"), "--data", in("unused"), "--config", in("memory.xml")}, false, "in memory"},
		{[]string{"restore", in("whole"), "--data", in("unused"), "--config", in("wipe.xml")}, false, "deleteAllMessagesOnStartup"},
		{[]string{"restore", in("whole"), "--data", in("running")}, false, "locked"},
		{[]string{"restore", in("whole"), "--data", in("new")}, true, "Restored 1 message\n"},
		{[]string{"restore", in("whole"), "--data", in("new")}, false, "not empty"},
	} {
		if output, err := cli.Execute(t, c.arguments...); (err == nil) != c.succeeds || !strings.Contains(output, c.says) {
			t.Errorf("%v: %v\n%s", c.arguments, err, output)
		}
	}
	options := config.Load(config.Source{Data: in("new"), HTTP: "127.0.0.1:0"}).Options
	options.Connectors = nil
	restored, err := server.Start(t.Context(), options, slog.New(slog.DiscardHandler))
	check(err)
	if output, err := cli.Execute(t, "backup", in("whole"), "--replace", "--http", restored.HTTPURL()); output != "Backed up 1 message\n" {
		t.Errorf("from a real port: %v\n%s", err, output)
	}
	check(restored.Close())
	for _, pattern := range []string{"unused", "*.partial"} {
		if left, err := filepath.Glob(in(pattern)); err != nil || len(left) > 0 {
			t.Errorf("left behind: %v %v", left, err)
		}
	}
}
