package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/network/discovery"
	"github.com/godwit-mq/godwit/internal/network/discovery/discoverytest"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestAConnectorIsPublishedAsItsPolicySays(t *testing.T) {
	for _, test := range []struct {
		scheme, address, listening string
		policy                     AddressPolicy
		want                       string
	}{
		{"nio", "0.0.0.0:0", "machine:7", AddressPolicy{}, "nio://machine:7"},
		{"auto+nio+ssl", "broker.example:7", "10.0.0.1:7", AddressPolicy{}, "ssl://broker.example:7"},
		{"stomp", "[::1]:7", "[::1]:7", AddressPolicy{}, "stomp://[::1]:7"},
		{"tcp", "localhost:7", "127.0.0.1:7", AddressPolicy{HostStrategy: "HOSTNAME", Query: "a=1,2"}, "tcp://localhost:7?a=1%2C2"},
		{"auto", "localhost:7", "127.0.0.1:7", AddressPolicy{
			HostStrategy: "IPADDRESS", Hosts: map[string]string{"127.0.0.1": "outside"}, Ports: map[string]string{"7": "8"},
		}, "tcp://outside:8"},
	} {
		c := DefaultConnector()
		c.Scheme, c.Secure, c.Listen.Address, c.Published = test.scheme, test.scheme == "auto+nio+ssl", test.address, test.policy
		if got, err := c.publishedURL(test.scheme + "://" + test.listening); got != test.want || err != nil {
			t.Errorf("got %s, and not %s: %v", got, test.want, err)
		}
	}
}

func TestPeersKnowABrokerByTheConnectorThatUpdatesItsClients(t *testing.T) {
	options := testOptions(t)
	options.Connectors = nil
	for _, scheme := range []string{"stomp", "tcp", "nio"} {
		c := DefaultConnector()
		c.Scheme, c.Listen.Address = scheme, "127.0.0.1:0"
		options.Connectors = append(options.Connectors, c)
	}
	for i := 1; i <= 2; i++ {
		options.Connectors[2].Cluster.Update = i == 2
		s, err := Start(t.Context(), options, new(record).logger())
		must(t, err)
		if got := s.broker.Load().URL(); got != s.URLs()[i] {
			t.Errorf("of %v it is known by %s", s.URLs(), got)
		}
		must(t, s.Close())
	}
}

func TestOnlyAMasterAnnouncesItsConnector(t *testing.T) {
	if !discoverytest.Isolated(t) {
		return
	}
	log, multicast := new(record).logger(), discovery.DefaultOptions()
	multicast.KeepAlive = 10 * time.Millisecond
	patient := discovery.DefaultOptions()
	patient.KeepAlive = time.Hour
	var heard atomic.Value
	var listening sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	defer listening.Wait()
	defer cancel()
	listening.Go(func() {
		_ = discovery.Agent{Options: patient, InUse: func(string) bool { return false }, Log: log}.
			Watch(ctx, func(url string, present bool) { heard.Store(fmt.Sprint(url, present)) })
	})

	options := testOptions(t)
	options.Connectors[0].Discovery = &multicast
	s, err := standBy(options, log)
	must(t, err)
	for range 2 {
		must(t, (<-s.acquire(ctx, 0))())
		url := s.URLs()[0]
		testkit.Await(t, "the port that the system chose is announced", func() bool { return heard.Load() == fmt.Sprint(url, true) })
		must(t, s.stepDown(func() {}))
		testkit.Await(t, "it is withdrawn", func() bool { return heard.Load() == fmt.Sprint(url, false) })
	}
	must(t, s.Close())
}

func TestBrokersOfAGroupBridgeToEachOtherAndNotToThemselves(t *testing.T) {
	if !discoverytest.Isolated(t) {
		return
	}
	multicast := discovery.DefaultOptions()
	multicast.KeepAlive = 50 * time.Millisecond
	authority := securitytest.NewIdentity(t, "authority", nil)
	start := func(name string, secure bool) *Server {
		options, bridges := testOptions(t), network.DefaultConnector()
		bridges.Discovery = discovery.Agent{Options: multicast}
		options.Broker.Name, options.Connectors[0].Discovery, options.Networks = name, &multicast, []network.Connector{bridges}
		options.Keys = &keystore.Keys{Identities: []tls.Certificate{*securitytest.NewIdentity(t, name, authority).TLS()}, Trusted: authority.Pool()}
		if secure {
			options.Connectors[0].Scheme, options.Connectors[0].Secure = "ssl", true
		}
		s, err := Start(t.Context(), options, slog.New(slog.NewTextHandler(t.Output(), nil)))
		must(t, err)
		return s
	}
	expect := func(s *Server, want ...string) {
		t.Helper()
		testkit.Await(t, fmt.Sprint("it dials only ", want), func() bool {
			var dialled []string
			for _, bridge := range s.Network().Status() {
				if bridge.Dialled {
					dialled = append(dialled, bridge.Peer.Name+" "+bridge.State.String())
				}
			}
			return slices.Equal(slices.Sorted(slices.Values(dialled)), want)
		})
	}
	a, b, c := start("a", false), start("b", true), start("c", true)
	expect(a, "b up", "c up")
	expect(c, "b up") // It has only TLS itself, and so dials nothing else.
	must(t, b.Close())
	expect(a, "c up")
	must(t, errors.Join(a.Close(), c.Close()))
}
