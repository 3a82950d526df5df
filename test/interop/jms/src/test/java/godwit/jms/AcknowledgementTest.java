package godwit.jms;

import jakarta.jms.Connection;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import org.apache.activemq.ActiveMQSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What each acknowledgement mode removes. */
class AcknowledgementTest extends JmsFixture {
    @ParameterizedTest
    @CsvSource({
        "1, jms.optimizeAcknowledge=false",
        "1, jms.optimizeAcknowledge=true",
        "1, jms.sendAcksAsync=false",
        "3, jms.optimizeAcknowledge=false",
    })
    @Tag("smoke")
    void automaticModesRemoveWhatWasReceived(int mode, String option) throws Exception {
        fill(queue, numbers(0, 100));
        try (Connection connection = connect(option, prefetch(20))) {
            MessageConsumer consumer = session(connection, mode).createConsumer(queue);
            expect(consumer, numbers(0, 75));
            consumer.close();
        }
        expectQueue(queue, numbers(75, 100));
    }

    /** Each mode acknowledges at its own share of the prefetch, and stalls if the broker's window is smaller. */
    @ParameterizedTest
    @CsvSource({"1, false", "1, true", "2, false", "3, false", "4, false", "0, false"})
    void everyModeReadsPastThePrefetchOnEveryKindOfSubscription(int mode, boolean optimised) throws Exception {
        Connection connection = connect(clientId(), prefetch(10), "jms.optimizeAcknowledge=" + optimised);
        List<MessageConsumer> consumers = List.of(
            session(connection, mode).createConsumer(queue),
            session(connection, mode).createConsumer(topic),
            session(connection, mode).createDurableSubscriber(topic, "subscription"));
        fill(queue, numbers(0, 100));
        fill(topic, numbers(0, 100));
        for (MessageConsumer consumer : consumers) {
            expect(consumer, numbers(0, 100));
        }
    }

    @Test
    @Tag("smoke")
    void clientAcknowledgementCoversEverythingReceivedSoFar() throws Exception {
        send(queue, numbers(0, 6));
        try (Connection connection = connect()) {
            MessageConsumer consumer = session(connection, Session.CLIENT_ACKNOWLEDGE).createConsumer(queue);
            Message first = expect(consumer, "0");
            expect(consumer, "1", "2");
            first.acknowledge();
            expect(consumer, "3");
        }
        expectQueue(queue, "3", "4", "5");
    }

    @Test
    void rangeLeavesAnotherConsumersMessagesAlone() throws Exception {
        try (Connection connection = connect()) {
            MessageConsumer even = session(connection, Session.CLIENT_ACKNOWLEDGE).createConsumer(queue, "odd = 0");
            MessageConsumer odd = session(connection, Session.CLIENT_ACKNOWLEDGE).createConsumer(queue, "odd = 1");
            for (int i = 0; i < 5; i++) {
                send(queue, text(Integer.toString(i), "odd", i % 2));
            }
            expect(odd, "1", "3");
            expect(even, "0", "2", "4").acknowledge();
        }
        expectQueue(queue, "1", "3");
    }

    @Test
    @Tag("smoke")
    void individualAcknowledgementLeavesGaps() throws Exception {
        send(queue, numbers(0, 5));
        try (Connection connection = connect()) {
            MessageConsumer consumer =
                session(connection, ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE).createConsumer(queue);
            Message one = expect(consumer, "0", "1");
            expect(consumer, "2", "3").acknowledge();
            one.acknowledge();
        }
        expectQueue(queue, "0", "2", "4");
    }

    @Test
    void individualAcknowledgementLeavesGapsInADurableSubscription() throws Exception {
        try (Connection connection = connect(clientId())) {
            MessageConsumer subscriber =
                session(connection, ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE).createDurableSubscriber(topic, "s");
            send(topic, numbers(0, 3));
            expect(subscriber, "0", "1").acknowledge();
        }
        expectOnly(session(connect(clientId())).createDurableSubscriber(topic, "s"), topic, "0", "2");
    }

    @Test
    void recoverRedeliversOnceAndTheAcknowledgementStillCounts() throws Exception {
        send(queue, "a", "b");
        try (Connection connection = connect(FAST_REDELIVERY)) {
            Session session = session(connection, Session.CLIENT_ACKNOWLEDGE);
            MessageConsumer consumer = session.createConsumer(queue);
            expect(consumer, "a", "b");
            session.recover();
            expectDelivery(2, consumer, "a", "b");
            send(queue, MARKER);
            expect(consumer, MARKER).acknowledge();
        }
        expectQueue(queue);
    }
}
