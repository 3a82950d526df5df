package config

import "testing"

const stringBeans = `<beans>
	<bean id="secret" class="java.lang.String"><constructor-arg type="java.lang.String" index="0" value="${none:s3}#{tail}"/></bean>
	<bean id="tail" class="java.lang.String"><constructor-arg><value>cret</value></constructor-arg></bean>
	<bean id="spare" class="java.lang.String"><constructor-arg value="x"/></bean>
	<broker><plugins><simpleAuthenticationPlugin><users>
		<authenticationUser username="short" password="#secret" groups="g"/>
		<authenticationUser username="expression" password="#{secret}" groups="g"/>
		<authenticationUser username="prefixed" p:password-ref="secret" groups="g"/>
		<authenticationUser username="long" groups="g"><property name="password" ref="secret"/></authenticationUser>
		<authenticationUser username="escaped" password="##secret" groups="g"/>
		<authenticationUser username="literal" groups="g"><property name="password" value="#secret"/></authenticationUser>
	</users></simpleAuthenticationPlugin></plugins></broker></beans>`

func TestAStringBeanStandsForItsText(t *testing.T) {
	result := loadXML(t, stringBeans)
	logins := accepted(t, result).Broker.Security.Authenticator
	for user, password := range map[string]string{
		"short": "s3cret", "expression": "s3cret", "prefixed": "s3cret", "long": "s3cret", "escaped": "#secret", "literal": "#secret",
	} {
		expectLogin(t, logins, user, password, user+" g")
	}
	expectFindings(t, result.Ignored, "4 java.lang.String: no broker refers")
	expectFindings(t, loadXML(t, `<beans><broker brokerId="#a" p:brokerName-ref="gone"/>
		<bean id="a" class="java.lang.String"><constructor-arg ref="a"/></bean></beans>`).Refused,
		`1 brokerName: .*"gone"`, "2 constructor-arg: .*leads back")
}

func TestNullLeavesASettingOut(t *testing.T) {
	got := accepted(t, loadXML(t, `<beans><bean id="base" abstract="true" class="org.apache.activemq.broker.BrokerService" p:brokerId="id"/>
		<bean parent="base" plugins="#null"><property name="brokerId"><null/></property><destinationPolicy><policyMap><policyEntries>
			<policyEntry queue="A"><deadLetterStrategy><null/></deadLetterStrategy></policyEntry>
		</policyEntries></policyMap></destinationPolicy></bean></beans>`)).Broker
	expectEqual(t, got.ID, "")
	expectEqual(t, got.Policies[0].Policy.DeadLetters.Discard, true)
	expectFindings(t, loadXML(t, `<broker persistent="#null"><plugins><simpleAuthenticationPlugin><users>
		<authenticationUser username="u" password="#null"/></users></simpleAuthenticationPlugin></plugins></broker>`).Refused,
		"1 persistent: it cannot be null", "2 authenticationUser: .*a password")
	expectFindings(t, loadXML(t, plugins(`<simpleAuthenticationPlugin><null/></simpleAuthenticationPlugin>`)).Refused, "1 null")
	expectFindings(t, loadXML(t, plugins(`<authorizationPlugin map="#null"/>`)).Refused, "1 authorizationPlugin")
}

func TestValuesAreTrimmedOnlyIfThatIsAskedFor(t *testing.T) {
	for trim, want := range map[string]string{"true": "a b", "false": " a b  "} {
		got := accepted(t, loadXML(t, `<beans><property-placeholder trim-values="`+trim+`"/><broker brokerId=" ${none:a }${none:b  }"/></beans>`))
		expectEqual(t, got.Broker.ID, want)
	}
}
