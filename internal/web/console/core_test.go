package console_test

import (
	"context"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security/login"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/memory"
	"github.com/godwit-mq/godwit/internal/web"
	"github.com/godwit-mq/godwit/internal/web/access"
)

// These tests use the core without a server, for states that a STOMP client cannot bring about.

func newCore(t *testing.T) *core.Core {
	running, err := core.New(broker.Options{
		Settings: policy.DefaultSettings(), Store: memory.New(memory.Options{}), Formats: []message.Format{wire.Format}, Logger: errorLog(t),
	})
	must(t, err)
	t.Cleanup(func() { must(t, running.Close()) })
	return running
}

// serve returns the administrator of a core, or of a standby if that is nil.
func serve(t *testing.T, running *core.Core, source store.Source) browser {
	a := admin.New(admin.Options{Broker: func() *core.Core { return running }, Source: source})
	t.Cleanup(a.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	own := []access.Login{{Name: "admin", Password: password, Role: admin.Administrator}, {Name: "viewer", Password: password, Role: admin.Viewer}}
	logins := access.NewLogins(access.Policy{Own: own}, login.NewChecker(nil), nil)
	site := web.Open(listener, web.Parts{Admin: a, Logins: logins, Log: errorLog(t)})
	t.Cleanup(func() { must(t, site.Close()) })
	return browser{tb: t, site: "http://" + listener.Addr().String(), user: "admin"}
}

// group is the replicas of a store, whose leader is the first.
type group struct {
	store.Source
	mu      sync.Mutex
	members []store.Member
}

func (g *group) Status() store.Status {
	g.mu.Lock()
	defer g.mu.Unlock()
	return store.Status{Leader: g.members[0].Address, Waiting: "the leader to stop", Lag: 1234, Members: slices.Clone(g.members)}
}

func (g *group) AddMember(_ context.Context, address string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.members = append(g.members, store.Member{Address: address, Lag: 7})
	return nil
}

func (g *group) RemoveMember(_ context.Context, address string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.members = slices.DeleteFunc(g.members, func(m store.Member) bool { return m.Address == address })
	return nil
}

func TestAStandbyShowsItsRoleAndLag(t *testing.T) {
	b := serve(t, nil, &group{members: []store.Member{{Address: "tcp://a:1"}, {Address: "tcp://b:1", Self: true}}})
	crawl(b, func(p page) { p.is(http.StatusOK).shows("Standing by", "1,234 log records", "tcp://b:1 this broker") })
	b.open("destinations").is(http.StatusServiceUnavailable).shows("known as tcp://a:1")
	b.open("").shows("It is waiting for the leader to stop.")
}

func TestChangesTheReplicas(t *testing.T) {
	b := serve(t, newCore(t), &group{members: []store.Member{{Address: "tcp://a:1", Self: true, Voting: true}}})
	b.open("").follow("Add a replica").press("Add", "id", "tcp://b:1").shows("tcp://b:1 unreachable not voting unknown 7", "The replica tcp://b:1 is unreachable").
		follow("Remove").shows("tcp://a:1", "This is the master").press("Remove").shows("Leadertcp://b:1")
	if b.user = "viewer"; strings.Contains(b.open("").source, "confirm") {
		t.Error("a viewer is offered to change the replicas")
	}
}

// quiet is a client that the broker has no cause to tell anything.
type quiet struct{ broker.Peer }

func (quiet) Done() <-chan struct{} { return nil }

func prepare(t *testing.T, running *core.Core, branch string, body []byte) {
	id := info.Transaction{XA: true, Global: "g", Branch: branch}
	m, err := wire.Format.Compose(message.Content{Body: message.Body{Kind: message.BytesBody, Bytes: body}, Header: message.Header{
		ID: message.ID{Producer: message.ClientID{Connection: "ID:" + branch}}, Destination: destination.Parse("xa", destination.Queue), Persistent: true,
	}})
	must(t, err)
	answers := make(chan error, 2)
	answer := func(_ *queue.Turn, err error) { answers <- err }
	queue.InTurn(func(turn *queue.Turn) {
		c, err := running.Connect(turn, broker.Login{Connection: info.Connection{ID: branch, ClientID: branch}}, quiet{})
		must(t, err)
		defer c.Close(turn, queue.Delivered{})
		must(t, c.Begin(turn, id))
		c.Send(turn, m, broker.SendOptions{Transaction: id}, answer)
		c.Prepare(turn, id, func(turn *queue.Turn, _ bool, err error) { answer(turn, err) })
		turn.Finish()
		must(t, <-answers)
		must(t, <-answers)
	})
}

func TestResolvesPreparedTransactionsAndDumpsBytes(t *testing.T) {
	running := newCore(t)
	prepare(t, running, "a", []byte{0xff, 0, 'a'})
	prepare(t, running, "b", nil)
	b := serve(t, running, nil)
	b.open("transactions").shows("1 to 2 of 2").follow("Commit").shows("0:67:61", "Sends1 message", "queue://xa").press("Commit").
		follow("Roll back").press("Roll").shows("No transaction is in doubt")
	file := b.open("messages?name=xa").lists("bytes, 3 B").follow("ID:a").shows("00000000 ff 00 61 |..a|").follow("Download")
	if file.source != "\xff\x00a" {
		t.Errorf("downloaded %q", file.source)
	}
}
