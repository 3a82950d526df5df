package config

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
)

// readBeans reads the main file with all that it imports.
func (l *loader) readBeans(whole *node) {
	root := l.readXML(whole, whole.file)
	if root == nil {
		return
	}
	l.amazon.bare = root.name == "broker"
	top := l.topLevel(root, []string{filepath.Clean(whole.file)})
	top = l.register(top)
	for _, n := range top {
		l.inherit(n)
	}
	top = slices.DeleteFunc(top, isTemplate)
	configurers := l.configurerRules()
	for _, n := range top {
		if i := find(configurers, n.name); i >= 0 {
			n.used = true
			l.apply(n, configurers[i])
		}
	}
	broker, others := l.chooseBroker(root, top)
	if broker != nil {
		l.walk(&node{name: "beans", members: []*node{broker}}, scope{rules: l.topRules()})
		l.refuseAutowired(top)
	}
	for _, other := range others {
		l.passOver(other)
	}
	l.judgeUnused(top)
}

// refuseAutowired refuses each unused element that default-autowire could put into the broker, as it would a plugin that checks logins.
func (l *loader) refuseAutowired(top []*node) {
	for _, n := range top {
		if !n.used && (l.autowiring["byType"] && brokerParts()[n.name] || l.autowiring["byName"] && brokerParts()[n.written("id")]) {
			n.used = true
			l.refuse(n, errors.New("default-autowire may make it a part of the broker; refer to it there by its id, or remove default-autowire"))
		}
	}
}

// judgeUnused comes last, when it is known what the broker refers to. A part of a broker that has no id is refused,
// since it must have been meant to be within the broker, and so is one that Spring would start.
func (l *loader) judgeUnused(top []*node) {
	rules, rest := l.topRules(), &node{name: "beans"}
	for _, n := range top {
		switch {
		case n.used:
		case find(rules, n.name) < 0 && n.member("id") != nil && n.member("init-method") == nil && brokerParts()[n.name]:
			l.ignore(n, idle)
		default:
			rest.members = append(rest.members, n)
		}
	}
	l.walk(rest, scope{rules: rules})
}

// register notes the ids of the top-level elements, and leaves out each that one in another file replaces.
func (l *loader) register(top []*node) []*node {
	replaced := map[*node]bool{}
	for _, n := range top {
		id := n.member("id")
		if id == nil {
			continue
		}
		if earlier := l.beans[id.text]; earlier != nil && earlier.file != n.file {
			l.ignore(earlier, "an element that is read later has the same id, and replaces it in ActiveMQ too")
			replaced[earlier] = true
		}
		l.beans[id.text] = n
	}
	for _, n := range top {
		if n.name == "alias" {
			n.used = true
			l.apply(n, l.aliasRule())
		}
	}
	return slices.DeleteFunc(top, func(n *node) bool { return replaced[n] })
}

func (l *loader) aliasRule() rule {
	return element("alias", "Gives a top-level element a further id.", func(*node) scope {
		var id, alias string
		return scope{rules: []rule{text("name", &id, "Its id, and the further one."), text("alias", &alias, likewise)}, finish: func() error {
			bean, err := l.resolve(&node{name: "ref", text: id})
			if err == nil {
				// An alias alone is no use of the element.
				l.beans[alias], bean.used = bean, false
			}
			return err
		}}
	})
}

// topLevel returns the top-level elements of a file, with those of its imports in their places.
// importers are the files that lead to it, and itself.
func (l *loader) topLevel(root *node, importers []string) (top []*node) {
	if root.name != "beans" {
		return []*node{root}
	}
	if !l.applies(root) {
		l.ignore(root, "none of its profiles is active; -D spring.profiles.active=NAME chooses one")
		return nil
	}
	if root.take("default-merge") == "true" {
		root.mergeByDefault()
	}
	l.autowiring[root.written("default-autowire")] = true
	if root.text != "" {
		l.refuse(root, errors.New("it holds elements, not text"))
	}
	for _, n := range root.members {
		if n.name != "import" {
			top = append(top, n)
			continue
		}
		var resource string
		l.walk(n, scope{rules: importRules(&resource), finish: func() error {
			path, err := l.locate(resource, filepath.Dir(n.file))
			switch name := filepath.Base(path); {
			case err != nil:
				return err
			case resource == "":
				return errors.New("it needs a resource")
			case strings.HasPrefix(name, "jetty") && strings.HasSuffix(name, ".xml"):
				l.jetty = &jettyFile{at: n, path: path}
			case slices.Contains(importers, path):
				return errors.New("the file imports itself; remove the import")
			default:
				if imported := l.readXML(n, path); imported != nil {
					top = append(top, l.topLevel(imported, append(slices.Clip(importers), path))...)
				}
			}
			return nil
		}})
	}
	return top
}

func importRules(resource *string) []rule {
	return []rule{text("resource", resource,
		"A file of further beans, relative to this one. `jetty*.xml` opens the [HTTP port](http.md#from-jettyxml), and gives it its address and users.")}
}

// topRules are for the elements within <beans> that nothing refers to.
func (l *loader) topRules() []rule {
	return []rule{
		element("broker", "The broker. Of several, `-D godwit.broker=NAME` chooses one.", l.brokerScope),
		ignored("io.fabric8.insight.log.log4j.Log4jLogQuery org.fusesource.insight.log.log4j.Log4jLogQuery",
			"it serves the JVM's log over JMX"),
		ignored("default-lazy-init default-autowire default-autowire-candidates default-init-method default-destroy-method annotation-config",
			"it steers the life of Java objects"),
		ignored("mbean-export mbean-server", fixedJMX),
		idleDataSourceRule(),
		idleBeanRule(),
		refused("forwardingBridge demandForwardingBridge compositeDemandForwardingBridge", "it is a part of ActiveMQ's Java code; write a <networkConnector>"),
		camelRule(),
		refused("jetty commandAgent",
			"it would run within the broker's JVM; remove it, or move it to a client application"),
		profileRule(),
		flag("default-merge", new(bool), "Has a bean's lists add to those of its parent, as `merge` does on one."),
		l.aliasRule(),
		ignored("beans", "ActiveMQ too skips a <beans> within another, whatever its profile; move it to a file of its own, and import that"),
	}
}
