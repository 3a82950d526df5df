package network_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/config"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/network/networktest"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/testkit"
)

const patience = time.Minute

var must = testkit.NoError

func named(text string) destination.Name { return destination.Parse(text, destination.Queue) }

// node is a broker. Bridges reach it through its door, which outlasts a restart.
type node struct {
	*server.Server
	t                 testing.TB
	name, folder      string
	elements, bridges string
	change            func(*server.Options)
	door              *networktest.Proxy
	address           string
}

// nodes returns brokers named a, b and so on, which have not been started.
func nodes(t testing.TB, count int) (all []*node) {
	for i := range count {
		door, err := networktest.NewProxy(0)
		must(t, err)
		n := &node{t: t, name: string(rune('a' + i)), folder: t.TempDir(), door: door, change: func(*server.Options) {}}
		t.Cleanup(func() {
			n.stop()
			must(t, door.Close())
		})
		all = append(all, n)
	}
	return all
}

func pair(t testing.TB) (a, b *node) {
	all := nodes(t, 2)
	return all[0], all[1]
}

const quickly = "?initialReconnectDelay=10&amp;maxReconnectDelay=50"

// dials adds a connector with some attributes and children.
func (n *node) dials(peer *node, attributes string, children ...string) {
	n.bridges += fmt.Sprintf(`<networkConnector uri="static:(%s)%s" %s>%s</networkConnector>`,
		peer.door.URL(), quickly, attributes, strings.Join(children, ""))
}

func (n *node) policy(entries string) {
	n.elements += "<destinationPolicy><policyMap><policyEntries>" + entries + "</policyEntries></policyMap></destinationPolicy>"
}

func (n *node) writeConfig() {
	must(n.t, os.WriteFile(filepath.Join(n.folder, "activemq.xml"), fmt.Appendf(nil, `<broker brokerName="%s">%s
		<networkConnectors>%s</networkConnectors>
		<transportConnectors><transportConnector uri="auto://127.0.0.1:0"/></transportConnectors></broker>`, n.name, n.elements, n.bridges), 0o600))
}

func load(folder string) (server.Options, error) {
	result := config.Load(config.Source{File: filepath.Join(folder, "activemq.xml"), Data: filepath.Join(folder, "data"), HTTP: "off"})
	result.Options.Store.NoSync, result.Options.Store.SegmentBytes = true, 1<<20
	return result.Options, result.Err()
}

func (n *node) options() server.Options {
	n.writeConfig()
	options, err := load(n.folder)
	must(n.t, err)
	n.change(&options)
	return options
}

func (n *node) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(n.t.Output(), nil)).With("node", n.name)
}

func start(all ...*node) {
	for _, n := range all {
		var err error
		n.Server, err = server.Start(n.t.Context(), n.options(), n.logger())
		must(n.t, err)
		n.listensAt(n.URLs()[0])
	}
}

func (n *node) listensAt(url string) {
	_, n.address, _ = strings.Cut(url, "://")
	n.reconnect()
}

// reconnect cuts the bridges that were dialled to the node, and lets them come again.
func (n *node) reconnect() { n.door.Switch(n.address) }

func (n *node) stop() {
	if n.door.Switch(""); n.Server != nil {
		must(n.t, n.Close())
		n.Server = nil
	}
}

func (n *node) restart() {
	n.stop()
	start(n)
}

// await waits until one of the node's bridges is as wanted.
func (n *node) await(what string, wanted func(network.Status) bool) {
	n.t.Helper()
	testkit.Await(n.t, n.name+": "+what, func() bool { return slices.ContainsFunc(n.Network().Status(), wanted) })
}

func (n *node) awaitError(text string) {
	n.t.Helper()
	n.await(text, func(s network.Status) bool { return strings.Contains(s.LastError, text) })
}

