package config

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/directory"
)

func ldapName(names string, field *string, about string) rule {
	return checkedText(names, field, directory.CheckName, about)
}

func ldapFilter(names string, field *string, about string) rule {
	return checkedText(names, field, directory.CheckFilter, about)
}

// ldapScope adds the settings of the connection to an element's own. The server holds their defaults.
func (l *loader) ldapScope(server *directory.Server, rules []rule, finish func() error) scope {
	var protocol, initialURL string
	if server.URLs != nil {
		initialURL = server.URLs[0].String()
	}
	authentication := "simple"
	return scope{rules: append([]rule{
		value("connectionURL", &server.URLs, "text", directory.ParseURLs, "`ldap://` or `ldaps://` URLs, which are tried in order.").withDefault(initialURL),
		text("connectionUsername", &server.User, "Who searches."),
		text("connectionPassword", &server.Password, "Its password."),
		text("connectionProtocol", &protocol, "`ssl` speaks TLS even to an `ldap://` URL. As in Java, any other value means nothing."),
		choice("authentication", &authentication, []string{"simple", "none"}, "With `none`, searches are anonymous."),
		only("initialContextFactory", "com.sun.jndi.ldap.LdapCtxFactory", "other directories need Java code"),
	}, rules...), finish: func() (err error) {
		server.TLS, server.Anonymous = protocol == "ssl", authentication == "none"
		switch {
		case server.URLs == nil:
			return errors.New("it needs a connectionURL")
		case !server.Anonymous && (server.User == "" || server.Password == ""):
			return errors.New(`it needs a connectionUsername and a connectionPassword, or authentication="none"`)
		case server.TLS || slices.ContainsFunc(server.URLs, func(u *url.URL) bool { return u.Scheme == "ldaps" }):
			if server.Trusted, err = l.definedStores().trusted(l); err != nil {
				return err
			}
		}
		return finish()
	}}
}

// ldapLoginScope is the LDAP login module. The encryptor is nil if its password is plain.
func (l *loader) ldapLoginScope(e *encryptor, add func(security.Authenticator)) scope {
	login := new(directory.Login)
	var nested bool
	return l.ldapScope(&login.Server, []rule{
		ldapName("userBase", &login.UserBase, "Where to search, and with what filter, for the user named `{0}`."),
		ldapFilter("userSearchMatching", &login.UserFilter, likewise),
		flag("userSearchSubtree", &login.UserSubtree, "Searches at any depth."),
		text("userRoleName", &login.UserRoleAttribute, "An attribute of a user that lists its groups."),
		ldapName("roleBase", &login.RoleBase, "Where groups are."),
		text("roleName", &login.RoleAttribute, "The attribute that names a group. Without it, none is searched for."),
		text("roleSearchMatching", &login.RoleFilter, "The filter that finds the groups of the entry `{0}`, whose login is `{1}`."),
		flag("roleSearchSubtree", &login.RoleSubtree, "Searches at any depth."),
		flag("expandRoles", &nested, "Also gives a user the groups that hold its groups."),
		ldapFilter("expandRolesMatching", &login.NestedFilter, "The filter that finds the groups that hold the group `{0}`."),
	}, func() (err error) {
		switch {
		case login.UserFilter == "":
			return errors.New("it needs a userSearchMatching")
		case login.RoleAttribute != "" && directory.CheckFilter(login.RoleFilter) != nil:
			return errors.New("roleName needs a roleSearchMatching that is an LDAP filter, such as (member={0})")
		case nested && login.NestedFilter == "":
			return errors.New("expandRoles needs an expandRolesMatching")
		case !nested:
			login.NestedFilter = ""
		}
		if login.Password, err = e.reveal(login.Password); err != nil {
			return fmt.Errorf("connectionPassword: %w", err)
		}
		add(login)
		return nil
	})
}

// newLDAPRights returns rights with ActiveMQ's defaults for the connection.
func newLDAPRights(host string, layout directory.Layout) *directory.Rights {
	return &directory.Rights{
		Server: directory.Server{URLs: []*url.URL{{Scheme: "ldap", Host: host}}, User: "uid=admin,ou=system"},
		Layout: layout, Period: directory.DefaultPeriod,
	}
}

var rightNames = [...]string{security.Read: "read", security.Write: "write", security.Admin: "admin"}

