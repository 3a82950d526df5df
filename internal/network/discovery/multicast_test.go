package discovery

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/network/discovery/discoverytest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// background runs work until the returned function is called, or the test ends.
func background(t *testing.T, work func(context.Context, *slog.Logger)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { work(ctx, slog.New(slog.NewTextHandler(t.Output(), nil))) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func TestAListenerHearsOnlyItsOwnGroupsMulticast(t *testing.T) {
	if !discoverytest.Isolated(t) {
		return
	}
	announce := func(url string, change func(*Options)) (stop func()) {
		options := DefaultOptions()
		options.KeepAlive = 10 * time.Millisecond
		change(&options)
		return background(t, func(ctx context.Context, log *slog.Logger) { Announce(ctx, options, url, log) })
	}
	var latest atomic.Value
	listening := DefaultOptions()
	listening.KeepAlive, listening.JoinInterface = time.Hour, "lo" // So only "dead" can end a peer.
	background(t, func(ctx context.Context, log *slog.Logger) {
		known := map[string]bool{}
		_ = Agent{Options: listening, InUse: func(string) bool { return false }, Log: log}.Watch(ctx, func(url string, present bool) {
			if known[url] = true; !present {
				delete(known, url)
			}
			if latest.Store(fmt.Sprint(slices.Sorted(maps.Keys(known)))); strings.Contains(url, "stranger") {
				t.Errorf("it heard %s", url)
			}
		})
	})
	expect := func(want string) {
		t.Helper()
		testkit.Await(t, "it knows "+want, func() bool { return latest.Load() == want })
	}
	announce("tcp://stranger:1", func(o *Options) { o.Group = "other" })
	announce("tcp://stranger:2", func(o *Options) { o.Interface = "absent" })
	stopFirst := announce("tcp://a:1", func(*Options) {})
	expect("[tcp://a:1]")

	direct, err := net.Dial("udp4", "127.0.0.1:6155")
	if err == nil {
		defer func() { _ = direct.Close() }()
		_, err = direct.Write([]byte(alivePrefix + "tcp://stranger:3"))
	}
	if err != nil {
		t.Fatal(err)
	}
	announce("ssl://b:1", func(o *Options) { o.Interface, o.TimeToLive = "127.0.0.1", 0 })
	expect("[ssl://b:1 tcp://a:1]")
	stopFirst()
	expect("[ssl://b:1]")
}

func TestAnnouncementsTravelByIPv6(t *testing.T) {
	if !discoverytest.Isolated(t) {
		return
	}
	// Linux does not send IPv6 multicast over the loopback, so the namespace gets a cable with both ends in it.
	const cable = `PATH=$PATH:/usr/sbin:/sbin; ip link add one type veth peer name two && ip link set one up && ip link set two up &&
		ip address add fd00::1/64 dev one nodad`
	if output, err := exec.CommandContext(t.Context(), "sh", "-c", cable).CombinedOutput(); err != nil {
		t.Skipf("cannot make an interface for IPv6: %v %s", err, output)
	}
	options := DefaultOptions()
	options.Address, options.Interface, options.KeepAlive = netip.MustParseAddrPort("[ff15::1]:6155"), "one", 10*time.Millisecond
	background(t, func(ctx context.Context, log *slog.Logger) { Announce(ctx, options, "tcp://[fd00::1]:1", log) })
	var heard atomic.Value
	background(t, func(ctx context.Context, log *slog.Logger) {
		_ = Agent{Options: options, InUse: func(string) bool { return true }, Log: log}.Watch(ctx, func(url string, _ bool) { heard.Store(url) })
	})
	testkit.Await(t, "it is heard", func() bool { return heard.Load() == "tcp://[fd00::1]:1" })
}
