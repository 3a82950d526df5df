package network

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/network/discovery"
)

var (
	errEmptyList = errors.New("updateURIsURL lists no broker")
	errDowngrade = errors.New("a list that comes without TLS cannot take the bridge off TLS; use https://, or name a tcp:// address in the brackets")
)

// AddressList is the updateURIsURL of a failover: URI, which is read anew before each round of dialling.
type AddressList struct {
	// Source is a file's path, or an http:// or https:// URL.
	Source string
	// Options apply to each address. The list gives only its URL.
	Options Address
}

// Before returns the listed addresses, and then the fixed ones that are not among those. With an error, it returns
// all that it could read. A nil list has none.
func (l *AddressList) Before(ctx context.Context, fixed []Address) (all []Address, err error) {
	if l == nil {
		return fixed, nil
	}
	urls, err := discovery.ReadList(ctx, l.Source)
	// Anybody on the way can change such a list, and would get the bridge's password.
	onlyTLS := strings.HasPrefix(l.Source, "http://") && len(fixed) > 0 && !slices.ContainsFunc(fixed, func(a Address) bool { return !a.Secure })
	for i, url := range urls {
		parsed, problem := ParseAddress(url)
		if problem == nil && onlyTLS && !parsed.Secure {
			problem = errDowngrade
		}
		if problem != nil {
			err = fmt.Errorf("entry %d: %w", i+1, problem)
			continue
		}
		address := parsed.withOptionsOf(l.Options)
		// One that the configuration names too keeps the options that it has there.
		if i := slices.IndexFunc(fixed, address.isSamePort); i >= 0 {
			address = fixed[i]
		}
		all = append(all, address)
	}
	for _, address := range fixed {
		if !slices.ContainsFunc(all, address.isSamePort) {
			all = append(all, address)
		}
	}
	if err == nil && len(all) == 0 {
		return nil, errEmptyList
	}
	if err != nil {
		err = fmt.Errorf("updateURIsURL: %w", err)
	}
	return all, err
}

func (a Address) isSamePort(other Address) bool { return strings.EqualFold(a.String(), other.String()) }
