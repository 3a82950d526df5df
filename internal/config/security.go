package config

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/proxy"
)

// The classes that the names in a list of holders can stand for.
const (
	groupPrincipal = "org.apache.activemq.jaas.GroupPrincipal"
	userPrincipal  = "org.apache.activemq.jaas.UserPrincipal"
)

// securityRules are the security settings of the broker element.
func (l *loader) securityRules() []rule {
	return append([]rule{
		oneOf("sslContext", element("sslContext", "The keys for [TLS](security.md#tls).", l.sslScope)),
		value("trustedProxies", &l.Options.Proxies, "list", proxy.Parse,
			"The addresses and networks of the [proxies](security.md#proxies) that are believed when they name a client.").withDefault(""),
		inverse("useAuthenticatedPrincipalForJMSXUserID", &l.Options.Broker.Security.UserIDIsClaimed,
			"Has `populateJMSXUserID` use the name that a guest or certificate login gives a client, not the one that it claims."),
	}, l.roleRules()...)
}

// securityPluginRules are the plugins that check logins and rights.
func (l *loader) securityPluginRules() []rule {
	return append(l.jaasPluginRules(),
		element("simpleAuthenticationPlugin", "Checks logins against a list of users.", l.usersScope).repeated(),
		element("oidcAuthenticationPlugin", "Accepts an issuer's [tokens](security.md#tokens) as passwords, beside any other plugin.", l.issuerScope),
		element("auditPlugin", "Has the [audit log](audit.md) record logins, and the changes that clients make.", l.auditScope),
		element("authorizationPlugin", "Checks rights on destinations.", l.authorizationScope),
	)
}

func (l *loader) auditScope(*node) scope {
	options := &l.Options.Audit
	options.Routine = true
	return scope{rules: []rule{
		value("file", &options.File, "text", parseFile, "Takes the lines as JSON, in place of the broker's log."),
	}}
}

func parseFile(text string) (string, error) {
	if text == "" {
		return "", errors.New("it is empty; name a file, or remove it")
	}
	return filepath.Abs(strings.TrimPrefix(text, "file:"))
}

func (l *loader) setAuthenticator(plugin *node, authenticator security.Authenticator) {
	if l.loginPlugin != nil {
		l.ignore(l.loginPlugin, "only the last authentication plugin is asked, in ActiveMQ too; login.config can combine several kinds of login")
	}
	l.loginPlugin, l.Options.Broker.Security.Authenticator = plugin, authenticator
}

func (l *loader) usersScope(at *node) scope {
	var users []security.User
	var open bool
	name, group := "anonymous", "anonymous"
	// listed has the place of each name in users, and its element.
	type listing struct {
		index int
		at    *node
	}
	listed := map[string]listing{}
	return scope{rules: []rule{
		listOf("users", userRule(func(at *node, user security.User) {
			if earlier, found := listed[user.Name]; found {
				l.ignore(earlier.at, givenAgain)
				listed[user.Name], users[earlier.index] = listing{earlier.index, at}, user
				return
			}
			listed[user.Name], users = listing{len(users), at}, append(users, user)
		})),
		flag("anonymousAccessAllowed", &open, "Admits a client that gives neither a name nor a password."),
		text("anonymousUser", &name, "The name and the group of such a client."),
		text("anonymousGroup", &group, likewise),
	}, finish: func() error {
		var anonymous *security.Principal
		if open {
			anonymous = &security.Principal{Name: name, Groups: []string{group}}
		}
		l.setAuthenticator(at, security.NewUsers(users, anonymous))
		return nil
	}}
}

func userRule(add func(*node, security.User)) rule {
	return element("authenticationUser", "A login.", func(at *node) scope {
		var user security.User
		return scope{rules: []rule{
			text("username", &user.Name, "Its name, its [password or hash](security.md#passwords), and its groups."),
			value("password", &user.Password, "text", security.ParsePassword, likewise).withDefault(""),
			commaList("groups", &user.Groups, likewise),
		}, finish: func() error {
			if user.Name == "" || user.Password == nil {
				return errors.New("it needs a username and a password")
			}
			add(at, user)
			return nil
		}}
	})
}

