package config

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/store/sql"
)

const (
	poolClasses = "org.apache.commons.dbcp2.BasicDataSource org.apache.commons.dbcp.BasicDataSource " +
		"com.zaxxer.hikari.HikariDataSource com.zaxxer.hikari.HikariConfig com.mchange.v2.c3p0.ComboPooledDataSource " +
		"org.apache.tomcat.jdbc.pool.DataSource org.apache.tomcat.dbcp.dbcp2.BasicDataSource " +
		"org.springframework.jdbc.datasource.DriverManagerDataSource org.springframework.jdbc.datasource.SimpleDriverDataSource " +
		"com.alibaba.druid.pool.DruidDataSource com.jolbox.bonecp.BoneCPDataSource org.vibur.dbcp.ViburDBCPDataSource " +
		"org.apache.tomcat.dbcp.dbcp.BasicDataSource org.logicalcobwebs.proxool.ProxoolDataSource"
	driverClasses = "org.postgresql.* com.mysql.* org.mariadb.jdbc.*"
	otherClasses  = "oracle.* org.apache.derby.* com.microsoft.sqlserver.* net.sourceforge.jtds.* com.ibm.db2.* org.h2.* org.hsqldb.*"
	otherDatabase = "drain it with ActiveMQ, and use PostgreSQL, MariaDB, MySQL or <kahaDB>"
	noPool        = "Godwit manages its few connections itself"
)

// The drivers, by their names in a URL. They differ in their defaults.
const (
	postgreSQLDriver = "postgresql"
	mySQLDriver      = "mysql"
	mariaDBDriver    = "mariadb"
)

// dataSource gathers what a bean and its URL say about a database.
type dataSource struct {
	*loader
	sql.Database
	tls server.DatabaseTLS

	driver, url, host string
	port              int
	urlAt             *node
	// connectTimeout is in the driver's own unit.
	connectTimeout int
	security       databaseSecurity
	// variables are MySQL's sessionVariables.
	variables string
	// keyIsKnown says that MySQL's public key may not be taken from the server.
	keyIsKnown bool
}

func idleDataSourceRule() rule {
	return ignored(poolClasses+" "+driverClasses+" "+otherClasses, "it is a data source that no store uses")
}

func (l *loader) dataSourceRule(names string, field **dataSource, about string) rule {
	return element(names, about, func(*node) scope {
		bean := element(poolClasses+" "+driverClasses, "A pool, or a driver's own data source.", func(at *node) scope {
			d := &dataSource{loader: l, driver: driverOf(at.name)}
			return scope{rules: d.beanRules(), finish: func() error {
				*field = d
				return d.finish()
			}}
		})
		return scope{single: true, rules: []rule{
			bean,
			refused(otherClasses, "Godwit cannot use this kind of database; "+otherDatabase),
			refused("org.springframework.jndi.JndiObjectFactoryBean jndi-lookup", "Godwit has no JNDI; describe the database in a data source bean"),
		}}
	})
}

// driverOf returns the driver that a class belongs to, if it is known.
func driverOf(class string) string {
	for _, driver := range []string{postgreSQLDriver, mySQLDriver, mariaDBDriver} {
		if strings.Contains(class, "."+driver+".") {
			return driver
		}
	}
	return ""
}

