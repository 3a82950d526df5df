package config

import (
	"cmp"
	"errors"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/network/discovery"
	"github.com/godwit-mq/godwit/internal/security/directory"
)

func (l *loader) ldapNetworkScope(at *node) scope {
	c := new(network.DefaultConnector())
	var brokers directory.Brokers
	depth, follows := "ONELEVEL_SCOPE", false
	return l.bridgesScope(at, c, []rule{
		value("uri", &brokers.URLs, "text", parseDirectoryURI, "An `ldap://` or `ldaps://` URL, or `failover:(URL,URL)`.").withDefault(""),
		text("user", &brokers.User, "Who searches."),
		text("password", &brokers.Password, "The password at the directory."),
		flag("anonymousAuthentication", &brokers.Anonymous, "Searches without a login."),
		ldapName("base", &brokers.Base, "Where the brokers are."),
		choice("searchScope", &depth, directory.SearchScopes, "How far below that they may be."),
		ldapFilter("searchFilter", &brokers.Filter, "Chooses among them."),
		flag("searchEventListener", &follows, "Searches again every 10 seconds."),
		ignored("userName", "it does nothing in ActiveMQ either; remoteUserName is a login at the other brokers"),
	}, func() (err error) {
		switch {
		case brokers.URLs == nil:
			return errors.New("it needs a uri")
		case !brokers.Anonymous && (brokers.User == "" || brokers.Password == ""):
			return errors.New(`it needs a user and a password, or anonymousAuthentication="true"`)
		case slices.ContainsFunc(brokers.URLs, func(u *url.URL) bool { return u.Scheme == "ldaps" }):
			brokers.Trusted, err = l.definedStores().trusted(l)
		}
		brokers.Scope = slices.Index(directory.SearchScopes, depth)
		agent := discovery.Agent{Directory: brokers, RequireTLS: new(false)}
		agent.KeepAlive = math.MaxInt64
		if follows {
			agent.KeepAlive = lookupPeriod
		}
		c.Discovery = agent
		return err
	})
}

func parseDirectoryURI(uri string) (_ []*url.URL, err error) {
	members := []string{uri}
	if strings.HasPrefix(uri, "failover:") {
		members, _, err = splitComposite(uri)
	}
	urls, problem := directory.ParseURLs(strings.Join(members, " "))
	return urls, cmp.Or(err, problem)
}