// demand sums up what the node's bridges forward of a destination.
func (n *node) demand(name string) (subscriptions int, sum network.Demand) {
	for _, status := range n.Network().Status() {
		for _, d := range status.Demand {
			if d.Destination == named(name) {
				subscriptions, sum.Consumers, sum.Unconfirmed = subscriptions+1, sum.Consumers+d.Consumers, sum.Unconfirmed+d.Unconfirmed
			}
		}
	}
	return subscriptions, sum
}

// awaitDemand waits until so many of the node's bridges forward a destination.
func (n *node) awaitDemand(name string, bridges int) {
	n.t.Helper()
	testkit.Await(n.t, fmt.Sprintf("%d bridges of %s forward %s", bridges, n.name, name), func() bool {
		found, _ := n.demand(name)
		return found == bridges
	})
}

// expectCause waits until the node's only bridge would not take a message for that cause.
func (n *node) expectCause(name string, m *message.Message, cause network.Cause) {
	n.t.Helper()
	testkit.Await(n.t, fmt.Sprintf("%s is held for cause %d", name, cause), func() bool {
		return slices.ContainsFunc(n.Network().Explain(named(name), m), func(h network.Hindrance) bool { return h.Cause == cause })
	})
}

// user is a client.
type user struct {
	*client.Conn
	t testing.TB
}

func (n *node) connect(options client.Options) user {
	n.t.Helper()
	options.URL = "tcp://" + n.address
	conn, err := client.Dial(n.t.Context(), options)
	must(n.t, err)
	n.t.Cleanup(conn.Abort)
	return user{conn, n.t}
}

func (n *node) user() user { return n.connect(client.Options{}) }

func numbered(to string, number int) message.Content {
	return message.Content{
		Header: message.Header{Destination: named(to), Persistent: true, Priority: message.DefaultPriority},
		Body:   message.Body{Kind: message.TextBody, Bytes: []byte(strconv.Itoa(number))},
	}
}

func transient(c *message.Content) { c.Persistent = false }

func padded(bytes int) func(*message.Content) {
	return func(c *message.Content) { c.Properties = c.Properties.With("padding", make([]byte, bytes)) }
}

// send sends the numbers from first up to end.
func (u user) send(to string, first, end int, changes ...func(*message.Content)) {
	u.t.Helper()
	var replies []client.Reply
	for number := first; number < end; number++ {
		content := numbered(to, number)
		for _, change := range changes {
			change(&content)
		}
		replies = append(replies, u.Pipeline(content))
	}
	for _, reply := range replies {
		must(u.t, reply.Wait())
	}
}

type receiver struct {
	*client.Consumer
	user user
}

func (u user) subscribe(from string, changes ...func(*info.Consumer)) receiver {
	u.t.Helper()
	described := info.Consumer{Destination: named(from), Prefetch: 500}
	for _, change := range changes {
		change(&described)
	}
	consumer, err := u.Subscribe(described)
	must(u.t, err)
	return receiver{consumer, u}
}

func durable(c *info.Consumer) { c.Subscription = "s" }

func (r receiver) close() { must(r.user.t, r.Close()) }

func (r receiver) next() (int, *message.Message) {
	t := r.user.t
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	d, err := r.Receive(ctx)
	must(t, err)
	must(t, r.user.Acknowledge(d))
	body, err := d.Message.Body()
	must(t, err)
	number, err := strconv.Atoi(string(body.Bytes))
	must(t, err)
	return number, d.Message
}

// expect receives just the numbers from first up to end, in order, and returns the last message.
func (r receiver) expect(first, end int) (m *message.Message) {
	r.user.t.Helper()
	for wanted, got := first, 0; wanted < end; wanted++ {
		if got, m = r.next(); got != wanted {
			r.user.t.Fatalf("%d came in place of %d", got, wanted)
		}
	}
	return m
}

// expectSet receives each of the numbers from first up to end once, in any order.
func (r receiver) expectSet(first, end int) {
	r.user.t.Helper()
	seen := map[int]bool{}
	for range end - first {
		number, _ := r.next()
		if seen[number] || number < first || number >= end {
			r.user.t.Fatalf("%d came again, or out of turn", number)
		}
		seen[number] = true
	}
}
