package godwit.jms;

import jakarta.jms.Connection;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import org.apache.activemq.ActiveMQConnection;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Local transactions. */
class TransactionTest extends JmsFixture {
    @Test
    @Tag("smoke")
    void sendsAppearAtCommitOnEveryDestination() throws Exception {
        MessageConsumer subscriber = consumer(topic);
        Session session = transacted(connect());
        send(session, queue, "a", "b");
        send(session, otherQueue, "c");
        send(session, topic, "d");
        expectQueue(queue);
        expectOnly(subscriber, topic);
        session.commit();
        expectQueue(queue, "a", "b");
        expectQueue(otherQueue, "c");
        expectOnly(subscriber, topic, "d");
    }

    @Test
    @Tag("smoke")
    void rollbackDiscardsSendsAndTheSessionCarriesOn() throws Exception {
        Session session = transacted(connect());
        send(session, queue, "discarded");
        session.rollback();
        send(session, queue, "kept");
        session.commit();
        expectQueue(queue, "kept");
    }

    @Test
    void orderIsCommitOrder() throws Exception {
        MessageConsumer consumer = consumer(queue);
        Connection connection = connect();
        Session early = transacted(connection);
        Session late = transacted(connection);
        send(early, queue, "sent first");
        send(late, queue, "committed first");
        late.commit();
        early.commit();
        expect(consumer, "committed first", "sent first");
    }

    @Test
    void publishReachesWhoeverIsSubscribedAtCommit() throws Exception {
        Session session = transacted(connect("jms.alwaysSyncSend=true"));
        send(session, topic, "body");
        MessageConsumer subscriber = consumer(topic);
        session.commit();
        expect(subscriber, "body");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void receiveAndSendCommitTogether(boolean individualAcknowledgements) throws Exception {
        send(queue, "a", "b");
        try (Connection connection =
            connect(FAST_REDELIVERY, "jms.transactedIndividualAck=" + individualAcknowledgements)) {
            Session session = transacted(connection);
            MessageConsumer consumer = session.createConsumer(queue);
            expect(consumer, "a");
            send(session, otherQueue, "rolled back");
            session.rollback();
            expectDelivery(2, consumer, "a");
            send(session, otherQueue, "committed");
            session.commit();
        }
        expectQueue(queue, "b");
        expectQueue(otherQueue, "committed");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void endingTheConnectionRollsBack(boolean dropped) throws Exception {
        send(queue, "input");
        ActiveMQConnection connection = connect("jms.alwaysSyncSend=true");
        Session session = transacted(connection);
        expect(session.createConsumer(queue), "input");
        send(session, otherQueue, "output");
        if (dropped) {
            drop(connection);
        } else {
            connection.close();
        }
        expectDelivery(2, consumer(queue), "input");
        expectQueue(otherQueue);
    }

    @Test
    void receivedMessageStaysReservedAfterItsConsumerCloses() throws Exception {
        send(queue, "reserved");
        Session session = transacted(connect(prefetch(0)));
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, "reserved");
        consumer.close();
        // Pulling keeps the marker from being dispatched to the consumer whose close is deferred.
        MessageConsumer other = consumer(queue, prefetch(0));
        expectOnly(other, queue);
        session.commit();
        expectOnly(other, queue);
    }

    /** At the default prefetch ActiveMQ stalls until its next expiry sweep: one page is less than half the window. */
    @Test
    void largeTransaction() throws Exception {
        fill(queue, numbers(0, 5000));
        try (Connection connection = connect(prefetch(100))) {
            Session session = transacted(connection);
            expect(session.createConsumer(queue), numbers(0, 5000));
            session.commit();
        }
        expectQueue(queue);
    }
}
