// Package netns makes hosts out of network namespaces, on Linux with iproute2 and nsenter. It needs no privilege, and
// changes nothing in the machine's own network: a program first starts itself again with Isolate, and makes the hosts there.
package netns

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// CheckNew fails unless this process is in a network namespace in which nothing is up, as after Isolate.
func CheckNew() error {
	interfaces, err := net.Interfaces()
	if slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 }) {
		return errors.New("this process is not in a new network namespace")
	}
	return err
}

// Host is a network namespace, with a cable to the bridge in this process's.
type Host struct {
	Address string
	// Holder is the id of a process in the namespace.
	Holder int
}

// Enter returns a command line that runs another on the host, under the same process id.
func (h Host) Enter(line ...string) []string {
	return append([]string{"nsenter", "--target", strconv.Itoa(h.Holder), "--net"}, line...)
}

// IP runs commands of ip(8) on the host.
func (h Host) IP(ctx context.Context, commands ...string) error {
	return runIP(ctx, h.Enter("ip"), commands...)
}

func runIP(ctx context.Context, line []string, commands ...string) error {
	c := exec.CommandContext(ctx, line[0], append(line[1:], "-batch", "-")...)
	c.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if output, err := c.CombinedOutput(); err != nil {
		return fmt.Errorf("ip %q: %w: %s", commands, err, output)
	}
	return nil
}

// NewHosts makes hosts from 192.0.2.1 upwards, which last until the context or this process ends. This process is 192.0.2.254.
// It can be called once, in a new namespace.
func NewHosts(ctx context.Context, count int) (hosts []Host, _ error) {
	if err := CheckNew(); err != nil {
		return nil, err
	}
	here := []string{"ip"}
	if err := runIP(ctx, here, "link set lo up", "link add hub type bridge", "address add 192.0.2.254/24 dev hub", "link set hub up"); err != nil {
		return nil, err
	}
	for i := range count {
		holder, err := hold(ctx)
		if err != nil {
			return nil, err
		}
		h := Host{fmt.Sprint("192.0.2.", i+1), holder}
		if err := runIP(ctx, here, fmt.Sprintf("link add port%d type veth peer name cable netns %d", i, holder), fmt.Sprintf("link set port%d master hub up", i)); err != nil {
			return nil, err
		}
		if err := h.IP(ctx, "address add "+h.Address+"/24 dev cable", "link set cable up", "link set lo up"); err != nil {
			return nil, err
		}
		hosts = append(hosts, h)
	}
	return hosts, nil
}

// hold starts a process that keeps a new namespace. It waits for input from this process, and so cannot outlive it.
func hold(ctx context.Context) (processID int, _ error) {
	holder := exec.CommandContext(ctx, "cat")
	if _, err := holder.StdinPipe(); err != nil {
		return 0, err
	}
	if err := startInNewNetwork(holder); err != nil {
		return 0, err
	}
	go func() { _ = holder.Wait() }() // It ends only by being killed.
	return holder.Process.Pid, nil
}
