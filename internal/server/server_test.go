package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/protocol/openwire"
	"github.com/godwit-mq/godwit/internal/route"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/testkit"
	"github.com/godwit-mq/godwit/internal/transport"
)

const patience = 30 * time.Second

func testOptions(t *testing.T) Options {
	folder := t.TempDir()
	return Options{
		Broker: policy.DefaultSettings(),
		Store: Store{
			Journal: filepath.Join(folder, "journal"), Spool: filepath.Join(folder, "spool"),
			Foreign: []string{filepath.Join(folder, "kahadb")}, SegmentBytes: 1 << 16,
		},
		Connectors: []Connector{
			{Name: "test", Scheme: "tcp", Listen: transport.Options{Address: "127.0.0.1:0"}, OpenWire: openwire.DefaultOptions()},
		},
	}
}

// record is a log that a test can wait on.
type record struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (r *record) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.Write(line)
}

func (r *record) logger() *slog.Logger { return slog.New(slog.NewTextHandler(r, nil)) }

// await skips the log up to the next line that has the words, and returns what follows them on that line.
func (r *record) await(t *testing.T, words string) string {
	t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		r.mu.Lock()
		line, err := r.text.ReadString('\n')
		r.mu.Unlock()
		if _, rest, found := strings.Cut(line, words); found {
			return strings.TrimSpace(rest)
		} else if err != nil {
			time.Sleep(time.Millisecond)
		}
	}
	t.Fatalf("the log never said %q", words)
	return ""
}

var must = testkit.NoError

func touch(t *testing.T, path, contents string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(contents), 0o600))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// cycle starts a server and stops it.
func cycle(options Options) error {
	s, err := Start(context.Background(), options, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	return s.Close()
}

// greeted connects, and reads the start of OpenWire's greeting.
func greeted(t *testing.T, url string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(url, "tcp://"))
	must(t, err)
	t.Cleanup(func() { must(t, conn.Close()) })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	greeting := make([]byte, len("size.ActiveMQ"))
	_, err = io.ReadFull(conn, greeting)
	if must(t, err); !bytes.HasSuffix(greeting, []byte("ActiveMQ")) {
		t.Fatalf("the greeting is %q", greeting)
	}
	return conn
}

func TestCloseEndsConnectionsAndFreesTheJournal(t *testing.T) {
	options := testOptions(t)
	s, err := Start(t.Context(), options, slog.New(slog.DiscardHandler))
	must(t, err)
	conn := greeted(t, s.URLs()[0])
	inUse := filepath.Join(options.Store.Spool, "in-use")
	touch(t, inUse, "")
	second := options
	second.Store.Wipe = true
	if err := cycle(second); !errors.Is(err, journal.ErrLocked) || !exists(inUse) {
		t.Errorf("a second server on the journal: %v; the spool is kept: %v", err, exists(inUse))
	}
	must(t, s.Close())
	_, err = io.ReadAll(conn)
	must(t, err)
	if must(t, cycle(options)); exists(options.Store.Spool) {
		t.Error("the spool was not wiped")
	}
}

func TestAPortInUseLeavesNothingOpen(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	options := testOptions(t)
	options.Connectors[0].Listen.Address = taken.Addr().String()
	if err := cycle(options); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("got %v", err)
	}
	must(t, taken.Close())
	options.Connectors[0].Listen.Address = "127.0.0.1:0"
	must(t, cycle(options))
}

func TestItNeverStartsEmptyBesideActiveMQsData(t *testing.T) {
	for _, file := range []string{"kr-store/state", "0000000000000000.log"} {
		options := testOptions(t)
		touch(t, filepath.Join(options.Store.Foreign[0], file), "theirs")
		if err := cycle(options); err == nil || !strings.Contains(err.Error(), "move the folder away") || exists(options.Store.Journal) {
			t.Errorf("beside %s: %v; a journal was made: %v", file, err, exists(options.Store.Journal))
		}
	}
	options := testOptions(t)
	touch(t, filepath.Join(options.Store.Foreign[0], "lock"), "")
	must(t, cycle(options))
}

func TestWipeDeletesTheJournal(t *testing.T) {
	options := testOptions(t)
	must(t, cycle(options))
	old := filepath.Join(options.Store.Journal, "notes.txt")
	touch(t, old, "")
	if must(t, cycle(options)); !exists(old) {
		t.Fatal("the journal was wiped unasked")
	}
	options.Store.Wipe = true
	if must(t, cycle(options)); exists(old) {
		t.Error("the journal was kept")
	}
}

func TestTheMemoryStoreWritesNoFileAndIsBoundByTheMemoryLimit(t *testing.T) {
	options := testOptions(t)
	options.Store.Memory = true
	if must(t, cycle(options)); exists(options.Store.Journal) {
		t.Error("a journal was made")
	}
	if limits := (&Server{options: options}).settings(options).Limits; limits.StoreBytes != limits.MemoryBytes {
		t.Errorf("the limits are %+v", limits)
	}
}

func TestSegmentsAreAtMostAnEighthOfTheLimit(t *testing.T) {
	for _, c := range [][3]int64{
		{0, 0, journal.DefaultSegmentBytes}, {0, 8 << 20, 1 << 20}, {1 << 16, 8 << 20, 1 << 16},
		{0, 1, journal.MinSegmentBytes}, {1 << 40, 0, journal.MaxSegmentBytes},
	} {
		if got := segmentBytes(c[0], c[1]); got != c[2] {
			t.Errorf("wanting %d within %d gives %d, not %d", c[0], c[1], got, c[2])
		}
	}
}

func TestReloadsFollowSignalsAndFilesAndSurviveBadSettings(t *testing.T) {
	base, file := testOptions(t), filepath.Join(t.TempDir(), "settings")
	base.Files, base.CheckPeriod = []string{file}, time.Millisecond
	load := func() (Options, error) {
		options := base
		text, err := os.ReadFile(file)
		switch a, b := destination.Parse("A", destination.Queue), destination.Parse("B", destination.Queue); string(text) {
		case "unreadable":
			err = errors.New("a bad file")
		case "loop":
			options.Broker.Routes.Composites = []route.Composite{{Name: a, ForwardTo: []route.Forward{{To: b}}}, {Name: b, ForwardTo: []route.Forward{{To: a}}}}
		case "renamed":
			options.Broker.Name, options.Connectors = "other", nil
		}
		return options, err
	}
	touch(t, file, "")
	var log record
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	signals, ended := make(chan os.Signal), make(chan error, 1)
	go func() { ended <- Run(ctx, load, signals, log.logger()) }()
	url := log.await(t, "url=")

	signals <- syscall.SIGHUP
	log.await(t, "the configuration was reloaded")
	touch(t, file, "unreadable")
	log.await(t, `the old settings stay in force" error="a bad file`)
	touch(t, file, "loop")
	log.await(t, "composite destination")
	touch(t, file, "renamed")
	log.await(t, `needs a restart" setting=brokerName`)
	log.await(t, `needs a restart" setting=transportConnectors`)
	greeted(t, url)
	stop()
	must(t, <-ended)
}
