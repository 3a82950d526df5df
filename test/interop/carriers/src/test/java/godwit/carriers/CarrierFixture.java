package godwit.carriers;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import godwit.harness.Await;
import godwit.harness.Broker;
import godwit.harness.Config;
import godwit.harness.Product;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.UUID;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQBytesMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/** What must work on each carrier of OpenWire. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class CarrierFixture {
    Broker broker;
    Queue queue;
    private final String scheme;
    private final List<Connection> connections = new ArrayList<>();

    CarrierFixture(String scheme) {
        this.scheme = scheme;
    }

    @BeforeAll
    void startBroker() throws Exception {
        // Connectors open in their order, so the last one shows that a UDP port is open too.
        broker = Broker.launch(scheme, new Config().connector(scheme, scheme, "").connector("last", "tcp", ""));
    }

    @AfterAll
    void stopBroker() {
        broker.discard();
    }

    @BeforeEach
    void nameQueue() {
        queue = new ActiveMQQueue(UUID.randomUUID().toString());
    }

    @AfterEach
    void closeConnections() throws JMSException {
        while (!connections.isEmpty()) {
            connections.remove(0).close();
        }
    }

    void prepare(Connection connection, String url) {
    }

    Session session(String url, int mode) throws JMSException {
        Connection connection = new ActiveMQConnectionFactory(url).createConnection();
        connections.add(connection);
        prepare(connection, url);
        connection.start();
        return connection.createSession(mode == Session.SESSION_TRANSACTED, mode);
    }

    static Message receive(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(Await.PATIENCE.toMillis());
        assertNotNull(message);
        return message;
    }

    /** Sends messages of random sizes below the limit, and expects each back whole and in its turn. */
    void echo(String url, int count, int limit) throws JMSException {
        Session session = session(url, Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(queue);
        Random random = new Random(1);
        List<byte[]> bodies = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            byte[] body = new byte[1 + random.nextInt(limit)];
            random.nextBytes(body);
            bodies.add(body);
            ActiveMQBytesMessage message = (ActiveMQBytesMessage) session.createBytesMessage();
            message.writeBytes(body);
            producer.send(message);
        }
        MessageConsumer consumer = session.createConsumer(queue);
        for (byte[] body : bodies) {
            assertArrayEquals(body, receive(consumer).getBody(byte[].class));
        }
    }

    @Test
    void messagesCrossToAndFromTcp() throws Exception {
        String awkward = "<a> & \u0001\r\n\u00e9\ud83d\ude00";
        Session carried = session(broker.url(scheme), Session.AUTO_ACKNOWLEDGE);
        Session plain = session(broker.url(), Session.AUTO_ACKNOWLEDGE);
        Message request = carried.createTextMessage(awkward);
        request.setStringProperty("note", "<a> & \u0001");
        request.setJMSCorrelationID(awkward);
        request.setJMSReplyTo(carried.createTemporaryQueue());
        carried.createProducer(queue).send(request);

        Message arrived = receive(plain.createConsumer(queue));
        plain.createProducer(arrived.getJMSReplyTo()).send(arrived);

        Message reply = receive(carried.createConsumer(request.getJMSReplyTo(), "note LIKE '<a> & %'"));
        assertEquals(List.of(awkward, "<a> & \u0001", awkward),
            List.of(reply.getBody(String.class), reply.getStringProperty("note"), reply.getJMSCorrelationID()));
    }

    @Test
    void largeMessagesArriveWhole() throws Exception {
        echo(broker.url(scheme) + "?jms.prefetchPolicy.all=1", 10, 40_000);
    }

    @Test
    void aRollbackUndoesSendsAndReceives() throws Exception {
        Session session = session(broker.url(scheme), Session.SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(queue);
        producer.send(session.createTextMessage("undone"));
        session.rollback();
        producer.send(session.createTextMessage("kept"));
        session.commit();
        MessageConsumer consumer = session.createConsumer(queue);
        assertEquals("kept", receive(consumer).getBody(String.class));
        session.rollback();
        assertTrue(receive(consumer).getJMSRedelivered());
        session.commit();
    }

    @Test
    void anErrorLeavesTheConnectionOpen() throws Exception {
        assumeTrue(Product.differs(true, scheme.equals("udp")), "ActiveMQ's tunnel names a class that is not trusted");
        Session session = session(broker.url(scheme) + "?jms.clientID=" + scheme, Session.AUTO_ACKNOWLEDGE);
        JMSException error = assertThrows(JMSException.class, () -> session.unsubscribe("missing"));
        assertTrue(error.toString().contains("InvalidDestinationException"), error.toString());
        session.createProducer(queue).send(session.createTextMessage("still here"));
    }

    /** Prints the speed of persistent messages of up to 1 KiB, sent one by one and then received. */
    @Test
    @EnabledIfSystemProperty(named = "interop.timing", matches = "\\d+")
    void timing() throws Exception {
        int count = Integer.getInteger("interop.timing");
        // ActiveMQ's UDP does not survive a prefetch that overflows the client's socket.
        String url = broker.url(scheme) + "?jms.prefetchPolicy.all=20";
        echo(url, count, 1024);
        nameQueue();
        long cpu = broker.cpuTime().toNanos();
        long start = System.nanoTime();
        echo(url, count, 1024);
        System.out.printf("%s %s: %.0f messages a second, %d microseconds of the broker's CPU for each%n",
            Product.UNDER_TEST, scheme, count * 1e9 / (System.nanoTime() - start),
            (broker.cpuTime().toNanos() - cpu) / 1000 / count);
    }
}
