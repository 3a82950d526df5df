package godwit.jms;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import godwit.harness.Await;
import godwit.harness.Broker;
import godwit.harness.Config;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.io.ByteArrayOutputStream;
import java.net.Socket;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLSession;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.TrustManagerFactory;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQSslConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** login.config, and TLS from key stores that Java has written. */
class JaasAndTlsTest extends SecurityFixture {
    private static final String PASSWORD = "store-secret";
    private static final String SUITE = "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384";
    private static final String ALICE = "EMAILADDRESS=alice@example.org, CN=\"Alice, Ops\", O=Example";
    private static final String USERS = "ann=ann-secret\nbob=bob-secret\n";
    private static final String LOGIN_CONFIG = """
        activemq-domain {
            org.apache.activemq.jaas.PropertiesLoginModule sufficient reload=true
                org.apache.activemq.jaas.properties.user="users.properties"
                org.apache.activemq.jaas.properties.group="groups.properties";
            // Clients without a password are guests.
            org.apache.activemq.jaas.GuestLoginModule sufficient credentialsInvalidate=true
                org.apache.activemq.jaas.guest.user="visitor";
        };
        activemq-ssl-domain {
            org.apache.activemq.jaas.TextFileCertificateLoginModule required
                org.apache.activemq.jaas.textfiledn.user="subjects.properties"
                org.apache.activemq.jaas.textfiledn.group="groups.properties";
        };
        """;

    private static final Map<String, KeyStore.PrivateKeyEntry> KEYS = new HashMap<>();
    private static Config config;
    private static Broker secured;

