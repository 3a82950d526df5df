package godwit.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;

import godwit.harness.Await;
import godwit.harness.Config;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import java.util.List;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What a slow subscriber loses, and when a slow consumer is closed. */
class SlowConsumerTest extends FeatureFixture {
    @Override
    Config config() {
        return new Config().policies("""
            <policyEntry topic='constant.>' advisoryForDiscardingMessages='true'>%1$s</policyEntry>
            <policyEntry topic='rate.>'><pendingMessageLimitStrategy>
              <prefetchRatePendingMessageLimitStrategy multiplier='2'/>
            </pendingMessageLimitStrategy></policyEntry>
            <policyEntry topic='lowest.>'><messageEvictionStrategy>
              <oldestMessageWithLowestPriorityEvictionStrategy/>
            </messageEvictionStrategy>%1$s</policyEntry>
            <policyEntry topic='unique.>'><messageEvictionStrategy>
              <uniquePropertyMessageEvictionStrategy propertyName='stock'/>
            </messageEvictionStrategy>%1$s</policyEntry>
            <policyEntry topic='full.>'><slowConsumerStrategy>
              <abortSlowConsumerStrategy checkPeriod='100' maxSlowDuration='200'/>
            </slowConsumerStrategy></policyEntry>
            <policyEntry topic='cut.>'><slowConsumerStrategy>
              <abortSlowConsumerStrategy checkPeriod='100' maxSlowDuration='200' abortConnection='true'/>
            </slowConsumerStrategy></policyEntry>
            <policyEntry queue='silent.>'><slowConsumerStrategy>
              <abortSlowAckConsumerStrategy checkPeriod='100' maxSlowDuration='200' maxTimeSinceLastAck='500'/>
            </slowConsumerStrategy></policyEntry>
            """.formatted("<pendingMessageLimitStrategy><constantPendingMessageLimitStrategy limit='3'/>"
                + "</pendingMessageLimitStrategy>"));
    }

    /** A subscriber whose prefetch of two is full. */
    private MessageConsumer fullSubscriber(ActiveMQTopic source) throws Exception {
        MessageConsumer consumer = consumer(source, prefetch(2));
        publish(source, "first", "second");
        awaitPrefetched(consumer, 2);
        return consumer;
    }

    private static void awaitClosed(MessageConsumer consumer) throws Exception {
        Await.until("the broker has closed the consumer", () -> {
            try {
                consumer.getMessageSelector();
                return false;
            } catch (jakarta.jms.IllegalStateException closed) {
                return true;
            }
        });
    }

    @ParameterizedTest
    @CsvSource({"constant, 7", "rate, 6"})
    void slowSubscriberKeepsItsPrefetchAndTheNewest(String policy, int oldest) throws Exception {
        MessageConsumer slow = fullSubscriber(topic(policy));
        MessageConsumer roomy = consumer(topic(policy));
        publish(topic(policy), numbers(0, 10));
        expect(roomy, numbers(0, 10));
        expect(slow, "first", "second");
        expectOnly(slow, topic(policy), numbers(oldest, 10));
    }

    @Test
    void subscriberCanAskForALowerLimit() throws Exception {
        MessageConsumer slow =
            consumerWith(topic("constant"), "consumer.prefetchSize=2&consumer.maximumPendingMessageLimit=1");
        publish(topic("constant"), numbers(0, 10));
        expectOnly(slow, topic("constant"), "0", "1", "9");
    }

    @Test
    void durableSubscriberLosesNothing() throws Exception {
        MessageConsumer slow = session(connect(clientId(), prefetch(2)))
            .createDurableSubscriber(topic("constant"), "s");
        publish(topic("constant"), numbers(0, 10));
        expect(slow, numbers(0, 10));
    }

    @Test
    void evictionIsAnnounced() throws Exception {
        MessageConsumer discards = advisories("MessageDiscarded", topic("constant"));
        var slow = (ActiveMQMessageConsumer) fullSubscriber(topic("constant"));
        publish(topic("constant"), numbers(0, 4));
        Message advisory = receive(discards);
        assertEquals(name, subject(Message.class, advisory).getJMSCorrelationID());
        assertEquals(slow.getConsumerId().toString(), advisory.getStringProperty("consumerId"));
        assertEquals(1, advisory.getObjectProperty("discardedCount"));
    }

    @Test
    void lowestPriorityIsEvictedFirst() throws Exception {
        MessageConsumer slow = fullSubscriber(topic("lowest"));
        MessageProducer producer = nonPersistentProducer(topic("lowest"));
        for (int priority : List.of(7, 1, 5, 2, 6)) {
            producer.send(text("priority " + priority), DeliveryMode.NON_PERSISTENT, priority, 0);
        }
        expectOnly(slow, topic("lowest"), "first", "second", "priority 7", "priority 5", "priority 6");
    }

    @Test
    void newestOfEachPropertyValueSurvives() throws Exception {
        MessageConsumer slow = fullSubscriber(topic("unique"));
        MessageProducer producer = nonPersistentProducer(topic("unique"));
        for (String quote : List.of("a1", "b1", "b2", "b3")) {
            Message message = text(quote, "stock", quote.substring(0, 1));
            producer.send(message);
            Await.until("timestamps differ", () -> System.currentTimeMillis() > message.getJMSTimestamp());
        }
        expectOnly(slow, topic("unique"), "first", "second", "a1", "b3");
    }

    @Test
    void subscriberWhosePrefetchStaysFullIsClosed() throws Exception {
        MessageConsumer roomy = consumer(topic("full"));
        MessageConsumer slow = consumer(topic("full"), prefetch(2));
        publish(topic("full"), numbers(0, 10));
        awaitClosed(slow);
        expectOnly(roomy, topic("full"), numbers(0, 10));
    }

    @Test
    void wholeConnectionCanBeClosed() throws Exception {
        ActiveMQConnection connection = connect(prefetch(2));
        session(connection).createConsumer(topic("cut"));
        publish(topic("cut"), numbers(0, 10));
        Await.until("the connection is closed", connection::isTransportFailed);
    }

    @Test
    void consumerThatDoesNotAcknowledgeIsClosedAndAnIdleOneSpared() throws Exception {
        MessageConsumer idle = consumer(queue("silent.idle"));
        send(queue("silent"), "a");
        awaitClosed(consumer(queue("silent")));
        expect(consumer(queue("silent")), "a");
        expectOnly(idle, queue("silent.idle"));
    }
}
