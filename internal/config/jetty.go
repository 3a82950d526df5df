package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/jaas"
	"github.com/godwit-mq/godwit/internal/security/jetty"
	"github.com/godwit-mq/godwit/internal/web/access"
)

// jettyFile is an imported jetty*.xml. It builds a web server out of Java objects, so it is not walked like the other
// files, but searched for the few things that mean something here.
type jettyFile struct {
	// at is the import.
	at   *node
	path string

	host, port string
	// confined, unless it is empty, is why the port must not be as open as host says.
	confined string
	// realm is a realm file, and domain one of login.config. Either or both are empty.
	realm, domain string
	// roles has those that may use each pattern of paths.
	roles map[string][]string
}

// readJetty returns the address of the HTTP port, and sets its realm. What cannot be read is reported as ignored, since
// the broker is safe without it: the port then stays on loopback, or lacks some users.
func (l *loader) readJetty(j *jettyFile) (address string) {
	known := len(l.Refused)
	address = UsualHTTP
	if root := l.readXML(j.at, j.path); root != nil {
		j.roles = map[string][]string{}
		if server := root.search("jettyServerBean"); len(server) > 0 {
			l.readJettyFolder(j, server[0])
		} else {
			l.readJettyBeans(j, root)
		}
		address = l.jettyAddress(j)
		l.readJettyRealm(j)
		l.ignore(j.at, "only the address, the users and their roles are taken from "+filepath.Base(j.path)+", for Godwit's own web console")
	}
	for _, finding := range l.Refused[known:] {
		finding.Text = "the web console goes without it: " + finding.Text
		l.Ignored = append(l.Ignored, finding)
	}
	l.Refused = l.Refused[:known]
	return address
}

// search returns all below a node that have one of the names. A Java class may be given without its package.
func (n *node) search(names ...string) (found []*node) {
	for _, member := range n.members {
		if slices.Contains(names, member.name[strings.LastIndex(member.name, ".")+1:]) {
			found = append(found, member)
		}
		found = append(found, member.search(names...)...)
	}
	return found
}

// written returns the text of a member as the file has it, whether in an attribute, a property's value or an element.
func (n *node) written(name string) string {
	member := n.member(name)
	if member == nil {
		return ""
	}
	return cmp.Or(member.text, member.written("value"))
}

var systemProperty = regexp.MustCompile(`^#\{systemProperties\['(.*)'\]\}$`)

// jettyProperty returns a bean's property. known has the system properties that the file itself sets.
func (l *loader) jettyProperty(bean *node, name string, known map[string]string) (string, bool) {
	text := strings.TrimSpace(bean.written(name))
	if match := systemProperty.FindStringSubmatch(text); match != nil {
		return cmp.Or(l.defines[match[1]], known[match[1]]), true
	}
	expanded, err := l.expand(text)
	l.refuse(bean, err)
	return expanded, err == nil
}

const (
	onlyHTTPS   = "Jetty serves it by HTTPS, with a key of its own; to do so here, give --http https://HOST:PORT"
	onlySome    = "Jetty admits only some addresses, and Godwit has no such list; to open it wider, give --http HOST:PORT"
	unknownHost = "its address cannot be read; give --http HOST:PORT"
)

