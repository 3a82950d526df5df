package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// Jasypt made this from the plain text, with the password "master key".
const encrypted, decrypted = "ENC(dBT4u603ClwkCV1EjD11PXM+KNU07ZDz2/HFtqoQXZI=)", "grüne Tür ${x}"

func plugins(xml string) string { return "<broker><plugins>" + xml + "</plugins></broker>" }

func (f files) load(t *testing.T) Result {
	t.Helper()
	return Load(Source{File: f.write(t), Data: "/data"})
}

// expectLogin wants the principal's name and groups, separated by spaces, or nothing for a refusal.
func expectLogin(t *testing.T, authenticator security.Authenticator, user, password, want string) {
	t.Helper()
	var got string
	principal, err := authenticator.Authenticate(security.Credentials{User: user, Password: password})
	if err == nil {
		got = strings.Join(append([]string{principal.Name}, principal.Groups...), " ")
	} else if strings.Contains(err.Error(), "-secret") {
		t.Errorf("the error holds a password: %v", err)
	}
	if got != want {
		t.Errorf("%q with %q is %q, %v; want %q", user, password, got, err, want)
	}
}

// expectRights wants, for each name, the first letters of the rights that the principal has.
func expectRights(t *testing.T, authorizer security.Authorizer, principal *security.Principal, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	for name := range want {
		got[name] = ""
		for right, word := range rightNames {
			if authorizer.Allows(principal, security.Right(right), destination.Parse(name, destination.Queue)) {
				got[name] += word[:1]
			}
		}
	}
	expectEqual(t, got, want)
}

func TestUsersAndRightsComeFromTheFile(t *testing.T) {
	hash := testkit.Must(security.HashPassword("bob-secret", security.MinCost))
	s := accepted(t, loadXML(t, plugins(`<authorizationPlugin><map><authorizationMap><authorizationEntries>
		<authorizationEntry queue="a.>, topic://b" read="x, staff"/><authorizationEntry queue="a.b" write="*"/>
		<authorizationEntry queue="c" read="staff" write="ann" groupClass="org.apache.activemq.jaas.UserPrincipal"/>
		</authorizationEntries><defaultEntry><authorizationEntry admin="staff"/></defaultEntry>
		<tempDestinationAuthorizationEntry><tempDestinationAuthorizationEntry write="staff"/></tempDestinationAuthorizationEntry>
		</authorizationMap></map></authorizationPlugin>
		<simpleAuthenticationPlugin anonymousAccessAllowed="true" anonymousGroup="visitors"><users>
		<authenticationUser username="ann" password="ann-secret" groups="users, staff"/>
		<authenticationUser username="bob" password="`+hash+`"/></users></simpleAuthenticationPlugin>`))).Broker.Security
	expectLogin(t, s.Authenticator, "ann", "ann-secret", "ann users staff")
	expectLogin(t, s.Authenticator, "bob", "bob-secret", "bob")
	expectLogin(t, s.Authenticator, "", "", "anonymous visitors")
	expectRights(t, s.Authorizer, &security.Principal{Name: "ann", Groups: []string{"staff"}},
		map[string]string{"a.b": "rwa", "a.c": "ra", "topic://b": "ra", "b": "a", "c": "wa", "temp-queue://x": "w"})
}

func TestATemporaryEntryAsTheDefaultOneIsLikeAnyOther(t *testing.T) {
	s := accepted(t, loadXML(t, plugins(`<simpleAuthenticationPlugin/><authorizationPlugin><map><authorizationMap>
		<defaultEntry><tempDestinationAuthorizationEntry read="staff"/></defaultEntry></authorizationMap></map></authorizationPlugin>`))).Broker.Security
	expectRights(t, s.Authorizer, &security.Principal{Name: "ann", Groups: []string{"staff"}}, map[string]string{"a": "r", "temp-queue://x": "rwa"})
}

