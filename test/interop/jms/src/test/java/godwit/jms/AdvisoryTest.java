package godwit.jms;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Config;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.net.URI;
import java.util.List;
import java.util.function.Predicate;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.ConnectionInfo;
import org.apache.activemq.command.ConsumerInfo;
import org.apache.activemq.command.DestinationInfo;
import org.apache.activemq.command.ProducerInfo;
import org.apache.activemq.command.RemoveInfo;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The advisory topics. FlowControlTest and SlowConsumerTest have those about limits and evictions. */
class AdvisoryTest extends FeatureFixture {
    @Override
    Config config() {
        String traffic = "advisoryForDelivery='true' advisoryForDispatched='true' advisoryForConsumed='true' "
            + "sendAdvisoryIfNoConsumers='true' advisoryForSlowConsumers='true'";
        return new Config().attribute("anonymousProducerAdvisorySupport", "true").policies("""
            <policyEntry queue='watched.>' %1$s/>
            <policyEntry topic='watched.>' %1$s/>
            <policyEntry queue='whole.>' advisoryForConsumed='true' includeBodyForAdvisory='true'/>
            <policyEntry queue='swept.>' expireMessagesPeriod='100'/>
            """.formatted(traffic));
    }

    private ActiveMQDestination named(String kind, String policy) {
        return kind.equals("Queue") ? queue(policy) : topic(policy);
    }

    /** Skips advisories up to the first whose subject is wanted. */
    private static <T> T next(MessageConsumer advisories, Class<T> type, Predicate<T> wanted) throws JMSException {
        while (true) {
            Object subject = subject(Object.class, receive(advisories));
            if (type.isInstance(subject) && wanted.test(type.cast(subject))) {
                return type.cast(subject);
            }
        }
    }

    @Test
    void newSubscriberHearsThatTheBrokerIsTheMaster() throws Exception {
        ActiveMQTopic master = new ActiveMQTopic("ActiveMQ.Advisory.MasterBroker");
        Message advisory = receive(session(connect()).createConsumer(master));
        assertEquals("interop", advisory.getStringProperty("originBrokerName"));
    }

    @Test
    void advisoryNamesItsBroker() throws Exception {
        MessageConsumer advisories = advisories("Consumer", queue);
        consumer(queue);
        Message advisory = receive(advisories);
        assertEquals("Advisory", advisory.getJMSType());
        assertEquals(DeliveryMode.NON_PERSISTENT, advisory.getJMSDeliveryMode());
        assertEquals(0, advisory.getJMSPriority());
        assertEquals(new ActiveMQTopic("ActiveMQ.Advisory.Consumer.Queue." + name), advisory.getJMSDestination());
        assertEquals("interop", advisory.getStringProperty("originBrokerName"));
        assertEquals(connect().getBrokerInfo().getBrokerId().toString(), advisory.getStringProperty("originBrokerId"));
        assertEquals(URI.create(url()).getPort(), URI.create(advisory.getStringProperty("originBrokerURL")).getPort());
    }

    @Test
    void connectionsAreAnnouncedAndReplayedWithoutTheirPassword() throws Exception {
        MessageConsumer live = advisories("Connection");
        ActiveMQConnection connection = connect(clientId(), "jms.userName=reader", "jms.password=secret");
        for (MessageConsumer advisories : List.of(live, advisories("Connection"))) {
            ConnectionInfo info = next(advisories, ConnectionInfo.class, any -> name.equals(any.getClientId()));
            assertEquals("reader", info.getUserName());
            assertNotEquals("secret", info.getPassword());
            assertTrue(info.getClientIp().startsWith("tcp://127.0.0.1:"), info.getClientIp());
        }
        connection.close();
        next(live, RemoveInfo.class,
            gone -> gone.getObjectId().equals(connection.getConnectionInfo().getConnectionId()));
    }

