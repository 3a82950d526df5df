package config

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-ldap/ldap/v3"
	"go.uber.org/goleak"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/directory"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/testkit"
)

var ann = &security.Principal{Name: "ann", Groups: []string{"staff"}}

func startDirectory(t *testing.T) *securitytest.Slapd {
	t.Helper()
	slapd := securitytest.StartSlapd(t)
	slapd.Put(t, strings.NewReplacer("UNIT", "objectClass:organizationalUnit", "GROUP", "objectClass:groupOfNames",
		"PLACE", "objectClass:applicationProcess", "STAFF", "cn=staff,ou=groups,dc=test").Replace(`
		ou=users,dc=test UNIT
		uid=ann,ou=users,dc=test objectClass:inetOrgPerson objectClass:person cn:twin sn:a userPassword:ann-secret title:chief
		uid=b(o)b,ou=users,dc=test objectClass:inetOrgPerson cn:twin sn:b userPassword:bob-secret
		ou=groups,dc=test UNIT
		STAFF GROUP member:uid=ann,ou=users,dc=test member:cn=all,ou=groups,dc=test
		cn=all,ou=groups,dc=test GROUP member:STAFF member:uid=b(o)b,ou=users,dc=test
		ou=queues,dc=test UNIT
		cn=a.$,ou=queues,dc=test PLACE
		cn=read,cn=a.$,ou=queues,dc=test GROUP member:STAFF member:cn=gone,dc=test
		cn=write,cn=a.$,ou=queues,dc=test GROUP member:cn=staff
		cn=b,ou=queues,dc=test PLACE
		cn=admin,cn=b,ou=queues,dc=test GROUP member:uid=ann,ou=users,dc=test
		cn=write,cn=b,ou=queues,dc=test GROUP member:STAFF
		ou=temp,dc=test UNIT
		cn=read,ou=temp,dc=test GROUP member:STAFF`))
	return slapd
}

func TestLoginsAreCheckedInLDAP(t *testing.T) {
	slapd := startDirectory(t)
	logins := func(url, options string, trusted *securitytest.Identity) security.Authenticator {
		f := withLoginModules(fmt.Sprintf(`org.apache.activemq.jaas.LDAPLoginModule required
			initialContextFactory=com.sun.jndi.ldap.LdapCtxFactory connectionURL="%s/dc=test" connectionProtocol=s
			connectionUsername=%q connectionPassword=%q userBase="ou=users" userSearchMatching="(|(uid={0})(cn={0}))"
			roleBase="ou=groups" roleName=CN roleSearchMatching="member={0}" %s;`, url, securitytest.Reader, securitytest.ReaderPassword, options))
		f["trust.pem"] = trusted.CertificatePEM()
		path := f.write(t)
		defines := map[string]string{"javax.net.ssl.trustStore": filepath.Join(filepath.Dir(path), "trust.pem")}
		return accepted(t, Load(Source{File: path, Defines: defines})).Broker.Security.Authenticator
	}
	plain := logins(slapd.URL, "", slapd.Identity)
	for _, c := range [][3]string{
		{"ann", "ann-secret", "ann staff"}, {"b(o)b", "bob-secret", "b(o)b all"}, {"ann", "bob-secret", ""}, {"ann", "", ""},
		{"ANN", "ann-secret", "ann staff"}, {" ann ", "ann-secret", "ann staff"},
		{"a*", "ann-secret", ""}, {"twin", "ann-secret", ""}, {"nobody", "ann-secret", ""}, {"", "", ""},
	} {
		expectLogin(t, plain, c[0], c[1], c[2])
	}
	const nested = `userRoleName=title expandRoles=true expandRolesMatching="(member={0})"`
	expectLogin(t, logins(slapd.SecureURL, nested, slapd.Identity), "ann", "ann-secret", "ann chief staff all")
	stranger := securitytest.NewIdentity(t, "slapd", nil)
	expectLogin(t, logins(slapd.SecureURL, "", stranger), "ann", "ann-secret", "")
	expectLogin(t, logins(slapd.SecureURL+" "+slapd.URL, "", stranger), "ann", "ann-secret", "ann staff")
	slapd.Stop()
	expectLogin(t, plain, "ann", "ann-secret", "")
}

