package jaas

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/security"
)

// Review implements security.Reviewer. Which modules would accept the user cannot be known without its credentials,
// so it gains no group, and keeps those that any module would still give it.
func (c Chain) Review(earlier *security.Principal) *security.Principal {
	var known bool
	var offered []string
	for _, module := range c {
		if module.Authenticator == nil {
			continue
		}
		if now := security.Review(module.Authenticator, earlier); now != nil {
			known, offered = known || now.Name == earlier.Name, append(offered, now.Groups...)
		}
	}
	if !known || earlier.Issuer != "" {
		return nil
	}
	now := *earlier
	now.Groups = slices.DeleteFunc(slices.Clone(earlier.Groups), func(group string) bool { return !slices.Contains(offered, group) })
	return &now
}

// Review implements security.Reviewer.
func (b ByTransport) Review(earlier *security.Principal) *security.Principal {
	return Chain{{b.Passwords, Optional}, {b.Certificates, Optional}}.Review(earlier)
}

// Review implements security.Reviewer.
func (g Guest) Review(*security.Principal) *security.Principal {
	return &security.Principal{Name: g.User, Groups: []string{g.Group}, Guest: true}
}

// Review implements security.Reviewer.
func (r *Reloading) Review(earlier *security.Principal) *security.Principal {
	module, _ := r.current() // The old users stay in force.
	return security.Review(module, earlier)
}

func (s subjects) Review(earlier *security.Principal) *security.Principal {
	return s.byName[earlier.Name]
}
