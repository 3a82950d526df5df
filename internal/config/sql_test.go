package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"html"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/store/sql"
	"github.com/godwit-mq/godwit/internal/testkit"
)

const jdbcAdapter = `<persistenceAdapter><jdbcPersistenceAdapter dataSource="#db"/></persistenceAdapter>`

func withDataSource(bean, broker string) string {
	return "<beans>" + bean + "\n<broker>" + broker + "</broker></beans>"
}

func poolAt(url string) string {
	return `<bean id="db" class="org.apache.commons.dbcp2.BasicDataSource"><property name="url" value="` + html.EscapeString(url) + `"/></bean>`
}

func loadSQL(t *testing.T, bean, broker string) server.SQL {
	t.Helper()
	return accepted(t, loadXML(t, withDataSource(bean, broker))).Store.Backend.(server.SQL)
}

func TestTheUsualDataSourcesAreRead(t *testing.T) {
	bean := func(class string, properties ...string) string {
		text := `<bean id="db" destroy-method="close" class="` + class + `">`
		for _, property := range properties {
			if name, value, _ := strings.Cut(property, "="); property[0] != '<' {
				property = fmt.Sprintf(`<property name="%s" value="%s"/>`, name, html.EscapeString(value))
			}
			text += property
		}
		return text + "</bean>"
	}
	postgreSQL := sql.Database{Product: sql.PostgreSQL, Addresses: []string{"db:5432"}, Name: "mq", User: "u", Password: "p&", Application: "godwit"}
	mySQL := sql.Database{Product: sql.MySQL, Addresses: []string{"db:3306"}, Name: "mq", User: "u", Password: "p&"}
	several := postgreSQL
	several.Addresses, several.Schema, several.ConnectTimeout = []string{"a:1", "[::1]:5432"}, "s", 3*time.Second
	hikari := bean("com.zaxxer.hikari.HikariConfig", "jdbcUrl=jdbc:mariadb:sequential://db/mq", "username=u", "password=p&", "maximumPoolSize=9")
	for xml, want := range map[string]sql.Database{
		bean("org.apache.commons.dbcp.BasicDataSource", "driverClassName=com.mysql.jdbc.Driver", "url=jdbc:mysql://db/mq?relaxAutoCommit=true",
			"username=u", "password=p&", "maxActive=200", "poolPreparedStatements=true"): mySQL,
		bean("org.apache.commons.dbcp2.BasicDataSource", "url=jdbc:postgresql://db/mq", "connectionProperties=user=u;password=p&"): postgreSQL,
		bean("com.mchange.v2.c3p0.ComboPooledDataSource", "driverClass=org.postgresql.Driver", "acquireIncrement=1",
			"jdbcUrl=jdbc:postgresql://a:1,[::1]/mq?user=u&password=p%26&currentSchema=s&connectTimeout=3&targetServerType=primary"): several,
		bean("org.postgresql.ds.PGPoolingDataSource", "serverName=db", "databaseName=mq", "portNumber=0", "user=u", "password=p&",
			"dataSourceName=x", "initialConnections=1", "maxConnections=10"): postgreSQL,
		bean("com.mysql.cj.jdbc.MysqlDataSource", "URL=jdbc:mysql://db:3306/mq", "user=u", "password=p&"): mySQL,
		bean("com.zaxxer.hikari.HikariDataSource", "dataSourceClassName=org.postgresql.ds.PGSimpleDataSource", "username=u", "password=p&",
			`<property name="dataSourceProperties"><props><prop key="serverName">db</prop><prop key="databaseName">mq</prop></props></property>`): postgreSQL,
		bean("com.zaxxer.hikari.HikariDataSource", `<constructor-arg ref="config"/>`) + strings.Replace(hikari, `"db"`, `"config"`, 1): mySQL,
	} {
		expectEqual(t, loadSQL(t, xml, jdbcAdapter).Database, want)
	}
}

func startingWith(url, statement string) string {
	return strings.Replace(poolAt(url), "</bean>", `<property name="connectionInitSqls">
		<list><value>SELECT 1</value><value>`+statement+`</value></list></property></bean>`, 1)
}

func TestEachSessionGetsWhatItsDriverWouldGiveIt(t *testing.T) {
	const options = "//db/mq?options=-c%20search_path=a&sessionVariables=a=1;b=';',c=2;&createDatabaseIfNotExist=true"
	got := loadSQL(t, startingWith("jdbc:postgresql:"+options, "SET ROLE mq"), jdbcAdapter).Database
	expectEqual(t, got.StartOptions, "-c search_path=a")
	expectEqual(t, got.Setup, []string{"SELECT 1", "SET ROLE mq"})
	got = loadSQL(t, startingWith("jdbc:mysql:"+options, "SET NAMES utf8"), jdbcAdapter).Database
	expectEqual(t, got.Setup, []string{"SET a=1,b=';',c=2", "SELECT 1", "SET NAMES utf8"})
	expectEqual(t, got.Create, true)
	ignored := func(driver string) []Finding {
		return loadXML(t, withDataSource(poolAt("jdbc:"+driver+options), jdbcAdapter)).Ignored
	}
	expectFindings(t, ignored("postgresql:"), "1 sessionVariables: .*another kind", "1 createDatabaseIfNotExist: .*another kind")
	expectFindings(t, ignored("mysql:"), "1 options: .*another kind")
}

