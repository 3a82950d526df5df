package godwit.jms;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Await;
import godwit.harness.Config;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.stream.Stream;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The dead-letter strategies. RedeliveryTest and ExpiryTest cover the default one. */
class DeadLetterTest extends FeatureFixture {
    private static String strategy(String destinations, String strategy) {
        return Stream.of("queue", "topic").map(kind -> """
            <policyEntry %s='%s' expireMessagesPeriod='100'><deadLetterStrategy>%s</deadLetterStrategy></policyEntry>
            """.formatted(kind, destinations, strategy)).reduce("", String::concat);
    }

    @Override
    Config config() {
        return new Config().element("plugins", STATISTICS + "<discardingDLQBrokerPlugin dropAll='false' "
                + "dropTemporaryQueues='false' dropTemporaryTopics='false' dropOnly='other unwanted.*'/>")
            .policies(strategy("shared.>", "<sharedDeadLetterStrategy><deadLetterQueue>"
                    + "<queue physicalName='morgue'/></deadLetterQueue></sharedDeadLetterStrategy>")
                + strategy("own.>", "<individualDeadLetterStrategy/>")
                + strategy("named.>", "<individualDeadLetterStrategy queuePrefix='q.' queueSuffix='.dead' "
                    + "topicPrefix='t.' topicSuffix='.gone'/>")
                + strategy("broadcast.>", "<individualDeadLetterStrategy useQueueForQueueMessages='false' "
                    + "useQueueForTopicMessages='false'/>")
                + strategy("each.>", "<individualDeadLetterStrategy destinationPerDurableSubscriber='true'/>")
                + strategy("all.>", "<sharedDeadLetterStrategy processNonPersistent='true'/>")
                + strategy("few.>", "<sharedDeadLetterStrategy processNonPersistent='false' processExpired='false'/>")
                + strategy("brief.>", "<sharedDeadLetterStrategy expiration='600000'/>")
                + strategy("audited.>", "<sharedDeadLetterStrategy enableAudit='true'/>")
                + strategy("unaudited.>", "<individualDeadLetterStrategy enableAudit='false' "
                    + "destinationPerDurableSubscriber='true'/>")
                + strategy("none.>", "<discarding/>"));
    }

    private void expectDeadLetters(String... bodies) throws Exception {
        expectOnly(deadLetters(), new ActiveMQQueue("ActiveMQ.DLQ"), bodies);
    }

    @ParameterizedTest
    @CsvSource({"queue://shared, queue://morgue", "queue://own, queue://ActiveMQ.DLQ.Queue.own.%s",
        "topic://own, queue://ActiveMQ.DLQ.Topic.own.%s", "queue://named, queue://q.named.%s.dead",
        "topic://named, queue://t.named.%s.gone", "queue://broadcast, topic://ActiveMQ.DLQ.Queue.broadcast.%s",
        "topic://broadcast, topic://ActiveMQ.DLQ.Topic.broadcast.%s",
        "topic://each, queue://ActiveMQ.DLQ.Topic.each.%1$s.%1$s:s"})
    void strategyNamesTheDestinationAndTheLetterItsCauseAndOrigin(String from, String to) throws Exception {
        Destination source = ActiveMQDestination.createDestination(from + "." + name, ActiveMQDestination.QUEUE_TYPE);
        Destination morgue = ActiveMQDestination.createDestination(to.formatted(name), ActiveMQDestination.QUEUE_TYPE);
        MessageConsumer dead = consumer(morgue);
        Session session = poisoner("");
        MessageConsumer consumer = source instanceof Topic subscribed
            ? session.createDurableSubscriber(subscribed, "s") : session.createConsumer(source);
        send(source, "a");
        Message poisoned = poison(session, consumer, "a");
        Message letter = expect(dead, "a");
        assertEquals(poisoned.getJMSMessageID(), letter.getJMSMessageID());
        assertEquals(morgue, letter.getJMSDestination());
        assertEquals(source, origin(letter));
        assertTrue(letter.getStringProperty("dlqDeliveryFailureCause").contains("exceeds redelivery policy limit"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"none", "unwanted"})
    void discardingStrategyAndPluginKeepNothing(String policy) throws Exception {
        send(queue(policy), "dropped");
        poison(queue(policy), "dropped");
        send(queue, "kept");
        poison(queue, "kept");
        expectDeadLetters("kept");
        expectQueue(queue(policy));
    }

    @Test
    void nonPersistentMessageCanBeKeptAndTurnsPersistent() throws Exception {
        send(sender(), queue("all"), text("a"), DeliveryMode.NON_PERSISTENT, 200);
        Message letter = expect(deadLetters(), "a");
        assertEquals(DeliveryMode.PERSISTENT, letter.getJMSDeliveryMode());
        assertEquals("NON_PERSISTENT", letter.getStringProperty("originalDeliveryMode"));
    }

    @Test
    void nonPersistentAndExpiredMessagesCanBeLeftOut() throws Exception {
        awaitExpiry(sendExpiring(queue("few"), "expired"));
        Await.until("the queue is swept", () -> statistics(queue("few")).getLong("size") == 0);
        publish(queue("few"), "non-persistent");
        poison(queue("few"), "non-persistent");
        send(queue("few"), "kept");
        poison(queue("few"), "kept");
        expectDeadLetters("kept");
    }

    @Test
    void letterCanHaveALifeOfItsOwn() throws Exception {
        Message sent = sendExpiring(queue("brief"), "a");
        long death = expect(deadLetters(), "a").getJMSExpiration() - 600_000;
        assertTrue(death >= sent.getJMSTimestamp() && death <= System.currentTimeMillis());
    }

    @Test
    void sweepReachesAnOfflineSubscription() throws Exception {
        session(connect(clientId())).createDurableSubscriber(topic("all"), "s").close();
        sendExpiring(topic("all"), "a");
        assertEquals(topic("all"), origin(expect(deadLetters(), "a")));
    }

    @ParameterizedTest
    @CsvSource({"audited, 1, 1", "unaudited, 2, 2", "default, 2, 1"})
    void messageThatDiesInTwoSubscriptions(String policy, int godwit, int activeMq) throws Exception {
        MessageConsumer dead = session(connect())
            .createConsumer(new ActiveMQQueue("ActiveMQ.DLQ.>"), "JMSCorrelationID = '" + name + "'");
        Session first = poisoner("first");
        Session second = poisoner("second");
        MessageConsumer ofFirst = first.createDurableSubscriber(topic(policy), "s");
        MessageConsumer ofSecond = second.createDurableSubscriber(topic(policy), "s");
        send(topic(policy), "a");
        poison(first, ofFirst, "a");
        expect(dead, "a");
        poison(second, ofSecond, "a");
        send(topic(policy), MARKER);
        poison(second, ofSecond, MARKER);
        assertEquals(differs(godwit, activeMq), 1 + receiveUntilMarker(dead).size());
    }
}