func (l *loader) authorizationScope(at *node) scope {
	settings := &l.Options.Broker.Security
	return scope{rules: []rule{oneOf("map",
		element("authorizationMap", "Rights that are listed in the file.", l.rightsScope),
		refused("simpleAuthorizationMap", "its lists are built by Java code; write an <authorizationMap>"),
		element("cachedLDAPAuthorizationMap", "Rights in LDAP, on patterns.", l.ldapPatternsScope),
		element("lDAPAuthorizationMap LDAPAuthorizationMap", "Rights in LDAP, with an entry for each destination.", l.ldapNamesScope),
	)}, finish: func() error {
		if settings.Authorizer == nil {
			return errors.New("it needs a map")
		}
		l.later(at, func() error {
			// A plugin that was refused has its own finding.
			if settings.Authenticator == nil && !l.source.Hooks.ChecksLogins() && len(l.Refused) == 0 {
				return errors.New("nobody logs in, so nobody would have a right; add an authentication plugin")
			}
			return nil
		})
		return nil
	}}
}

// rightsEntry is an entry of an authorizationMap. It is kept until the map ends, as its class defaults to the map's.
type rightsEntry struct {
	holders [security.Admin + 1][]string
	class   string
	addTo   func(*security.Rights, security.Grant)
}

func (e *rightsEntry) rules() []rule {
	return []rule{
		commaList("read", &e.holders[security.Read], "The groups that have each right. `*` is everyone."),
		commaList("write", &e.holders[security.Write], likewise),
		commaList("admin", &e.holders[security.Admin], likewise),
		groupClassRule(&e.class),
	}
}

func groupClassRule(class *string) rule {
	return choice("groupClass", class, []string{groupPrincipal, userPrincipal}, "Whether the lists name groups or users.")
}

func (e *rightsEntry) grant(mapClass string) (grant security.Grant) {
	byUser := e.class == userPrincipal || e.class == "" && mapClass == userPrincipal
	for right, names := range e.holders {
		for _, name := range names {
			if byUser && name != security.Everyone {
				grant[right].Users = append(grant[right].Users, name)
			} else {
				grant[right].Groups = append(grant[right].Groups, name)
			}
		}
	}
	return grant
}

func (l *loader) rightsScope(*node) scope {
	var entries []*rightsEntry
	class := groupPrincipal
	entry := func(names string, patternNeeded bool) rule {
		return element(names, "Rights on destinations. All the entries that match add up, with the default one.", func(at *node) scope {
			var e rightsEntry
			var pattern destination.Name
			return scope{rules: append(entryRules(&pattern), e.rules()...), finish: func() (err error) {
				patterns := []destination.Name{{Kind: destination.Queue, Path: ">"}, {Kind: destination.Topic, Path: ">"}}
				if patternNeeded {
					if patterns, err = pattern.Members(); err != nil {
						return needPattern(pattern)
					}
				}
				if patterns[0].Kind.IsTemporary() {
					l.ignore(at, "it does nothing in ActiveMQ either; temporary destinations have tempDestinationAuthorizationEntry")
				}
				e.addTo = func(rights *security.Rights, grant security.Grant) {
					for _, pattern := range patterns {
						rights.Add(pattern, grant)
					}
				}
				entries = append(entries, &e)
				return nil
			}}
		})
	}
	temporary := rightsEntry{addTo: (*security.Rights).AddTemporary}
	return scope{rules: []rule{
		listOf("authorizationEntries entries", entry("authorizationEntry", true)),
		oneOf("defaultEntry", entry("authorizationEntry tempDestinationAuthorizationEntry", false)),
		oneOf("tempDestinationAuthorizationEntry", marker("tempDestinationAuthorizationEntry",
			"Rights on all temporary destinations. Without it they are open to everyone.",
			func() { entries = append(entries, &temporary) },
			append(temporary.rules(), ignored("queue topic tempQueue tempTopic destination", "the entry applies to all of them, in ActiveMQ too"))...)),
		groupClassRule(&class),
	}, finish: always(func() {
		rights := new(security.Rights)
		for _, e := range entries {
			e.addTo(rights, e.grant(class))
		}
		l.Options.Broker.Security.Authorizer = rights
	})}
}
