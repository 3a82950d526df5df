package godwit.amqp;

import static godwit.amqp.QpidFixture.expect;
import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import godwit.harness.Broker;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.util.List;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.XATransactionId;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Message rules, as the senders and consumers of OpenWire and AMQP see them. */
class MessageRuleTest {
    private static final long HOUR = 3_600_000;
    private static Broker broker;

    @BeforeAll
    static void launch() throws Exception {
        assumeTrue(differs(true, false), "ActiveMQ has no message rules");
        broker = Broker.launch("message-rules", QpidFixture.config().element("plugins", """
            <messageRulesPlugin>
              <messageRule queue='orders.>' selector='total IS NULL' reject='An order needs a total'/>
              <messageRule queue='orders.>' priority='8' timeToLive='3600000'>
                <setProperty name='schema' value='2' type='int'/>
                <removeProperty name='card'/>
              </messageRule>
              <messageRule queue='orders.>' selector='total > 100' routeTo='review'/>
            </messageRulesPlugin>"""));
    }

    @AfterAll
    static void discard() {
        if (broker != null) {
            broker.discard();
        }
    }

    private static List<ConnectionFactory> clients() {
        return List.of(new ActiveMQConnectionFactory(broker.url()), new JmsConnectionFactory(broker.url("amqp")));
    }

    private static Message order(Session session, int total) throws JMSException {
        Message order = session.createTextMessage("order");
        order.setIntProperty("total", total);
        order.setStringProperty("card", "1234");
        order.setStringProperty("schema", "old");
        return order;
    }

    private static Message take(ConnectionFactory client, String queue) throws JMSException {
        try (Connection connection = client.createConnection()) {
            connection.start();
            Session session = connection.createSession();
            MessageConsumer consumer = session.createConsumer(session.createQueue(queue));
            return expect(consumer, "order");
        }
    }

    private static void assertChanged(Message order) throws JMSException {
        assertEquals(2, order.getObjectProperty("schema"));
        assertFalse(order.propertyExists("card"));
        assertEquals(8, order.getJMSPriority());
        assertEquals(HOUR, order.getJMSExpiration() - order.getJMSTimestamp());
    }

    @Test
    void consumersOfEitherProtocolSeeTheChanges() throws Exception {
        for (ConnectionFactory sender : clients()) {
            try (Connection connection = sender.createConnection()) {
                Session session = connection.createSession();
                MessageProducer producer = session.createProducer(session.createQueue("orders.eu"));
                Message empty = session.createTextMessage("empty");
                JMSException refusal = assertThrows(JMSSecurityException.class, () -> producer.send(empty));
                assertTrue(refusal.getMessage().contains("An order needs a total"), refusal.getMessage());
                for (ConnectionFactory receiver : clients()) {
                    producer.send(order(session, 1));
                    producer.send(order(session, 900));
                    assertChanged(take(receiver, "orders.eu"));
                    assertChanged(take(receiver, "review"));
                }
            }
        }
    }

    @Test
    void aPreparedSendToACompositeNameKeepsEachVersionThroughACrash() throws Exception {
        XATransactionId id = new XATransactionId();
        id.setGlobalTransactionId(new byte[] {1});
        id.setBranchQualifier(new byte[] {1});
        try (XAConnection connection = new ActiveMQXAConnectionFactory(broker.url()).createXAConnection()) {
            XASession session = connection.createXASession();
            session.getXAResource().start(id, XAResource.TMNOFLAGS);
            session.createProducer(session.createQueue("archive,orders.xa")).send(order(session, 1));
            session.getXAResource().end(id, XAResource.TMSUCCESS);
            session.getXAResource().prepare(id);
        }
        broker.crashAndRestart();
        try (XAConnection connection = new ActiveMQXAConnectionFactory(broker.url()).createXAConnection()) {
            connection.createXASession().getXAResource().commit(id, false);
        }
        assertChanged(take(clients().get(0), "orders.xa"));
        assertEquals("1234", take(clients().get(0), "archive").getStringProperty("card"));
    }
}
