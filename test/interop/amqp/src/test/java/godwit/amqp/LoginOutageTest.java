package godwit.amqp;

import static godwit.harness.Product.differs;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import godwit.harness.Await;
import godwit.harness.Broker;
import godwit.harness.Config;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/**
 * Failover clients outlast a time in which logins cannot be checked. The directory here hangs up on every connection,
 * so a login can be checked only while the user is in a file.
 */
class LoginOutageTest {
    private static final String FILES = """
        org.apache.activemq.jaas.PropertiesLoginModule sufficient
            org.apache.activemq.jaas.properties.user="users.properties"
            org.apache.activemq.jaas.properties.group="groups.properties";
        """;
    private static final String DIRECTORY = """
        org.apache.activemq.jaas.LDAPLoginModule sufficient connectionURL="ldap://127.0.0.1:%d"
            connectionUsername="cn=reader" connectionPassword=secret userBase="ou=users" userSearchMatching="(uid={0})";
        """;

    private ServerSocket directory;
    private Config config;
    private Broker broker;

    @BeforeEach
    void launch() throws Exception {
        assumeTrue(differs(true, false), "ActiveMQ reports a wrong password");
        directory = new ServerSocket(0, 0, InetAddress.getLoopbackAddress());
        directory.setSoTimeout((int) Await.PATIENCE.toMillis());
        config = QpidFixture.config().element("plugins", "<jaasAuthenticationPlugin/>")
            .file("users.properties", "ann=secret".getBytes(UTF_8)).file("groups.properties", new byte[0]);
        useModule(FILES);
        broker = Broker.launch("login-outage", config);
    }

    @AfterEach
    void discard() throws IOException {
        if (broker != null) {
            broker.discard();
            directory.close();
        }
    }

    @Test
    void qpidKeepsTrying() throws Exception {
        outlast(new JmsConnectionFactory("failover:(" + broker.url("amqp") + ")?failover.maxReconnectDelay=200"));
    }

    @Test
    void openWireKeepsTrying() throws Exception {
        outlast(new ActiveMQConnectionFactory("failover:(" + broker.url() + ")?maxReconnectDelay=200"));
    }

    private void useModule(String module) {
        config.file("login.config", ("activemq-domain { " + module + " };").getBytes(UTF_8));
    }

    private static Connection logIn(ConnectionFactory factory, String password) throws JMSException {
        Connection connection = factory.createConnection("ann", password);
        try {
            connection.start();
            return connection;
        } catch (JMSException refused) {
            connection.close();
            throw refused;
        }
    }

    /** One client is connected before the outage, and another first connects during it. */
    private void outlast(ConnectionFactory factory) throws Exception {
        try (Connection early = logIn(factory, "secret")) {
            Session session = early.createSession();
            Queue queue = session.createQueue("orders");
            MessageConsumer consumer = session.createConsumer(queue);

            useModule(DIRECTORY.formatted(directory.getLocalPort()));
            broker.writeConfig();
            broker.crashAndRestart();
            Future<Connection> late = inBackground(factory);
            for (int attempts = 0; attempts < 4; attempts++) {
                directory.accept().close();
            }
            useModule(FILES);
            broker.writeConfig();
            broker.hangUp();
            directory.close();

            try (Connection sender = late.get(Await.PATIENCE.toMillis(), TimeUnit.MILLISECONDS)) {
                QpidFixture.send(sender.createSession(), queue, "after");
                QpidFixture.expect(consumer, "after");
            }
        }
        assertThrows(JMSSecurityException.class, () -> logIn(factory, "wrong").close());
    }

    private static Future<Connection> inBackground(ConnectionFactory factory) {
        FutureTask<Connection> task = new FutureTask<>(() -> logIn(factory, "secret"));
        new Thread(task).start();
        return task;
    }
}