    @BeforeAll
    static void launch(@TempDir Path folder) throws Exception {
        Map<String, Process> tools = new HashMap<>();
        for (var key : Map.of("broker", "CN=broker", "renewed", "CN=renewed", "alice", ALICE).entrySet()) {
            tools.put(key.getKey(), new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "keytool").toString(), "-J-XX:TieredStopAtLevel=1",
                "-genkeypair", "-keyalg", "EC", "-alias", "key", "-dname", key.getValue(), "-ext", "san=ip:127.0.0.1",
                "-storepass", PASSWORD, "-keystore", folder.resolve(key.getKey()).toString()).start());
        }
        for (var tool : tools.entrySet()) {
            assertEquals(0, tool.getValue().waitFor(), "the exit status of keytool");
            KeyStore made = KeyStore.getInstance(folder.resolve(tool.getKey()).toFile(), PASSWORD.toCharArray());
            KEYS.put(tool.getKey(), (KeyStore.PrivateKeyEntry) made.getEntry("key", protection()));
        }
        config = tls("JKS").attribute("populateJMSXUserID", "true")
            .attribute("useAuthenticatedPrincipalForJMSXUserID", "true")
            .connector("need", "ssl", "needClientAuth=true")
            .connector("want", "nio+ssl", "transport.wantClientAuth=true")
            .file("login.config", bytes(LOGIN_CONFIG))
            .file("users.properties", bytes(USERS))
            .file("groups.properties", bytes("staff=ann,alice\n"))
            .file("subjects.properties", bytes("alice=" + ALICE + "\n"))
            .element("plugins", "<jaasDualAuthenticationPlugin/>" + rights("""
                <authorizationEntry queue='*' read='staff' write='staff' admin='staff'/>
                <authorizationEntry queue='public.>' read='*' write='guests' admin='*'/>""", ""));
        secured = Broker.launch("JaasAndTlsTest", config);
    }

    @AfterAll
    static void discard() {
        secured.discard();
    }

    private static KeyStore.PasswordProtection protection() {
        return new KeyStore.PasswordProtection(PASSWORD.toCharArray());
    }

    /** A store with one key, unless that is null, and some trusted certificates. */
    private static KeyStore store(String type, String key, String... trusted) throws Exception {
        KeyStore store = KeyStore.getInstance(type);
        store.load(null, null);
        if (key != null) {
            store.setEntry("key", KEYS.get(key), protection());
        }
        for (String owner : trusted) {
            store.setCertificateEntry(owner, KEYS.get(owner).getCertificate());
        }
        return store;
    }

    private static byte[] saved(KeyStore store) throws Exception {
        ByteArrayOutputStream file = new ByteArrayOutputStream();
        store.store(file, PASSWORD.toCharArray());
        return file.toByteArray();
    }

    private static Config tls(String type) throws Exception {
        return new Config().file("broker.ks", saved(store(type, "broker", "alice")))
            .file("broker.ts", saved(store(type, null, "alice", "broker")))
            .element("sslContext", """
                <sslContext keyStore='file:${activemq.conf}/broker.ks' keyStorePassword='%1$s' keyStoreType='%2$s'
                  trustStore='${activemq.conf}/broker.ts' trustStorePassword='%1$s' trustStoreType='%2$s'/>"""
                .formatted(PASSWORD, type));
    }

    /** Connects over TLS with a certificate, unless the key is null, and claims to be ann. */
    private ActiveMQConnection overTls(String url, String key) throws Exception {
        KeyStore store = store("JKS", key, "broker", "renewed");
        KeyManagerFactory keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
        keys.init(store, PASSWORD.toCharArray());
        TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        trust.init(store);
        ActiveMQSslConnectionFactory factory = new ActiveMQSslConnectionFactory(url.replace("nio+", ""));
        factory.setKeyAndTrustManagers(keys.getKeyManagers(), trust.getTrustManagers(), null);
        return logIn(factory, "ann", "ann-secret");
    }

    private static SSLSession tlsSession(ActiveMQConnection connection) {
        return ((SSLSocket) connection.getTransport().narrow(Socket.class)).getSession();
    }

    private String userIdOf(Connection connection, Queue via) throws Exception {
        Session session = session(connection);
        send(session, via, "a");
        try (MessageConsumer consumer = session.createConsumer(via)) {
            return expect(consumer, "a").getStringProperty("JMSXUserID");
        }
    }

    @Test
    void propertiesFilesGivePasswordsAndGroups() throws Exception {
        assertEquals("ann", userIdOf(logIn(secured, "ann", "ann-secret"), queue));
        assertDenied("bob is not authorized", () -> send(sessionOf(secured, "bob"), queue, "no"));
        assertDenied("User name [ann] or password is invalid.", () -> logIn(secured, "ann", "bob-secret"));
    }

    @Test
    void clientWithoutAPasswordIsAGuestWhateverItsName() throws Exception {
        Connection guest = logIn(secured, "ann", null);
        assertEquals("visitor", userIdOf(guest, new ActiveMQQueue("public." + name)));
        assertDenied("not authorized", () -> send(session(guest), queue, "no"));
    }

    @Test
    void changedUsersFileAppliesToTheNextLogin() throws Exception {
        assertDenied("invalid", () -> sessionOf(secured, "carol"));
        config.file("users.properties", bytes(USERS + "carol=carol-secret\n"));
        Await.until("carol may log in", () -> {
            // ActiveMQ misses a change within the tick of the clock in which it last read the file.
            secured.writeConfig();
            return permitted(() -> sessionOf(secured, "carol"));
        });
    }

    @Test
    void certificateNamesTheUser() throws Exception {
        for (String connector : List.of("need", "want")) {
            assertEquals("alice", userIdOf(overTls(secured.url(connector), "alice"), queue));
        }
    }

    @Test
    void overTlsOnlyAListedAndTrustedCertificateLogsIn() {
        assertThrows(JMSException.class, () -> overTls(secured.url("need"), null));
        assertThrows(JMSException.class, () -> overTls(secured.url("need"), "renewed"));
        assertDenied("invalid", () -> overTls(secured.url("need"), "broker"));
        assertDenied(differs("invalid", "without SSL certificate"), () -> overTls(secured.url("want"), null));
    }

    @Test
    void pkcs12StoresServeTheEnabledProtocolAndSuite() throws Exception {
        useBroker(tls("PKCS12").connector("ssl", "ssl",
            "needClientAuth=true&transport.enabledProtocols=TLSv1.2&transport.enabledCipherSuites=" + SUITE));
        ActiveMQConnection connection = overTls(broker().url("ssl"), "alice");
        assertEquals("TLSv1.2", tlsSession(connection).getProtocol());
        assertEquals(SUITE, tlsSession(connection).getCipherSuite());
        String large = "x".repeat(300_000);
        send(session(connection), queue, large);
        expect(session(connection).createConsumer(queue), large);
        assertThrows(JMSException.class, () -> overTls(broker().url("ssl"), null));
    }

    @Test
    void sighupGivesNewConnectionsTheNewKeyAndKeepsTheOldOnABadFile() throws Exception {
        assumeTrue(differs(true, false), "ActiveMQ needs a restart for a new key store");
        Config own = tls("JKS").connector("ssl", "nio+ssl", "").element("plugins",
            "<simpleAuthenticationPlugin><users>" + user("ann", "") + "</users></simpleAuthenticationPlugin>");
        useBroker(own);
        String url = broker().url("ssl");
        MessageConsumer consumer = session(overTls(url, null)).createConsumer(queue);

        own.file("broker.ks", bytes("not a key store")).element("plugins",
            "<simpleAuthenticationPlugin><users>" + user("ann", "") + user("bob", "")
                + "</users></simpleAuthenticationPlugin>");
        reload("the configuration was not reloaded");
        assertEquals("CN=broker", tlsSession(overTls(url, null)).getPeerPrincipal().getName());
        assertDenied("invalid", () -> sessionOf(broker(), "bob"));

        own.file("broker.ks", saved(store("PKCS12", "renewed")));
        reload("the configuration was reloaded");
        assertEquals("CN=renewed", tlsSession(overTls(url, null)).getPeerPrincipal().getName());
        send(sessionOf(broker(), "bob"), queue, "a");
        expect(consumer, "a");
        assertFalse(broker().output().contains("-secret"));
    }

    private void reload(String outcome) throws Exception {
        broker().writeConfig();
        broker().hangUp();
        Await.until("the log says that " + outcome, () -> broker().output().contains(outcome));
    }
}
