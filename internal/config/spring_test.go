package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/route"
)

const springForms = `<beans>
	<bean id="base" abstract="true" class="org.apache.activemq.broker.region.policy.PolicyEntry" p:memoryLimit="1" p:deadLetterStrategy-ref="drop"/>
	<bean id="orders" parent="template" primary="true" autowire-candidate="false"><property name="queue" value="orders"/></bean>
	<alias name="base" alias="template"/><discarding id="drop"/>
	<broker><destinationPolicy><policyMap><policyEntries>
		<ref bean="orders"/><bean parent="orders" p:queue="bills" p:memoryLimit="2"/>
	</policyEntries></policyMap></destinationPolicy></broker></beans>`

func TestBeansMayHaveParentsAliasesAndShortReferences(t *testing.T) {
	entries := accepted(t, loadXML(t, springForms)).Broker.Policies
	for i, path := range []string{"orders", "bills"} {
		expectEqual(t, entries[i].Pattern.Path, path)
		expectEqual(t, entries[i].Policy.MemoryBytes, int64(i+1))
		expectEqual(t, entries[i].Policy.DeadLetters.Discard, true)
	}
	for beans, want := range map[string]string{
		`<bean id="a" abstract="true" parent="b"/><bean id="b" abstract="true" parent="a"/>`:   "1 bean: it is its own parent",
		`<bean id="a" abstract="true"><property name="x"><bean parent="a"/></property></bean>`: "1 bean: it is its own parent",
		`<bean abstract="true" parent="gone"/>`:                                                `1 bean: .*"gone"`,
		`<alias name="gone" alias="a"/>`:                                                       `1 alias: .*"gone"`,
	} {
		expectFindings(t, loadXML(t, "<beans><broker/>"+beans+"</beans>").Refused, want)
	}
}

func TestABeanThatNothingRefersToIsIgnored(t *testing.T) {
	result := loadXML(t, `<beans><broker/><simpleAuthenticationPlugin id="a"/>
		<bean id="b" class="org.apache.activemq.ActiveMQConnectionFactory"/></beans>`)
	expectFindings(t, result.Refused)
	expectFindings(t, result.Ignored, "1 simpleAuthenticationPlugin: no broker refers", "2 activeMQConnectionFactory: no broker refers")
	// Without an id, it was meant to be within the broker.
	expectFindings(t, loadXML(t, `<beans><broker/><simpleAuthenticationPlugin/>
		<bean id="b" class="com.example.Starter"/><networkConnector id="c" init-method="start"/></beans>`).Refused,
		"1 simpleAuthenticationPlugin", "2 com.example.Starter", "2 networkConnector")
}

func TestWhatActiveMQPassesOverIsListedAsIgnored(t *testing.T) {
	result := loadXML(t, `<broker><persistenceAdapter><kahaDB directory="/first"/></persistenceAdapter>
		<destinations><queue physicalName="A?consumer.exclusive=true&amp;isDLQ=true"/></destinations>
		<destinationPolicy><policyMap><policyEntries><policyEntry topic="T" queue="Q"/></policyEntries></policyMap></destinationPolicy>
		<plugins><simpleAuthenticationPlugin><users><authenticationUser username="u" password="first" groups="a"/>
			<authenticationUser username="u" password="last" groups="b"/></users></simpleAuthenticationPlugin></plugins>
		<persistenceAdapter><kahaDB directory="/last"/></persistenceAdapter></broker>`)
	got := accepted(t, result)
	expectFindings(t, result.Ignored, "1 persistenceAdapter: .*only the last", "2 physicalName: its options", "3 queue: .*only the topic",
		"4 authenticationUser: .*only the last")
	expectEqual(t, got.Store.Journal, "/last.godwit/journal")
	expectEqual(t, got.Broker.DeadLetterQueues, []destination.Name{{Kind: destination.Queue, Path: "A"}})
	expectEqual(t, got.Broker.Policies[0].Pattern, destination.Name{Kind: destination.Topic, Path: "T"})
	expectLogin(t, got.Broker.Security.Authenticator, "u", "last", "u b")
	expectFindings(t, loadXML(t, plugins(`<messageRulesPlugin><messageRule queue="Q" topic="T" reject="no"/></messageRulesPlugin>`)).Refused,
		"1 topic: .*already names")
}

func TestABeanThatAutowiringCouldUseIsNotIgnored(t *testing.T) {
	const beans = `<beans default-autowire="%s"><broker/><simpleAuthenticationPlugin id="%s"/></beans>`
	for _, wired := range [][2]string{{"byName", "plugins"}, {"byType", "logins"}} {
		expectFindings(t, loadXML(t, fmt.Sprintf(beans, wired[0], wired[1])).Refused, "1 simpleAuthenticationPlugin: default-autowire")
	}
	accepted(t, loadXML(t, fmt.Sprintf(beans, "byName", "logins")))
}

const mergedLists = `<beans default-merge="true">
	<bean id="base" abstract="true" class="org.apache.activemq.broker.BrokerService">
		<property name="destinations"><list><queue name="inherited"/></list></property></bean>
	<bean parent="base"><property name="destinations"><list><queue name="${a}"/><queue name="${b}"/></list></property></bean>
	<bean id="values" abstract="true" class="org.springframework.beans.factory.config.PropertyPlaceholderConfigurer">
		<property name="properties"><props><prop key="a">old</prop><prop key="b">kept</prop></props></property></bean>
	<bean parent="values"><property name="properties"><props merge="true"><prop key="a">own</prop></props></property></bean></beans>`

func TestAListMayAddToItsParents(t *testing.T) {
	plain := strings.Replace(mergedLists, ` default-merge="true"`, "", 1)
	for xml, want := range map[string]string{
		mergedLists: "[queue://inherited queue://own queue://kept]",
		strings.ReplaceAll(plain, "<list>", `<list merge="true">`): "[queue://inherited queue://own queue://kept]",
		plain: "[queue://own queue://kept]",
		strings.ReplaceAll(mergedLists, "<list>", `<list merge="false">`): "[queue://own queue://kept]",
	} {
		expectEqual(t, fmt.Sprint(accepted(t, loadXML(t, xml)).Broker.Destinations), want)
	}
}

func TestListsOfVirtualTopicsAndOfDeadLetterQueues(t *testing.T) {
	load := func(topics, queues string) Result {
		return loadXML(t, `<broker><destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>
			<virtualTopic name="`+topics+`" prefix="C.*."/></virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>
			<destinationPolicy><policyMap><policyEntries><policyEntry queue="A"><deadLetterStrategy><sharedDeadLetterStrategy><deadLetterQueue>
			<queue physicalName="`+queues+`"/></deadLetterQueue></sharedDeadLetterStrategy></deadLetterStrategy></policyEntry></policyEntries></policyMap></destinationPolicy></broker>`)
	}
	got := accepted(t, load("T.>, U", "D,topic://E")).Broker
	expectEqual(t, got.Routes.VirtualTopics, []route.VirtualTopic{{Name: "T.>", Prefix: "C.*."}, {Name: "U", Prefix: "C.*."}})
	expectEqual(t, got.Policies[0].Policy.DeadLetters.Shared.Path, "D,topic://E")
	expectFindings(t, load("T,queue://Q", "D.*,E").Refused, "2 virtualTopic: .*only topics", "4 queue: .*wildcards")
}
