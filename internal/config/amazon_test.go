package config

import (
	"maps"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

const amazonUsers = `[{"Username": "app", "Password": "app-secret", "Groups": ["apps"], "BrokerId": "b-1", "ConsoleAccess": false}]`

// loadAmazon reads a file as Amazon MQ gives it out, with a key beside it.
func loadAmazon(t *testing.T, elements string, more files) Result {
	t.Helper()
	folder := files{"activemq.xml": `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
		<broker xmlns="http://activemq.apache.org/schema/core" start="false">` + elements + `</broker>`}
	maps.Copy(folder, more)
	keys := files{"activemq.xml": securitytest.NewIdentity(t, "broker", nil).PEM()}.write(t)
	return Load(Source{File: folder.write(t), Defines: map[string]string{"javax.net.ssl.keyStore": keys}})
}

func TestAFileFromAmazonMQGetsItsPortsAndUsers(t *testing.T) {
	const rest = `<plugins><authorizationPlugin><map><authorizationMap/></map></authorizationPlugin></plugins>
		<networkConnectors><networkConnector uri="static:(ssl://peer.invalid:61617)" userName="app"/></networkConnectors>`
	for _, connectors := range []string{"", `<transportConnectors><transportConnector name="openwire" updateClusterClients="true"/></transportConnectors>`} {
		options := accepted(t, loadAmazon(t, rest+connectors, files{"users.json": "\uFEFF" + amazonUsers}))
		var urls []string
		for _, c := range options.Connectors {
			urls = append(urls, c.Scheme+"://"+c.Listen.Address)
		}
		expectEqual(t, urls, []string{
			"ssl://0.0.0.0:61617", "amqp+ssl://0.0.0.0:5671", "stomp+ssl://0.0.0.0:61614", "mqtt+ssl://0.0.0.0:8883", "wss://0.0.0.0:61619",
		})
		expectEqual(t, options.Connectors[0].Cluster.Update, connectors != "")
		expectEqual(t, options.Networks[0].Password, "app-secret")
		logins := options.Broker.Security.Authenticator
		expectEqual(t, testkit.Must(logins.Authenticate(security.Credentials{User: "app", Password: "app-secret"})).Groups, []string{"apps"})
		expectEqual(t, admitsAnybody(logins), false)
	}
}

func TestABridgeNeverSendsAHashAsItsPassword(t *testing.T) {
	const bridge = `<networkConnectors><networkConnector uri="static:(ssl://peer.invalid:61617)" userName="app"/></networkConnectors>`
	users := files{"users.json": strings.Replace(amazonUsers, "app-secret", testkit.Must(security.HashPassword("app-secret", security.MinCost)), 1)}
	expectFindings(t, loadAmazon(t, bridge, users).Refused, "0 users: .*only a hash")
	own := accepted(t, loadAmazon(t, strings.Replace(bridge, "userName", `password="own" userName`, 1), users))
	expectEqual(t, own.Networks[0].Password, "own")
}

func TestAmazonMQsPortsNeverOpenWithoutLogins(t *testing.T) {
	expectFindings(t, loadAmazon(t, "", nil).Refused, "0 Amazon MQ's connectors: they need logins.*users.json")
	own := `<transportConnectors><transportConnector uri="tcp://127.0.0.1:1"/></transportConnectors>`
	expectEqual(t, len(accepted(t, loadAmazon(t, own, nil)).Connectors), 1)
}

func TestABadListOfAmazonUsersIsRefusedWithoutQuotingAPassword(t *testing.T) {
	for text, finding := range map[string]string{
		"": "0 users: EOF", "[]": "0 users: it lists no user", "{}": "1 users: a value is of the wrong kind",
		"[\n{\"Password\": hunter2}]":         "2 users: it is not JSON",
		`[{"Username": "a"}]`:                 "0 users: user 1 needs",
		`[{"Username": "a", "Group": ["b"]}]`: `0 users: .*unknown field "Group"`,
		amazonUsers + "\n" + amazonUsers:      "2 users: something follows",
		"[{\"Password\": \"h\xfcnter2\"}]":    "0 users: it is not in UTF-8",

		`[{"Username": "a", "Password": "hunter2"}, {"Username": "a", "Password": "hunter2"}]`: `0 users: "a" is listed twice`,
	} {
		refused := loadAmazon(t, "", files{"users.json": text}).Refused
		expectFindings(t, refused, finding)
		expectEqual(t, strings.Contains(refused[0].Text, "nter2"), false)
	}
}

func FuzzAmazonUsers(f *testing.F) {
	f.Add([]byte(amazonUsers))
	f.Add([]byte("\xff\xfe[\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		users, _, err := parseAmazonUsers(data)
		if err == nil && (len(users) == 0 || users[0].Password == "") {
			t.Errorf("accepted %+v", users)
		}
	})
}
