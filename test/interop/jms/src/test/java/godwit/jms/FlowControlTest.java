package godwit.jms;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Await;
import godwit.harness.Config;
import godwit.harness.Product;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Future;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ProducerInfo;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A destination's memory limit, and what its cursor and its senders do there. */
class FlowControlTest extends LimitFixture {
    /** Several times the limit. */
    private static final int MANY = 40;

    @Override
    Config config() {
        String inMemory = "<pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>";
        return new Config().connector("few", "tcp", "maximumConnections=2").element("plugins", STATISTICS).policies("""
            <policyEntry queue='vm.>' %1$s advisoryWhenFull='true' advisoryForFastProducers='true'>%2$s</policyEntry>
            <policyEntry topic='vm.>' %1$s advisoryWhenFull='true'>
              <pendingDurableSubscriberPolicy><vmDurableCursor/></pendingDurableSubscriberPolicy>
              <pendingSubscriberPolicy><vmCursor/></pendingSubscriberPolicy>
            </policyEntry>
            <policyEntry queue='fail.>' %1$s advisoryWhenFull='true' sendFailIfNoSpace='true'>%2$s</policyEntry>
            <policyEntry queue='wait.>' %1$s advisoryWhenFull='true' sendFailIfNoSpaceAfterTimeout='100'>
              %2$s
            </policyEntry>
            <policyEntry queue='free.>' %1$s producerFlowControl='false'>%2$s</policyEntry>
            <policyEntry queue='store.>' %1$s><pendingQueuePolicy><storeCursor/></pendingQueuePolicy></policyEntry>
            <policyEntry queue='file.>' %1$s producerFlowControl='false'>
              <pendingQueuePolicy><fileQueueCursor/></pendingQueuePolicy>
            </policyEntry>
            <policyEntry queue='spill.>' %1$s producerFlowControl='false'/>
            <policyEntry topic='spill.>' %1$s producerFlowControl='false'/>
            """.formatted("memoryLimit='200kb'", inMemory));
    }

    /** Starts more sends than fit, and returns once the broker holds one up. */
    private Future<?> block(MessageProducer producer) throws Exception {
        MessageConsumer full = advisories("FULL", (ActiveMQDestination) producer.getDestination());
        Future<?> sending = sendLargeInBackground(producer, MANY);
        assertNotNull(receive(full).getStringProperty("usageName"));
        assertFalse(sending.isDone());
        return sending;
    }

    @ParameterizedTest
    @ValueSource(ints = {DeliveryMode.PERSISTENT, DeliveryMode.NON_PERSISTENT})
    void blockedProducerHoldsUpNothingElseOnItsConnection(int deliveryMode) throws Exception {
        Connection connection = connect(SYNCHRONOUS);
        MessageProducer producer = session(connection).createProducer(queue("vm"));
        producer.setDeliveryMode(deliveryMode);
        Future<?> sending = block(producer);
        Session session = session(connection);
        send(session, queue, "elsewhere");
        expect(session.createConsumer(queue), "elsewhere");
        assertFalse(sending.isDone());
        expectLarge(session.createConsumer(queue("vm")), MANY);
        resultOf(sending);
    }

    /** ActiveMQ lets a fresh send overtake waiting ones now and then, so the order is left open. */
    @Test
    void producerWindowHoldsAnAsynchronousSender() throws Exception {
        Connection connection = connect("jms.useAsyncSend=true", "jms.producerWindowSize=50000");
        Future<?> sending = block(session(connection).createProducer(queue("vm")));
        MessageConsumer consumer = session(connection).createConsumer(queue("vm"));
        Set<Integer> numbers = new HashSet<>();
        for (int i = 0; i < MANY; i++) {
            assertTrue(numbers.add(receive(consumer).getIntProperty("number")));
        }
        resultOf(sending);
    }

    @Test
    void blockedProducerIsAnnouncedAndLoggedOnce() throws Exception {
        MessageConsumer fast = advisories("FastProducer", queue("vm"));
        Future<?> sending = block(nonPersistentProducer(queue("vm")));
        Message advisory = receive(fast);
        assertEquals(subject(ProducerInfo.class, advisory).getProducerId().toString(),
            advisory.getStringProperty("producerId"));
        assertTrue(statistics(queue("vm")).getInt("memoryPercentUsage") >= 100);
        expectLarge(consumer(queue("vm")), MANY);
        resultOf(sending);
        String limit = differs("memoryLimit", "Usage Manager Memory Limit");
        assertEquals(1, broker().output().lines().filter(line -> line.contains(name) && line.contains(limit)).count());
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void subscriberWithAVmCursorHoldsThePublisher(boolean durable) throws Exception {
        Session session = session(connect(clientId(), prefetch(2)));
        MessageConsumer slow =
            durable ? session.createDurableSubscriber(topic("vm"), "s") : session.createConsumer(topic("vm"));
        Future<?> sending = block(nonPersistentProducer(topic("vm")));
        expectLarge(slow, MANY);
        resultOf(sending);
    }

    /** ActiveMQ accepts these settings on a policy entry, and holds the sender all the same. */
    @ParameterizedTest
    @ValueSource(strings = {"fail", "wait"})
    void policyEntryThatAsksForARefusal(String policy) throws Exception {
        MessageProducer producer = nonPersistentProducer(queue(policy));
        if (Product.UNDER_TEST == Product.GODWIT) {
            int taken = sendUntilRefused(producer);
            expectLarge(consumer(queue(policy)), taken);
        } else {
            Future<?> sending = block(producer);
            expectLarge(consumer(queue(policy)), MANY);
            resultOf(sending);
        }
    }

    @ParameterizedTest
    @CsvSource({"store, true", "free, false", "file, false", "spill, false"})
    void backlogOutgrowsTheLimitInOrder(String policy, boolean persistent) throws Exception {
        MessageProducer producer =
            persistent ? sender().createProducer(queue(policy)) : nonPersistentProducer(queue(policy));
        resultOf(sendLargeInBackground(producer, MANY));
        boolean inMemory = statistics(queue(policy)).getLong("memoryUsage") >= MANY * MESSAGE_BYTES;
        assertEquals(policy.equals("free"), inMemory);
        expectLarge(consumer(queue(policy)), MANY);
    }

    @Test
    void slowSubscribersBacklogSpillsInOrder() throws Exception {
        MessageConsumer slow = consumer(topic("spill"), prefetch(2));
        resultOf(sendLargeInBackground(nonPersistentProducer(topic("spill")), MANY));
        expectLarge(slow, MANY);
    }

    /** A connection is counted until the broker has seen it close, the probe at start-up too. */
    private Connection awaitAdmission() throws Exception {
        List<Connection> admitted = new ArrayList<>();
        Await.until("the connector has room", () -> {
            try {
                return admitted.add(connectTo(broker().url("few")));
            } catch (JMSException full) {
                return false;
            }
        });
        return admitted.get(0);
    }

    @Test
    void connectorAdmitsOnlySoManyConnections() throws Exception {
        Connection first = awaitAdmission();
        Connection second = awaitAdmission();
        assertThrows(JMSException.class, () -> connectTo(broker().url("few")));
        expectOnly(session(second).createConsumer(queue), queue);
        first.close();
        awaitAdmission();
    }
}
