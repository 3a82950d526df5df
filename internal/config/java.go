package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// This file words the refusals of Java plugins and Camel routes, each with what would do its job.

const (
	rulesRemedy = "a messageRulesPlugin (docs/reference/rules.md)"
	hooksPage   = " (docs/guides/hooks.md)"
	camelRemedy = "run it in an application that connects to the broker"
)

// pluginRemedies go by the name of a class, which is all that is known of it. The first that matches applies.
var pluginRemedies = []struct {
	class  *regexp.Regexp
	remedy string
}{
	{regexp.MustCompile(`Authori[sz]|Authz|Permission|Acl|ACL|AccessControl`),
		"if it checks rights, use an authorizationPlugin (docs/reference/security.md), or write an Authorize hook" + hooksPage},
	{regexp.MustCompile(`Auth|Jaas|JAAS|Login|Jwt|JWT|Token|Ldap|LDAP|Security`),
		"if it checks logins, use an authentication plugin (docs/reference/security.md), or write a Login hook" + hooksPage},
	{regexp.MustCompile(`Discovery|Announce`),
		"if it announces the broker, use a connector's discoveryUri (docs/reference/discovery.md), or have your registry check /readyz"},
	{regexp.MustCompile(`Rout(e|ing)|Forward|Redirect|Mirror|Copy`),
		"if it routes messages, use a compositeQueue or compositeTopic (docs/reference/routing.md), or routeTo in " + rulesRemedy},
	{regexp.MustCompile(`Valid|Filter|Reject|Header|Propert|Expir|Ttl|TTL|Priority|Stamp|Enrich|Transform`),
		"if it checks or changes messages, use " + rulesRemedy + ", or write a Send hook" + hooksPage},
}

// refusedClass is the problem with a Java class within an element.
func refusedClass(class, within string) error {
	const problem = "a Java class cannot run in Godwit; "
	if !slices.Contains([]string{"plugins", "destinationInterceptors", "map"}, within) {
		return errors.New(problem + "remove the bean, and do its work in a client application")
	}
	for _, known := range pluginRemedies {
		if known.class.MatchString(class) {
			return errors.New(problem + known.remedy)
		}
	}
	return errors.New(problem + "to reject, change or reroute messages, use " + rulesRemedy +
		"; to copy them, a compositeQueue (docs/reference/routing.md); for other checks, write a Login, Authorize or Send hook" + hooksPage)
}

func camelRule() rule {
	r := refused("camelContext routeContext", "Godwit does not run Camel routes; `godwit check` says for each what can do its job: "+
		"a [composite destination](routing.md), a [rule](rules.md), a [hook](../guides/hooks.md), or an application that connects to the broker")
	r.explain = refusedCamel
	return r
}

// refusedCamel is the problem with a Camel context: that of each of its routes.
func refusedCamel(context *node) error {
	var remedies []string
	for _, route := range context.members {
		if route.name == "route" {
			remedies = append(remedies, fmt.Sprintf("for the route on line %d, %s", route.line, routeRemedy(route)))
		}
	}
	if len(remedies) == 0 {
		remedies = []string{"a compositeQueue (docs/reference/routing.md) copies messages between destinations, and " + rulesRemedy +
			" filters, changes or reroutes them; for any other route, " + camelRemedy}
	}
	return errors.New("a Camel route cannot run in Godwit; " + strings.Join(remedies, "; "))
}

// camelJob is the least that can do what a route does.
type camelJob int

const (
	forwards camelJob = iota
	filters
	changesHeaders
	runsCode
	needsCamel
)

// camelSteps has the elements of a route whose job the broker can do.
var camelSteps = [needsCamel]string{
	forwards:       "from to inOnly multicast wireTap pipeline transacted log simple xpath header constant",
	filters:        "filter",
	changesHeaders: "choice when otherwise stop setHeader removeHeader throwException",
	runsCode:       "process bean method groovy jsonpath transform setBody convertBodyTo marshal unmarshal validate removeHeaders",
}

var brokerEndpoint = regexp.MustCompile(`^\s*(activemq\w*|amq\w*|s?jms\w*|broker):`)

func routeRemedy(route *node) string {
	return [...]string{
		forwards:       "use a compositeQueue or compositeTopic (docs/reference/routing.md)",
		filters:        "use a compositeQueue or compositeTopic with a filteredDestination (docs/reference/routing.md)",
		changesHeaders: "use " + rulesRemedy,
		runsCode:       "write a Send hook" + hooksPage + ", or " + camelRemedy,
		needsCamel:     camelRemedy,
	}[jobWithin(route)]
}

func jobWithin(parent *node) (job camelJob) {
	for _, member := range parent.members {
		job = max(job, jobOf(member), jobWithin(member))
	}
	return job
}

func jobOf(step *node) camelJob {
	if step.name == "uri" && !brokerEndpoint.MatchString(step.text) {
		return needsCamel
	}
	for job, names := range camelSteps {
		if slices.Contains(strings.Fields(names), step.name) {
			return camelJob(job)
		}
	}
	if isAttribute := len(step.members) == 0 && step.text != ""; isAttribute {
		return forwards
	}
	return needsCamel
}
