package jaas

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/security"
)

// principals returns the users of a users file in order, with the groups that a groups file puts them in.
func principals(users, groups map[string]string) []security.Principal {
	groupsOf := map[string][]string{}
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		for member := range strings.SplitSeq(groups[group], ",") {
			member = strings.TrimSpace(member)
			groupsOf[member] = append(groupsOf[member], group)
		}
	}
	var all []security.Principal
	for _, name := range slices.Sorted(maps.Keys(users)) {
		all = append(all, security.Principal{Name: name, Groups: groupsOf[name]})
	}
	return all
}

// Passwords returns the module for a file of name=password and a file of group=name,name.
func Passwords(users, groups map[string]string) (security.Authenticator, error) {
	var logins []security.User
	for _, principal := range principals(users, groups) {
		// Any stray line of a properties file, such as a title, reads as a name without a value.
		if users[principal.Name] == "" {
			continue
		}
		password, err := security.ParsePassword(users[principal.Name])
		if err != nil {
			return nil, fmt.Errorf("the user %s: %w", principal.Name, err)
		}
		logins = append(logins, security.User{Principal: principal, Password: password})
	}
	return security.NewUsers(logins, nil), nil
}

// revisions numbers the readings of all modules.
var revisions atomic.Int64

// Reloading is a module that is made again by the first use after one of its files has changed.
type Reloading struct {
	// Files are those that Load reads.
	Files []string
	Load  func() (security.Authenticator, error)
	// Module is in force until Load succeeds.
	Module security.Authenticator

	mu       sync.Mutex // guards Module and what follows
	stamps   []stamp
	problem  error
	revision int64
}

type stamp struct{ modified, size int64 }

// Authenticate implements security.Authenticator. A refusal also says why the files could not be read, if that is so.
func (r *Reloading) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	module, problem := r.current()
	principal, err := module.Authenticate(credentials)
	if err != nil {
		return nil, errors.Join(err, problem)
	}
	return principal, nil
}

// Revision implements security.Watched.
func (r *Reloading) Revision() int64 {
	_, _ = r.current() // The old users stay in force, and a refused login says why.
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.revision
}

func (r *Reloading) current() (security.Authenticator, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	stamps := make([]stamp, len(r.Files))
	for i, file := range r.Files {
		if status, err := os.Stat(file); err == nil {
			stamps[i] = stamp{status.ModTime().UnixNano(), status.Size()}
		}
	}
	if !slices.Equal(stamps, r.stamps) || r.problem != nil {
		if module, err := r.Load(); err != nil {
			r.problem = fmt.Errorf("the old users stay in force: %w", err)
		} else {
			r.Module, r.stamps, r.problem = module, stamps, nil
			r.revision = revisions.Add(1)
		}
	}
	return r.Module, r.problem
}
