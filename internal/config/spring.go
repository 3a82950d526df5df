package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
)

// adopt adds a finished element to its parent. It rewrites Spring's general syntax into ActiveMQ's own, so that
// <bean class="...PolicyEntry"><property name="queue" value="A"/></bean> reads as <policyEntry queue="A"/>.
func adopt(parent, n *node) {
	n.text = strings.TrimSpace(n.text)
	for _, attribute := range n.members {
		if name, isReference := strings.CutSuffix(attribute.name, "-ref"); isReference && attribute.text != "" {
			attribute.members = []*node{{name: "ref", file: attribute.file, line: attribute.line, text: attribute.text}}
			attribute.name, attribute.text = name, ""
		}
	}
	switch n.name {
	case "description":
		return
	case "brokerService":
		if parent.name == "beans" || parent.name == "" {
			n.name = "broker"
		}
	case "props":
		parent.merge = cmp.Or(n.take("merge"), mergeAsTheFile)
	case "list", "set", "array":
		parent.merge = cmp.Or(n.take("merge"), mergeAsTheFile)
		parent.members = append(parent.members, n.members...)
		parent.text += n.text
		return
	case "bean":
		if template := n.member("parent"); template != nil && template.text != "" && template.text[0] != '#' {
			n.template = n.take("parent")
		}
		if class := strings.TrimSpace(n.take("class")); class != "" {
			n.name = elementOf(class)
			if name := n.member("name"); name != nil && n.member("id") == nil && parent.name == "beans" {
				name.name = "id"
			}
		}
	case "property", "constructor-arg":
		if name := n.take("name"); name != "" {
			n.name, n.property = name, true
		}
		if class := parent.member("class"); class != nil && strings.TrimSpace(class.text) == stringClass {
			n.take("type")
			n.take("index")
		}
	}
	parent.members = append(parent.members, n)
}

// elementOf returns the element that stands for one of ActiveMQ's classes. Any other class keeps its full name.
func elementOf(class string) string {
	simple := class[strings.LastIndex(class, ".")+1:]
	if !strings.HasPrefix(class, "org.apache.activemq.") || simple == "" {
		return class
	}
	switch simple {
	case "BrokerService", "XBeanBrokerService":
		return "broker"
	case "ActiveMQQueue", "ActiveMQTopic":
		return strings.ToLower(strings.TrimPrefix(simple, "ActiveMQ"))
	case "KahaDBPersistenceAdapter":
		return "kahaDB"
	case "JDBCPersistenceAdapter":
		return "jdbcPersistenceAdapter"
	case "JDBCIOExceptionHandler":
		return "jDBCIOExceptionHandler"
	case "DiscardingDeadLetterStrategy":
		return "discarding"
	case "SpringSslContext":
		return "sslContext"
	case "LDAPAuthorizationMap":
		return "lDAPAuthorizationMap"
	}
	return strings.ToLower(simple[:1]) + simple[1:]
}

const wiredItself = "it is a Java object's link to another, which ActiveMQ sets by itself"

// springRules apply to every element, after its own. ActiveMQ's schema has an attribute for each setter of a Java class.
func springRules() []rule {
	var id string
	return []rule{
		text("id", &id, "Names a top-level element, so that `#id` or `<ref bean=\"id\"/>` can stand for it."),
		ignored("init-method destroy-method lazy-init scope singleton depends-on primary autowire-candidate", "it steers the life of a Java object"),
		ignored("brokerService broker brokerName next adminConnectionContext adminView startException brokerInfo lockable usageManager "+
			"executor scheduledThreadPoolExecutor stopOnError", wiredItself),
		refused("parent limiter filter buffer server context options connection connectionId sequenceId compositeDestinations properties "+
			"adminACLs readACLs writeACLs userGroups userPasswords", "it takes objects of Java code, which cannot run in Godwit; write it with the element's other settings"),
	}
}

// resolve returns the top-level element that a <ref> or a ref attribute stands for, and any other node itself.
func (l *loader) resolve(n *node) (*node, error) {
	if n.name != "ref" {
		return n, nil
	}
	id := n.text
	for _, attribute := range n.members {
		id = attribute.text
	}
	id, err := l.expand(id)
	if err != nil {
		return nil, err
	}
	bean := l.beans[id]
	if bean == nil {
		return nil, fmt.Errorf("no top-level element has the id %q", id)
	}
	bean.used = true
	return bean, nil
}

// passOver marks the top-level elements that an ignored setting refers to as used, so that they are ignored with it.
func (l *loader) passOver(n *node) {
	id, isReference := strings.CutPrefix(n.text, "#")
	if n.name == "ref" && len(n.members) > 0 {
		id = n.members[0].text
	}
	if bean := l.beans[id]; bean != nil && !bean.used && (isReference || n.name == "ref") {
		bean.used = true
		l.passOver(bean)
	}
	for _, member := range n.members {
		l.passOver(member)
	}
}

// idleBeanRule is for ActiveMQ's elements that do nothing unless a broker refers to them.
func idleBeanRule() rule {
	return ignored("queue topic destinationEntry policyEntry policyMap systemUsage sslContext managementContext kahaDB jdbcPersistenceAdapter "+
		"prefetchPolicy redeliveryPolicy redeliveryPolicyMap pooledConnectionFactory queueDispatchSelector simpleDispatchSelector "+
		"connectionFactory xaConnectionFactory activeMQConnectionFactory activeMQXAConnectionFactory activeMQSslConnectionFactory "+stringClass, idle)
}

const idle = "no broker refers to it"

// elementsWithin adds the names of the elements that the rules honour, at any depth.
func elementsWithin(rules []rule, names map[string]bool) {
	for _, r := range rules {
		if r.open == nil {
			continue
		}
		for name := range strings.FieldsSeq(r.names) {
			names[name] = true
		}
		elementsWithin(r.open(&node{}).rules, names)
	}
}

// brokerParts are the elements that do nothing outside a broker.
var brokerParts = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	elementsWithin(newLoader().brokerScope(&node{}).rules, names)
	return names
})

// locate returns the path of a Spring resource. A bare relative one is in the given folder, one on the class path
// is in the configuration's folder, and a relative file: URL is in the working folder.
func (l *loader) locate(resource, folder string) (string, error) {
	resource = strings.TrimSpace(resource)
	switch scheme, rest, _ := strings.Cut(resource, ":"); {
	case scheme == "file":
		if unescaped, err := url.PathUnescape(rest); err == nil {
			rest = unescaped
		}
		return filepath.Clean(strings.TrimPrefix(rest, "//")), nil
	case scheme == "classpath" || scheme == "classpath*":
		return filepath.Join(l.defines["activemq.conf"], rest), nil
	case strings.HasPrefix(rest, "//"):
		return "", errors.New("only local files are read; copy it beside the configuration")
	case filepath.IsAbs(resource):
		return filepath.Clean(resource), nil
	}
	return filepath.Join(folder, resource), nil
}
