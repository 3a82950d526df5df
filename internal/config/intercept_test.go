package config

import (
	"context"
	"testing"

	"github.com/godwit-mq/godwit/internal/hook"
	"github.com/godwit-mq/godwit/internal/security"
)

func TestAMessageRuleThatCannotWorkIsRefused(t *testing.T) {
	for rule, problem := range map[string]string{
		`reject="no">`:                                     "messageRule: it applies to nothing",
		`queue="a">`:                                       "messageRule: it does nothing",
		`queue="a" reject=" ">`:                            "reject: it is empty",
		`queue="a" reject="no" priority="1">`:              "messageRule: a rejected message cannot also",
		`queue="a" reject="no" selector="a =">`:            "selector: ",
		`queue="a" priority="10">`:                         "priority: ",
		`queue="a" routeTo="b,c">`:                         "messageRule: .*one queue or topic",
		`queue="a" routeTo="b.*">`:                         "messageRule: .*one queue or topic",
		`queue="a" routeTo="topic://ActiveMQ.Advisory.X">`: "messageRule: .*one queue or topic",
		`queue="a"><removeProperty/>`:                      "messageRule: a property needs a name",
		`queue="a"><removeProperty name="JMSXUserID"/>`:    "messageRule: .*headers",
		`queue="a"><setProperty name="n"/>`:                "setProperty: it needs a value",

		`queue="a"><setProperty name="n" value="x" type="int"/>`:               "setProperty: .*type int",
		`queue="a"><setProperty name="n" value=""/><removeProperty name="n"/>`: "messageRule: .*twice",
	} {
		xml := "<broker><plugins><messageRulesPlugin><messageRule " + rule + "</messageRule></messageRulesPlugin></plugins></broker>"
		expectFindings(t, loadXML(t, xml).Refused, "1 "+problem)
	}
}

func TestALoginHookStandsInForAnAuthenticationPlugin(t *testing.T) {
	file := files{"activemq.xml": `<broker><plugins><authorizationPlugin><map><authorizationMap/></map></authorizationPlugin></plugins></broker>`}.write(t)
	login := func(context.Context, security.Credentials) (*security.Principal, error) {
		return nil, hook.ErrUnknownUser
	}
	expectFindings(t, Load(Source{File: file}).Refused, "1 authorizationPlugin: nobody logs in")
	expectFindings(t, Load(Source{File: file, Hooks: hook.New(hook.Functions{Login: login})}).Refused)
}

func TestARefusedPluginNamesWhatDoesItsJob(t *testing.T) {
	for class, remedy := range map[string]string{
		"OwnJaasBrokerPlugin": "Login hook", "TenantAuthorizationPlugin": "Authorize hook", "HeaderCheck": "messageRulesPlugin.*Send hook",
		"RegionRouter": "compositeQueue.*routeTo", "ServiceDiscoveryPlugin": "discoveryUri", "Mystery": "messageRulesPlugin.*compositeQueue.*hook",
	} {
		xml := `<broker><plugins><bean class="com.example.` + class + `"/></plugins></broker>`
		expectFindings(t, loadXML(t, xml).Refused, "1 com.example."+class+": a Java class.*"+remedy)
	}
}

func TestARefusedCamelRouteNamesWhatDoesItsJob(t *testing.T) {
	const to = `<to uri="activemq:queue:b"/>`
	for steps, remedy := range map[string]string{
		`<multicast>` + to + `<to uri="jms:topic:c"/></multicast>`:     `use a compositeQueue or compositeTopic \(`,
		`<filter><simple>${header.n} > 1</simple>` + to + `</filter>`:  "use .*filteredDestination",
		`<setHeader name="n"><constant>1</constant></setHeader>` + to:  "use a messageRulesPlugin",
		`<setHeader name="n"><groovy>next()</groovy></setHeader>` + to: "write a Send hook",
		`<process ref="mine"/>` + to:                                   "write a Send hook",
		`<split><xpath>/a</xpath>` + to + `</split>`:                   "run it in an application",
		`<to uri="file:out"/>`:                                         "run it in an application",
	} {
		xml := "<beans><broker/><camelContext>\n" + `<route id="r"><from uri="activemq:a"/>` + steps + `</route></camelContext></beans>`
		expectFindings(t, loadXML(t, xml).Refused, "1 camelContext: .*for the route on line 2, "+remedy)
	}
}
