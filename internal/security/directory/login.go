package directory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/go-ldap/ldap/v3"

	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/jaas"
)

// Limits on logins.
const (
	loginTimeout = 10 * time.Second
	maxLogins    = 32
	maxRoles     = 10_000
	maxNameBytes = 1024
)

// noAttributes asks a search for names alone.
const noAttributes = "1.1"

// refusalCodes are how servers answer the bind of a user whose password is wrong, or whose account is locked or disabled.
var refusalCodes = []uint16{
	ldap.LDAPResultInvalidCredentials, ldap.LDAPResultInappropriateAuthentication, ldap.LDAPResultInsufficientAccessRights,
	ldap.LDAPResultConstraintViolation, ldap.LDAPResultUnwillingToPerform,
}

var logins = make(security.Gate, maxLogins)

// Login is a login module that finds a user's entry, and binds as it with the client's password.
type Login struct {
	Server
	// UserFilter has {0} for the name that the client gives.
	UserBase, UserFilter string
	UserSubtree          bool
	// UserRoleAttribute, unless it is empty, is an attribute of the user's entry that lists groups.
	UserRoleAttribute string
	// RoleFilter has {0} for the user's entry and {1} for the name. Roles are searched only with a RoleAttribute.
	RoleBase, RoleFilter, RoleAttribute string
	RoleSubtree                         bool
	// NestedFilter, unless it is empty, finds the roles that hold the role {0}.
	NestedFilter string
}

// Authenticate implements security.Authenticator.
func (l *Login) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	switch {
	case credentials.User == "":
		return nil, jaas.ErrAbstained
	case credentials.Password == "":
		// A server would take it for an anonymous bind, and accept it.
		return nil, errors.New("the password is empty")
	case len(credentials.User) > maxNameBytes || len(credentials.Password) > maxNameBytes:
		return nil, fmt.Errorf("the name or the password is longer than %d bytes", maxNameBytes)
	}
	var principal *security.Principal
	err := logins.Pass(func() error {
		return l.with(context.Background(), loginTimeout, func(c session) (err error) {
			principal, err = l.logIn(c, credentials)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return principal, nil
}

func (l *Login) logIn(c session, credentials security.Credentials) (*security.Principal, error) {
	wanted := append(l.nameAttributes(), cmp.Or(l.UserRoleAttribute, noAttributes))
	users, err := c.search(c.absolute(l.UserBase), scopeOf(l.UserSubtree), fill(l.UserFilter, credentials.User), wanted...)
	if err != nil {
		return nil, err
	} else if len(users) != 1 {
		return nil, refusal{fmt.Errorf("%d LDAP entries match the name", len(users))}
	}
	if err := c.Bind(users[0].DN, credentials.Password); ldap.IsErrorAnyOf(err, refusalCodes...) {
		return nil, refusal{fmt.Errorf("bind as the user: %w", err)}
	} else if err != nil {
		return nil, fmt.Errorf("bind as the user: %w", err)
	}
	groups, err := l.groupsOf(c, users[0], credentials.User)
	return &security.Principal{Name: l.spelling(users[0], credentials.User), Groups: groups}, err
}

// comparisons finds the attributes that a filter compares with the whole name.
var comparisons = regexp.MustCompile(`([\w-]+)=\{0\}(?:\)|$)`)

func (l *Login) nameAttributes() (attributes []string) {
	for _, match := range comparisons.FindAllStringSubmatch(l.UserFilter, -1) {
		attributes = append(attributes, match[1])
	}
	return attributes
}

// spelling returns a name as the user's entry has it. A server also matches "ANN" and "ann " with ann, and each of those
// would otherwise be a user with limits of its own.
func (l *Login) spelling(user *ldap.Entry, given string) string {
	attributes, tidied := l.nameAttributes(), strings.Join(strings.Fields(given), " ")
	for _, attribute := range attributes {
		names := user.GetEqualFoldAttributeValues(attribute)
		for _, name := range names {
			// The only name is the one that has matched, by whatever rule. Of several, another may be anybody's.
			if len(attributes) == 1 && len(names) == 1 || strings.EqualFold(name, tidied) {
				return name
			}
		}
	}
	return given
}

func (l *Login) groupsOf(c session, user *ldap.Entry, name string) ([]string, error) {
	groups := user.GetEqualFoldAttributeValues(l.UserRoleAttribute)
	if l.RoleAttribute == "" {
		return groups, nil
	}
	if err := c.bindAsBroker(); err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for filters := []string{fill(l.RoleFilter, user.DN, name)}; len(filters) > 0; filters = filters[1:] {
		roles, err := c.search(c.absolute(l.RoleBase), scopeOf(l.RoleSubtree), filters[0], l.RoleAttribute)
		if err != nil {
			return nil, err
		}
		for _, role := range roles {
			if seen[role.DN] {
				continue
			}
			seen[role.DN], groups = true, append(groups, role.GetEqualFoldAttributeValues(l.RoleAttribute)...)
			if l.NestedFilter != "" {
				filters = append(filters, fill(l.NestedFilter, role.DN))
			}
		}
		if len(seen) > maxRoles {
			return nil, refusal{fmt.Errorf("the user has more than %d roles", maxRoles)}
		}
	}
	return groups, nil
}
