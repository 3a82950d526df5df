//go:build unix

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/store/kahadb/kahadbtest"
)

func (s *site) wantWords(output string, all ...string) {
	s.Helper()
	for _, words := range all {
		if !strings.Contains(output, words) {
			s.Errorf("%q is not in:\n%s", words, output)
		}
	}
}

// stamps lists what changes when anything in the folders is written to.
func (s *site) stamps(folders []string) (all []string) {
	for _, folder := range folders {
		s.must(filepath.Walk(folder, func(path string, status fs.FileInfo, err error) error {
			if err == nil {
				all = append(all, fmt.Sprint(path, status.Size(), status.ModTime()))
			}
			return err
		}))
	}
	return all
}

func TestImportWaitsForActiveMQAndLeavesItsFilesAlone(t *testing.T) {
	s := newSite(t, "1mb", "")
	s.wantWords(s.finish(s.local("import"), 1), "there is no data of ActiveMQ's in")
	folders := kahadbtest.Unpack(t, "6.3.3-killed", s.path("data"))
	before := s.stamps(folders)

	lock, err := os.OpenFile(filepath.Join(folders[0], "lock"), os.O_RDWR, 0)
	s.must(err)
	s.must(unix.FcntlFlock(lock.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Len: 8}))
	s.wantWords(s.finish(s.local("serve"), 1), "ActiveMQ holds its lock")
	s.must(lock.Close())

	s.wantWords(s.finish(s.local("import"), 0), " 6  queue://orders\n", " 0  queue://empty\n", " 2  scheduled jobs\n")
	s.wantWords(s.finish(s.local("import"), 0), "already imported")
	s.start()
	s.wantWords(s.finish(s.remote("receive", "orders", "--count", "2"), 0), "order 3\norder 4\n")
	s.stop(syscall.SIGTERM)
	if diff := cmp.Diff(before, s.stamps(folders)); diff != "" {
		t.Errorf("ActiveMQ's files have changed:\n%s", diff)
	}
}

// The log holds the import up midway: nobody reads the warnings about a run of frames that are none.
func TestAnImportThatIsKilledStartsAgain(t *testing.T) {
	const before, damaged, after = 3000, 3000, 100
	s := newSite(t, "1mb", "")
	kahadbtest.WriteQueue(t, s.path("data/kahadb"), "q", before+damaged+after, func(n int) []byte {
		if n > before && n <= before+damaged {
			return []byte("no frame")
		}
		content := numbered("q", int64(n))
		content.ID, content.Body.Bytes = message.ID{Producer: message.ClientID{Connection: "ID:old"}, Sequence: int64(n)}, make([]byte, 4096)
		m, err := wire.Format.Compose(content)
		s.must(err)
		return kahadbtest.Frame(m.Wire)
	})
	killed := s.local("import", "--skip-damaged")
	log, err := killed.StderrPipe()
	s.must(errors.Join(err, killed.Start()))
	for lines := bufio.NewScanner(log); !strings.Contains(lines.Text(), "skipping"); {
		if !lines.Scan() {
			t.Fatal("the import ended by itself")
		}
	}
	if s.must(killed.Process.Kill()); killed.Wait() == nil {
		t.Fatal("the import was not killed")
	}

	s.wantWords(s.finish(s.local("import", "--skip-damaged"), 0), fmt.Sprint(before+after, "  queue://q\n"), fmt.Sprint(damaged, " places"))
	s.start()
	browser, err := s.connect("new").Subscribe(info.Consumer{Destination: named("q"), Browser: true, Prefetch: 5000})
	s.must(err)
	for n := int64(1); ; n++ {
		if n == before+1 {
			n += damaged
		}
		d, err := browser.Receive(s.ctx)
		if s.must(err); d == nil && n > before+damaged+after {
			return
		}
		if d == nil || numberOf(d) != n {
			t.Fatalf("got %v in place of message %d", d, n)
		}
	}
}
