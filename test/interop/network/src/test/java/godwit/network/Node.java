package godwit.network;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import godwit.harness.Await;
import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.advisory.AdvisorySupport;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.BrokerInfo;
import org.apache.activemq.command.ConsumerInfo;

/** A client of one broker of a network. */
final class Node implements AutoCloseable {
    static final String USER = "bridge";
    /** It has what Java's properties must escape. */
    static final String PASSWORD = "a=b:c #d\\e";

    final Session session;
    private final Connection connection;

    Node(String url) throws JMSException {
        connection = new ActiveMQConnectionFactory(url).createConnection(USER, PASSWORD);
        connection.setClientID("client");
        connection.start();
        session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    /** Sends the numbers from first up to end. */
    void send(Destination to, int first, int end) throws JMSException {
        MessageProducer producer = session.createProducer(to);
        for (int number = first; number < end; number++) {
            producer.send(session.createTextMessage(Integer.toString(number)));
        }
        producer.close();
    }

    /** Waits until a bridge has a consumer here. */
    void awaitDemand(ActiveMQDestination destination) throws JMSException {
        MessageConsumer advisories = session.createConsumer(AdvisorySupport.getConsumerAdvisoryTopic(destination));
        boolean found = false;
        while (!found) {
            found = ((ActiveMQMessage) receive(advisories)).getDataStructure() instanceof ConsumerInfo consumer
                && consumer.isNetworkSubscription();
        }
        advisories.close();
    }

    MessageConsumer bridgeAdvisories() throws JMSException {
        return session.createConsumer(AdvisorySupport.getNetworkBridgeAdvisoryTopic());
    }

    /** Returns the next advisory that says that the bridge to a peer has started, or has stopped. */
    static Message awaitBridge(MessageConsumer advisories, String peer, boolean started) throws JMSException {
        while (true) {
            ActiveMQMessage advisory = (ActiveMQMessage) receive(advisories);
            if (peer.equals(((BrokerInfo) advisory.getDataStructure()).getBrokerName())
                && advisory.getBooleanProperty("started") == started) {
                return advisory;
            }
        }
    }

    static Message receive(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(Await.PATIENCE.toMillis());
        assertNotNull(message, "no message came");
        return message;
    }

    /** Expects just the numbers from first up to end, in order. */
    static void expect(MessageConsumer consumer, int first, int end) throws JMSException {
        for (int number = first; number < end; number++) {
            assertEquals(Integer.toString(number), ((TextMessage) receive(consumer)).getText());
        }
    }

    @Override
    public void close() throws JMSException {
        connection.close();
    }
}