func TestPlaceholdersAreDecrypted(t *testing.T) {
	f := files{"secrets.properties": "password=" + encrypted, "activemq.xml": `<beans>
		<bean id="config" class="org.jasypt.encryption.pbe.config.EnvironmentStringPBEConfig">
			<property name="algorithm" value="PBEWithMD5AndDES"/><property name="passwordEnvName" value="TEST_KEY"/></bean>
		<bean id="encryptor" class="org.jasypt.encryption.pbe.StandardPBEStringEncryptor"><property name="config" ref="config"/></bean>
		<bean id="configurer" class="org.jasypt.spring4.properties.EncryptablePropertyPlaceholderConfigurer">
			<constructor-arg ref="encryptor"/><property name="location" value="file:${activemq.conf}/secrets.properties"/></bean>` +
		plugins(`<simpleAuthenticationPlugin><users><authenticationUser username="ann" password="${password}"/></users></simpleAuthenticationPlugin>`) + "</beans>"}
	expectFindings(t, f.load(t).Refused, `6 password: the value of \${password}: it is encrypted, and TEST_KEY is not set`)
	t.Setenv("TEST_KEY", "wrong")
	expectFindings(t, f.load(t).Refused, `6 password: .* cannot be decrypted`)
	t.Setenv("TEST_KEY", "master key")
	expectLogin(t, accepted(t, f.load(t)).Broker.Security.Authenticator, "ann", decrypted, "ann")
}

func withLoginModules(modules string) files {
	return files{"activemq.xml": plugins("<jaasAuthenticationPlugin/>"), "login.config": "activemq-domain {\n" + modules + "\n};"}
}

const propertiesModule = `org.apache.activemq.jaas.PropertiesLoginModule sufficient org.apache.activemq.jaas.properties.user="users"
	org.apache.activemq.jaas.properties.group="${activemq.conf}/groups"`

func TestPropertiesFilesAreReadAgainAndABadOneChangesNothing(t *testing.T) {
	t.Setenv(encryptionVariable, "master key")
	f := withLoginModules(propertiesModule + ` reload=true decrypt=true;
		org.apache.activemq.jaas.GuestLoginModule sufficient credentialsInvalidate=true;`)
	f["users"], f["groups"] = "Users\nann = ann-secret\nbob="+encrypted, "staff=ann, bob\nadmins=bob"
	path := f.write(t)
	logins := accepted(t, Load(Source{File: path})).Broker.Security.Authenticator
	expectLogin(t, logins, "bob", decrypted, "bob admins staff")
	expectLogin(t, logins, "Users", "", "guest guests")
	for _, step := range []struct{ users, ann string }{{"ann=$2a$broken", "ann staff"}, {"ann=new-secret-of-ann", ""}} {
		if err := os.WriteFile(filepath.Join(filepath.Dir(path), "users"), []byte(step.users), 0o600); err != nil {
			t.Fatal(err)
		}
		expectLogin(t, logins, "ann", "ann-secret", step.ann)
	}
	expectLogin(t, logins, "ann", "new-secret-of-ann", "ann staff")
}

func TestLoginConfigCanBeElsewhere(t *testing.T) {
	path := files{"activemq.xml": plugins("<jaasAuthenticationPlugin/>"), "jaas/users": "ann=ann-secret", "groups": "",
		"jaas/x": "unused { com.example.Module required; }; other { " + propertiesModule + "; };"}.write(t)
	defines := map[string]string{"java.security.auth.login.config": filepath.Join(filepath.Dir(path), "jaas/x")}
	expectLogin(t, accepted(t, Load(Source{File: path, Defines: defines})).Broker.Security.Authenticator, "ann", "ann-secret", "ann")
}

