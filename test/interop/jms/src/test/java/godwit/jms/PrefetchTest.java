package godwit.jms;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import godwit.harness.Config;
import jakarta.jms.Connection;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The prefetch window, and pulling at prefetch 0. */
class PrefetchTest extends JmsFixture {
    @ParameterizedTest
    @ValueSource(ints = {1, 2, 7})
    void idleConsumerHoldsExactlyItsPrefetch(int size) throws Exception {
        send(queue, numbers(0, 10));
        MessageConsumer idle = consumer(queue, prefetch(size));
        awaitPrefetched(idle, size);
        expectQueue(queue, numbers(size, 10));
        expect(idle, numbers(0, size));
    }

    @Test
    void windowSlidesWithEachAcknowledgement() throws Exception {
        send(queue, numbers(0, 10));
        MessageConsumer consumer = consumer(queue, prefetch(3));
        expect(consumer, "0", "1");
        awaitPrefetched(consumer, 3);
        expectQueue(queue, numbers(5, 10));
    }

    @Test
    void defaultForAQueueIsAThousand() throws Exception {
        MessageConsumer idle = consumer(queue);
        fill(queue, numbers(0, 1005));
        awaitPrefetched(idle, 1000);
        expectQueue(queue, numbers(1000, 1005));
    }

    @Test
    void policyReplacesOnlyTheDefault() throws Exception {
        useBroker(new Config().policies("<policyEntry queue='>' queuePrefetch='2'/>"));
        send(queue, numbers(0, 10));
        awaitPrefetched(consumer(queue), 2);
        awaitPrefetched(consumer(queue, prefetch(5)), 5);
        expectQueue(queue, numbers(7, 10));
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 10})
    @Tag("smoke")
    void transactionsMayBeLargerThanThePrefetch(int size) throws Exception {
        fill(queue, numbers(0, 110));
        try (Connection connection = connect(prefetch(size))) {
            Session session = transacted(connection);
            MessageConsumer consumer = session.createConsumer(queue);
            for (int from = 0; from < 100; from += 50) {
                expect(consumer, numbers(from, from + 50));
                session.commit();
            }
        }
        expectQueue(queue, numbers(100, 110));
    }

    @Test
    void windowAfterALargeRollback() throws Exception {
        fill(queue, numbers(0, 60));
        Session session = transacted(connect(prefetch(4), FAST_REDELIVERY));
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, numbers(0, 20));
        session.rollback();
        // ActiveMQ trusts the client's count of deliveries, which drifts in a rollback, and stalls one window later.
        int reached = differs(40, 24);
        expect(consumer, numbers(0, reached));
        session.commit();
        expectOnly(consumer, queue, numbers(reached, 60));
    }

    @Test
    @Tag("smoke")
    void pullTakesOneMessage() throws Exception {
        send(queue, "a", "b", "c");
        expect(consumer(queue, prefetch(0)), "a");
        expectQueue(queue, "b", "c");
    }

    @Test
    void emptyPullsAreAnsweredAndLeaveNoClaim() throws Exception {
        MessageConsumer puller = consumer(queue, prefetch(0));
        assertNull(puller.receiveNoWait());
        assertNull(puller.receive(50));
        send(queue, "a", "b");
        expectQueue(queue, "a", "b");
        expectOnly(puller, queue);
    }

    @Test
    void immediatePullFindsAWaitingMessage() throws Exception {
        send(queue, "waiting");
        assertEquals("waiting", body(consumer(queue, prefetch(0)).receiveNoWait()));
    }

    @Test
    void pullWithoutTimeoutWaitsForAMessage() throws Exception {
        MessageConsumer puller = consumer(queue, prefetch(0));
        Future<Message> pulled = inBackground(puller::receive);
        send(queue, "late");
        assertEquals("late", body(resultOf(pulled)));
    }

    @Test
    void topicsCanBePulledToo() throws Exception {
        Session session = session(connect(clientId(), prefetch(0)));
        List<MessageConsumer> pullers =
            List.of(session.createConsumer(topic), session.createDurableSubscriber(topic, "subscription"));
        send(topic, "a", "b");
        for (MessageConsumer puller : pullers) {
            expect(puller, "a", "b");
            assertNull(puller.receive(50));
        }
    }
}
