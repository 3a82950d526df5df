package godwit.jms;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import godwit.harness.Await;
import godwit.harness.Broker;
import godwit.harness.Config;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.io.IOException;
import java.net.Socket;
import java.util.ArrayList;
import java.util.Deque;
import java.util.Enumeration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTextMessage;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.TestInfo;
import org.junit.jupiter.api.function.Executable;

/**
 * What every JMS test needs: a broker, destinations that no other test uses, and connections that close afterwards.
 * Tests prove that a message is absent by sending a marker behind it, and not by waiting.
 */
abstract class JmsFixture {
    /** Client options under which the first rollback makes a message poison. */
    static final String NO_REDELIVERY = "jms.redeliveryPolicy.maximumRedeliveries=0";
    static final String FAST_REDELIVERY =
        "jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0";
    static final String MARKER = "marker";
    /** The newest wire version that the client of this run speaks. */
    static final int NEWEST_WIRE_VERSION = Integer.getInteger("interop.wireVersion", 12);

    /** Unique to the test. It names the destinations, and is the correlation ID of what the helpers send. */
    final String name = "t" + UUID.randomUUID().toString().replace("-", "");
    final ActiveMQQueue queue = new ActiveMQQueue(name);
    final ActiveMQQueue otherQueue = new ActiveMQQueue(name + ".other");
    final ActiveMQTopic topic = new ActiveMQTopic(name);

    private final Deque<Connection> connections = new ConcurrentLinkedDeque<>();
    private String testName;
    private Broker ownBroker;
    private Session sender;

    @BeforeEach
    final void rememberName(TestInfo test) {
        testName = getClass().getSimpleName() + "." + test.getTestMethod().orElseThrow().getName();
    }

    @AfterEach
    final void cleanUp() throws Exception {
        try {
            closeConnections();
            broker().assertAlive();
        } finally {
            if (ownBroker != null) {
                ownBroker.discard();
            }
        }
    }

    /** Gives this test a broker of its own, to configure or restart. Call it before connecting. */
    final void useBroker(Config config) throws Exception {
        ownBroker = Broker.launch(testName, config);
    }

    final Broker broker() throws Exception {
        return ownBroker != null ? ownBroker : commonBroker();
    }

    /** The broker of the tests that ask for none of their own. */
    Broker commonBroker() throws Exception {
        return Broker.shared();
    }

    /** Kills the test's own broker under its open connections and starts it again. */
    final void crash() throws Exception {
        ownBroker.crashAndRestart();
        sender = null;
    }

    /** Stops the test's own broker with SIGTERM and starts it again. */
    final void restart() throws Exception {
        ownBroker.stop();
        ownBroker.start();
        sender = null;
    }

    private void closeConnections() {
        for (Connection connection : connections) {
            try {
                connection.close();
            } catch (JMSException broken) {
                System.err.println(testName + " left a broken connection: " + broken);
            }
        }
    }

    final <C extends Connection> C closeAfterwards(C connection) {
        connections.push(connection);
        return connection;
    }

    /** The broker's URL with client options such as "jms.useCompression=true". */
    final String url(String... options) throws Exception {
        return broker().url() + (options.length == 0 ? "" : "?" + String.join("&", options));
    }

    /** Opens a connection and does not start it. */
    final ActiveMQConnection open(String url) throws JMSException {
        return closeAfterwards((ActiveMQConnection) new ActiveMQConnectionFactory(url).createConnection());
    }

    final ActiveMQConnection connectTo(String url) throws JMSException {
        ActiveMQConnection connection = open(url);
        connection.start();
        return connection;
    }

    final ActiveMQConnection connect(String... options) throws Exception {
        return connectTo(url(options));
    }

    /** The client option that sets the client ID to the test's name. */
    final String clientId() {
        return "jms.clientID=" + name;
    }

    static String prefetch(int size) {
        return "jms.prefetchPolicy.all=" + size;
    }

