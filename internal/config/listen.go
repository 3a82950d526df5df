package config

import "strconv"

// Connectors reads URIs as those of transportConnector elements. Only the Connectors of its Options have a meaning.
func Connectors(uris []string) Result {
	l := newLoader()
	for i, uri := range uris {
		place := "connector " + strconv.Itoa(i+1)
		at := &node{name: "transportConnector", file: place, members: []*node{{name: "uri", file: place, text: uri, literal: true}}}
		l.walk(at, l.connectorScope(at))
	}
	for _, check := range l.checks {
		check()
	}
	return l.Result
}
