package cli_test

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit"
	"github.com/godwit-mq/godwit/internal/cli"
	"github.com/godwit-mq/godwit/internal/config"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/testkit"
	"github.com/godwit-mq/godwit/internal/web/access"
)

func TestBackupGoesPastDamageAndKeepsTheOneThatItReplaces(t *testing.T) {
	t.Setenv(access.AdminVariable, "for-this-test-only")
	folder := t.TempDir()
	filled, err := godwit.Start(t.Context(), godwit.Options{Data: folder})
	testkit.NoError(t, err)
	conn, err := filled.Connect(godwit.Login{})
	testkit.NoError(t, err)
	for _, body := range []string{"before", "struck", "after"} {
		testkit.NoError(t, conn.Send(t.Context(), "q", godwit.Message{Body: body}))
	}
	testkit.NoError(t, filled.Close())
	options := config.Load(config.Source{Data: folder, HTTP: "127.0.0.1:0"}).Options
	options.Connectors = nil
	running, err := server.Start(t.Context(), options, slog.New(slog.DiscardHandler))
	testkit.NoError(t, err)
	defer func() { testkit.NoError(t, running.Close()) }()
	t.Setenv(cli.AddressVariable, running.HTTPURL())
	expect := func(says string, arguments ...string) {
		t.Helper()
		if output, err := cli.Execute(t, arguments...); err != nil || !strings.Contains(output, says) {
			t.Fatalf("%v: %v\n%s", arguments, err, output)
		}
	}
	file := filepath.Join(folder, "nightly")
	expect("Backed up 3 messages\n", "backup", file)

	segment, err := os.OpenFile(filepath.Join(options.Store.Journal, "000000000001.log"), os.O_RDWR, 0)
	testkit.NoError(t, err)
	data, err := os.ReadFile(segment.Name())
	testkit.NoError(t, err)
	_, err = segment.WriteAt([]byte("S"), int64(bytes.Index(data, []byte("struck"))))
	testkit.NoError(t, err)
	testkit.NoError(t, segment.Close())

	for range 2 {
		expect("Backed up 2 messages, leaving out 1 damaged message\n", "backup", file, "--replace")
	}
	expect("whole, with 3 messages\n", "restore", file+".before-damage", "--check", "--data", filepath.Join(folder, "unused"))
}
