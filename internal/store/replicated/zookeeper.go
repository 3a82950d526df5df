package replicated

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
)

// ZooKeeper is where nodes find each other. It has no say in who leads.
type ZooKeeper struct {
	Servers []string
	// Path gets an ephemeral child for each node, named for its address and the fingerprint of its certificate.
	Path string
	// Password, unless it is empty, keeps those who lack it out of Path.
	Password       string
	SessionTimeout time.Duration
	// Replicas is how many members the group is to have.
	Replicas int
}

// registry is the last list that ZooKeeper gave, which stays in force while that is out of reach.
type registry struct {
	ZooKeeper
	logger *slog.Logger
	list   atomic.Pointer[registered]
	// unresolved has the servers whose names have been reported.
	unresolved sync.Map
}

type registered struct{ addresses, fingerprints []string }

func (r *registry) addresses() []string {
	if list := r.list.Load(); list != nil {
		return list.addresses
	}
	return nil
}

func (r *registry) vouchesFor(fingerprint string) bool {
	list := r.list.Load()
	return list != nil && slices.Contains(list.fingerprints, fingerprint)
}

// Printf takes the library's log.
func (r *registry) Printf(format string, values ...any) {
	r.logger.Debug("ZooKeeper: " + fmt.Sprintf(format, values...))
}

func (r *registry) noteUnresolved(server string, err error) {
	if _, reported := r.unresolved.LoadOrStore(server, true); !reported && !errors.Is(err, context.Canceled) {
		r.logger.Warn("a ZooKeeper server is passed over while its name does not resolve", "server", server, "error", err)
	}
}

func (r *registry) run(ctx context.Context, address, fingerprint string) {
	for reported := ""; ctx.Err() == nil; pause(ctx, time.Second) {
		if err := r.session(ctx, url.QueryEscape(address)+","+fingerprint); ctx.Err() == nil && err.Error() != reported {
			reported = err.Error()
			r.logger.Warn("the replicas cannot be looked up in ZooKeeper", "servers", strings.Join(r.Servers, ","), "error", err)
		}
	}
}

// session keeps this node registered under a name, and the list fresh, until something fails.
func (r *registry) session(ctx context.Context, name string) error {
	servers := &ensemble{ctx: ctx, lookup: net.DefaultResolver.LookupHost, unresolved: r.noteUnresolved}
	conn, _, err := zk.Connect(r.Servers, r.SessionTimeout, zk.WithLogger(r), zk.WithHostProvider(servers))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Close)()
	rights := zk.WorldACL(zk.PermAll)
	if r.Password != "" {
		if err := conn.AddAuth("digest", []byte("godwit:"+r.Password)); err != nil {
			return err
		}
		rights = zk.AuthACL(zk.PermAll)
		// The path may be from a time without a password.
		if _, err := conn.SetACL(r.Path, rights, -1); err != nil && !errors.Is(err, zk.ErrNoNode) {
			return err
		}
	}
	for {
		children, _, changed, err := conn.ChildrenW(r.Path)
		switch {
		case errors.Is(err, zk.ErrNoNode):
			err = r.createPath(conn, rights)
		case err != nil:
		case !slices.Contains(children, name):
			_, err = conn.Create(r.Path+"/"+name, nil, zk.FlagEphemeral, rights)
		default:
			r.list.Store(parseRegistered(children))
			select {
			case <-changed:
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		if err != nil {
			return err
		}
	}
}

// createPath leaves the parents open, since other groups may share them.
func (r *registry) createPath(conn *zk.Conn, rights []zk.ACL) error {
	for end := 2; end <= len(r.Path); end++ {
		given := zk.WorldACL(zk.PermAll)
		if end == len(r.Path) {
			given = rights
		} else if r.Path[end] != '/' {
			continue
		}
		exists, _, err := conn.Exists(r.Path[:end])
		if err == nil && !exists {
			_, err = conn.Create(r.Path[:end], nil, zk.FlagPersistent, given)
		}
		if err != nil && !errors.Is(err, zk.ErrNodeExists) {
			return err
		}
	}
	return nil
}

func parseRegistered(children []string) *registered {
	list := new(registered)
	for _, child := range children {
		escaped, fingerprint, _ := strings.Cut(child, ",")
		text, err := url.QueryUnescape(escaped)
		if address, _, invalid := ParseAddress(text); err == nil && invalid == nil {
			list.addresses, list.fingerprints = append(list.addresses, address), append(list.fingerprints, fingerprint)
		}
	}
	slices.Sort(list.addresses)
	list.addresses = slices.Compact(list.addresses)
	return list
}
