//go:build unix

package main

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/store/kahadb/kahadbtest"
	"github.com/godwit-mq/godwit/internal/store/sql/sqltest"
)

func TestTheJDBCStore(t *testing.T) {
	t.Cleanup(sqltest.Stop)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *sqltest.Server)
	}{
		{"a standby takes over from a master that is killed under load", jdbcSurvivesKills},
		{"a paused master comes back as a standby", jdbcSurvivesAPause},
		{"clients stay connected through a crash of the database", survivesTheDatabase},
		{"it imports the tables of ActiveMQ 6", func(t *testing.T, s *sqltest.Server) { importsTables(t, s, "6.3.3", "") }},
		{"it imports the tables of ActiveMQ 5", func(t *testing.T, s *sqltest.Server) { importsTables(t, s, "5.18.7", "OLD_") }},
		{"an import waits for ActiveMQ to stop and survives a kill", importsWhole},
		{"it imports the scheduler's folder too", importsJobsBesideTables},
		{"it is exported", exportsTables},
		{"it checks the database's certificate", checksCertificates},
		{"it shows its own certificate", showsItsCertificate},
		{"the master of a folder steps down when it loses its lease", leasesAFolder},
		{"a lease keeps out those whom no file lock does", leasesWithoutFileLocks},
	} {
		t.Run(test.name, func(t *testing.T) { sqltest.Each(t, test.run) })
	}
}

// newSQLSite puts the elements in the jdbcPersistenceAdapter.
func newSQLSite(t *testing.T, url, elements string) *site {
	s := newSite(t, "1mb", "")
	s.must(os.WriteFile(s.path("activemq.xml"), fmt.Appendf(nil, `<beans>
		<bean id="db" class="org.apache.commons.dbcp2.BasicDataSource">
			<property name="url" value="%s"/><property name="username" value="%s"/><property name="password" value="%s"/>
		</bean>
		<broker>
			<destinationPolicy><policyMap><policyEntries>
				<policyEntry queue="ranked" prioritizedMessages="true"/><policyEntry topic="alerts" prioritizedMessages="true"/>
			</policyEntries></policyMap></destinationPolicy>
			<persistenceAdapter><jdbcPersistenceAdapter dataSource="#db">%s</jdbcPersistenceAdapter></persistenceAdapter>
			<transportConnectors><transportConnector uri="tcp://127.0.0.1:0"/></transportConnectors>
		</broker></beans>`, html.EscapeString(url), sqltest.User, html.EscapeString(sqltest.Password), elements), 0o600))
	t.Cleanup(func() {
		if strings.Contains(s.log(), "s3cret") {
			t.Errorf("the log has the password:\n%s", s.log())
		}
	})
	return s
}

// awaitLockRole waits until the broker's last word on its role is that it serves, or that it stands by.
func (s *site) awaitLockRole(master bool) {
	s.Helper()
	s.await(fmt.Sprint("the broker is the master: ", master), func() bool {
		standing := false
		s.url = ""
		for line := range strings.Lines(s.log()) {
			var record struct{ Msg, URL string }
			if json.Unmarshal([]byte(line), &record) == nil && (record.Msg == "listening" || strings.HasPrefix(record.Msg, "standing by")) {
				s.url, standing = record.URL, record.URL == ""
			}
		}
		return master && s.url != "" || !master && standing
	})
}

// interruptStream does something to the master while a stream of messages goes to it, and waits for the stream to break.
func (s *site) interruptStream(orders *stream, interrupt func()) {
	s.Helper()
	conn, goal := s.connect("sender"), orders.confirmed.Load()+300
	var load sync.WaitGroup
	load.Go(func() { _ = orders.run(conn, 1<<62) }) // It can only end with an error.
	s.await("the load makes progress", func() bool { return orders.confirmed.Load() > goal })
	interrupt()
	load.Wait()
}

