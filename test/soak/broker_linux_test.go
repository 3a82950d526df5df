package soak

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/testkit/disks"
)

const (
	// patience is how long anything may take that has to happen.
	patience = 2 * time.Minute
	password = "open-sesame"
	// httpPort is the name of its address among those of the connectors.
	httpPort = ""
	data     = "disk/data"
)

// configuration takes the size of a segment, the connectors, three limits that each reload changes, and that of each history.
const configuration = `<broker>
	<persistenceAdapter><kahaDB directory="${activemq.data}/kahadb" journalMaxFileLength="%d"/></persistenceAdapter>
	<sslContext><sslContext keyStore="key.pem"/></sslContext>
	<transportConnectors>%s</transportConnectors>
	<systemUsage><systemUsage><memoryUsage><memoryUsage limit="%d mb"/></memoryUsage></systemUsage></systemUsage>
	<destinationPolicy><policyMap><policyEntries>
		<policyEntry queue="volatile" memoryLimit="%d mb"/>
		<policyEntry queue="rationed" storeQuota="%d kb"/>
		<policyEntry queue="capped" storeQuota="64 kb" sendFailIfNoSpace="true"/>
		<policyEntry queue="traced" historyPeriod="3600000" historyLimit="%d"/>
		<policyEntry topic="events" historyPeriod="5000" historyLimit="%[6]d"/>
		<policyEntry queue="perishable" expireMessagesPeriod="200"/>
		<policyEntry queue="fleeting" expireMessagesPeriod="200">
			<deadLetterStrategy><sharedDeadLetterStrategy processExpired="false"/></deadLetterStrategy>
		</policyEntry>
	</policyEntries></policyMap></destinationPolicy>
	<destinations>
		<queue physicalName="Consumer.A.VirtualTopic.orders"/>
		<queue physicalName="Consumer.B.VirtualTopic.orders"/>
	</destinations>
</broker>`

// sizes are those of the broker's storage. With a diskBytes of 0, it is on the machine's disk.
type sizes struct{ segmentBytes, historyBytes, diskBytes uint64 }

// broker is the process and its files. Only the test's goroutine starts, signals and queries it.
type broker struct {
	t *testing.T
	// ctx ends with the first failure, which is its cause.
	ctx    context.Context
	fail   context.CancelCauseFunc
	folder string
	sizes
	// disk is nil if the broker uses the machine's.
	disk *disks.Disk
	// authority issues the broker a new certificate at each reload, and the clients trust it.
	authority *securitytest.Identity
	trust     *tls.Config
	process   *exec.Cmd
	exited    chan struct{}
	reloads   int
	api       http.Client
	// log is read as it grows. unread is the start of a line, and warnings counts each kind.
	log      *os.File
	unread   []byte
	warnings map[string]int

	// up is locked while the broker is down, so that no client dials a port which it has given up.
	up        sync.RWMutex // guards the fields below
	life      int
	addresses map[string]string
}

// newBroker builds the program and starts it. A test that fails keeps the files, with a dump of the goroutines in the log.
func newBroker(t *testing.T, sizes sizes) *broker {
	folder, err := os.MkdirTemp("", "godwit-soak")
	b := &broker{t: t, folder: folder, sizes: sizes, warnings: map[string]int{}}
	b.ctx, b.fail = context.WithCancelCause(t.Context())
	b.api = http.Client{Transport: new(http.Transport), Timeout: patience}
	b.must(err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the broker's log and data are in %s", folder)
		} else if err := errors.Join(b.log.Close(), os.RemoveAll(folder)); err != nil {
			t.Error(err)
		}
	})
	b.must(os.Mkdir(b.path("disk"), 0o700))
	if sizes.diskBytes > 0 {
		b.disk = disks.Mount(t, b.path("disk"), sizes.diskBytes)
	}
	t.Cleanup(func() {
		if b.process != nil {
			_ = b.process.Process.Signal(syscall.SIGQUIT) // It may have ended.
			<-b.exited
		}
	})
	b.authority = securitytest.NewIdentity(t, "authority", nil, outlastTheRun)
	b.trust = &tls.Config{RootCAs: b.authority.Pool(), ServerName: "127.0.0.1"}
	// The go command keeps a test's result until a folder that the test has read changes.
	b.must(filepath.WalkDir("../../internal", func(_ string, _ fs.DirEntry, err error) error { return err }))
	build := exec.CommandContext(b.ctx, "go", "build", "-buildvcs=false", "-o", b.path("godwit"), "../../cmd/godwit")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), t.Output()
	b.must(build.Run())
	b.log, err = os.Create(b.path("log"))
	b.must(err)
	b.configure()
	b.start()
	return b
}

func outlastTheRun(c *x509.Certificate) { c.NotAfter = c.NotAfter.Add(*length) }

// must ends the test if there is an error, or a client has failed.
func (b *broker) must(err error) {
	b.t.Helper()
	if err != nil {
		b.fail(err)
	}
	if err = context.Cause(b.ctx); err != nil {
		b.t.Fatalf("in life %d: %v", b.life, err)
	}
}

// remark logs a long wait, which a busy machine may explain.
func (b *broker) remark(what string, began time.Time) {
	b.t.Helper()
	if waited := time.Since(began); waited > patience/12 {
		b.t.Logf("%s took %v", what, waited.Round(time.Second))
	}
}

