package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/relay"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/store/replicated"
)

// Replicated is a Backend whose journal is one of several copies. Addresses are a host and a port.
type Replicated struct {
	// Bind is where the other replicas connect. Hostname, unless it is empty, is the host by which they know it.
	Bind, Hostname string
	// Peers bootstrap the group, unless they are found through ZooKeeper.
	Peers     []string
	ZooKeeper *replicated.ZooKeeper
	// PreviousSecret, unless it is empty, is accepted beside Secret.
	Secret, PreviousSecret string
	// Secure has the replicas check each other's certificates, under PeerPolicy.
	Secure bool
	// Elsewhere are the folders in which this broker may have kept a journal before it was replicated.
	Elsewhere []string
}

// PeerPolicy is what replicas ask of each other's TLS.
var PeerPolicy = keystore.Policy{NeedCertificate: true, Versions: []uint16{tls.VersionTLS13}}

// replica is a node that is opened when the store is first wanted, since that may take an import.
type replica struct {
	*Replicated
	server *Server
	node   atomic.Pointer[replicated.Node]
	// hub takes the clients of the followers. relayed is the latest route for which this one has opened its ports.
	hub     relay.Hub
	relayed atomic.Pointer[replicated.Route]
}

func (r *Replicated) open(s *Server) (store.Source, error) {
	return &replica{Replicated: r, server: s}, nil
}

func (r *replica) Acquire(ctx context.Context, stopped func(error)) (store.Store, error) {
	s := r.server
	// An import on demand makes the journal that is to seed the group.
	if s.demand != nil {
		return sole{s}.Acquire(ctx, stopped)
	}
	if r.node.Load() == nil {
		if err := r.prepare(ctx, s); err != nil {
			return nil, err
		}
		s.takeRelayedRequests(&r.hub)
		node, err := r.openNode(s, r.hub.Serve)
		if err != nil {
			return nil, err
		}
		r.node.Store(node)
	}
	// The relay holds this broker's ports, so it ends before the broker starts.
	node := r.node.Load()
	waiting, cancel := context.WithCancel(ctx)
	var relaying sync.WaitGroup
	relaying.Go(func() { r.relayClients(waiting, node) })
	defer relaying.Wait()
	defer cancel()
	return node.Acquire(ctx, stopped)
}

func (r *replica) Status() store.Status {
	node := r.node.Load()
	if node == nil {
		return store.Status{Waiting: "its journal to open", LagUnknown: true}
	}
	status := node.Status()
	// A balancer must not hear that it is ready before its ports are open.
	if route, _ := node.Route(); route != nil && route != r.relayed.Load() {
		status.Following = false
	}
	return status
}

// handOverPatience is how long a stopping leader keeps the lead for its broker's last writes.
const handOverPatience = 500 * time.Millisecond

// stopAndHandOver is stepDown, in which a leader passes the lead on before it waits for anyone. Only the broker's last
// writes come first, as they take a few round trips and cannot be made later: the sends under way, the acknowledgements,
// the delivery counts and the mirror's last point. A broker that takes longer is deposed, as if it had failed.
func (s *Server) stopAndHandOver() error {
	r, ok := s.source.(*replica)
	if !ok || r.node.Load() == nil {
		return s.stepDown(func() {})
	}
	node := r.node.Load()
	overdue, inTime := time.AfterFunc(handOverPatience, node.Resign), false
	err := s.stepDown(func() {
		inTime = overdue.Stop()
		node.Resign()
	})
	if !inTime && errors.Is(err, store.ErrDeposed) {
		s.log.Warn("the lead was handed over before the broker had stopped", "patience", handOverPatience)
		return nil
	}
	return err
}

func (r *replica) AddMember(ctx context.Context, address string) error {
	if node := r.node.Load(); node != nil {
		return node.AddMember(ctx, address)
	}
	return ErrStandby
}

func (r *replica) RemoveMember(ctx context.Context, address string) error {
	if node := r.node.Load(); node != nil {
		return node.RemoveMember(ctx, address)
	}
	return ErrStandby
}

func (r *replica) Close() error {
	if node := r.node.Load(); node != nil {
		return node.Close()
	}
	return nil
}

func (r *Replicated) openNode(s *Server, serveRelayed func(context.Context, net.Conn)) (_ *replicated.Node, err error) {
	options := replicated.Options{
		Journal: s.journalOptions(s.options.Store, nil), Peers: r.Peers, ZooKeeper: r.ZooKeeper, Version: Version(), ServeRelayed: serveRelayed,
	}
	if r.Secret != "" {
		if options.Key, err = replicated.KeyOf(r.Secret); err != nil {
			return nil, err
		}
	} else {
		s.log.Warn("the replicas share no secret, so whoever can register in ZooKeeper can become one", "setting", "securityToken")
	}
	if r.PreviousSecret != "" {
		if options.PreviousKey, err = replicated.KeyOf(r.PreviousSecret); err != nil {
			return nil, err
		}
	}
	if r.Secure {
		if err := PeerPolicy.Check(s.keys.Load()); err != nil {
			return nil, err
		}
		options.ServerTLS = PeerPolicy.Config(s.keys.Load)
		options.ClientTLS = func(host string) *tls.Config {
			return s.keys.Load().DialConfig(host, true)
		}
	}
	if options.Listener, err = net.Listen("tcp", r.Bind); err != nil {
		return nil, fmt.Errorf("listen for the other replicas: %w", err)
	}
	if options.Address, err = r.address(options.Listener.Addr()); err != nil {
		return nil, errors.Join(err, options.Listener.Close())
	}
	node, err := replicated.Open(options)
	if err != nil {
		return nil, err
	}
	s.log.Info("the replica is open", "directory", options.Journal.Directory, "address", options.Address)
	return node, nil
}

// prepare treats a folder that is not yet a replica's as any journal's is, so that no older messages are passed over.
func (r *Replicated) prepare(ctx context.Context, s *Server) error {
	own := s.options.Store.Journal
	if journal.IsReplica(own) {
		return nil
	}
	if entries, _ := os.ReadDir(own); len(entries) == 0 {
		for _, folder := range r.Elsewhere {
			if entries, _ := os.ReadDir(folder); len(entries) > 0 {
				return fmt.Errorf("%s holds a journal that the replicated store would pass over: "+
					"move it to %s to start the group with its messages, or move it away", folder, own)
			}
		}
	}
	plain, err := s.openJournal(ctx)
	if err != nil {
		return err
	}
	return plain.Close()
}

// address returns the one by which the others know this replica.
func (r *Replicated) address(bound net.Addr) (string, error) {
	host, _, _ := net.SplitHostPort(r.Bind)
	_, port, _ := net.SplitHostPort(bound.String())
	switch {
	case r.Hostname != "" || !net.ParseIP(host).IsUnspecified():
		return net.JoinHostPort(cmp.Or(r.Hostname, host), port), nil
	case r.ZooKeeper != nil:
		address, err := published(bound)
		if err == nil {
			address, _, err = replicated.ParseAddress(address)
		}
		return address, err
	}
	local := slices.DeleteFunc(slices.Clone(r.Peers), func(peer string) bool {
		host, given, _ := net.SplitHostPort(peer)
		return given != port || !isLocal(host)
	})
	if len(local) != 1 {
		return "", fmt.Errorf("%d of the peers are port %s of this machine; set hostname to the name that this broker has among them", len(local), port)
	}
	return local[0], nil
}

// isLocal reports whether a host is this machine.
func isLocal(host string) bool {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	return err == nil && listener.Close() == nil
}