// readJettyBeans reads the Spring beans of ActiveMQ up to 6.2.
func (l *loader) readJettyBeans(j *jettyFile, root *node) {
	system := map[string]string{}
	property := func(bean *node, name string) string {
		value, ok := l.jettyProperty(bean, name, system)
		if !ok && name == "host" {
			j.confined = unknownHost
		}
		return value
	}
	for _, bean := range root.search("webConsolePort") {
		system["jetty.host"], system["jetty.port"] = property(bean, "host"), cmp.Or(property(bean, "port"), "8161")
	}
	connectors := root.search("ServerConnector", "SelectChannelConnector", "SslSelectChannelConnector")
	if plain := slices.IndexFunc(connectors, func(c *node) bool { return !usesTLS(c) }); plain >= 0 {
		j.host, j.port = property(connectors[plain], "host"), property(connectors[plain], "port")
	} else if len(connectors) > 0 {
		j.confined = onlyHTTPS
	} else {
		j.host, j.port = cmp.Or(l.defines["jetty.host"], system["jetty.host"]), cmp.Or(l.defines["jetty.port"], system["jetty.port"])
	}
	if len(root.search("InetAccessHandler", "IPAccessHandler")) > 0 {
		j.confined = cmp.Or(j.confined, onlySome)
	}

	// A file may keep the bean of a login service that it no longer uses.
	services := root.search("HashLoginService", "JAASLoginService")
	for _, handler := range root.search("ConstraintSecurityHandler") {
		if used := beanOf(root, handler.member("loginService")); used != nil {
			services = []*node{used}
		}
	}
	for _, service := range services[:min(len(services), 1)] {
		j.realm, j.domain = property(service, "config"), property(service, "loginModuleName")
		if !strings.HasSuffix(service.name, ".HashLoginService") && !strings.HasSuffix(service.name, ".JAASLoginService") {
			j.realm, j.domain = "", ""
			l.refuse(service, errors.New("only HashLoginService and JAASLoginService are read"))
		}
	}
	for _, mapping := range root.search("ConstraintMapping") {
		constraint := beanOf(root, mapping.member("constraint"))
		if constraint == nil {
			continue
		}
		roles := splitList(property(constraint, "roles"))
		if list := constraint.member("roles"); list != nil && len(list.members) > 1 {
			roles = textsOf(list.members)
		}
		for _, pattern := range splitList(property(mapping, "pathSpec")) {
			j.roles[pattern] = append(j.roles[pattern], roles...)
		}
	}
}

// usesTLS goes by the names of the classes and beans that a connector is built from.
func usesTLS(n *node) bool {
	isReference := n.name == "ref" || n.name == "bean"
	return strings.Contains(n.name, "Ssl") || isReference && strings.Contains(strings.ToLower(n.text), "ssl") ||
		slices.ContainsFunc(n.members, usesTLS)
}

// beanOf returns the bean that a property holds or refers to, or nil.
func beanOf(root, property *node) *node {
	if property == nil || len(property.members) == 0 {
		return nil
	}
	held := property.members[0]
	if held.name != "ref" {
		return held
	}
	id := cmp.Or(held.text, held.written("bean"), held.written("local"))
	if i := slices.IndexFunc(root.members, func(bean *node) bool { return bean.written("id") == id }); i >= 0 {
		return root.members[i]
	}
	return nil
}

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == ',' || c == ' ' })
}

// readJettyFolder reads the properties and the folder of Jetty's own XML that ActiveMQ has from 6.3.
func (l *loader) readJettyFolder(j *jettyFile, server *node) {
	conf, _ := l.jettyProperty(server, "jettyConfDirectory", nil)
	folder, _ := l.jettyProperty(server, "jettyXmlDirectory", nil)
	properties, err := l.readProperties(filepath.Join(cmp.Or(conf, filepath.Dir(j.path)), "jetty-spring.properties"), false)
	if l.refuse(server, err); err != nil {
		return
	}
	setting := func(name string) string { return strings.TrimSpace(cmp.Or(l.defines[name], properties[name])) }
	j.host, j.port = setting("jetty.http.host"), setting("jetty.http.port")
	if setting("httpsEnabled") == "true" || setting("httpEnabled") == "false" {
		j.confined = onlyHTTPS
	}
	root := l.readXML(server, filepath.Join(cmp.Or(folder, filepath.Join(filepath.Dir(j.path), "jetty")), "jetty-security.xml"))
	if root == nil {
		j.confined = cmp.Or(j.confined, "it is not known which addresses Jetty admits; give --http HOST:PORT")
		return
	}
	for _, n := range root.search("New", "Set", "Call") {
		arguments := slices.DeleteFunc(slices.Clone(n.members), func(m *node) bool { return m.name != "Arg" })
		switch {
		case strings.HasSuffix(n.written("class"), ".InetAccessHandler"):
			j.confined = cmp.Or(j.confined, onlySome)
		case n.written("name") == "loginModuleName":
			j.domain = n.text
		case n.written("name") == "put" && len(arguments) == 2:
			j.roles[arguments[0].text] = textsOf(arguments[1].search("Item"))
		}
	}
}