// expectWholeStream sends again what was not confirmed, as a failover client does, and then expects each message once.
func (s *site) expectWholeStream(orders *stream) {
	s.Helper()
	s.must(orders.run(s.connect("sender"), orders.sent))
	if last := s.drain(s.connect("reader"), reading(orders.to), 1) - 1; last != orders.sent {
		s.Errorf("the queue ends at %d of %d", last, orders.sent)
	}
}

func jdbcSurvivesKills(t *testing.T, server *sqltest.Server) {
	url, orders := server.NewDatabase(t).URL, &stream{to: "orders"}
	master, standby := newSQLSite(t, url, ""), newSQLSite(t, url, "")
	master.start()
	for range *kills / 2 {
		standby.standBy()
		standby.awaitLockRole(false)
		master.interruptStream(orders, func() { master.stop(syscall.SIGKILL) })
		master, standby = standby, master
		master.awaitLockRole(true)
	}
	master.expectWholeStream(orders)
}

func jdbcSurvivesAPause(t *testing.T, server *sqltest.Server) {
	const locker = `<locker><lease-database-locker lockAcquireSleepInterval="%d"/></locker>`
	url, orders := server.NewDatabase(t).URL, &stream{to: "orders"}
	old, next := newSQLSite(t, url, fmt.Sprintf(locker, 3000)), newSQLSite(t, url, fmt.Sprintf(locker, 60000))
	old.start()
	next.standBy()
	next.awaitLockRole(false)
	old.interruptStream(orders, func() {
		old.must(old.broker.Process.Signal(syscall.SIGSTOP))
		next.awaitLockRole(true)
		old.must(old.broker.Process.Signal(syscall.SIGCONT))
	})
	old.awaitLockRole(false)
	next.interruptStream(orders, func() { next.stop(syscall.SIGTERM) })
	old.awaitLockRole(true)
	old.expectWholeStream(orders)
}

func survivesTheDatabase(t *testing.T, server *sqltest.Server) {
	s, orders := newSQLSite(t, server.NewDatabase(t).URL, ""), &stream{to: "orders"}
	s.start()
	conn, sent := s.connect("sender"), make(chan error)
	go func() { sent <- orders.run(conn, 3000) }()
	s.await("the load makes progress", func() bool { return orders.confirmed.Load() > 100 })
	server.Crash()
	server.Start(t)
	s.must(<-sent)
	s.must(orders.run(conn, 3100))
	conn.Abort()
	s.stop(syscall.SIGKILL)
	s.start()
	s.expectWholeStream(orders)
}

// loadDump loads what ActiveMQ had after this:
//
//   - The queue orders got o1 to o4, the topic news.home n1 to n3, and news.away n4. The queue ranked and the topic alerts,
//     which have prioritizedMessages, got r1, r9, r5 and a1, a9, a5, of those priorities.
//   - o1 was consumed, n1 by the subscription all, and a9 by urgent. picky selects n2, and wild takes news.>.
//   - A prepared branch has consumed o2, and n1 for the subscription held. It has sent o5 to orders and n5 to news.home.
func loadDump(t *testing.T, server *sqltest.Server, version string) sqltest.Database {
	dump, err := os.ReadFile("testdata/jdbc/" + version + "-" + server.Name + ".sql")
	if err != nil {
		t.Fatal(err)
	}
	database := server.NewDatabase(t)
	database.Exec(t, string(dump))
	return database
}

// expectDumpedTexts consumes all that a consumer has.
func (s *site) expectDumpedTexts(conn *client.Conn, from info.Consumer, want string) {
	s.Helper()
	consumer, err := conn.Subscribe(from)
	s.must(err)
	last := numbered(strings.Replace(from.Destination.String(), ">", "last", 1), 0)
	last.Properties = message.Map{{Name: "name", Value: "n2"}}
	s.must(conn.Send(last))
	var got []string
	for {
		d, err := consumer.Receive(s.ctx)
		s.must(err)
		s.must(conn.Acknowledge(d))
		body, err := d.Message.Body()
		if s.must(err); d.Message.Destination == last.Destination && d.Message.ID.Producer.Connection == conn.ID() {
			break
		} else if body.Kind == message.TextBody {
			got = append(got, string(body.Bytes))
		}
	}
	if s.must(consumer.Close()); strings.Join(got, " ") != want {
		s.Errorf("%s %s has %q, want %q", from.Destination, from.Subscription, got, want)
	}
}