func (l *loader) ldapPatternsScope(*node) scope {
	const base, shortestPeriod = ",ou=Destination,ou=ActiveMQ,ou=system", 100 * time.Millisecond
	layout := &directory.Patterns{
		QueueBase: "ou=Queue" + base, TopicBase: "ou=Topic" + base, TempBase: "ou=Temp" + base, Legacy: true,
		GroupClass: "groupOfNames", GroupAttribute: "cn", UserClass: "person", UserAttribute: "uid",
	}
	rights, attribute := newLDAPRights("localhost:1024", layout), "member"
	var period time.Duration
	var frozen bool
	rules := []rule{
		ldapName("queueSearchBase", &layout.QueueBase, "Hold an entry for each pattern, with `$` for `>`."),
		ldapName("topicSearchBase", &layout.TopicBase, likewise),
		ldapName("tempSearchBase", &layout.TempBase, "Holds the rights on temporary destinations. If it has none, they are open to everyone."),
		text("permissionGroupMemberAttribute", &attribute, "The attribute that lists the holders of a right."),
		flag("legacyGroupMapping", &layout.Legacy, "Takes a holder `cn=x` for the group x, instead of reading the entry that it names."),
		text("groupObjectClass", &layout.GroupClass, "Tell whether that entry is a group or a user, and its name."),
		text("groupNameAttribute", &layout.GroupAttribute, likewise),
		text("userObjectClass", &layout.UserClass, likewise),
		text("userNameAttribute", &layout.UserAttribute, likewise),
		millis("refreshInterval", &period, "How often the rights are read; -1 is every 10 seconds.").withDefault("-1"),
		flag("refreshDisabled", &frozen, "Reads them only at a start or a reload."),
		only("groupClass", groupPrincipal, "other classes need Java code"),
	}
	for right, name := range rightNames {
		filter := &layout.Permissions[right].Filter
		*filter = "(cn=" + strings.ToUpper(name[:1]) + name[1:] + ")"
		rules = append(rules, ldapFilter(name+"PermissionGroupSearchFilter", filter, "Finds the entries that give `"+name+"`."))
	}
	return l.ldapScope(&rights.Server, rules, always(func() {
		for right := range layout.Permissions {
			layout.Permissions[right].Attribute = attribute
		}
		if frozen {
			rights.Period = 0
		} else if period > 0 {
			rights.Period = max(period, shortestPeriod)
		}
		l.Options.Broker.Security.Authorizer = rights
	}))
}

func (l *loader) ldapNamesScope(*node) scope {
	const base = ",ou=destinations,o=ActiveMQ,dc=example,dc=com"
	layout := &directory.Names{
		Queues:       directory.Branch{Format: "uid={0},ou=queues" + base, Subtree: true},
		Topics:       directory.Branch{Format: "uid={0},ou=topics" + base, Subtree: true},
		AdvisoryBase: "uid=ActiveMQ.Advisory,ou=topics" + base, TempBase: "uid=ActiveMQ.Temp,ou=topics" + base,
	}
	rights, advisories := newLDAPRights("localhost:10389", layout), true
	rules := slices.Concat(branchRules("queue", &layout.Queues), branchRules("topic", &layout.Topics), []rule{
		ldapName("advisorySearchBase", &layout.AdvisoryBase, "Holds the rights on all advisory topics."),
		flag("useAdvisorySearchBase", &advisories, "Otherwise each has an entry, as other topics do."),
		ldapName("tempSearchBase", &layout.TempBase, "Holds the rights on temporary destinations."),
	})
	for right, name := range rightNames {
		permission := &layout.Permissions[right]
		*permission = directory.Permission{Filter: "(cn=" + name + ")", Attribute: "uniqueMember"}
		rules = append(rules, ldapFilter(name+"Base", &permission.Filter, "The filter that finds the entries that give `"+name+"`."),
			text(name+"Attribute", &permission.Attribute, "Their attribute that lists groups."))
	}
	return l.ldapScope(&rights.Server, rules, always(func() {
		if !advisories {
			layout.AdvisoryBase = ""
		}
		l.Options.Broker.Security.Authorizer = rights
	}))
}

func branchRules(kind string, branch *directory.Branch) []rule {
	format := func(names string) rule {
		return checkedText(names, &branch.Format, directory.CheckFormat, "The name of the entry of the "+kind+" `{0}`.")
	}
	return []rule{
		// The format is a text, or else a bean that holds one.
		element(kind+"SearchMatchingFormat", "", func(at *node) scope {
			if at.text != "" && !strings.HasPrefix(at.text, "#") {
				at.text, at.members = "", append(at.members, &node{name: "value", file: at.file, line: at.line, text: at.text})
			}
			return scope{rules: []rule{format("value"), group("java.text.MessageFormat", "", format("constructor-arg"))}, single: true}
		}),
		flag(kind+"SearchSubtreeBool", &branch.Subtree, "Looks for rights at any depth within that entry."),
	}
}