func textsOf(nodes []*node) (texts []string) {
	for _, n := range nodes {
		texts = append(texts, n.text)
	}
	return texts
}

func (l *loader) jettyAddress(j *jettyFile) string {
	if _, err := strconv.ParseUint(j.port, 10, 16); err != nil {
		l.ignore(j.at, "the HTTP port opens on "+UsualHTTP+": "+cmp.Or(j.confined, unknownHost))
		return UsualHTTP
	}
	host := strings.Trim(j.host, "[]")
	if j.confined != "" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		l.ignore(j.at, "the HTTP port opens only on loopback: "+j.confined)
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, j.port)
}

// consoleRoles makes administrators of those who may use the actions of ActiveMQ's console, and viewers of those who may see its pages.
func (j *jettyFile) consoleRoles() access.Roles {
	of := func(patterns ...string) []string {
		i := slices.IndexFunc(patterns, func(pattern string) bool { return j.roles[pattern] != nil })
		if i < 0 {
			return nil
		} else if slices.Contains(j.roles[patterns[i]], "**") { // Jetty's name for anybody who has logged in.
			return []string{security.Everyone}
		}
		return j.roles[patterns[i]]
	}
	return access.Roles{Administrators: of("*.action", "/admin/*", "/*", "/"), Viewers: of("/admin/*", "*.jsp", "/*", "/")}
}

func (l *loader) readJettyRealm(j *jettyFile) {
	realm := access.Realm{Roles: j.consoleRoles()}
	// lists are the parts that can be asked about a password without a socket.
	var lists []security.Authenticator
	var file string
	known := len(l.Refused)
	switch {
	case j.realm != "":
		path, err := l.locate(j.realm, l.defines["activemq.base"])
		var entries map[string]string
		if err == nil {
			// Jetty compares the file's bytes with the client's, and clients send UTF-8.
			entries, err = l.readProperties(path, true)
		}
		if l.refuse(j.at, err); err != nil {
			return
		}
		users, problems := jetty.NewRealm(entries)
		for _, name := range slices.Sorted(maps.Keys(problems)) {
			l.refuse(&node{name: fmt.Sprintf("the user %.80q", name), file: path}, problems[name])
		}
		realm.Users, lists, file = users, append(lists, users), path
	case j.domain != "":
		chain := l.readDomain(j.at, j.domain)
		if len(l.Refused) > known { // Without one of its modules, the domain might admit more than it should.
			return
		}
		for _, module := range chain {
			switch module.Authenticator.(type) {
			case *security.Users, *jaas.Reloading:
				lists = append(lists, module.Authenticator)
			}
		}
		realm.Users, file = chain, l.loginConfig()
	default:
		return
	}
	if realm.Roles.Viewers == nil && realm.Roles.Administrators == nil {
		l.ignore(j.at, "its users cannot log in, as no constraint gives a role the console")
	}
	for _, stock := range jetty.Stock() {
		if slices.ContainsFunc(lists, func(users security.Authenticator) bool { return accepts(users, stock) }) {
			l.ignore(&node{name: fmt.Sprintf("the user %q", stock.User), file: file}, jetty.ErrStock.Error())
		}
	}
	l.Options.HTTP.Realm = realm
}

func accepts(users security.Authenticator, given security.Credentials) bool {
	_, err := users.Authenticate(given)
	return err == nil
}
