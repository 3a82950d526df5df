package audit_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/audit"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func newLog(t *testing.T, options audit.Options) (*audit.Log, *testkit.Log) {
	main := new(testkit.Log)
	main.ShowOnFailure(t)
	log := audit.New(main.Logger(slog.LevelInfo))
	testkit.NoError(t, options.Check())
	log.Configure(options)
	t.Cleanup(log.Flush)
	return log, main
}

func expectLines(t *testing.T, main *testkit.Log, words string, want int) {
	t.Helper()
	if got := strings.Count(main.String(), words); got != want {
		t.Errorf("%d lines have %s, want %d", got, words, want)
	}
}

func refusal(user, from string) audit.Event {
	return audit.Event{Action: audit.Login, User: user, From: from, Err: security.ErrDenied, Routine: true}
}

func TestRoutineSuccessesAreRecordedOnlyOnRequest(t *testing.T) {
	log, main := newLog(t, audit.Options{})
	log.Record(audit.Event{Action: audit.Login, User: "ann", Routine: true})
	log.Record(refusal("bob", "tcp://10.0.0.1:1"))
	log.Record(audit.Event{Action: "reload", Err: errors.New("bad")})
	expectLines(t, main, "user=ann", 0)
	expectLines(t, main, `level=WARN msg=audit action=login user=bob from=tcp://10.0.0.1:1 outcome=refused reason="access denied"`, 1)
	expectLines(t, main, "action=reload outcome=failed reason=bad", 1)

	log.Configure(audit.Options{Routine: true})
	log.Record(audit.Event{Action: audit.Login, User: "ann", Routine: true})
	expectLines(t, main, "level=INFO msg=audit action=login user=ann outcome=done", 1)
}

func TestRepeatsAreCountedButEveryChangeHasItsLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, main := newLog(t, audit.Options{})
		for port := range 50 {
			log.Record(refusal("bob", fmt.Sprint("tcp://10.0.0.1:", port)))
			log.Record(audit.Event{Action: "purge", User: "ann", Target: "queue://a"})
		}
		expectLines(t, main, "action=purge", 50)
		expectLines(t, main, "user=bob", 1)
		time.Sleep(time.Minute)
		synctest.Wait()
		expectLines(t, main, `user=bob from=10.0.0.1 outcome=refused reason="access denied" repeats=49`, 1)
		log.Record(refusal("bob", "tcp://10.0.0.1:77"))
		expectLines(t, main, "10.0.0.1:77", 1)
	})
}

func TestAFloodIsAccountedForAndHidesNoOtherHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const fromOne, fromMany = 1000, 9000
		log, main := newLog(t, audit.Options{})
		for i := range fromOne {
			log.Record(refusal(fmt.Sprint("guess", i), "tcp://10.0.0.1:1"))
		}
		log.Record(refusal("bob", "tcp://10.0.0.2:1"))
		expectLines(t, main, "user=guess", 100)
		expectLines(t, main, "user=bob", 1)
		for i := range fromMany {
			log.Record(refusal("eve", fmt.Sprintf("tcp://10.1.%d.%d:1", i/256, i%256)))
		}
		log.Flush()
		expectLines(t, main, "from=10.0.0.1 outcome=refused others=900", 1)
		total := strings.Count(main.String(), "user=")
		for _, summary := range regexp.MustCompile(`others=(\d+)`).FindAllStringSubmatch(main.String(), -1) {
			total += testkit.Must(strconv.Atoi(summary[1]))
		}
		if lines := strings.Count(main.String(), "\n"); total != fromOne+1+fromMany || lines > 8193 {
			t.Errorf("%d lines account for %d refusals", lines, total)
		}
	})
}

func TestTheFileHasJSONAndCanBeRotatedOrLost(t *testing.T) {
	path := filepath.Join(t.TempDir(), "logs", "audit.log")
	log, main := newLog(t, audit.Options{File: path})
	const forged = "ann\n{\"action\":\"forged\"}"
	log.Record(audit.Event{Action: "purge", User: forged}, "messages", 3)
	testkit.NoError(t, os.Rename(path, path+".1"))
	log.Record(audit.Event{Action: "delete", User: "bob"})
	for file, want := range map[string]string{path + ".1": "purge " + forged + " 3", path: "delete bob <nil>"} {
		var line map[string]any
		testkit.NoError(t, json.Unmarshal(testkit.Must(os.ReadFile(file)), &line))
		if got := fmt.Sprint(line["action"], " ", line["user"], " ", line["messages"]); got != want {
			t.Errorf("%s has %q, want %q", file, got, want)
		}
	}
	expectLines(t, main, "audit", 0)

	testkit.NoError(t, os.RemoveAll(filepath.Dir(path)))
	log.Record(audit.Event{Action: "move", User: "cy"})
	expectLines(t, main, "level=ERROR msg=audit action=move user=cy outcome=done fileError=", 1)
	if (audit.Options{File: t.TempDir()}).Check() == nil {
		t.Error("a folder passes for the file")
	}
}

func TestATokenGivenAsTheNameIsNotWritten(t *testing.T) {
	log, main := newLog(t, audit.Options{})
	for _, size := range []int{20, 5000} {
		log.Record(refusal("eyJhbGciOiJFUzI1NiJ9."+strings.Repeat("secret", size)+".secret", "tcp://10.0.0.1:1"))
	}
	expectLines(t, main, `user="(a token)"`, 2)
	expectLines(t, main, "secret", 0)
}
