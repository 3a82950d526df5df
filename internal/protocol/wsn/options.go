package wsn

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Options are those of a connector.
type Options struct {
	MaxRequestBytes int64
	// Consumers are the addresses that may be pushed to, with all that lies below them.
	Consumers []Address
	// MaxResources bounds the subscriptions and pull points of all connectors together.
	MaxResources int
	// MaxLifetime, unless it is 0, is how far ahead a termination time may be.
	MaxLifetime time.Duration
	// MaxRedeliveries is how often a push is tried again before its message is dead-lettered; -1 is for ever.
	MaxRedeliveries int
	// Retain makes each notification its topic's retained message, for GetCurrentMessage.
	Retain bool
}

// DefaultOptions push to no address.
func DefaultOptions() Options {
	return Options{MaxRequestBytes: 4 << 20, MaxResources: 1000, MaxRedeliveries: 20, Retain: true}
}

// Address is where a consumer is, in a form that can be compared. It leaves out the query.
type Address struct{ scheme, host, port, path string }

// ParseAddress reads a URL that no server can take for another. Its errors do not quote it, as it may hold a secret.
func ParseAddress(text string) (Address, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return Address{}, errors.New("it is not a URL that starts with http:// or https:// and a host")
	}
	if u.User != nil || strings.Contains(text, "#") || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return Address{}, errors.New("it may have no user, fragment or space, and only ASCII")
	}
	// Servers differ in how they read escapes, backslashes and semicolons, and some drop the dots that end a segment.
	path := u.EscapedPath()
	if strings.ContainsAny(path, "%;") || strings.Contains(path+"/", "./") {
		return Address{}, errors.New(`its path may have no "%", "\" or ";", and no segment that ends in a dot`)
	}
	a := Address{u.Scheme, strings.ToLower(u.Hostname()), u.Port(), strings.TrimSuffix(path, "/") + "/"}
	if a.port == "" {
		a.port = map[string]string{"http": "80", "https": "443"}[a.scheme]
	}
	return a, nil
}

// admit returns an error unless the address may be pushed to.
func (o *Options) admit(consumer string) error {
	a, err := ParseAddress(consumer)
	if err != nil {
		return fmt.Errorf("the consumer's address is refused: %w", err)
	}
	if !slices.ContainsFunc(o.Consumers, func(allowed Address) bool {
		return a.scheme == allowed.scheme && a.host == allowed.host && a.port == allowed.port && strings.HasPrefix(a.path, allowed.path)
	}) {
		return errors.New("the consumer's address is neither a pull point of this user's nor among the connector's wsn.allowedConsumers")
	}
	return nil
}