    static Session session(Connection connection, int mode) throws JMSException {
        return connection.createSession(mode == Session.SESSION_TRANSACTED, mode);
    }

    static Session session(Connection connection) throws JMSException {
        return session(connection, Session.AUTO_ACKNOWLEDGE);
    }

    static Session transacted(Connection connection) throws JMSException {
        return session(connection, Session.SESSION_TRANSACTED);
    }

    /** An auto-acknowledging consumer on a new connection. */
    final MessageConsumer consumer(Destination destination, String... options) throws Exception {
        return session(connect(options)).createConsumer(destination);
    }

    /** A consumer of this test's messages in the dead-letter queue. */
    final MessageConsumer deadLetters() throws Exception {
        String selector = "JMSCorrelationID = '" + name + "'";
        return session(connect()).createConsumer(new ActiveMQQueue("ActiveMQ.DLQ"), selector);
    }

    /** Closes the socket under a connection, so that the broker gets no goodbye. */
    static void drop(ActiveMQConnection connection) throws IOException {
        connection.getTransport().narrow(Socket.class).close();
    }

    /** Completes with the first error that reaches the connection's exception listener. */
    static Future<JMSException> failureOf(Connection connection) throws JMSException {
        CompletableFuture<JMSException> failure = new CompletableFuture<>();
        connection.setExceptionListener(failure::complete);
        return failure;
    }

    /**
     * Checks the class of an exception from the broker and returns its text. ActiveMQ 6 names jakarta classes, which
     * the old clients that run the smoke tests can only report as a plain JMSException.
     */
    static String assertRefused(Class<? extends JMSException> type, Executable call) {
        boolean understood = differs(true, NEWEST_WIRE_VERSION == 12);
        JMSException refusal = assertThrows(JMSException.class, call);
        assertEquals(understood ? type : JMSException.class, refusal.getClass(), refusal.getMessage());
        return refusal.getMessage();
    }

    /**
     * Moves a message within a transaction. If the client fails over between the two steps, it refuses the send
     * itself, and rolls back at the commit.
     */
    final void relay(MessageConsumer from, MessageProducer to) throws Exception {
        Message message = text(body(receive(from)));
        try {
            to.send(message);
        } catch (jakarta.jms.IllegalStateException doomed) {
            assertEquals("transaction marked rollback only", doomed.getMessage());
        }
    }

    static <T> Future<T> inBackground(Callable<T> work) {
        FutureTask<T> task = new FutureTask<>(work);
        Thread thread = new Thread(task);
        thread.setDaemon(true);
        thread.start();
        return task;
    }

    static <T> T resultOf(Future<T> future) throws Exception {
        return future.get(Await.PATIENCE.toMillis(), TimeUnit.MILLISECONDS);
    }

    /** The session that the send helpers use unless they are given one. */
    final Session sender() throws Exception {
        if (sender == null) {
            sender = session(connect());
        }
        return sender;
    }

    /** A text message with properties given as name, value, name, value. */
    final TextMessage text(String body, Object... properties) throws JMSException {
        TextMessage message = new ActiveMQTextMessage();
        message.setText(body);
        message.setJMSCorrelationID(name);
        for (int i = 0; i < properties.length; i += 2) {
            message.setObjectProperty((String) properties[i], properties[i + 1]);
        }
        return message;
    }

    /** The bodies "from" to "to - 1". */
    static String[] numbers(int from, int to) {
        return IntStream.range(from, to).mapToObj(Integer::toString).toArray(String[]::new);
    }

    final void send(Destination destination, String... bodies) throws Exception {
        send(sender(), destination, bodies);
    }

    final void send(Destination destination, Message message) throws Exception {
        send(sender(), destination, message, DeliveryMode.PERSISTENT, 0);
    }

    final void send(Session session, Destination destination, String... bodies) throws JMSException {
        MessageProducer producer = session.createProducer(destination);
        for (String body : bodies) {
            producer.send(text(body));
        }
        producer.close();
    }

