package chaos

import (
	"bytes"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/godwit-mq/godwit/internal/testkit"
	"github.com/godwit-mq/godwit/internal/testkit/netns"
	"github.com/godwit-mq/godwit/internal/testkit/syncs"
)

// binaryVariable names the program, for a test that is in its namespace.
const binaryVariable = "GODWIT_CHAOS_BINARY"

// isolate returns the program if this process is in a network namespace of the test's own. Otherwise it builds the program,
// runs the whole test in such a namespace, and returns nothing. Where it cannot make one, it skips the test, unless
// GODWIT_REQUIRE_NETNS is 1.
func isolate(t *testing.T, buildFlags ...string) (binary string) {
	if binary = os.Getenv(binaryVariable); binary != "" {
		must(t, netns.CheckNew())
		return binary
	}
	binary = filepath.Join(t.TempDir(), "godwit")
	inside := func(program string, arguments ...string) *exec.Cmd {
		c := command(t, program, arguments...)
		c.Env = append(os.Environ(), binaryVariable+"="+binary)
		netns.Isolate(c)
		return c
	}
	var output bytes.Buffer
	probe := inside("sh", "-c", `ip link add hub type bridge && nsenter --target $$ --net ip link add port type veth peer name cable &&
		mount -t tmpfs disk "$0"`, t.TempDir())
	probe.Stderr = &output
	err := syncs.Start(probe, func() syscall.Errno { return 0 })
	if err == nil {
		err = probe.Wait()
	}
	if err != nil && os.Getenv("GODWIT_REQUIRE_NETNS") != "1" {
		t.Skipf("cannot make hosts out of namespaces: %v %s", err, &output)
	}
	// The go command keeps a test's result until a folder that the test has read changes.
	must(t, filepath.WalkDir("../../internal", func(_ string, _ fs.DirEntry, err error) error { return err }))
	build := command(t, "go", slices.Concat([]string{"build", "-buildvcs=false", "-o", binary}, buildFlags, []string{"../../cmd/godwit"})...)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	finish(t, build)

	test := inside(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			test.Args = append(test.Args, "-"+f.Name+"="+f.Value.String())
		}
	})
	test.Stdout = t.Output()
	test.Stderr = test.Stdout
	must(t, test.Run())
	return ""
}

var must = testkit.NoError

// command returns one that ends with the test, even if the test's process is killed.
func command(t *testing.T, program string, arguments ...string) *exec.Cmd {
	c := exec.CommandContext(t.Context(), program, arguments...)
	c.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return c
}

func finish(t *testing.T, c *exec.Cmd) {
	t.Helper()
	if output, err := c.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", c.Args, err, output)
	}
}

// host is one of the test's. No partition keeps the clients, which are in the test's own namespace, from any host.
type host struct {
	t       *testing.T
	address string
	holder  int
}

func newHosts(t *testing.T, count int) (hosts []host) {
	// A child gets its Pdeathsig when the thread that started it ends, and syncs.Start ends whichever free thread it takes.
	runtime.LockOSThread()
	made, err := netns.NewHosts(t.Context(), count)
	must(t, err)
	for _, h := range made {
		hosts = append(hosts, host{t, h.Address, h.Holder})
	}
	return hosts
}

func (h host) command(arguments ...string) *exec.Cmd {
	line := netns.Host{Holder: h.holder}.Enter(arguments...)
	return command(h.t, line[0], line[1:]...)
}

func (h host) ip(commands ...string) {
	h.t.Helper()
	must(h.t, netns.Host{Holder: h.holder}.IP(h.t.Context(), commands...))
}

// dropTo loses all that this host sends to another, by sending it to a card that does not exist. Unlike a blackhole route,
// that gives the sender no error.
func (h host) dropTo(other host) {
	h.ip("neighbour replace " + other.address + " lladdr 02:00:00:00:00:00 dev cable nud permanent")
}

func (h host) dropNothing() { h.ip("neighbour flush dev cable nud permanent") }
