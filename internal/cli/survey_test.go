package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/store/kahadb/kahadbtest"
)

func TestCheckSaysWhichActiveMQStoreItFindsOrWhereItLooked(t *testing.T) {
	path, base := writeConfig(t), t.TempDir()
	t.Setenv("ACTIVEMQ_BASE", base)
	expect := func(words string) {
		t.Helper()
		output, err := execute(t, "check", path, "-Dtest.address=127.0.0.1:0")
		if err != nil || !strings.Contains(output, words+filepath.Join(base, "data", "kahadb")) {
			t.Errorf("%v\n%s", err, output)
		}
	}
	expect("found no ActiveMQ store in ")
	kahadbtest.WriteLog(t, filepath.Join(base, "data", "kahadb"), 1)
	expect("found an ActiveMQ store in ")
}
