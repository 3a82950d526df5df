//go:build unix

package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

func TestSIGTERMExitsWithZeroAndKeepsAcknowledgements(t *testing.T) {
	s := newSite(t, "1mb", "")
	s.start()
	conn := s.connect("app")
	s.must((&stream{to: "q"}).run(conn, 100))
	consumer, err := conn.Subscribe(reading("q"))
	s.must(err)
	for range 60 {
		d, err := consumer.Receive(s.ctx)
		s.must(err)
		s.must(conn.Acknowledge(d))
	}
	// The answer shows that the broker has read the acknowledgements, without making it write them.
	s.must(conn.Request(new(wire.FlushCommand)))
	if status := s.stop(syscall.SIGTERM); status != 0 || strings.Contains(s.log(), `"WARN"`) {
		t.Fatalf("the status is %d, and the log:\n%s", status, s.log())
	}
	s.start()
	if next := s.drain(s.connect("later"), reading("q"), 61); next != 101 {
		t.Errorf("the queue ends before %d", next)
	}
}

func TestASecondBrokerOnTheSameDataIsRefused(t *testing.T) {
	s := newSite(t, "1mb", "")
	s.start()
	s.finish(s.remote("send", "q", "kept"), 0)
	s.useAdapter(`<kahaDB directory="${activemq.data}/kahadb"><locker><shared-file-locker failIfLocked="true"/></locker></kahaDB>`)
	if output := s.finish(s.local("serve"), 1); !strings.Contains(output, "locked") {
		t.Error(output)
	}
	if output := s.finish(s.remote("receive", "q", "--count", "2", "--timeout", "100ms"), 2); !strings.HasPrefix(output, "kept\n") {
		t.Error(output)
	}
}

func TestDamageStopsTheStartAndRepairSavesTheRest(t *testing.T) {
	s := newSite(t, "1mb", "")
	s.start()
	for _, body := range []string{"before", "to be damaged", "after"} {
		s.finish(s.remote("send", "q", body), 0)
	}
	s.stop(syscall.SIGKILL)
	journal := s.path("data/kahadb.godwit/journal")
	segment := filepath.Join(journal, "000000000001.log")
	data, err := os.ReadFile(segment)
	s.must(err)
	s.must(os.WriteFile(segment, bytes.Replace(data, []byte("to be"), []byte("it is"), 1), 0o600))
	// A checkpoint may cover that message by now, which hides its damage from start-up, so that file is damaged too.
	s.must(os.Truncate(filepath.Join(journal, "checkpoint"), 30))

	if output := s.finish(s.local("serve"), 1); !strings.Contains(output, "checkpoint") || !strings.Contains(output, "godwit repair") {
		t.Error(output)
	}
	if output := s.finish(s.local("repair"), 0); !strings.Contains(output, filepath.Base(segment)) {
		t.Error(output)
	}
	s.start()
	s.finish(s.remote("send", "q", "new"), 0)
	if output := s.finish(s.remote("receive", "q", "--count", "3"), 0); output != "before\nafter\nnew\n" {
		t.Error(output)
	}
}
