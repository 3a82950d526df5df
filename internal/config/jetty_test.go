package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/security"
)

const importsJetty = `<beans><broker administratorGroups="ops, sre"/><import resource="jetty.xml"/></beans>`

// jettyBeans is a jetty.xml in Spring's form, with a login service and further beans.
func jettyBeans(service, more string) string {
	constraint := func(id, roles, paths string) string {
		return fmt.Sprintf(`<bean id="%s" class="org.eclipse.jetty.util.security.Constraint"><property name="roles" value="%s"/></bean>
			<bean class="org.eclipse.jetty.security.ConstraintMapping">
			<property name="constraint" ref="%[1]s"/><property name="pathSpec" value="%[3]s"/></bean>`, id, roles, paths)
	}
	return `<beans>` + service + constraint("look", "staff,boss", "/api/*,/admin/*,*.jsp") + constraint("act", "boss", "*.action") + `
		<bean class="org.eclipse.jetty.security.ConstraintSecurityHandler"><property name="loginService" ref="logins"/></bean>
		<bean class="org.apache.activemq.web.WebConsolePort"><property name="host" value="0.0.0.0"/><property name="port" value="${web:9161}"/></bean>
		` + more + `</beans>`
}

const (
	realmService = `<bean id="logins" class="org.eclipse.jetty.security.HashLoginService">
		<property name="config" value="${activemq.conf}/jetty-realm.properties"/></bean>`
	jaasService = `<bean id="logins" class="org.eclipse.jetty.jaas.JAASLoginService"><property name="loginModuleName" value="web"/></bean>`
	webDomain   = `web { org.apache.activemq.jaas.PropertiesLoginModule required
		org.apache.activemq.jaas.properties.user="users" org.apache.activemq.jaas.properties.group="groups"; };`

	plainConnector = `<bean class="org.eclipse.jetty.server.ServerConnector">
		<property name="host" value="#{systemProperties['jetty.host']}"/><property name="port" value="#{systemProperties['jetty.port']}"/></bean>`
	secureConnector = `<bean class="org.eclipse.jetty.server.ServerConnector">
		<constructor-arg><bean class="org.eclipse.jetty.util.ssl.SslContextFactory$Server"/></constructor-arg><property name="port" value="8162"/></bean>`
	addressList = `<bean class="org.eclipse.jetty.server.handler.InetAccessHandler"/>`
)

func expectIgnored(t *testing.T, result Result, want string) {
	t.Helper()
	if got := fmt.Sprint(result.Ignored); !strings.Contains(got, want) {
		t.Errorf("%q is not among %s", want, got)
	}
}

func TestJettyGivesTheAddressButNeverAWiderOrAPlainerOne(t *testing.T) {
	for _, c := range []struct{ beans, define, address, reason string }{
		{plainConnector, "", "0.0.0.0:9161", "only the address"},
		{plainConnector, "jetty.port", "0.0.0.0:77", ""},
		{plainConnector, "web", "0.0.0.0:77", ""},
		{secureConnector + plainConnector, "", "0.0.0.0:9161", ""},
		{secureConnector, "", UsualHTTP, "--http https://"},
		{plainConnector + addressList, "", "127.0.0.1:9161", "only some addresses"},
		{strings.Replace(plainConnector, "#{systemProperties['jetty.host']}", "${unset}", 1), "", "127.0.0.1:9161", "cannot be read"},
		{"<unclosed>", "", UsualHTTP, "goes without it"},
	} {
		file := files{"activemq.xml": importsJetty, "jetty.xml": jettyBeans("", c.beans)}.write(t)
		result := Load(Source{File: file, Defines: map[string]string{c.define: "77"}})
		expectEqual(t, accepted(t, result).HTTP.Address, c.address)
		expectIgnored(t, result, c.reason)
	}
}

func TestJettyGivesUsersAndRolesInEachOfActiveMQsForms(t *testing.T) {
	jaasFiles := func(f files) files {
		f["login.config"], f["users"], f["groups"] = webDomain, "admin=admin\njo=s\\u00e9cret", "boss=admin\nstaff=jo"
		return f
	}
	put := func(path, items string) string {
		return `<Call name="put"><Arg>` + path + `</Arg><Arg><Array>` + items + `</Array></Arg></Call>`
	}
	for version, c := range map[string]struct {
		files          files
		address, roles string
	}{
		"5": {files{
			"jetty.xml": jettyBeans(realmService, plainConnector), "jetty-realm.properties": "# users\r\nadmin: admin, boss\r\njo: sécret, staff\r\n",
		}, "0.0.0.0:9161", "{[boss] [staff boss] []}"},
		"6.0": {jaasFiles(files{"jetty.xml": jettyBeans(jaasService, plainConnector)}), "0.0.0.0:9161", "{[boss] [staff boss] []}"},
		"6.3": {jaasFiles(files{
			"jetty.xml": `<beans><bean class="org.apache.activemq.spring.jetty.JettyServerBean">
				<property name="jettyXmlDirectory" value="${activemq.conf}"/></bean></beans>`,
			"jetty-spring.properties": "jetty.http.port=9161",
			"jetty-security.xml": `<!DOCTYPE Configure PUBLIC "-//Jetty//Configure//EN" "configure_10_0.dtd"><Configure>
				<New><Set name="loginModuleName">web</Set></New><New class="org.eclipse.jetty.server.handler.InetAccessHandler">` +
				put("/admin/*", "<Item>boss</Item>") + put("/*", "<Item>staff</Item><Item>boss</Item>") + `</New></Configure>`,
		}), "127.0.0.1:9161", "{[boss] [boss] []}"},
	} {
		t.Run(version, func(t *testing.T) {
			c.files["activemq.xml"] = importsJetty
			result := Load(Source{File: c.files.write(t)})
			port := accepted(t, result).HTTP
			expectIgnored(t, result, `the user "admin" this is a password that ActiveMQ comes with`)
			expectEqual(t, port.Address, c.address)
			expectEqual(t, fmt.Sprint(port.Realm.Roles), c.roles)
			expectEqual(t, fmt.Sprint(port.Roles), "{[ops sre] [] []}")
			user, err := port.Realm.Users.Authenticate(security.Credentials{User: "jo", Password: "sécret"})
			if err != nil || fmt.Sprint(user.Groups) != "[staff]" {
				t.Errorf("jo is %v: %v", user, err)
			}
		})
	}
}

func TestAJAASDomainThatCannotRunWholeAdmitsNobody(t *testing.T) {
	domain := strings.Replace(webDomain, "};", "com.example.SecondFactor required; };", 1)
	result := Load(Source{File: files{
		"activemq.xml": importsJetty, "jetty.xml": jettyBeans(jaasService, ""), "login.config": domain, "users": "jo=secret", "groups": "boss=jo",
	}.write(t)})
	expectEqual(t, accepted(t, result).HTTP.Realm.Users == nil, true)
	expectIgnored(t, result, "cannot run in Godwit")
}
