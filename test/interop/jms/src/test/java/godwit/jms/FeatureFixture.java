package godwit.jms;

import static org.junit.jupiter.api.Assertions.assertInstanceOf;

import godwit.harness.Broker;
import godwit.harness.Config;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.TestInfo;

/**
 * Tests of the broker's features, which the tests of a class run on one broker. The first element of a destination's
 * name picks its policy entry. What they prove does not depend on the client, so they run on the newest one only.
 */
@Tag("feature")
abstract class FeatureFixture extends JmsFixture {
    static final String SYNCHRONOUS = "jms.alwaysSyncSend=true";
    static final String STATISTICS = "<statisticsBrokerPlugin/>";

    private static final Map<Class<?>, Broker> BROKERS = new ConcurrentHashMap<>();

    /** The settings of the class's broker. */
    abstract Config config();

    @Override
    final Broker commonBroker() throws Exception {
        if (!BROKERS.containsKey(getClass())) {
            BROKERS.put(getClass(), Broker.launch(getClass().getSimpleName(), config()));
        }
        return BROKERS.get(getClass());
    }

    @AfterAll
    static void discardBroker(TestInfo tests) {
        Broker broker = BROKERS.remove(tests.getTestClass().orElseThrow());
        if (broker != null) {
            broker.discard();
        }
    }

    final ActiveMQQueue queue(String prefix) {
        return new ActiveMQQueue(prefix + "." + name);
    }

    final ActiveMQTopic topic(String prefix) {
        return new ActiveMQTopic(prefix + "." + name);
    }

    /** A consumer with destination options such as "consumer.priority=1". */
    final MessageConsumer consumerWith(ActiveMQDestination source, String options) throws Exception {
        return consumer(source.createDestination(source.getPhysicalName() + "?" + options));
    }

    final MessageConsumer advisories(String subject) throws Exception {
        return consumer(new ActiveMQTopic("ActiveMQ.Advisory." + subject));
    }

    /** Subscribes to the advisories of a kind, such as "Expired", about one destination. */
    final MessageConsumer advisories(String kind, ActiveMQDestination about) throws Exception {
        return advisories(kind + (about.isQueue() ? ".Queue." : ".Topic.") + about.getPhysicalName());
    }

    final MessageProducer nonPersistentProducer(Destination destination) throws Exception {
        MessageProducer producer = session(connect(SYNCHRONOUS)).createProducer(destination);
        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        return producer;
    }

    /** Sends non-persistent messages, and waits for the broker to take each. */
    final void publish(Destination destination, String... bodies) throws Exception {
        MessageProducer producer = nonPersistentProducer(destination);
        for (String body : bodies) {
            producer.send(text(body));
        }
    }

    /** Sends a persistent message with a short life, and returns it. */
    final Message sendExpiring(Destination destination, String body) throws Exception {
        Message message = text(body);
        send(sender(), destination, message, DeliveryMode.PERSISTENT, 200);
        return message;
    }

    /** A session whose every rollback makes a message poison. */
    final Session poisoner(String clientId) throws Exception {
        return transacted(connect(NO_REDELIVERY, clientId() + clientId));
    }

    /** Receives a message and rejects it as poison. Returns when the broker has read that. */
    static Message poison(Session poisoner, MessageConsumer consumer, String body) throws JMSException {
        Message message = expect(consumer, body);
        poisoner.rollback();
        poisoner.createTemporaryQueue();
        return message;
    }

    final void poison(Destination source, String body) throws Exception {
        Session session = transacted(connect(NO_REDELIVERY));
        poison(session, session.createConsumer(source), body);
        session.close();
    }

    /** Sends a request to a service of the broker, and returns the consumer of its answers. */
    final MessageConsumer ask(Destination service, Message request) throws Exception {
        TemporaryQueue answers = sender().createTemporaryQueue();
        MessageConsumer consumer = sender().createConsumer(answers);
        request.setJMSReplyTo(answers);
        send(service, request);
        return consumer;
    }

    /** What the statistics plugin tells of a destination. */
    final MapMessage statistics(ActiveMQDestination about) throws Exception {
        String service = "ActiveMQ.Statistics.Destination." + about.getPhysicalName();
        return (MapMessage) receive(ask(about.createDestination(service), text("")));
    }

    final MapMessage brokerStatistics() throws Exception {
        return (MapMessage) receive(ask(new ActiveMQQueue("ActiveMQ.Statistics.Broker"), text("")));
    }

    static <T> T subject(Class<T> type, Message advisory) {
        return assertInstanceOf(type, ((ActiveMQMessage) advisory).getDataStructure());
    }

    static Destination origin(Message message) {
        return ((ActiveMQMessage) message).getOriginalDestination();
    }
}
