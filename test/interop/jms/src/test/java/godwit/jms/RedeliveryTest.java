package godwit.jms;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import java.util.Map;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Redelivery marking, and poison messages. */
class RedeliveryTest extends JmsFixture {
    @ParameterizedTest
    @ValueSource(strings = {"consumer", "session", "connection"})
    void cleanCloseMarksOnlyWhatTheApplicationSaw(String closed) throws Exception {
        send(queue, numbers(0, 5));
        Connection connection = connect();
        Session session = session(connection, Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer first = session.createConsumer(queue);
        expect(first, "0", "1");
        awaitPrefetched(first, 3);
        Map.<String, AutoCloseable>of("consumer", first, "session", session, "connection", connection)
            .get(closed).close();

        MessageConsumer second = consumer(queue);
        expectDelivery(2, second, "0", "1");
        expectDelivery(1, second, "2", "3", "4");
    }

    @Test
    void consumerThatSawNothingMarksNothing() throws Exception {
        send(queue, "a", "b");
        try (Connection connection = connect()) {
            awaitPrefetched(session(connection).createConsumer(queue), 2);
        }
        expectDelivery(1, consumer(queue), "a", "b");
    }

    @Test
    @Tag("smoke")
    void droppedConnectionMarksEverythingPrefetched() throws Exception {
        send(queue, numbers(0, 3));
        ActiveMQConnection connection = connect();
        awaitPrefetched(session(connection).createConsumer(queue), 3);
        drop(connection);
        expectDelivery(2, consumer(queue), numbers(0, 3));
    }

    @Test
    void returnedMessagesGoAheadOfTheBacklog() throws Exception {
        send(queue, numbers(0, 10));
        try (Connection connection = connect(prefetch(3))) {
            awaitPrefetched(session(connection).createConsumer(queue), 3);
        }
        expectQueue(queue, numbers(0, 10));
    }

    @Test
    void countGrowsWithEachConsumer() throws Exception {
        send(queue, "body");
        for (int count = 1; count <= 4; count++) {
            try (Connection connection = connect()) {
                expectDelivery(count, session(connection, Session.CLIENT_ACKNOWLEDGE).createConsumer(queue), "body");
            }
        }
    }

    @Test
    void rollbacksAreCountedByTheClientAlone() throws Exception {
        send(queue, "body");
        try (Connection connection = connect(FAST_REDELIVERY)) {
            Session session = transacted(connection);
            MessageConsumer consumer = session.createConsumer(queue);
            for (int count = 1; count <= 3; count++) {
                expectDelivery(count, consumer, "body");
                session.rollback();
            }
        }
        expectDelivery(2, consumer(queue), "body");
    }

    @Test
    void poisonReachesTheDeadLetterQueueAfterSevenDeliveries() throws Exception {
        Message sent = text("poison", "kept", 1);
        sender().createProducer(queue).send(sent, DeliveryMode.PERSISTENT, 8, 600_000);
        Session session = transacted(connect(FAST_REDELIVERY));
        MessageConsumer consumer = session.createConsumer(queue);
        for (int count = 1; count <= 7; count++) {
            expectDelivery(count, consumer, "poison");
            session.rollback();
        }
        expectOnly(consumer, queue);

        Message dead = expect(deadLetters(), "poison");
        assertEquals(sent.getJMSMessageID(), dead.getJMSMessageID());
        assertEquals(8, dead.getJMSPriority());
        assertEquals(1, dead.getObjectProperty("kept"));
        assertEquals(new ActiveMQQueue("ActiveMQ.DLQ"), dead.getJMSDestination());
        assertEquals(queue, ((ActiveMQMessage) dead).getOriginalDestination());
        assertEquals(0, dead.getJMSExpiration());
        assertEquals(sent.getJMSExpiration(), dead.getObjectProperty("originalExpiration"));
        String cause = dead.getStringProperty("dlqDeliveryFailureCause");
        assertTrue(cause.startsWith("java.lang.Throwable: Delivery[7] exceeds redelivery policy limit"), cause);
    }

    @Test
    @Tag("smoke")
    void onePoisonAcknowledgementCoversARolledBackBatch() throws Exception {
        send(queue, "a", "b", "c", "spared");
        try (Connection connection = connect(NO_REDELIVERY)) {
            Session session = transacted(connection);
            expect(session.createConsumer(queue), "a", "b", "c");
            session.rollback();
        }
        expect(deadLetters(), "a", "b", "c");
        expectQueue(queue, "spared");
    }

    @Test
    void nonPersistentPoison() throws Exception {
        Session session = transacted(connect(NO_REDELIVERY));
        MessageConsumer consumer = session.createConsumer(queue);
        sendNonPersistent(queue, "transient");
        expect(consumer, "transient");
        session.rollback();
        assertEquals(differs(List.of("transient"), List.of()), deadLettersSoFar(session));
    }

    @Test
    void poisonFromADurableSubscriberIsKept() throws Exception {
        Session session = transacted(connect(clientId(), NO_REDELIVERY));
        MessageConsumer subscriber = session.createDurableSubscriber(topic, "subscription");
        send(topic, "poison");
        expect(subscriber, "poison");
        session.rollback();
        assertEquals(topic, ((ActiveMQMessage) expect(deadLetters(), "poison")).getOriginalDestination());
    }

    @Test
    void poisonFromANonDurableSubscriberIsDropped() throws Exception {
        Session session = transacted(connect(NO_REDELIVERY));
        MessageConsumer subscriber = session.createConsumer(topic);
        send(topic, "poison");
        expect(subscriber, "poison");
        session.rollback();
        assertEquals(List.of(), deadLettersSoFar(session));
    }

    /** Poisons a marker in the session, and returns the dead letters that came before it. */
    private List<String> deadLettersSoFar(Session session) throws Exception {
        send(otherQueue, MARKER);
        expect(session.createConsumer(otherQueue), MARKER);
        session.rollback();
        return receiveUntilMarker(deadLetters());
    }
}
