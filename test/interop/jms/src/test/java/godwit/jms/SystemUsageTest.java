package godwit.jms;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Await;
import godwit.harness.Config;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.activemq.ActiveMQConnection;
import org.junit.jupiter.api.Test;

/** The limits of the whole broker: memory, store and temporary files. A test that reaches one has its own broker. */
class SystemUsageTest extends LimitFixture {
    private static Config limits(String whenFull, String store) {
        return new Config().element("plugins", STATISTICS)
            .element("persistenceAdapter", "<kahaDB directory='${activemq.data}/kahadb' journalMaxFileLength='1mb' "
                + "checkpointInterval='100' cleanupInterval='100'/>")
            .element("systemUsage", """
                <systemUsage %s>
                  <memoryUsage><memoryUsage limit='2mb'/></memoryUsage>
                  <storeUsage><storeUsage limit='%s'/></storeUsage>
                  <tempUsage><tempUsage limit='33mb'/></tempUsage>
                </systemUsage>""".formatted(whenFull, store))
            .policies("""
                <policyEntry queue='vm.>'><pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy></policyEntry>
                <policyEntry queue='small.>' memoryLimit='200kb'>
                  <pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>
                </policyEntry>
                <policyEntry queue='spill.>' memoryLimit='200kb' producerFlowControl='false'/>
                """);
    }

    @Override
    Config config() {
        return limits("sendFailIfNoSpace='true'", "1gb");
    }

    @Test
    void unreadBacklogOfManyTimesTheMemoryStarvesNobody() throws Exception {
        useBroker(config());
        resultOf(sendLargeInBackground(sender().createProducer(queue), 500));
        send(otherQueue, "a");
        expectQueue(otherQueue, "a");
        MessageConsumer subscriber = consumer(topic);
        publish(topic, "b");
        expect(subscriber, "b");
        expectLarge(consumer(queue), 500);
    }

    @Test
    void refusedMessageNeverAppearsAndRoomReturns() throws Exception {
        int taken = sendUntilRefused(nonPersistentProducer(queue("small")));
        assertTrue(taken >= 8 && taken <= 12, "taken: " + taken);
        MessageConsumer consumer = consumer(queue("small"));
        expectLarge(consumer, taken);
        Await.until("the queue is empty", () -> statistics(queue("small")).getLong("size") == 0);
        expectOnly(consumer, queue("small"));
    }

    @Test
    void asynchronousSenderHearsOfARefusalOnItsConnection() throws Exception {
        int taken = sendUntilRefused(nonPersistentProducer(queue("small")));
        ActiveMQConnection connection = connect("jms.useAsyncSend=true");
        Future<JMSException> failure = failureOf(connection);
        send(session(connection), queue("small"), "a");
        assertNotNull(resultOf(failure));
        expectLarge(consumer(queue("small")), taken);
    }

    @Test
    void transactionMeetsTheLimit() throws Exception {
        int taken = sendUntilRefused(nonPersistentProducer(queue("small")));
        Session session = transacted(connect(SYNCHRONOUS));
        AtomicInteger sent = new AtomicInteger();
        assertThrows(JMSException.class, () -> {
            send(session, queue("small"), "a");
            sent.incrementAndGet();
            session.commit();
        });
        assertEquals(differs(1, 0), sent.get(), "Godwit refuses the commit, and ActiveMQ the send");
        assertEquals(taken, statistics(queue("small")).getLong("size"));
        expectLarge(consumer(queue("small")), taken);
    }

    @Test
    void memoryUsageBoundsAQueueAndASendIsRefusedAfterTheTimeout() throws Exception {
        useBroker(limits("sendFailIfNoSpaceAfterTimeout='200'", "1gb"));
        MessageProducer producer = nonPersistentProducer(queue("vm"));
        int taken = sendUntilRefused(producer);
        assertTrue(taken >= 90 && taken <= 110, "taken: " + taken);
        long start = System.currentTimeMillis();
        assertThrows(ResourceAllocationException.class, () -> producer.send(large(0)));
        assertTrue(System.currentTimeMillis() - start >= 200);
        MessageConsumer consumer = consumer(queue("vm"));
        expectLarge(consumer, taken);
        expectOnly(consumer, queue("vm"));
    }

    @Test
    void memoryUsageBoundsAnOpenTransaction() throws Exception {
        useBroker(config());
        Session session = transacted(connect(SYNCHRONOUS));
        assertTrue(sendUntilRefused(session.createProducer(queue("vm"))) <= 110);
        session.rollback();
        expectQueue(queue("vm"));
    }

    @Test
    void tempUsageBoundsTheSpoolAndSparesPersistentMessages() throws Exception {
        useBroker(config());
        int taken = sendUntilRefused(nonPersistentProducer(queue("spill")));
        assertTrue(taken > 500, "taken: " + taken);
        assertTrue(brokerStatistics().getInt("tempPercentUsage") >= 90);
        expectOnly(consumer(queue), queue);
        expectLarge(consumer(queue("spill")), taken);
    }

    @Test
    void fullStoreHoldsPersistentSendsUntilSpaceReturns() throws Exception {
        useBroker(limits("", "6mb"));
        Future<?> sending = sendLargeInBackground(session(connect()).createProducer(queue), 600);
        Await.until("the log names the limit",
            () -> broker().output().contains(differs("storeUsage", "store is Full")));
        MessageConsumer other = consumer(otherQueue);
        publish(otherQueue, "a");
        expect(other, "a");
        assertFalse(sending.isDone());
        expectLarge(consumer(queue), 600);
        resultOf(sending);
    }
}
