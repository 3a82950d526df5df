package config

import (
	"cmp"
	"errors"
	"net"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/server"
)

func (l *loader) proxyScope(at *node) scope {
	c, proxy := newConnector(), &server.Proxy{Local: true}
	var bind, remote string
	return scope{rules: []rule{
		text("name", &c.Name, "Names it in the log."),
		text("bind", &bind, "A URI for OpenWire, the HTTP tunnel or STOMP, as for a `transportConnector`.").
			then(func(at *node) error { return l.readURI(at, bind, c) }),
		text("remote", &remote, "The other broker's URL, or `failover:(URL,URL)` for the first that answers.").then(func(at *node) (err error) {
			proxy.Remote, proxy.List, err = l.readPeer(at, strings.TrimSpace(remote), "")
			return err
		}),
		flag("proxyToLocalBroker", &proxy.Local, "With `failover:`, this broker serves a client if no other answers."),
		ignored("localUri", "ActiveMQ too puts the broker's own in its place"),
	}, finish: func() error {
		switch err := cmp.Or(required("bind", bind), required("remote", remote)); {
		case err != nil || c.Listen.Address == "":
			return err
		case c.Family() == "stomp":
			if proxy.List != nil || slices.ContainsFunc(proxy.Remote, func(a network.Address) bool { return !a.Detects }) {
				return errors.New("STOMP is passed on as it is, and not as OpenWire; open an auto:// port at the other broker, and name that in remote")
			} else if strings.Contains(bind, "?") {
				l.ignore(at, "any options of STOMP do nothing, as each client agrees on those with the other broker")
			}
		case !c.SpeaksOpenWire() && c.Scheme != "http" && c.Scheme != "https":
			return errors.New("only OpenWire and STOMP are passed on, and ActiveMQ's proxy too fails with AMQP, MQTT and UDP; use a TCP proxy")
		}
		if slices.ContainsFunc(proxy.Remote, func(a network.Address) bool { return net.JoinHostPort(a.Host, a.Port) == c.Listen.Address }) {
			return errors.New("it leads to itself; give remote another broker's address")
		}
		if strings.Contains(bind+remote, "wireFormat.") {
			l.ignore(at, "its wireFormat options do nothing, as each client agrees on those with the other broker")
		}
		if !strings.HasPrefix(strings.ToLower(strings.TrimSpace(remote)), "failover:") {
			proxy.Local = false
		}
		c.Proxy = proxy
		if proxy.List != nil || slices.ContainsFunc(proxy.Remote, isSecure) {
			l.dialWithDefinedStores(at)
		}
		l.later(at, func() error {
			proxy.ShowsKey = !l.hasSSLContext // ActiveMQ's proxy shows only the key that Java's properties name.
			return l.addConnector(c)          // It comes after the broker's own ports.
		})
		return nil
	}}
}
