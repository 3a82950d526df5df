package godwit.moving;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.nio.charset.StandardCharsets;
import java.util.Objects;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.XATransactionId;

/** Leaves some of everything in a broker, always the same. It uses nothing that ActiveMQ 5.8 lacks. */
public final class Traffic implements AutoCloseable {
    /** The client id of the durable subscriptions. */
    public static final String CLIENT = "app";
    /** So long that the jobs in stored samples never fall due. */
    private static final long CENTURY = 100L * 365 * 24 * 3600 * 1000;
    private static final long PATIENCE = 30_000;

    private final String url;
    private final Connection connection;
    private final Session session;

    /** Connects. */
    public Traffic(String url) throws JMSException {
        this.url = url;
        connection = new ActiveMQConnectionFactory(url + "?jms.watchTopicAdvisories=false").createConnection();
        connection.setClientID(CLIENT);
        connection.start();
        session = connection.createSession(false, Session.CLIENT_ACKNOWLEDGE);
    }

    /** The branch that is left prepared. */
    public static XATransactionId branch() {
        XATransactionId id = new XATransactionId();
        id.setFormatId(7);
        id.setGlobalTransactionId("global".getBytes(StandardCharsets.UTF_8));
        id.setBranchQualifier("branch".getBytes(StandardCharsets.UTF_8));
        return id;
    }

    /** The first half: backlogs, some of which the second half consumes or deletes. */
    public void begin() throws Exception {
        for (int n = 1; n <= 6; n++) {
            send(session, queue("orders"), "order " + n, n, 4);
        }
        for (int priority : new int[] {1, 9, 4, 8}) {
            send(session, queue("ranked"), "priority " + priority, 0, priority);
        }
        session.createConsumer(queue("empty")).close();
        send(session, queue("deleted"), "deleted", 0, 4);
        send(session, queue("caf\u00e9\ud83d\udc26"), "bird", 0, 4);
        subscribe("prices.eu", "all", null, false);
        subscribe("prices.eu", "large", "n > 2", false);
        subscribe("prices.eu", "cancelled", null, false);
        subscribe("quiet", "idle", null, true);
        subscribe("VirtualTopic.t", "virtual", null, false);
        session.createConsumer(queue("Consumer.a.VirtualTopic.t")).close();
        subscribe("prices.>", "wild", null, false);
        subscribe("sensors.*.heat", "AT_LEAST_ONCE:sensors/+/heat", null, false, "sensors.a.heat");
        for (int n = 1; n <= 3; n++) {
            send(session, topic("prices.eu"), "eu " + n, n, 4);
        }
        send(session, topic("prices.us"), "us 1", 1, 4);
        send(session, topic("sensors.a.heat"), "21", 0, 4);
        schedule("delayed", CENTURY, 0, 0);
        schedule("repeated", CENTURY, 1000, 3);
    }

    /** The second half. */
    public void finish() throws Exception {
        consume(session.createConsumer(queue("orders")), 2);
        consume(session.createDurableSubscriber(topic("prices.eu"), "all"), 1);
        session.unsubscribe("cancelled");
        ((ActiveMQConnection) connection).destroyDestination(queue("deleted"));
        subscribe("prices.eu", "late", null, false);
        send(session, topic("prices.eu"), "eu 4", 4, 4);

        Session transacted = connection.createSession(true, Session.SESSION_TRANSACTED);
        send(transacted, queue("orders"), "rolled back", 0, 4);
        transacted.rollback();
        send(transacted, queue("orders"), "order 7", 7, 4);
        send(transacted, queue("retried"), "retried", 0, 4);
        transacted.commit();
        send(transacted, queue("orders"), "never committed", 0, 4);

        MessageConsumer consumer = session.createConsumer(queue("retried"));
        Objects.requireNonNull(consumer.receive(PATIENCE));
        consumer.close();
        prepare();
        schedule("fired", 1, 0, 0);
        consume(connection.createSession(false, Session.CLIENT_ACKNOWLEDGE).createConsumer(queue("jobs")), 1);
        // Being synced, it follows every acknowledgement to the disk.
        send(session, queue("orders"), "order 8", 8, 4);
    }

    /** Sends messages of so many bytes and consumes them, so that logs come and go. */
    public void churn(int count, int bytes) throws JMSException {
        for (int n = 0; n < count; n++) {
            send(session, queue("churn"), "x".repeat(bytes), 0, 4);
        }
        Session own = connection.createSession(false, Session.CLIENT_ACKNOWLEDGE);
        consume(own.createConsumer(queue("churn")), count);
        own.close();
    }

    /** Sends so many messages of 1 KiB to ten queues. */
    public void load(int count) throws JMSException {
        Session transacted = connection.createSession(true, Session.SESSION_TRANSACTED);
        MessageProducer producer = transacted.createProducer(null);
        for (int n = 1; n <= count; n++) {
            producer.send(queue("load." + n % 10), transacted.createTextMessage("x".repeat(1024)));
            if (n % 1000 == 0 || n == count) {
                transacted.commit();
            }
        }
    }

    private void prepare() throws Exception {
        XAConnection xa = new ActiveMQXAConnectionFactory(url + "?jms.watchTopicAdvisories=false").createXAConnection();
        xa.start();
        XASession work = xa.createXASession();
        send(session, queue("xa.in"), "taken", 0, 4);
        send(session, queue("xa.in"), "left", 0, 4);
        work.getXAResource().start(branch(), XAResource.TMNOFLAGS);
        Objects.requireNonNull(work.createConsumer(queue("xa.in")).receive(PATIENCE));
        send(work, queue("xa.out"), "prepared", 0, 4);
        send(work, topic("VirtualTopic.t"), "fanned out", 0, 4);
        work.getXAResource().end(branch(), XAResource.TMSUCCESS);
        work.getXAResource().prepare(branch());
        xa.close();
    }

    /** ActiveMQ stores a wildcard subscription only under topics that exist, so the last argument makes one. */
    private void subscribe(String topic, String name, String selector, boolean noLocal, String... existing)
        throws JMSException {
        for (String each : existing) {
            session.createProducer(topic(each)).close();
        }
        session.createDurableSubscriber(topic(topic), name, selector, noLocal).close();
    }

    private void schedule(String text, long delay, long period, int repeats) throws JMSException {
        Message message = session.createTextMessage(text);
        message.setLongProperty("AMQ_SCHEDULED_DELAY", delay);
        message.setLongProperty("AMQ_SCHEDULED_PERIOD", period);
        message.setIntProperty("AMQ_SCHEDULED_REPEAT", repeats);
        session.createProducer(queue("jobs")).send(message);
    }

    private static void send(Session on, Destination to, String text, int n, int priority) throws JMSException {
        Message message = on.createTextMessage(text);
        message.setIntProperty("n", n);
        message.setJMSCorrelationID("about " + n);
        MessageProducer producer = on.createProducer(to);
        producer.send(message, DeliveryMode.PERSISTENT, priority, 0);
        producer.close();
    }

    private static void consume(MessageConsumer consumer, int count) throws JMSException {
        for (int n = 0; n < count; n++) {
            Objects.requireNonNull(consumer.receive(PATIENCE)).acknowledge();
        }
        consumer.close();
    }

    private static ActiveMQQueue queue(String name) {
        return new ActiveMQQueue(name);
    }

    private static Topic topic(String name) {
        return new ActiveMQTopic(name);
    }

    @Override
    public void close() throws JMSException {
        connection.close();
    }
}