func importsTables(t *testing.T, server *sqltest.Server, version, prefix string) {
	database := loadDump(t, server, version)
	s := newSQLSite(t, database.URL, `<statements><statements tablePrefix="`+prefix+`"/></statements>`)
	s.start()
	s.stop(syscall.SIGKILL)
	s.start()
	conn := s.connect("manager")
	branch := info.Transaction{XA: true, Format: 7, Global: "g", Branch: "b"}
	s.must(conn.Request(&wire.TransactionInfo{Connection: conn.ID(), Transaction: branch, Operation: wire.CommitTwoPhase}))
	for i, c := range []struct{ client, from, subscription, selector, want string }{
		{"app", "orders", "", "", "o3 o4 o5"},
		{"app", "ranked", "", "", "r9 r5 r1"},
		{"app", "topic://alerts", "urgent", "", "a5 a1"},
		{"app", "topic://news.home", "all", "", "n2 n3 n5"},
		{"app", "topic://news.home", "picky", "name = 'n2'", "n2"},
		{"app", "topic://news.>", "wild", "", "n1 n2 n3 n4 n5"},
		{"xa", "topic://news.home", "held", "", "n2 n3 n5"},
	} {
		from, conn := reading(c.from), s.connect(fmt.Sprint(c.client, "/", i))
		from.Subscription, from.Selector = c.subscription, c.selector
		s.expectDumpedTexts(conn, from, c.want)
		s.must(conn.Close())
	}
	s.stop(syscall.SIGTERM)
	if n := database.Number(t, "SELECT COUNT(*) FROM "+prefix+"ACTIVEMQ_MSGS"); n != 15 {
		t.Errorf("ActiveMQ is left with %d messages", n)
	}

	database.Exec(t, "DELETE FROM "+prefix+"ACTIVEMQ_MSGS WHERE ID = 3")
	s.expectDatabaseRefusal("has changed since it was imported")
	database.Exec(t, "DROP TABLE "+prefix+"ACTIVEMQ_MSGS, "+prefix+"ACTIVEMQ_ACKS")
	s.start()
	s.expectDumpedTexts(s.connect("last"), reading("orders"), "")
}

func (s *site) expectDatabaseRefusal(want string) {
	s.Helper()
	if output := s.finish(s.local("serve"), 1); !strings.Contains(output, want) || strings.Contains(output, "s3cret") {
		s.Errorf("want %q, got:\n%s", want, output)
	}
}

func importsWhole(t *testing.T, server *sqltest.Server) {
	database := loadDump(t, server, "6.3.3")
	s := newSQLSite(t, database.URL, "")
	tx, err := database.Pool.BeginTx(s.ctx, nil)
	s.must(err)
	_, err = tx.ExecContext(s.ctx, "UPDATE ACTIVEMQ_LOCK SET TIME = 1")
	s.must(err)
	s.expectDatabaseRefusal("ActiveMQ holds the lock")
	s.must(tx.Rollback())
	database.Exec(t, "UPDATE ACTIVEMQ_LOCK SET BROKER_NAME = 'old', TIME = 99999999999999")
	s.expectDatabaseRefusal("holds the lease")
	database.Exec(t, "UPDATE ACTIVEMQ_LOCK SET TIME = 1")

	const doublings = 13
	for i := range doublings {
		database.Exec(t, fmt.Sprintf("INSERT INTO ACTIVEMQ_MSGS (ID, CONTAINER, PRIORITY, MSG) "+
			"SELECT ID + %d, CONTAINER, PRIORITY, MSG FROM ACTIVEMQ_MSGS WHERE MOD(ID, 32) = 3", 32<<i))
	}
	s.standBy()
	s.await("the import is under way", func() bool { return database.Number(t, "SELECT COUNT(*) FROM GODWIT_RECORDS WHERE kind = 3") > 0 })
	s.stop(syscall.SIGKILL)
	t.Log("The import was cut short:", !strings.Contains(s.log(), "the import is complete"))
	s.start()
	s.expectDumpedTexts(s.connect("reader"), reading("orders"), "o3 o4"+strings.Repeat(" o3", 1<<doublings-1))
}

