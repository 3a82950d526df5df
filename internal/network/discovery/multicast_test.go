package discovery

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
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
