package godwit.moving;

import static org.junit.jupiter.api.Assertions.assertEquals;

import godwit.harness.Await;
import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQTopic;

/** A connection with the client id of the Traffic. A name is a queue's, unless it starts with topic://. */
final class Client implements AutoCloseable {
    final Connection connection;
    final Session session;

    Client(String url) throws JMSException {
        connection = new ActiveMQConnectionFactory(url).createConnection();
        connection.setClientID(Traffic.CLIENT);
        connection.start();
        session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    static Destination named(String name) {
        return ActiveMQDestination.createDestination(name, ActiveMQDestination.QUEUE_TYPE);
    }

    /** Sends texts, each also as the property "text". */
    void send(String to, String... texts) throws JMSException {
        MessageProducer producer = session.createProducer(named(to));
        for (String text : texts) {
            Message message = session.createTextMessage(text);
            message.setStringProperty("text", text);
            producer.send(message);
        }
        producer.close();
    }

    MessageConsumer consume(String from) throws JMSException {
        return session.createConsumer(named(from));
    }

    MessageConsumer subscribe(String topic, String name, String selector) throws JMSException {
        return session.createDurableSubscriber(new ActiveMQTopic(topic), name, selector, false);
    }

    /** Describes each message of a queue. */
    List<String> browse(String queue) throws JMSException {
        List<String> all = new ArrayList<>();
        Enumeration<?> messages = session.createBrowser(session.createQueue(queue)).getEnumeration();
        while (messages.hasMoreElements()) {
            TextMessage m = (TextMessage) messages.nextElement();
            all.add(String.format("%s %d %s %d %s %s %s", m.getJMSMessageID(), m.getJMSTimestamp(),
                m.getJMSCorrelationID(), m.getJMSPriority(), m.getJMSDestination(), m.getObjectProperty("n"),
                m.getText()));
        }
        return all;
    }

    /** Checks the next messages, and returns the last. */
    static Message expect(MessageConsumer consumer, String... texts) throws JMSException {
        TextMessage message = null;
        for (String text : texts) {
            message = (TextMessage) consumer.receive(Await.PATIENCE.toMillis());
            assertEquals(text, message == null ? null : message.getText());
        }
        return message;
    }

    @Override
    public void close() throws JMSException {
        connection.close();
    }
}