func TestMistakesInLoginConfigAreRefusedWithTheirLine(t *testing.T) {
	for modules, want := range map[string]string{
		"com.example.Module required;":        "2 com.example.Module: this login module cannot run",
		propertiesModule + "\n relaod=true;":  "4 relaod: .*did you mean reload",
		propertiesModule:                      "4 syntax: expected an option, or a ;",
		propertiesModule + ";":                "2 .*: the value of ann is encrypted; add decrypt=true",
		propertiesModule + ` baseDir="gone";`: "2 .*gone/users: no such file",
		`org.apache.activemq.jaas.LDAPLoginModule required connectionURL="ldap://127.0.0.1";`: "2 .*: it needs a connectionUsername",
	} {
		f := withLoginModules(modules)
		f["users"], f["groups"] = "ann="+encrypted, ""
		refused := f.load(t).Refused
		if expectFindings(t, refused, want); len(refused) > 0 && filepath.Base(refused[0].File) != "login.config" {
			t.Errorf("the finding is in %s", refused[0].File)
		}
	}
}

func connectorAt(uri string) string {
	return `<transportConnectors><transportConnector uri="` + uri + `"/></transportConnectors>`
}

func TestSecurityThatWouldNotHoldIsRefused(t *testing.T) {
	const keys = `<sslContext><sslContext keyStore="key.pem"/></sslContext>`
	pem := securitytest.NewIdentity(t, "broker", nil).PEM()
	for xml, want := range map[string]string{
		connectorAt("ssl://127.0.0.1:0"):                                                               "1 uri: TLS needs a key",
		connectorAt("tcp://127.0.0.1:0?needClientAuth=true") + keys:                                    "1 uri: it has options of TLS",
		connectorAt("ssl://127.0.0.1:0?wantClientAuth=true") + keys:                                    "1 uri: clients' certificates cannot be checked",
		connectorAt("nio+ssl://127.0.0.1:0?transport.enabledProtocols=TLSv1") + keys:                   "1 uri: no protocol",
		connectorAt("ssl://127.0.0.1:0") + strings.Replace(keys, "key.pem", "activemq.xml", 1):         "1 sslContext: .* not JKS, PKCS12 or PEM",
		"<plugins><authorizationPlugin><map><authorizationMap/></map></authorizationPlugin></plugins>": "1 authorizationPlugin: nobody logs in",
		"<plugins><jaasAuthenticationPlugin/></plugins>":                                               `1 jaasAuthenticationPlugin: .*its domains are \["guests"\]`,
	} {
		f := files{"activemq.xml": "<broker>" + xml + "</broker>", "key.pem": pem, "login.config": "guests { " + jaasPackage + "GuestLoginModule required; };"}
		expectFindings(t, f.load(t).Refused, want)
	}
}

func TestBridgesAndProxiesUseJavasPropertiesThoughNoPortHasTLS(t *testing.T) {
	identity := securitytest.NewIdentity(t, "broker", nil)
	store := files{"activemq.xml": identity.PEM()}.write(t)
	for _, xml := range []string{
		`<networkConnectors><networkConnector uri="static:(ssl://b:1)"/></networkConnectors>`,
		`<proxyConnectors><proxyConnector bind="tcp://a:1" remote="ssl://b:1"/></proxyConnectors>`,
	} {
		path := files{"activemq.xml": "<broker>" + connectorAt("tcp://127.0.0.1:0") + xml + "</broker>"}.write(t)
		keys := accepted(t, Load(Source{File: path, Defines: map[string]string{"javax.net.ssl.trustStore": store}})).Keys
		if keys == nil || !keys.Trusted.Equal(identity.Pool()) {
			t.Errorf("%s does without the trust store", xml)
		}
	}
}

func TestKeysComeFromJavasPropertiesAndAreWatched(t *testing.T) {
	identity := securitytest.NewIdentity(t, "broker", nil)
	path := files{"activemq.xml": "<broker>" + connectorAt("ssl://127.0.0.1:0?needClientAuth=true") + "</broker>", "key.pem": identity.PEM()}.write(t)
	store := filepath.Join(filepath.Dir(path), "key.pem")
	options := accepted(t, Load(Source{File: path, Defines: map[string]string{"javax.net.ssl.keyStore": store, "javax.net.ssl.trustStore": store}}))
	if !options.Keys.Identities[0].Leaf.Equal(identity.Certificate) || !options.Keys.Trusted.Equal(identity.Pool()) {
		t.Error("the keys are not those of the file")
	}
	expectEqual(t, options.Files, []string{path, store})
}