func TestNoSessionIsMadeLessDurableInSilence(t *testing.T) {
	load := func(pool string) Result { return loadXML(t, withDataSource(pool, jdbcAdapter)) }
	for _, pool := range []string{
		poolAt("jdbc:postgresql://db/mq?options=--synchronous-commit%3Dlocal"), startingWith("jdbc:postgresql://db/mq", "SET synchronous_commit TO 'OFF'"),
	} {
		expectFindings(t, load(pool).Ignored, "1 .*turns synchronous_commit on again")
	}
	expectFindings(t, load(startingWith("jdbc:postgresql://db/mq", "SET synchronous_commit = remote_apply")).Ignored)
	for _, pool := range []string{
		poolAt("jdbc:mariadb://db/mq?sessionVariables=wsrep_on=0"), poolAt("jdbc:mariadb://db/mq?initSql=SET @@SQL_LOG_BIN=0"),
		startingWith("jdbc:postgresql://db/mq", "SET search_path TO pg_temp"),
	} {
		expectFindings(t, load(pool).Refused, "1 .*could lose confirmed messages")
	}
}

func TestEachDriversTLSOptionsAreRead(t *testing.T) {
	for options, want := range map[string]server.TLSMode{
		"postgresql":                   server.TLSPreferred,
		"postgresql sslmode=disable":   server.TLSOff,
		"postgresql sslmode=require":   server.TLSRequired,
		"postgresql ssl=true":          server.TLSVerifyName,
		"postgresql ssl":               server.TLSVerifyName,
		"postgresql sslmode=verify-ca": server.TLSVerifyIssuer,
		"postgresql ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory": server.TLSRequired,
		"mysql":                         server.TLSPreferred,
		"mysql useSSL=false":            server.TLSOff,
		"mysql requireSSL=true":         server.TLSRequired,
		"mysql sslMode=VERIFY_IDENTITY": server.TLSVerifyName,
		"mysql useSSL=true&verifyServerCertificate=true": server.TLSVerifyIssuer,
		"mariadb":               server.TLSOff,
		"mariadb sslMode=trust": server.TLSRequired,
		"mariadb useSsl=true":   server.TLSVerifyName,
		"mariadb useSsl=true&trustServerCertificate=true":         server.TLSRequired,
		"mariadb useSsl=true&disableSslHostnameVerification=true": server.TLSVerifyIssuer,
	} {
		driver, query, _ := strings.Cut(options, " ")
		if got := loadSQL(t, poolAt("jdbc:"+driver+"://db/mq?"+query), jdbcAdapter).TLS.Mode; got != want {
			t.Errorf("%s gives mode %d, want %d", options, got, want)
		}
	}
	identity := securitytest.NewIdentity(t, "broker", nil)
	folder := filepath.Dir(files{"client.crt": identity.CertificatePEM(), "client.pk8": string(testkit.Must(x509.MarshalPKCS8PrivateKey(identity.Key)))}.write(t))
	url := strings.ReplaceAll("jdbc:postgresql://db/mq?ssl=true&sslcert=@/client.crt&sslkey=@/client.pk8&sslrootcert=@/client.crt", "@", filepath.ToSlash(folder))
	config := testkit.Must(loadSQL(t, poolAt(url), jdbcAdapter).TLS.Config())
	if !config.RootCAs.Equal(identity.Pool()) || !config.Certificates[0].Leaf.Equal(identity.Certificate) {
		t.Errorf("the files give %+v", config)
	}
	for host, named := range map[string]bool{"broker": true, "other": false} {
		err := config.VerifyConnection(tls.ConnectionState{ServerName: host, PeerCertificates: []*x509.Certificate{identity.Certificate}})
		expectEqual(t, err == nil, named)
	}
}

