package config

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"

	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/network/discovery"
	"github.com/godwit-mq/godwit/internal/server"
)

// Connectors reads URIs as those of transportConnector elements. Only the Connectors of its Options have a meaning.
func Connectors(uris []string) Result {
	l := newLoader()
	l.readURIs("transportConnector", l.connectorScope, uris...)
	return l.Result
}

func (l *loader) readURIs(element string, open func(*node) scope, uris ...string) {
	for i, uri := range uris {
		place := "connector " + strconv.Itoa(i+1)
		at := &node{name: element, file: place, members: []*node{{name: "uri", file: place, text: uri, literal: true}}}
		l.walk(at, open(at))
	}
	for _, check := range l.checks {
		check()
	}
}

// URIs implements server.URIReader. It expands no placeholder.
type URIs struct{}

// Connector implements server.URIReader.
func (URIs) Connector(uri string, running server.Options, log *slog.Logger) (server.Connector, error) {
	l := newLoader()
	l.Options.Keys, l.Options.Proxies, l.hasSSLContext = running.Keys, running.Proxies, true // So no store is read.
	l.readURIs("transportConnector", l.connectorScope, uri)
	if slices.ContainsFunc(l.Options.Connectors, func(c server.Connector) bool { return c.SSLContext != "" }) {
		return server.Connector{}, errors.New("only the configuration may name a connector's key store or trust store")
	}
	return soleConnector(l.Options.Connectors, &l.Result, log)
}

// NetworkConnector implements server.URIReader.
func (URIs) NetworkConnector(uri string, running server.Options, log *slog.Logger) (network.Connector, error) {
	l := newLoader()
	l.Options.Keys = running.Keys
	l.readURIs("networkConnector", l.networkScope, uri)
	for _, c := range l.Options.Networks {
		if agent, _ := c.Discovery.(discovery.Agent); c.Lists != nil || agent.Registry != "" || slices.ContainsFunc(slices.Concat(c.Peers...), isTunnelled) {
			return network.Connector{}, errors.New("only the configuration may name a file or an HTTP URL")
		}
	}
	return soleConnector(l.Options.Networks, &l.Result, log)
}

func soleConnector[T any](read []T, result *Result, log *slog.Logger) (none T, _ error) {
	switch refused := result.Refused; {
	case len(refused) > 0:
		return none, fmt.Errorf("%s: %s", refused[0].Setting, refused[0].Text)
	case len(read) == 0:
		return none, errors.New("the URI names no port")
	}
	for _, finding := range result.Ignored {
		log.Info("ignoring a setting", "setting", finding.Setting, "reason", finding.Text)
	}
	return read[0], nil
}