func (d *dataSource) beanRules() []rule {
	var class, pairs string
	own := []rule{
		text("url jdbcUrl URL driverUrl", &d.url, "A JDBC URL. Its options are those of this table, and take precedence.").then(func(at *node) error {
			d.urlAt = at
			return nil
		}),
		text("driverClassName driverClass dataSourceClassName driver", &class, "Tells the kind of database, if there is no URL.").then(func(*node) error {
			d.driver = cmp.Or(driverOf(class), d.driver)
			return nil
		}),
		text("connectionProperties", &pairs, "Options, as `name=value;name=value`.").then(func(at *node) error {
			d.readOptions(at, pairs, ";", false)
			return nil
		}),
		element("dataSourceProperties properties", "Options, as `<props>`.", func(*node) scope {
			return scope{rules: []rule{element("props", "Holds a `<prop key=\"name\">` for each option.", func(props *node) scope {
				for _, prop := range props.members {
					prop.name = cmp.Or(prop.take("key"), prop.name)
				}
				return scope{rules: d.optionRules()}
			})}}
		}),
		d.initRule("connectionInitSql connectionInitSqls initConnectionSqls initSQL"),
		ignored("max* min* initial* idle* test* validation* numTests* timeBetween* softMin* remove* log* pool* default* keepaliveTime "+
			"connectionTimeout connectionTestQuery leakDetectionThreshold registerMbeans jmx* autoCommit transactionIsolation lifo "+
			"fastFailValidation accessToUnderlyingConnectionAllowed cacheState enableAutoCommitOnReturn autoCommitOnReturn rollbackOnReturn "+
			"acquire* checkoutTimeout preferredTestQuery numHelperThreads breakAfterAcquireFailure dataSourceName description "+
			"name alias filters proxyFilters keepAlive* asyncInit useGlobalDataSourceStat useUnfairLock phyTimeoutMillis queryTimeout "+
			"connectionErrorRetryAttempts failFast dbType sharePreparedStatements partitionCount statementsCacheSize statementCacheMaxSize "+
			"releaseHelperThreads connectionTimeoutInMs connectionIdleLimitInSeconds connectionTestStatement lazyInit houseKeeping* "+
			"prototypeCount simultaneousBuildThrottle jdbcInterceptors fairQueue suspectTimeout abandonWhenPercentageFull "+
			"unreturnedConnectionTimeout debugUnreturnedConnectionStackTraces automaticTestTable autoCommitOnClose "+
			"allowPoolSuspension isolateInternalQueries evictionPolicyClassName abandonedUsageTracking", noPool),
	}
	rules := slices.Concat(d.optionRules(), own)
	// Hikari takes its settings from a second bean, which a reference cannot lead back to.
	inner := slices.Clip(rules)
	return append(rules, element("constructor-arg configuration", "A `HikariConfig` bean with these settings.", func(*node) scope {
		return scope{single: true, rules: []rule{element("com.zaxxer.hikari.HikariConfig", "Its settings.", func(*node) scope { return scope{rules: inner} })}}
	}))
}

// optionRules are for what a driver takes, in a URL or as a property.
func (d *dataSource) optionRules() []rule {
	return slices.Concat([]rule{
		text("username user", &d.User, "The login."),
		text("password", &d.Password, likewise),
		text("serverName serverNames", &d.host, "The host and port, if there is no URL.").withDefault("localhost"),
		between("portNumber portNumbers port", &d.port, 0, 65535, likewise).withDefault("5432 or 3306"),
		text("databaseName defaultCatalog catalog", &d.Name, "The database, if the URL names none."),
		text("currentSchema defaultSchema schema", &d.Schema, "PostgreSQL's search path."),
		text("ApplicationName applicationName", &d.Application, "The name under which PostgreSQL lists the sessions.").withDefault("godwit"),
		count("connectTimeout", &d.connectTimeout, "In seconds for PostgreSQL, and otherwise in milliseconds.").withDefault("10 s"),
		d.sessionRule("options", "PostgreSQL's options and MySQL's variables for [each session](sql.md#sessions).", func(text string) { d.StartOptions = text }).
			then(d.onlyFor(sql.PostgreSQL)),
		d.sessionRule("sessionVariables", likewise, func(text string) { d.variables = text }).then(d.onlyFor(sql.MySQL)),
		d.initRule("initSql"),
		flag("createDatabaseIfNotExist", &d.Create, "Has MySQL create a missing database.").then(d.onlyFor(sql.MySQL)),
		refused("socketFactory socketFactoryArg authenticationPluginClassName credentialType sslhostnameverifier sslpasswordcallback", noJavaCode),
		inverse("allowPublicKeyRetrieval", &d.keyIsKnown, "`false` needs TLS, as the key that encrypts the password is otherwise taken from the server."),
		choice("gssEncMode", new(string), []string{"disable", "allow"}, "Godwit does not speak Kerberos."),
		ignored("targetServerType loadBalanceHosts hostRecheckSeconds failOverReadOnly autoReconnect autoReconnectForPools maxReconnects "+
			"secondsBeforeRetryMaster queriesBeforeRetryMaster retriesAllDown", "Godwit connects, whenever it has to, to the host that takes writes"),
		ignored("socketTimeout loginTimeout tcpKeepAlive tcpNoDelay cancelSignalTimeout", "a master waits for the database as long as its lock lasts"),
		ignored("relaxAutoCommit useUnicode characterEncoding characterSetResults connectionCollation serverTimezone connectionTimeZone timezone "+
			"useTimezone useLegacyDatetimeCode useJDBCCompliantTimezoneShift zeroDateTimeBehavior allowMultiQueries "+
			"rewriteBatchedStatements reWriteBatchedInserts cachePrepStmts prepStmtCacheSize prepStmtCacheSqlLimit useServerPrepStmts "+
			"useLocalSessionState useLocalTransactionState cacheResultSetMetadata cacheServerConfiguration elideSetAutoCommits maintainTimeStats "+
			"useCompression useCursorFetch nullCatalogMeansCurrent tinyInt1isBit permitMysqlScheme prepareThreshold preparedStatementCache* "+
			"preferQueryMode defaultRowFetchSize binaryTransfer stringtype assumeMinServerVersion loggerLevel druid.stat.*", "it tunes a Java driver"),
	}, d.security.rules())
}

