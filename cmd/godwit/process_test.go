//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
)

const patience = time.Minute

// binary is the program, as it is released.
var binary string

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) (err error) {
	folder, err := os.MkdirTemp("", "godwit")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	binary = filepath.Join(folder, "godwit")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", binary, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the program: %w\n%s", err, output)
	}
	m.Run()
	return nil
}

// site is a configuration and its data, with the broker that is running on them.
type site struct {
	*testing.T
	ctx    context.Context
	folder string
	broker *exec.Cmd
	exited chan struct{}
	url    string
}

// newSite puts the elements in the configuration's broker.
func newSite(t *testing.T, segment, elements string) *site {
	return newSiteWithin(t, patience, segment, elements)
}

func newSiteWithin(t *testing.T, limit time.Duration, segment, elements string) *site {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	s := &site{T: t, ctx: ctx, folder: t.TempDir()}
	s.must(os.WriteFile(s.path("activemq.xml"), fmt.Appendf(nil, `<broker>%s
		<persistenceAdapter><kahaDB directory="${activemq.data}/kahadb" journalMaxFileLength="%s"/></persistenceAdapter>
		<transportConnectors><transportConnector uri="tcp://127.0.0.1:0"/></transportConnectors></broker>`, elements, segment), 0o600))
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatalf("%v\nThe broker's log:\n%s", err, s.log())
	}
}

func (s *site) path(name string) string { return filepath.Join(s.folder, name) }

func (s *site) log() string {
	text, err := os.ReadFile(s.path("log"))
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func (s *site) await(what string, holds func() bool) {
	s.Helper()
	for !holds() {
		if time.Sleep(time.Millisecond); s.ctx.Err() != nil {
			s.must(fmt.Errorf("this never happened: %s", what))
		}
	}
}

// local returns a command that works on the site's files, and remote one that talks to its broker.
func (s *site) local(arguments ...string) *exec.Cmd {
	return exec.CommandContext(s.ctx, binary, append(arguments, "--config", s.path("activemq.xml"), "--data", s.path("data"))...)
}

func (s *site) remote(arguments ...string) *exec.Cmd {
	return exec.CommandContext(s.ctx, binary, append(arguments, "--url", s.url)...)
}

// finish runs a command that must exit with the status, and returns what it printed.
func (s *site) finish(command *exec.Cmd, status int) string {
	s.Helper()
	output, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != status {
		s.Fatalf("%v was to exit with %d: %v\n%s", command.Args[1:], status, err, output)
	}
	return string(output)
}

// standBy starts a broker without waiting for it to listen.
func (s *site) standBy() {
	s.Helper()
	log, err := os.Create(s.path("log"))
	s.must(err)
	broker, exited := s.local("serve", "--log-json"), make(chan struct{})
	broker.Stderr = log
	s.must(errors.Join(broker.Start(), log.Close()))
	go func() {
		defer close(exited)
		_ = broker.Wait() // Its status is what counts.
	}()
	s.Cleanup(func() { <-exited }) // The context has killed it by then.
	s.broker, s.exited = broker, exited
}

func (s *site) start() {
	s.Helper()
	s.standBy()
	s.url = ""
	s.await("the broker listens", func() bool {
		select {
		case <-s.exited:
			s.must(errors.New("the broker did not start"))
		default:
		}
		for line := range strings.Lines(s.log()) {
			var record struct{ Msg, URL string }
			if json.Unmarshal([]byte(line), &record) == nil && record.Msg == "listening" {
				s.url = record.URL
			}
		}
		return s.url != ""
	})
}

// stop signals the broker, and returns its exit status.
func (s *site) stop(signal os.Signal) int {
	s.Helper()
	s.must(s.broker.Process.Signal(signal))
	<-s.exited
	return s.broker.ProcessState.ExitCode()
}

// connect uses the same id each time for the same role, as a failover client does. Its client id is what comes before
// any slash.
func (s *site) connect(role string) *client.Conn {
	s.Helper()
	clientID, _, _ := strings.Cut(role, "/")
	conn, err := client.Dial(s.ctx, client.Options{URL: s.url, ConnectionID: "ID:" + role, ClientID: clientID})
	s.must(err)
	s.Cleanup(conn.Abort)
	return conn
}

func named(name string) destination.Name { return destination.Parse(name, destination.Queue) }