// withLDAPMap loads a map, whose XML has a %s for the attributes of its connection.
func withLDAPMap(t *testing.T, slapd *securitytest.Slapd, xml string) server.Options {
	t.Helper()
	connection := fmt.Sprintf("connectionURL=%q connectionUsername=%q connectionPassword=%q", slapd.URL, securitytest.Reader, securitytest.ReaderPassword)
	return accepted(t, loadXML(t, `<broker persistent="false"><plugins><simpleAuthenticationPlugin/><authorizationPlugin><map>`+
		fmt.Sprintf(xml, connection)+"</map></authorizationPlugin></plugins></broker>"))
}

const cachedMap = `<cachedLDAPAuthorizationMap %s queueSearchBase="ou=queues,dc=test" topicSearchBase="ou=gone,dc=test" tempSearchBase="ou=temp,dc=test" `

func TestRightsAreReadFromEachLayout(t *testing.T) {
	slapd := startDirectory(t)
	for xml, want := range map[string]map[string]string{
		cachedMap + "/>": {"a.b": "w", "a.>": "w", "b": "", "topic://a.b": "", "temp-queue://x": ""},
		cachedMap + `legacyGroupMapping="false"/>`: {"a.b": "r", "b": "wa", ">": "", "temp-queue://x": "r"},
		`<bean class="org.apache.activemq.security.LDAPAuthorizationMap" %s readAttribute="member" writeAttribute="member"
			advisorySearchBase="cn=b,ou=queues,dc=test" tempSearchBase="ou=temp,dc=test" topicSearchMatchingFormat="cn={0},ou=gone,dc=test">
			<property name="queueSearchMatchingFormat">
			<bean class="java.text.MessageFormat"><constructor-arg value="cn={0},ou=queues,dc=test"/></bean></property></bean>`: {
			"a.b": "", "a.$": "rw", "b": "w", "topic://b": "", "topic://ActiveMQ.Advisory.Queue": "w", "temp-queue://x": "r",
		},
	} {
		rights := withLDAPMap(t, slapd, xml).Broker.Security.Authorizer.(*directory.Rights)
		expectRights(t, rights, ann, map[string]string{"a.b": "", "temp-queue://x": ""})
		for _, first := range []bool{true, false} {
			if changed, err := rights.Read(t.Context()); changed != first || err != nil {
				t.Errorf("changed is %v: %v", changed, err)
			}
		}
		expectRights(t, rights, ann, want)
	}
}

func TestAServerFollowsLDAPUntilItIsReloadedOrClosed(t *testing.T) {
	slapd := startDirectory(t)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	load := func() server.Options { return withLDAPMap(t, slapd, cachedMap+`refreshInterval="1"/>`) }
	mayWrite := func(options server.Options) bool {
		return options.Broker.Security.Authorizer.Allows(ann, security.Write, destination.Parse("a.b", destination.Queue))
	}
	first, second := load(), load()
	s := testkit.Must(server.Start(t.Context(), first, slog.New(slog.DiscardHandler)))
	expectEqual(t, mayWrite(first), true)
	if err := slapd.Del(ldap.NewDelRequest("cn=write,cn=a.$,ou=queues,dc=test", nil)); err != nil {
		t.Fatal(err)
	}
	testkit.Await(t, "the right is gone", func() bool { return !mayWrite(first) })
	expectEqual(t, s.Reload(second), nil)
	slapd.Put(t, "cn=write,cn=a.$,ou=queues,dc=test objectClass:groupOfNames member:cn=staff")
	testkit.Await(t, "the right is back", func() bool { return mayWrite(second) })
	expectEqual(t, mayWrite(first), false)

	slapd.Stop()
	if err := s.Reload(load()); err == nil || !mayWrite(second) {
		t.Errorf("a reload without LDAP did not leave the old rights: %v", err)
	}
	expectEqual(t, s.Close(), nil)
}