// readOptions applies name=value pairs.
func (d *dataSource) readOptions(at *node, pairs, separator string, escaped bool) {
	options := slices.DeleteFunc(splitOptions(at, pairs, separator), func(option *node) bool { return option.name == "" })
	for _, option := range options {
		if option.name == "ssl" && option.text == "" {
			option.text = "true"
		}
		if unescaped, err := url.QueryUnescape(option.text); escaped && err == nil {
			option.text = unescaped
		}
	}
	d.walk(&node{name: at.name, file: at.file, line: at.line, members: options}, scope{rules: d.optionRules()})
}

// jdbcURL is the parts of a JDBC URL. Any but its driver may be empty.
type jdbcURL struct {
	driver, database, options string
	hosts                     []string
}

// parseJDBCURL quotes nothing of the text, which may hold a password.
func parseJDBCURL(text string) (u jdbcURL, err error) {
	rest, isJDBC := strings.CutPrefix(strings.TrimSpace(text), "jdbc:")
	if u.driver, rest, _ = strings.Cut(rest, ":"); !isJDBC {
		return u, errors.New("it is no JDBC URL; write it as jdbc:postgresql://host:port/database")
	} else if driverOf("."+u.driver+".") != u.driver || u.driver == "" {
		return u, errors.New("Godwit cannot use this kind of database; " + otherDatabase) //nolint:staticcheck // It starts with a name.
	}
	rest, u.options, _ = strings.Cut(rest, "?")
	for _, mode := range []string{"failover:", "sequential:", "loadbalance:", "replication:", "aurora:"} {
		rest = strings.TrimPrefix(rest, mode)
	}
	if hosts, remote := strings.CutPrefix(rest, "//"); remote {
		hosts, rest, _ = strings.Cut(hosts, "/")
		u.hosts = strings.Split(hosts, ",")
	}
	if u.database, err = url.PathUnescape(strings.TrimPrefix(rest, "/")); err != nil || strings.ContainsAny(u.database, ";=@:/") {
		return u, errors.New("the database's name is malformed; options go after a ?, with & between them")
	}
	return u, nil
}

// databaseAddress completes a host, which may have a port or be empty.
func databaseAddress(host string, port int) (string, error) {
	name, digits, err := net.SplitHostPort(host)
	if err != nil {
		name, digits = strings.Trim(host, "[]"), strconv.Itoa(port)
	}
	if _, err := parseInteger(digits, 1, 65535); err != nil || !madeOf(name, "._-") && net.ParseIP(name) == nil {
		return "", errors.New("a host is malformed; write it as host:port, and give the login as username and password")
	}
	return net.JoinHostPort(cmp.Or(name, "localhost"), strings.TrimSpace(digits)), nil
}

func (d *dataSource) finish() (err error) {
	var u jdbcURL
	if d.urlAt != nil {
		if u, err = parseJDBCURL(d.url); err != nil {
			d.refuse(d.urlAt, err)
			return nil
		}
		d.driver = u.driver
		d.readOptions(d.urlAt, u.options, "&", u.driver != mariaDBDriver)
	}
	port, unit := 3306, time.Millisecond
	switch d.Product, d.Name = sql.MySQL, cmp.Or(u.database, d.Name); {
	case d.driver == "":
		return errors.New("it needs the url of a PostgreSQL, MariaDB or MySQL database")
	case d.driver == postgreSQLDriver:
		d.Product, port, unit = sql.PostgreSQL, 5432, time.Second
		d.Name, d.Application = cmp.Or(d.Name, d.User), cmp.Or(d.Application, "godwit")
	case d.Name == "":
		return errors.New("it names no database; add that to the url")
	}
	if d.ConnectTimeout = time.Duration(d.connectTimeout) * unit; u.hosts == nil {
		u.hosts = strings.Split(d.host, ",")
	}
	for _, host := range u.hosts {
		address, err := databaseAddress(strings.TrimSpace(host), cmp.Or(d.port, port))
		if err != nil {
			return err
		}
		d.Addresses = append(d.Addresses, address)
	}
	d.prepareSessions()
	d.tls, err = d.security.read(d.loader, d.driver)
	if err == nil && d.keyIsKnown && d.tls.Mode < server.TLSRequired {
		return errors.New("without TLS, the key that encrypts the password is taken from the server; require TLS, or remove allowPublicKeyRetrieval")
	}
	return err
}