    @ParameterizedTest
    @ValueSource(strings = {"Queue", "Topic"})
    void consumersAreCountedAndReplayed(String kind) throws Exception {
        ActiveMQDestination source = named(kind, "plain");
        MessageConsumer live = advisories("Consumer", source);
        var first = (ActiveMQMessageConsumer) session(connect()).createConsumer(source, "size > 1");
        Message added = receive(live);
        assertEquals(1, added.getObjectProperty("consumerCount"));
        assertEquals(first.getConsumerId(), subject(ConsumerInfo.class, added).getConsumerId());
        assertEquals("size > 1", subject(ConsumerInfo.class, added).getSelector());
        assertEquals(source, subject(ConsumerInfo.class, added).getDestination());
        consumer(source);
        assertEquals(2, receive(live).getObjectProperty("consumerCount"));
        MessageConsumer late = advisories("Consumer", source);
        for (int i = 0; i < 2; i++) {
            assertEquals(2, receive(late).getObjectProperty("consumerCount"));
        }
        first.close();
        Message removed = receive(live);
        assertEquals(first.getConsumerId(), subject(RemoveInfo.class, removed).getObjectId());
        assertEquals(1, removed.getObjectProperty("consumerCount"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"Queue", "Topic"})
    void producersAreCountedAndReplayed(String kind) throws Exception {
        ActiveMQDestination target = named(kind, "plain");
        MessageConsumer live = advisories("Producer", target);
        MessageProducer producer = sender().createProducer(target);
        for (MessageConsumer advisories : List.of(live, advisories("Producer", target))) {
            Message added = receive(advisories);
            assertEquals(target, subject(ProducerInfo.class, added).getDestination());
            assertEquals(1, added.getObjectProperty("producerCount"));
        }
        producer.close();
        Message removed = receive(live);
        assertTrue(subject(RemoveInfo.class, removed).isProducerRemove());
        assertEquals(0, removed.getObjectProperty("producerCount"));
    }

    @Test
    void anonymousProducersAreAnnouncedOnRequest() throws Exception {
        MessageConsumer advisories = advisories("Producer.Anonymous");
        ActiveMQConnection connection = connect();
        session(connection).createProducer(null);
        String id = connection.getConnectionInfo().getConnectionId().getValue();
        next(advisories, ProducerInfo.class, info -> info.getProducerId().getConnectionId().equals(id));
    }

    @ParameterizedTest
    @ValueSource(strings = {"Queue", "Topic", "TempQueue", "TempTopic"})
    void destinationsAreAnnouncedAndReplayed(String kind) throws Exception {
        MessageConsumer live = advisories(kind);
        ActiveMQConnection owner = connect();
        var made = (ActiveMQDestination) switch (kind) {
            case "TempQueue" -> session(owner).createTemporaryQueue();
            case "TempTopic" -> session(owner).createTemporaryTopic();
            default -> named(kind, "plain");
        };
        send(session(owner), made, "a");
        for (MessageConsumer advisories : List.of(live, advisories(kind))) {
            assertTrue(next(advisories, DestinationInfo.class, info -> made.equals(info.getDestination()))
                .isAddOperation());
        }
        owner.destroyDestination(made);
        next(live, DestinationInfo.class, info -> made.equals(info.getDestination()) && info.isRemoveOperation());
    }

    @ParameterizedTest
    @CsvSource({"MessageDelivered, Queue", "MessageDispatched, Queue", "MessageConsumed, Queue",
        "MessageDelivered, Topic", "MessageDispatched, Topic", "MessageConsumed, Topic"})
    void messageIsFollowedWithoutItsBody(String step, String kind) throws Exception {
        ActiveMQDestination watched = named(kind, "watched");
        MessageConsumer advisories = advisories(step, watched);
        Session session = session(connect(clientId()));
        MessageConsumer consumer = watched instanceof Topic subscribed
            ? session.createDurableSubscriber(subscribed, "s") : session.createConsumer(watched);
        send(watched, "a");
        String id = expect(consumer, "a").getJMSMessageID();
        Message advisory = receive(advisories);
        assertEquals(id, advisory.getStringProperty("orignalMessageId"));
        assertEquals(watched.getQualifiedName(), advisory.getStringProperty("orignalDestination"));
        assertEquals(id, subject(Message.class, advisory).getJMSMessageID());
        assertNull(body(subject(Message.class, advisory)));
    }

    @Test
    void policyCanIncludeTheBody() throws Exception {
        MessageConsumer advisories = advisories("MessageConsumed", queue("whole"));
        expectOnly(consumer(queue("whole")), queue("whole"));
        assertEquals(MARKER, body(subject(Message.class, receive(advisories))));
    }

    @Test
    void expiryAndDeadLetteringAreAnnounced() throws Exception {
        MessageConsumer expired = advisories("Expired", queue("swept"));
        MessageConsumer dead = advisories("MessageDLQd.>");
        String id = sendExpiring(queue("swept"), "a").getJMSMessageID();
        assertEquals(id, receive(expired).getStringProperty("orignalMessageId"));
        Message advisory = receive(dead);
        assertEquals(topic("ActiveMQ.Advisory.MessageDLQd.Queue.swept"), advisory.getJMSDestination());
        assertEquals(id, subject(Message.class, advisory).getJMSMessageID());
        send(queue, "b");
        poison(queue, "b");
        assertEquals(topic("ActiveMQ.Advisory.MessageDLQd.Queue"), receive(dead).getJMSDestination());
    }

    @ParameterizedTest
    @ValueSource(strings = {"Queue", "Topic"})
    void unheardNonPersistentMessageIsPassedOn(String kind) throws Exception {
        MessageConsumer advisories = advisories("NoConsumer", named(kind, "watched"));
        send(named(kind, "watched"), "persistent");
        publish(named(kind, "watched"), "a");
        assertNull(expect(advisories, "a").getJMSType());
    }

    @ParameterizedTest
    @ValueSource(strings = {"Queue", "Topic"})
    void slowConsumerIsAnnounced(String kind) throws Exception {
        MessageConsumer advisories = advisories("SlowConsumer", named(kind, "watched"));
        var slow = (ActiveMQMessageConsumer) consumer(named(kind, "watched"), prefetch(2));
        send(named(kind, "watched"), numbers(0, 6));
        Message advisory = receive(advisories);
        assertEquals(slow.getConsumerId(), subject(ConsumerInfo.class, advisory).getConsumerId());
        assertEquals(slow.getConsumerId().toString(), advisory.getStringProperty("consumerId"));
    }

    @Test
    void clientPublishingAnAdvisory() throws Exception {
        boolean refused = false;
        try {
            send(topic("ActiveMQ.Advisory.Expired.Queue"), "a");
        } catch (JMSSecurityException denied) {
            refused = true;
        }
        assertEquals(differs(true, false), refused);
    }
}
