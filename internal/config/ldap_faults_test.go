package config

import (
	"errors"
	"fmt"
	"testing"

	"github.com/go-ldap/ldap/v3"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/directory"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
)

func readRights(t *testing.T, slapd *securitytest.Slapd, xml string) *directory.Rights {
	t.Helper()
	rights := withLDAPMap(t, slapd, xml).Broker.Security.Authorizer.(*directory.Rights)
	expectEqual(t, security.IsUnavailable(rights), true)
	if _, err := rights.Read(t.Context()); err != nil {
		t.Fatal(err)
	}
	expectEqual(t, security.IsUnavailable(rights), false)
	return rights
}

func TestRightsAreReadPastTheServersSizeLimit(t *testing.T) {
	slapd := startDirectory(t)
	names := []string{"orders", "orders."}
	for i := range 600 {
		names = append(names, fmt.Sprint("orders.", i))
	}
	names = append(names, "Orders.EU", "o", "(odd)", "Äpfel", "ärger", "zebra")
	for _, name := range names {
		slapd.Put(t, fmt.Sprintf(`cn=%s,ou=queues,dc=test objectClass:applicationProcess
			cn=write,cn=%[1]s,ou=queues,dc=test objectClass:groupOfNames member:cn=staff`, name))
	}
	for _, xml := range []string{
		cachedMap + "/>",
		`<bean class="org.apache.activemq.security.LDAPAuthorizationMap" %s writeAttribute="member" tempSearchBase="ou=temp,dc=test"
			queueSearchMatchingFormat="cn={0},ou=queues,dc=test" topicSearchMatchingFormat="cn={0},ou=gone,dc=test"/>`,
	} {
		rights := readRights(t, slapd, xml)
		for _, name := range names {
			if !rights.Allows(ann, security.Write, destination.Name{Kind: destination.Queue, Path: name}) {
				t.Fatalf("the right on %s is missing", name)
			}
		}
		expectRights(t, rights, ann, map[string]string{"orders.1": "w", "orders.600": ""})
	}
}

func TestAMemberThatIsAReferralCostsTheOthersNothing(t *testing.T) {
	slapd := startDirectory(t)
	referral := ldap.NewAddRequest("ou=abroad,dc=test", []ldap.Control{ldap.NewControlManageDsaIT(true)})
	referral.Attribute("objectClass", []string{"referral", "extensibleObject"})
	referral.Attribute("ref", []string{slapd.URL + "/ou=groups,dc=test"})
	expectEqual(t, slapd.Add(referral), nil)
	slapd.Put(t, "cn=read,cn=b,ou=queues,dc=test objectClass:groupOfNames member:cn=staff,ou=abroad,dc=test member:cn=staff,ou=groups,dc=test")
	expectRights(t, readRights(t, slapd, cachedMap+`legacyGroupMapping="false"/>`), ann, map[string]string{"a.b": "r", "b": "rwa"})
}

func TestOnlyAServersAnswerMakesALoginWrong(t *testing.T) {
	empty, slapd := securitytest.StartSlapd(t), startDirectory(t)
	// The first server takes connections, but cannot search. The files do not know the user.
	logins := accepted(t, Load(Source{File: withLoginModules(fmt.Sprintf(`org.apache.activemq.jaas.LDAPLoginModule sufficient
		connectionURL="%s %s" connectionUsername=%q connectionPassword=%q userBase="ou=users,dc=test" userSearchMatching="(uid={0})";
		org.apache.activemq.jaas.PropertiesLoginModule required
		org.apache.activemq.jaas.properties.user="/dev/null" org.apache.activemq.jaas.properties.group="/dev/null";`,
		empty.URL, slapd.URL, securitytest.Reader, securitytest.ReaderPassword)).write(t)})).Broker.Security.Authenticator
	expectFailure := func(user, password string, temporary bool) {
		t.Helper()
		_, err := logins.Authenticate(security.Credentials{User: user, Password: password})
		if err == nil || errors.Is(err, security.ErrUnavailable) != temporary {
			t.Errorf("whether the failure of %s is temporary should be %v: %v", user, temporary, err)
		}
	}
	expectLogin(t, logins, "ann", "ann-secret", "ann")
	expectFailure("ann", "wrong", false)
	expectFailure("nobody", "wrong", false)
	slapd.Stop()
	expectFailure("ann", "ann-secret", true)
}
