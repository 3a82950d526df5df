package chaos

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/godwit-mq/godwit/internal/testkit"
	"github.com/godwit-mq/godwit/internal/testkit/syncs"
)

// binaryVariable names the program, for a test that is in its namespace.
const binaryVariable = "GODWIT_CHAOS_BINARY"

// isolate returns the program if this process is in a network namespace of the test's own. Otherwise it builds the program,
// runs the whole test in such a namespace, and returns nothing. Where it cannot make one, it skips the test, unless
// GODWIT_REQUIRE_NETNS is 1.
func isolate(t *testing.T, buildFlags ...string) (binary string) {
	if binary = os.Getenv(binaryVariable); binary != "" {
		interfaces, err := net.Interfaces()
		if err != nil || slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 }) {
			t.Fatalf("%s is set, but the test is not in a new namespace: %v %v", binaryVariable, interfaces, err)
		}
		return binary
	}
	binary = filepath.Join(t.TempDir(), "godwit")
	inside := func(program string, arguments ...string) *exec.Cmd {
		c := command(t, program, arguments...)
		c.Env = append(os.Environ(), binaryVariable+"="+binary, "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
		c.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS
		c.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		c.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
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

// ip runs the lines, with a command that takes the arguments of ip.
func ip(t *testing.T, c *exec.Cmd, lines ...string) {
	t.Helper()
	c.Args, c.Stdin = append(c.Args, "-batch", "-"), strings.NewReader(strings.Join(lines, "\n")+"\n")
	finish(t, c)
}

// host is a network namespace, with a cable to the bridge in the test's. No partition keeps the clients, which are there,
// from any host.
type host struct {
	t       *testing.T
	address string
	// holder is the id of the process that keeps the namespace.
	holder string
}

func newHosts(t *testing.T, count int) (hosts []host) {
	// A child gets its Pdeathsig when the thread that started it ends, and syncs.Start ends whichever free thread it takes.
	runtime.LockOSThread()
	ip(t, command(t, "ip"), "link add hub type bridge", "address add 192.0.2.254/24 dev hub", "link set hub up")
	for i := range count {
		holder := command(t, "sleep", "infinity")
		holder.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET
		must(t, holder.Start())
		t.Cleanup(func() { _ = holder.Wait() }) // The context has killed it.
		h := host{t, fmt.Sprint("192.0.2.", i+1), strconv.Itoa(holder.Process.Pid)}
		ip(t, command(t, "ip"), fmt.Sprintf("link add port%d type veth peer name cable netns %s", i, h.holder), fmt.Sprintf("link set port%d master hub up", i))
		ip(t, h.command("ip"), "address add "+h.address+"/24 dev cable", "link set cable up", "link set lo up")
		hosts = append(hosts, h)
	}
	return hosts
}

func (h host) command(arguments ...string) *exec.Cmd {
	return command(h.t, "nsenter", append([]string{"--target", h.holder, "--net"}, arguments...)...)
}

// dropTo loses all that this host sends to another, by sending it to a card that does not exist. Unlike a blackhole route,
// that gives the sender no error.
func (h host) dropTo(other host) {
	ip(h.t, h.command("ip"), "neighbour replace "+other.address+" lladdr 02:00:00:00:00:00 dev cable nud permanent")
}

func (h host) dropNothing() { ip(h.t, h.command("ip"), "neighbour flush dev cable nud permanent") }