func importsJobsBesideTables(t *testing.T, server *sqltest.Server) {
	s := newSQLSite(t, loadDump(t, server, "6.3.3").URL, "")
	kahadbtest.Unpack(t, "6.3.3", s.path("data"))
	xml, err := os.ReadFile(s.path("activemq.xml"))
	s.must(errors.Join(err, os.WriteFile(s.path("activemq.xml"), bytes.ReplaceAll(xml, []byte("jdbcPersistenceAdapter"), []byte("journaledJDBC")), 0o600),
		os.Mkdir(s.path("data/journal"), 0o700), os.WriteFile(s.path("data/journal/control.dat"), nil, 0o600)))
	s.expectDatabaseRefusal("may hold messages that have not reached the database")
	s.must(os.RemoveAll(s.path("data/journal")))
	s.wantWords(s.finish(s.local("import"), 0), " 3  queue://ranked\n", " 2  scheduled jobs\n")
}

func checksCertificates(t *testing.T, server *sqltest.Server) {
	url, option := server.NewDatabase(t).URL, "&sslrootcert="
	if server.Name == "mariadb" {
		option = "&serverSslCert="
	}
	for _, mode := range []string{"verify-full", "verify-ca"} {
		secure := strings.Replace(url, "disable", mode, 1)
		newSQLSite(t, secure, "").expectDatabaseRefusal("certificate")
		s := newSQLSite(t, secure+option+server.Authority, "")
		s.start()
		s.must(s.connect("sender").Send(numbered("orders", 1)))
		s.stop(syscall.SIGTERM)
	}
	byName := strings.NewReplacer("127.0.0.1", "localhost", "disable", "verify-full").Replace(url)
	newSQLSite(t, byName+option+server.Authority, "").expectDatabaseRefusal("certificate")
}

func showsItsCertificate(t *testing.T, server *sqltest.Server) {
	certified := func(options string) *site {
		s := newSQLSite(t, strings.Replace(server.NewDatabase(t).URL, "disable", "verify-full", 1)+options, "")
		text, err := os.ReadFile(s.path("activemq.xml"))
		s.must(err)
		s.must(os.WriteFile(s.path("activemq.xml"), bytes.Replace(text, []byte(`"`+sqltest.User+`"`), []byte(`"`+sqltest.CertifiedUser+`"`), 1), 0o600))
		return s
	}
	folder := t.TempDir()
	key, err := x509.MarshalPKCS8PrivateKey(server.Client.Key)
	for name, data := range map[string]string{"/key.pk8": string(key), "/client.crt": server.Client.CertificatePEM(), "/both.pem": server.Client.PEM()} {
		err = errors.Join(err, os.WriteFile(folder+name, []byte(data), 0o600))
	}
	trust, own := "&sslrootcert="+server.Authority, "&sslkey="+folder+"/key.pk8&sslcert="+folder+"/client.crt"
	if server.Name == "mariadb" {
		trust, own = "&serverSslCert="+server.Authority, "&keyStore="+folder+"/both.pem"
	}
	s := certified(trust + own)
	s.must(err)
	certified(trust).expectDatabaseRefusal("28000")
	s.start()
	s.must(s.connect("sender").Send(numbered("orders", 1)))
}
