// Package discoverytest keeps the multicast of tests off every real network.
package discoverytest

import (
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const (
	// outerVariable names the network namespace of the test that has started this process.
	outerVariable = "GODWIT_OUTER_NETNS"
	namespaceLink = "/proc/self/ns/net"
	// prepare lets the loopback carry multicast, and then runs its arguments.
	prepare = `PATH=$PATH:/usr/sbin:/sbin; ip link set lo up multicast on && ip route add 224.0.0.0/4 dev lo && exec "$@"`
)

// Isolated reports whether this process is in a network namespace of the test's own, which has only a loopback.
// If it is not, Isolated has run the whole test in one, and the caller returns. Where unshare and ip cannot make one,
// it skips the test, unless GODWIT_REQUIRE_NETNS is 1.
func Isolated(t *testing.T) bool {
	t.Helper()
	here, _ := os.Readlink(namespaceLink) // A system without it has no unshare either.
	if outer := os.Getenv(outerVariable); outer != "" {
		if interfaces, err := net.Interfaces(); err != nil || here == "" || here == outer || anyRealIsUp(interfaces) {
			t.Fatalf("%s is set, but the test is not in a namespace of its own: %v %v", outerVariable, interfaces, err)
		}
		return true
	}
	run := func(arguments ...string) (string, error) {
		command := exec.CommandContext(t.Context(), "unshare", append([]string{"--map-root-user", "--net", "sh", "-c", prepare, "sh"}, arguments...)...)
		command.Env = append(os.Environ(), outerVariable+"="+here)
		output, err := command.CombinedOutput()
		return string(output), err
	}
	if output, err := run("true"); err != nil && os.Getenv("GODWIT_REQUIRE_NETNS") != "1" {
		t.Skipf("cannot make a network namespace: %v %s", err, output)
	}
	output, err := run(os.Args[0], "-test.v", "-test.timeout=5m", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
	if err != nil || !strings.Contains(output, "--- PASS: "+t.Name()) {
		t.Errorf("in its namespace: %v\n%s", err, output)
	}
	return false
}

// anyRealIsUp overlooks the unused tunnels that some kernels put into every namespace.
func anyRealIsUp(interfaces []net.Interface) bool {
	for _, one := range interfaces {
		if one.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp {
			return true
		}
	}
	return false
}
