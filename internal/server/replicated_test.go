package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/testkit"
)

var _ store.Group = (*replica)(nil)

// unusedAddresses returns some that were free a moment ago, on a loopback host if the system has that one.
func unusedAddresses(t *testing.T, host string, count int) (addresses []string) {
	for range count {
		listener, err := net.Listen("tcp", host+":0")
		if err != nil {
			listener, err = net.Listen("tcp", "127.0.0.1:0")
		}
		must(t, err)
		defer func() { must(t, listener.Close()) }()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

func TestReplicasOverTLSAcceptOnlyCertificatesThatTheyTrust(t *testing.T) {
	authority := securitytest.NewIdentity(t, "authority", nil)
	peers := unusedAddresses(t, "127.0.0.1", 2)
	start := func(address string, issuer *securitytest.Identity) (_ store.Source, stop func()) {
		options := testOptions(t)
		options.Store.Backend = &Replicated{Bind: address, Peers: peers, Secret: "secret", Secure: true}
		options.Keys = &keystore.Keys{Identities: []tls.Certificate{*securitytest.NewIdentity(t, "replica", issuer).TLS()}, Trusted: authority.Pool()}
		s, err := newServer(options, new(record).logger())
		must(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		acquired := make(chan store.Store, 1)
		go func() {
			opened, _ := s.source.Acquire(ctx, func(error) {})
			acquired <- opened
		}()
		return s.source, func() {
			cancel()
			if opened := <-acquired; opened != nil {
				t.Log("Close:", opened.Close())
			}
			must(t, s.source.Close())
		}
	}
	first, stopFirst := start(peers[0], authority)
	defer stopFirst()
	stranger, stopStranger := start(peers[1], nil)
	testkit.Await(t, "each side refuses the other", func() bool {
		return strings.Contains(first.Status().Waiting, "unknown authority") && strings.Contains(stranger.Status().Waiting, "tls: ")
	})
	stopStranger()
	second, stopSecond := start(peers[1], authority)
	defer stopSecond()
	testkit.Await(t, "they have a leader", func() bool { return first.Status().Leader != "" && second.Status().Leader != "" })
}

func TestAReplicaNeverStartsEmptyBesideOlderMessages(t *testing.T) {
	options := testOptions(t)
	earlier := filepath.Join(t.TempDir(), "journal")
	options.Store.Backend = &Replicated{Bind: "127.0.0.1:1", Peers: []string{"127.0.0.1:1"}, Secret: "secret", Elsewhere: []string{earlier}}
	touch(t, filepath.Join(options.Store.Foreign[0], "0000000000000000.log"), "LevelDB's")
	if err := cycle(options); err == nil || !strings.Contains(err.Error(), options.Store.Foreign[0]) {
		t.Errorf("beside ActiveMQ's data, it started with %v", err)
	}
	touch(t, filepath.Join(earlier, "checkpoint"), "")
	if err := cycle(options); err == nil || !strings.Contains(err.Error(), earlier+" holds a journal") {
		t.Errorf("beside a journal, it started with %v", err)
	}
	if journal.IsReplica(options.Store.Journal) {
		t.Error("a replica was made")
	}
}

func TestARestoredJournalFoundsAGroupAndAReplicaRefusesARestore(t *testing.T) {
	original, log := beside(t, "6.3.3-multi-killed"), new(record).logger()
	copied, summary := backUp(t, original)

	options, peers := testOptions(t), unusedAddresses(t, "127.0.0.6", 1)
	options.Connectors, options.Store.Backend = original.Connectors, &Replicated{Bind: peers[0], Peers: peers, Secret: "secret"}
	restore := func() error { return Restore(t.Context(), options, bytes.NewReader(copied), summary, nil, log) }
	must(t, restore())
	t.Run("restored", func(t *testing.T) { moveTo(t, options).expect("xa.in", info.Consumer{}, "left") })
	if err := restore(); err == nil || !strings.Contains(err.Error(), "one copy of a replicated store") {
		t.Errorf("a restore into a replica ended with %v", err)
	}
}

func TestAReplicaThatListensEverywhereFindsItselfAmongItsPeers(t *testing.T) {
	r, bound := &Replicated{Bind: "0.0.0.0:7", Peers: []string{"127.0.0.1:6", "127.0.0.1:7"}}, &net.TCPAddr{Port: 7}
	if address, err := r.address(bound); err != nil || address != "127.0.0.1:7" {
		t.Errorf("it is %q: %v", address, err)
	}
	r.Peers = r.Peers[:1]
	if _, err := r.address(bound); err == nil || !strings.Contains(err.Error(), "set hostname") {
		t.Errorf("with no such peer, the error is %v", err)
	}
}

func TestAPlainBrokerNeverStartsEmptyBesideAReplicasMessages(t *testing.T) {
	options := testOptions(t)
	options.Store.Volume = t.TempDir()
	earlier := filepath.Join(options.Store.Volume, "godwit", "journal")
	touch(t, filepath.Join(earlier, "replica"), "")
	if err := cycle(options); err == nil || !strings.Contains(err.Error(), earlier+" holds the journal of a replicated store") {
		t.Errorf("it started with %v", err)
	}
}
