package directory

import (
	"context"
	"net"
	"strings"
	"time"
)

// SearchScopes are Java's names for the scopes of a search, in the order of LDAP's numbers.
var SearchScopes = []string{"OBJECT_SCOPE", "ONELEVEL_SCOPE", "SUBTREE_SCOPE"}

// Brokers are the entries that are both an ipHost and an ipService of RFC 2307.
type Brokers struct {
	Server
	Base string
	// Scope is an index of SearchScopes. Filter, unless it is empty, narrows the search.
	Scope  int
	Filter string
}

// Lookup returns the URL of each.
func (b Brokers) Lookup(ctx context.Context) (urls []string, err error) {
	const (
		host, port, protocol = "ipHostNumber", "ipServicePort", "ipServiceProtocol"
		timeout              = 30 * time.Second
	)
	filter := "(objectClass=ipHost)(objectClass=ipService)"
	if strings.TrimSpace(b.Filter) != "" {
		filter += fill(b.Filter)
	}
	err = b.with(ctx, timeout, func(c session) error {
		entries, err := c.search(c.absolute(b.Base), b.Scope, "(&"+filter+")", host, port, protocol)
		for _, entry := range entries {
			value := entry.GetEqualFoldAttributeValue
			urls = append(urls, value(protocol)+"://"+net.JoinHostPort(strings.Trim(value(host), "[]"), value(port)))
		}
		return err
	})
	return urls, err
}