    static void send(Session session, Destination destination, Message message, int deliveryMode, long timeToLive)
        throws JMSException {
        MessageProducer producer = session.createProducer(destination);
        producer.send(message, deliveryMode, Message.DEFAULT_PRIORITY, timeToLive);
        producer.close();
    }

    /** Sends a non-persistent message and waits for the broker to take it. */
    final void sendNonPersistent(Destination destination, String body) throws Exception {
        send(session(connect("jms.alwaysSyncSend=true")), destination, text(body), DeliveryMode.NON_PERSISTENT, 0);
    }

    /** Sends many messages in one transaction, which costs one disk sync. */
    final void fill(Destination destination, String... bodies) throws Exception {
        Session session = transacted(connect());
        send(session, destination, bodies);
        session.commit();
    }

    static Message receive(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(Await.PATIENCE.toMillis());
        assertNotNull(message, "no message came");
        return message;
    }

    static String body(Message message) throws JMSException {
        return ((TextMessage) message).getText();
    }

    static int deliveryCount(Message message) throws JMSException {
        return message.getIntProperty("JMSXDeliveryCount");
    }

    /** Receives exactly these bodies next, and returns the last message. */
    static Message expect(MessageConsumer consumer, String... bodies) throws JMSException {
        Message message = null;
        for (String body : bodies) {
            message = consumer.receive(Await.PATIENCE.toMillis());
            assertNotNull(message, () -> "this message did not come: " + body);
            assertEquals(body, body(message));
        }
        return message;
    }

    /** Receives these bodies next, each on the given delivery. */
    static void expectDelivery(int count, MessageConsumer consumer, String... bodies) throws JMSException {
        for (String body : bodies) {
            Message message = expect(consumer, body);
            assertEquals(count, deliveryCount(message), "delivery count of " + body);
            assertEquals(count > 1, message.getJMSRedelivered(), "redelivered flag of " + body);
        }
    }

    /** Receives these bodies, and then nothing before a marker that it sends to the destination. */
    final void expectOnly(MessageConsumer consumer, Destination destination, String... bodies) throws Exception {
        expect(consumer, bodies);
        send(destination, MARKER);
        expect(consumer, MARKER);
    }

    /** Empties a queue, which must hold exactly these bodies for a new consumer. */
    final void expectQueue(Queue source, String... bodies) throws Exception {
        try (Connection connection = connect()) {
            expectOnly(session(connection).createConsumer(source), source, bodies);
        }
    }

    /** Empties a queue and returns its bodies. */
    final List<String> drain(Queue source) throws Exception {
        send(source, MARKER);
        try (Connection connection = connect()) {
            return receiveUntilMarker(session(connection).createConsumer(source));
        }
    }

    static List<String> receiveUntilMarker(MessageConsumer consumer) throws JMSException {
        List<String> bodies = new ArrayList<>();
        for (String body = body(receive(consumer)); !body.equals(MARKER); body = body(receive(consumer))) {
            bodies.add(body);
        }
        return bodies;
    }

    /** The bodies that a browser shows. The selector may be null. */
    static List<String> browse(Session session, Queue source, String selector) throws JMSException {
        List<String> bodies = new ArrayList<>();
        try (QueueBrowser browser = session.createBrowser(source, selector)) {
            for (Enumeration<?> messages = browser.getEnumeration(); messages.hasMoreElements();) {
                bodies.add(body((Message) messages.nextElement()));
            }
        }
        return bodies;
    }

    static void awaitPrefetched(MessageConsumer consumer, int count) throws Exception {
        Await.until("the consumer holds " + count + " messages",
            () -> ((ActiveMQMessageConsumer) consumer).getMessageSize() == count);
    }

    static void awaitExpiry(Message sent) throws Exception {
        Await.until("the message has expired", () -> System.currentTimeMillis() > sent.getJMSExpiration());
    }
}