func TestLockersAndJournalledFormsAreRead(t *testing.T) {
	pool, session := poolAt("jdbc:mysql://db/mq"), sql.Locker{Timeout: 30 * time.Second}
	for broker, want := range map[string]server.SQL{
		jdbcAdapter: {Locker: session},
		`<persistenceAdapter><jdbcPersistenceAdapter dataSource="#db" lockDataSource="#db" lockKeepAlivePeriod="2000" createTablesOnStartup="false"
			requireDurableCommits="false">
			<statements><statements tablePrefix="mq.A_" lockTableName="L" stringIdDataType="VARCHAR(128)"/></statements>
			<locker><lease-database-locker leaseHolderId="a" lockAcquireSleepInterval="5000" failIfLocked="true"/></locker>
		</jdbcPersistenceAdapter></persistenceAdapter>
		<ioExceptionHandler><leaseLockerIOExceptionHandler/></ioExceptionHandler>`: {
			NoCreate: true, AllowUnsynced: true, Tables: sql.Tables{Prefix: "mq.A_", Lock: "L"},
			Locker: sql.Locker{Lease: true, Holder: "a", Timeout: 5 * time.Second, KeepAlive: 2 * time.Second, Poll: 5 * time.Second, FailIfLocked: true},
		},
		`<persistenceFactory><journalPersistenceAdapterFactory journalLogFiles="5" dataDirectory="/old" dataSource="#db"/></persistenceFactory>`: {
			Locker: session, Journal: "/old/journal",
		},
		`<persistenceAdapter><journaledJDBC useJournal="false" dataSource="#db"/></persistenceAdapter>`: {Locker: session},
		`<persistenceAdapter><journalPersistenceAdapter>` + jdbcAdapter + `</journalPersistenceAdapter></persistenceAdapter>`: {
			Locker: session, Journal: "/data/journal",
		},
	} {
		got := loadSQL(t, pool, broker)
		want.Database, want.TLS = got.Database, got.TLS
		expectEqual(t, got, want)
	}
	expectEqual(t, accepted(t, loadXML(t, withDataSource(pool, jdbcAdapter))).Store.Foreign, []string{"/data/localhost/scheduler"})
}

func TestAnUnusableDatabaseIsRefusedWithoutItsPassword(t *testing.T) {
	adapter := func(inside string) string {
		return `<persistenceAdapter><jdbcPersistenceAdapter ` + inside + `</jdbcPersistenceAdapter></persistenceAdapter>`
	}
	pool := poolAt("jdbc:mysql://db/mq")
	for xml, want := range map[string]string{
		withDataSource(poolAt("jdbc:oracle:thin:scott/hunter2@db:1521:mq"), jdbcAdapter):                "1 url: .*drain it with ActiveMQ",
		withDataSource(`<bean id="db" class="org.apache.derby.jdbc.EmbeddedDataSource"/>`, jdbcAdapter): "1 org.apache.derby.*drain it with ActiveMQ",
		withDataSource("", adapter(">")):                                                        "2 jdbcPersistenceAdapter: .*Derby",
		withDataSource(poolAt("jdbc:mysql://u:hunter2@db/mq"), jdbcAdapter):                     "1 .*a host is malformed",
		withDataSource(poolAt("jdbc:mysql://db/mq;password=hunter2"), jdbcAdapter):              "1 url: .*name is malformed",
		withDataSource(poolAt("jdbc:mysql://db/mq?password=a&hunter2"), jdbcAdapter):            "1 url: an unknown option follows a password",
		withDataSource(poolAt("jdbc:mysql://db/mq?sslMod=REQUIRED"), jdbcAdapter):               "1 sslMod: .*did you mean",
		withDataSource(poolAt("jdbc:mysql://db/mq?trustStore=/absent"), jdbcAdapter):            "1 .*the certificates to trust",
		withDataSource(poolAt("jdbc:mysql://db/mq?allowPublicKeyRetrieval=false"), jdbcAdapter): "1 .*require TLS",
		withDataSource(pool+strings.Replace(startingWith("jdbc:mysql://db/mq", "USE locks"), `"db"`, `"lock"`, 1),
			adapter(`dataSource="#db" lockDataSource="#lock">`)): "3 jdbcPersistenceAdapter: the lock has a database of its own",
		withDataSource(poolAt("jdbc:mysql://db"), jdbcAdapter):                                                     "1 .*names no database",
		withDataSource(pool, adapter(`dataSource="#db"><statements><statements tablePrefix="a;b"/></statements>`)): "2 tablePrefix: it may hold only",
		withDataSource(pool+strings.Replace(poolAt("jdbc:mysql://other/mq"), `"db"`, `"lock"`, 1),
			adapter(`dataSource="#db" lockDataSource="#lock">`)): "2 jdbcPersistenceAdapter: the lock has a database of its own",
	} {
		result := loadXML(t, xml)
		if expectFindings(t, result.Refused, want); strings.Contains(fmt.Sprint(result.Refused, result.Ignored), "hunter2") {
			t.Errorf("a finding has the password: %v", result.Refused)
		}
	}
}

func FuzzJDBCURL(f *testing.F) {
	f.Add("jdbc:postgresql://a:1,[::1]/mq?ssl=true")
	f.Add("jdbc:mariadb:sequential://db/m%71")
	f.Fuzz(func(t *testing.T, text string) {
		u, _ := parseJDBCURL(text)
		for _, host := range u.hosts {
			if address, err := databaseAddress(host, 1); err == nil && !madeOf(address, "._-:[]+") {
				t.Errorf("%q became the address %q", host, address)
			}
		}
	})
}
