package godwit.amqp;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import godwit.harness.Await;
import godwit.harness.Broker;
import godwit.harness.Config;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.List;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.TestInfo;

/** Gives each test a Qpid JMS session, and a queue and a topic of its own. */
abstract class QpidFixture {
    private static Broker shared;

    Broker broker;
    String name;
    Session session;
    Queue queue;
    Topic topic;
    private final List<Connection> connections = new ArrayList<>();

    static Config config() {
        return new Config().attribute("schedulerSupport", "true").connector("amqp", "amqp", "");
    }

    private static synchronized Broker shared() throws Exception {
        if (shared == null) {
            shared = Broker.launch("amqp", config()
                .connector("jms", "amqp", "transport.transformer=jms")
                .connector("native", "amqp", "transport.transformer=native")
                .connector("raw", "amqp", "transport.transformer=raw"));
        }
        return shared;
    }

    @BeforeEach
    void open(TestInfo test) throws Exception {
        broker = shared();
        name = test.getTestMethod().orElseThrow().getName();
        session = qpid("").createSession();
        queue = session.createQueue(name);
        topic = session.createTopic(name);
    }

    @AfterEach
    void closeConnections() throws JMSException {
        for (Connection connection : connections) {
            connection.close();
        }
        connections.clear();
    }

    /** A started connection with those URL options. */
    Connection qpid(String options) throws JMSException {
        return qpid("amqp", options);
    }

    Connection qpid(String connector, String options) throws JMSException {
        return start(new JmsConnectionFactory(broker.url(connector) + "?" + options));
    }

    Connection openWire() throws JMSException {
        return start(new ActiveMQConnectionFactory(broker.url()));
    }

    private Connection start(ConnectionFactory factory) throws JMSException {
        Connection connection = factory.createConnection();
        connections.add(connection);
        connection.start();
        return connection;
    }

    static void send(Session from, Destination to, String... texts) throws JMSException {
        try (MessageProducer producer = from.createProducer(to)) {
            for (String text : texts) {
                producer.send(from.createTextMessage(text));
            }
        }
    }

    static Message receive(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(Await.PATIENCE.toMillis());
        assertNotNull(message, "no message came");
        return message;
    }

    /** Receives those texts, and returns the last message. */
    static Message expect(MessageConsumer consumer, String... texts) throws JMSException {
        Message message = null;
        for (String text : texts) {
            message = receive(consumer);
            assertEquals(text, message.getBody(String.class));
        }
        return message;
    }

    /** Takes all that a queue holds. A marker sent behind it proves that there is no more. */
    void expectQueue(Queue from, String... texts) throws JMSException {
        send(session, from, "marker");
        try (MessageConsumer consumer = session.createConsumer(from)) {
            expect(consumer, texts);
            expect(consumer, "marker");
        }
    }
}
