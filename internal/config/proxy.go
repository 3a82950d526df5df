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
		text("bind", &bind, "A `tcp://` or `ssl://` URI, as for a `transportConnector`.").
			then(func(at *node) error { return l.readURI(at, bind, c) }),
		text("remote", &remote, "The other broker's URL, or `failover:(URL,URL)` for the first that answers.").then(func(at *node) (err error) {
			var list *network.AddressList
			if proxy.Remote, list, err = l.readPeer(at, strings.TrimSpace(remote), ""); list != nil {
				return errors.New("a proxy reads no updateURIsURL; write the addresses within the brackets")
			}
			return err
		}),
		flag("proxyToLocalBroker", &proxy.Local, "With `failover:`, this broker serves a client if no other answers."),
		ignored("localUri", "ActiveMQ too puts the broker's own in its place"),
	}, finish: func() error {
		switch err := cmp.Or(required("bind", bind), required("remote", remote)); {
		case err != nil || c.Listen.Address == "":
			return err
		case !c.SpeaksOpenWire():
			return errors.New("only OpenWire is passed on; bind it to tcp:// or ssl://, or use a TCP proxy")
		case slices.ContainsFunc(proxy.Remote, func(a network.Address) bool { return net.JoinHostPort(a.Host, a.Port) == c.Listen.Address }):
			return errors.New("it leads to itself; give remote another broker's address")
		}
		if strings.Contains(bind+remote, "wireFormat.") {
			l.ignore(at, "its wireFormat options do nothing, as each client agrees on those with the other broker")
		}
		if !strings.HasPrefix(strings.ToLower(strings.TrimSpace(remote)), "failover:") {
			proxy.Local = false
		}
		c.Proxy = proxy
		if slices.ContainsFunc(proxy.Remote, isSecure) {
			l.dialWithDefinedStores(at)
		}
		l.later(at, func() error {
			proxy.ShowsKey = !l.hasSSLContext // ActiveMQ's proxy shows only the key that Java's properties name.
			return l.addConnector(c)          // It comes after the broker's own ports.
		})
		return nil
	}}
}
