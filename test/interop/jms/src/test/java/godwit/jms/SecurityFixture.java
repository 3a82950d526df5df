package godwit.jms;

import static godwit.harness.Product.differs;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Broker;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.Session;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.junit.jupiter.api.function.Executable;

/** Logins and refusals. Every user's password is its name followed by "-secret". */
abstract class SecurityFixture extends JmsFixture {
    /** What a default client needs before it can open a session. */
    static final String ADVISORIES = "<authorizationEntry topic='ActiveMQ.Advisory.>' admin='*'/>"
        + "<authorizationEntry topic='ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic' read='*'/>";

    static String user(String name, String groups) {
        return "<authenticationUser username='%1$s' password='%1$s-secret' groups='%2$s'/>".formatted(name, groups);
    }

    static String rights(String entries, String rest) {
        return "<authorizationPlugin><map><authorizationMap><authorizationEntries>" + ADVISORIES + entries
            + "</authorizationEntries>" + rest + "</authorizationMap></map></authorizationPlugin>";
    }

    static byte[] bytes(String text) {
        return text.getBytes(UTF_8);
    }

    final ActiveMQConnection logIn(ActiveMQConnectionFactory factory, String user, String password)
        throws JMSException {
        factory.setAlwaysSyncSend(true);
        // Now and then ActiveMQ closes the socket of a refused client before it has said why.
        for (int retries = differs(0, 3);; retries--) {
            Connection connection = closeAfterwards(factory.createConnection(user, password));
            try {
                connection.start();
                return (ActiveMQConnection) connection;
            } catch (JMSException failure) {
                if (retries == 0 || failure instanceof JMSSecurityException) {
                    throw failure;
                }
            }
        }
    }

    final ActiveMQConnection logIn(Broker broker, String user, String password) throws JMSException {
        return logIn(new ActiveMQConnectionFactory(broker.url()), user, password);
    }

    final Session sessionOf(Broker broker, String user) throws JMSException {
        return session(logIn(broker, user, user + "-secret"));
    }

    static void assertDenied(String words, Executable call) {
        String refusal = assertThrows(JMSSecurityException.class, call).getMessage();
        assertTrue(refusal.contains(words), refusal);
    }

    /** Whether a call gets past the broker's security. */
    static boolean permitted(Attempt call) throws Exception {
        try {
            call.run();
            return true;
        } catch (JMSSecurityException denied) {
            return false;
        }
    }

    /** Something that a client tries. */
    interface Attempt {
        void run() throws Exception;
    }
}
