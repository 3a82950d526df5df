package access

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"slices"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/jetty"
	"github.com/godwit-mq/godwit/internal/security/proxy"
	"github.com/godwit-mq/godwit/internal/security/token"
)

var (
	errUnknown = errors.New("there is no such user, or the password is wrong")
	errGuest   = errors.New("the login would only be a guest's, and the HTTP port admits no guest")
	errNoRole  = errors.New("the user is in Jetty's realm, but has none of the roles of its console")
)

// Login is one of the port's own users. It has a role, and no rights on destinations.
type Login struct {
	Name, Password string
	Role           admin.Role
}

// Roles lists the groups whose members have each role.
type Roles struct{ Administrators, Viewers, Monitors []string }

// of goes by groups and never by the name, which at an issuer may be anything.
func (r Roles) of(user *security.Principal) admin.Role {
	has := func(group string) bool { return group == security.Everyone || slices.Contains(user.Groups, group) }
	switch {
	case slices.ContainsFunc(r.Administrators, has):
		return admin.Administrator
	case slices.ContainsFunc(r.Viewers, has):
		return admin.Viewer
	case slices.ContainsFunc(r.Monitors, has):
		return admin.Monitor
	}
	return admin.NoRole
}

// Realm is the users of an imported jetty.xml. They have roles, and no rights on destinations.
type Realm struct {
	// Users may be nil.
	Users security.Authenticator
	Roles Roles
}

// Policy says who may log in. It is replaced whole, and never changed.
type Policy struct {
	// Own are tried first. One with an empty password is left out.
	Own   []Login
	Realm Realm
	// Broker, unless it is nil, checks the broker's own users and tokens. Roles are for their groups.
	Broker security.Authenticator
	Roles  Roles
	// Issuer, unless it is nil, is whose tokens Broker accepts.
	Issuer  *token.Issuer
	Proxies proxy.List
}

// identify returns whose credentials these are. One who is both in the realm and a user of the broker has what each gives.
func (p *Policy) identify(given security.Credentials) (admin.Caller, error) {
	if role := p.ownRole(given); role != admin.NoRole {
		return admin.Caller{Name: given.User, Role: role}, nil
	}
	if jetty.IsStock(given) {
		return admin.Caller{}, jetty.ErrStock
	}
	member, realmErr := p.Realm.identify(given)
	user, err := authenticate(p.Broker, given)
	switch {
	case err == nil:
		caller := p.callerOf(user)
		caller.Role = max(caller.Role, member.Role)
		return caller, nil
	case realmErr == nil:
		return member, nil
	case p.Broker == nil || errors.Is(realmErr, security.ErrUnavailable) || errors.Is(realmErr, errNoRole):
		return admin.Caller{}, realmErr
	}
	return admin.Caller{}, err
}

func (p *Policy) callerOf(user *security.Principal) admin.Caller {
	return admin.Caller{Name: user.Name, Role: p.Roles.of(user), Principal: user}
}

func (p *Policy) ownRole(given security.Credentials) (role admin.Role) {
	// Digests have one length, so comparing them reveals nothing.
	attempt := sha256.Sum256([]byte(given.Password))
	for _, login := range p.Own {
		wanted := sha256.Sum256([]byte(login.Password))
		if subtle.ConstantTimeCompare(attempt[:], wanted[:]) == 1 && login.Name == given.User && login.Password != "" {
			role = cmp.Or(role, login.Role)
		}
	}
	return role
}

func (r Realm) identify(given security.Credentials) (admin.Caller, error) {
	if token.IsToken(given.Password) { // It must not be sent on to LDAP.
		return admin.Caller{}, errUnknown
	}
	user, err := authenticate(r.Users, given)
	if err != nil {
		return admin.Caller{}, err
	}
	role := r.Roles.of(user)
	if role == admin.NoRole {
		return admin.Caller{}, errNoRole
	}
	return admin.Caller{Name: user.Name, Role: role}, nil
}

func authenticate(by security.Authenticator, given security.Credentials) (*security.Principal, error) {
	if by == nil || given.Password == "" {
		return nil, errUnknown
	}
	user, err := by.Authenticate(given)
	if err == nil && user.Guest {
		return nil, errGuest
	}
	return user, err
}