// await tries a check until it passes.
func (b *broker) await(check func() error) {
	b.t.Helper()
	defer b.remark("a wait for the broker", time.Now())
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil || time.Now().After(deadline) || b.ctx.Err() != nil {
			b.must(err)
			return
		}
		select {
		case <-b.exited:
			b.must(fmt.Errorf("the broker has ended by itself: %v", b.process.ProcessState))
		case <-time.After(pause):
		}
	}
}

func (b *broker) path(name string) string { return filepath.Join(b.folder, name) }

func (b *broker) configure() {
	var connectors strings.Builder
	for _, p := range protocols {
		if p.scheme != "" {
			// A subscriber may be back before the broker has seen it die.
			fmt.Fprintf(&connectors, `<transportConnector name=%q uri="%s://127.0.0.1:0?allowLinkStealing=true"/>`, p.name, p.scheme)
		}
	}
	odd := b.reloads % 2
	text := fmt.Appendf(nil, configuration, b.segmentBytes, &connectors, 64+32*odd, 2+6*odd, 64+64*odd, b.historyBytes)
	b.must(os.WriteFile(b.path("activemq.xml"), text, 0o600))
	b.must(os.WriteFile(b.path("key.pem"), []byte(securitytest.NewIdentity(b.t, "broker", b.authority, outlastTheRun).PEM()), 0o600))
}

func (b *broker) start() {
	log, err := os.OpenFile(b.path("log"), os.O_APPEND|os.O_WRONLY, 0)
	b.must(err)
	process, exited := exec.Command(b.path("godwit"), "serve", "--config", b.path("activemq.xml"), "--data", b.path(data),
		"--http", "127.0.0.1:0", "--log-json"), make(chan struct{})
	process.Env, process.Stderr = append(os.Environ(), "GODWIT_ADMIN_PASSWORD="+password), log
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	b.must(errors.Join(b.disk.Start(process), log.Close()))
	go func() {
		defer close(exited)
		_ = process.Wait() // Its status is what counts.
	}()
	b.process, b.exited, b.life, b.addresses = process, exited, b.life+1, map[string]string{}
	b.awaitLog("the broker has started")
}

// stop checks that the broker ends as the signal should make it.
func (b *broker) stop(signal syscall.Signal) {
	b.must(b.process.Process.Signal(signal))
	select {
	case <-b.exited:
	case <-time.After(patience):
		b.must(errors.New("the broker does not stop"))
	}
	if state := b.process.ProcessState; !state.Success() && state.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		b.must(fmt.Errorf("the broker has ended with %v", state))
	}
	b.readLog()
}

func (b *broker) restart(signal syscall.Signal) {
	b.up.Lock()
	defer b.up.Unlock()
	b.stop(signal)
	b.start()
}

// isIn waits until the broker is up, and reports whether it is still in that life.
func (b *broker) isIn(life int) bool {
	b.up.RLock()
	defer b.up.RUnlock()
	return b.life == life
}

func (b *broker) reload() {
	b.reloads++
	b.configure()
	b.must(b.process.Process.Signal(syscall.SIGHUP))
	b.awaitLog("the configuration was reloaded")
}

func (b *broker) awaitLog(message string) {
	b.await(func() error {
		if !b.readLog()[message] {
			return fmt.Errorf("the broker has not logged %q", message)
		}
		return nil
	})
}

// readLog returns the messages that are new, and takes note of addresses and warnings. An error fails the test.
func (b *broker) readLog() map[string]bool {
	text, err := io.ReadAll(b.log)
	b.must(err)
	text = append(b.unread, text...)
	end, messages := bytes.LastIndexByte(text, '\n')+1, map[string]bool{}
	b.unread = text[end:]
	for line := range bytes.Lines(text[:end]) {
		var record struct{ Level, Msg, Connector, URL string }
		_ = json.Unmarshal(line, &record) // A kill may have cut it short.
		switch messages[record.Msg] = true; {
		case record.Level == "ERROR":
			b.must(fmt.Errorf("the broker has logged %s", line))
		case record.Level == "WARN":
			b.warnings[record.Msg]++
		case record.URL != "":
			address, err := url.Parse(record.URL)
			b.must(err)
			b.addresses[record.Connector] = address.Host
		}
	}
	return messages
}

// get returns a page of the HTTP port.
func (b *broker) get(path string) []byte { return b.read(b.api.Get(b.url(path))) }

func (b *broker) url(path string) string {
	return "http://admin:" + password + "@" + b.addresses[httpPort] + path
}

// read returns the body of a response, which must be a success.
func (b *broker) read(response *http.Response, err error) []byte {
	b.must(err)
	body, err := io.ReadAll(response.Body)
	if b.must(errors.Join(err, response.Body.Close())); response.StatusCode != http.StatusOK {
		b.must(fmt.Errorf("%s got %s: %s", response.Request.URL.Path, response.Status, body))
	}
	return body
}

func post[T any](b *broker, path, request string) (answer T) {
	b.must(json.Unmarshal(b.read(b.api.Post(b.url("/api/v1"+path), "application/json", strings.NewReader(request))), &answer))
	return answer
}

func query[T any](b *broker, path string) (answer T) {
	b.must(json.Unmarshal(b.get("/api/v1"+path), &answer))
	return answer
}
