package godwit.jms;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Await;
import godwit.harness.Config;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Which consumer gets a message, and when. */
class DispatchTest extends FeatureFixture {
    private static final String EXCLUSIVE = "consumer.exclusive=true";

    @Override
    Config config() {
        return new Config().policies("""
            <policyEntry queue='equal.>' useConsumerPriority='false'/>
            <policyEntry queue='exclusive.>' allConsumersExclusiveByDefault='true'/>
            <policyEntry queue='strict.>' strictOrderDispatch='true'/>
            <policyEntry queue='urgent.>' prioritizedMessages='true' memoryLimit='100kb' producerFlowControl='false'/>
            <policyEntry topic='urgent.>' prioritizedMessages='true'/>
            <policyEntry queue='quorum.>' consumersBeforeDispatchStarts='2' timeBeforeDispatchStarts='60000'/>
            <policyEntry queue='late.>' timeBeforeDispatchStarts='500' consumersBeforeDispatchStarts='2'/>
            <policyEntry queue='small.>' queuePrefetch='2'/>
            <policyEntry queue='small.own.>' prioritizedMessages='true'/>
            <policyEntry queue='rigid.>' queuePrefetch='2' usePrefetchExtension='false'/>
            <policyEntry topic='small.>' topicPrefetch='3' durableTopicPrefetch='4'/>
            <policyEntry topic='strict.>'><dispatchPolicy><strictOrderDispatchPolicy/></dispatchPolicy></policyEntry>
            <policyEntry topic='turns.>'><dispatchPolicy><roundRobinDispatchPolicy/></dispatchPolicy></policyEntry>
            <policyEntry topic='ranks.>'><dispatchPolicy><priorityDispatchPolicy/></dispatchPolicy></policyEntry>
            """);
    }

    @Test
    void consumerOfHigherPriorityTakesAllUntilItIsFull() throws Exception {
        MessageConsumer low = consumer(queue);
        MessageConsumer high = consumerWith(queue, "consumer.priority=5&consumer.prefetchSize=3");
        send(queue, numbers(0, 5));
        expect(low, "3", "4");
        expect(high, "0", "1", "2");
    }

    @Test
    void policyCanIgnoreConsumerPriority() throws Exception {
        MessageConsumer low = consumer(queue("equal"));
        MessageConsumer high = consumerWith(queue("equal"), "consumer.priority=5");
        send(queue("equal"), numbers(0, 6));
        awaitPrefetched(low, 3);
        awaitPrefetched(high, 3);
    }

    @Test
    void exclusiveConsumerTakesAllAndIsSucceededByAnotherBeforeAPlainOne() throws Exception {
        MessageConsumer plain = consumer(queue);
        MessageConsumer first = consumerWith(queue, EXCLUSIVE + "&consumer.prefetchSize=1");
        MessageConsumer second = consumerWith(queue, EXCLUSIVE);
        send(queue, numbers(0, 6));
        expect(first, "0", "1", "2");
        first.close();
        expect(second, "3", "4", "5");
        second.close();
        expectOnly(plain, queue);
    }

    @Test
    void exclusiveConsumerOfHigherPriorityTakesOver() throws Exception {
        expectOnly(consumerWith(queue, EXCLUSIVE), queue);
        MessageConsumer high = consumerWith(queue, EXCLUSIVE + "&consumer.priority=5");
        send(queue, "a", "b");
        expect(high, "a", "b");
    }

    @Test
    void policyMakesEveryConsumerExclusiveAndALostOneIsReplaced() throws Exception {
        ActiveMQConnection lost = connect();
        MessageConsumer first = session(lost).createConsumer(queue("exclusive"));
        MessageConsumer second = consumer(queue("exclusive"));
        send(queue("exclusive"), "a", "b", "c");
        awaitPrefetched(first, 3);
        drop(lost);
        expectDelivery(2, second, "a", "b", "c");
    }

    @Test
    void strictOrderFillsOneConsumerBeforeTheNext() throws Exception {
        MessageConsumer first = consumer(queue("strict"), prefetch(3));
        MessageConsumer second = consumer(queue("strict"), prefetch(3));
        send(queue("strict"), numbers(0, 5));
        expect(second, "3", "4");
        expect(first, "0", "1", "2");
    }

    @Test
    void consumerThatNeverAcknowledgesHoldsOnlyItsPrefetch() throws Exception {
        MessageConsumer stuck = consumer(queue, prefetch(500));
        fill(queue, numbers(0, 1500));
        awaitPrefetched(stuck, 500);
        expectQueue(queue, numbers(500, 1500));
    }

    /**
     * Sends messages whose bodies are random priorities and a count, and returns them in order of priority.
     * ActiveMQ's store tells only low, default and high apart.
     */
    private String[] sendWithPriorities(Destination destination, int count) throws Exception {
        Session session = transacted(connect());
        MessageProducer producer = session.createProducer(destination);
        Random random = new Random(1);
        List<String> bodies = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            int priority = differs(random.nextInt(10), 4 * random.nextInt(3));
            bodies.add(priority + " " + i);
            producer.send(text(bodies.get(i)), DeliveryMode.PERSISTENT, priority, 0);
            if (i % 50 == 49) {
                session.commit();
            }
        }
        session.commit();
        return bodies.stream().sorted(Comparator.comparing(body -> -body.charAt(0))).toArray(String[]::new);
    }

    @Test
    void prioritiesOrderABacklogOnDisk() throws Exception {
        useBroker(config());
        String[] ordered = sendWithPriorities(queue("urgent"), 600);
        crash();
        expectQueue(queue("urgent"), ordered);
    }

    @Test
    void prioritiesOrderADurableSubscription() throws Exception {
        Session session = session(connect(clientId()));
        session.createDurableSubscriber(topic("urgent"), "s").close();
        String[] ordered = sendWithPriorities(topic("urgent"), 50);
        expect(session.createDurableSubscriber(topic("urgent"), "s"), ordered);
    }

    @Test
    void dispatchWaitsForEnoughConsumers() throws Exception {
        MessageConsumer first = consumer(queue("quorum"));
        send(queue("quorum"), numbers(0, 6));
        awaitPrefetched(consumer(queue("quorum")), 3);
        awaitPrefetched(first, 3);
    }

    @Test
    void dispatchStartsAfterATimeWithTooFewConsumers() throws Exception {
        long start = System.currentTimeMillis();
        MessageConsumer consumer = consumer(queue("late"));
        send(queue("late"), "a");
        expect(consumer, "a");
        assertTrue(System.currentTimeMillis() - start >= 500);
    }

    @ParameterizedTest
    @CsvSource({"small, 2", "small.own, 5"})
    void onlyTheMostSpecificPolicyApplies(String policy, int held) throws Exception {
        MessageConsumer idle = consumer(queue(policy));
        send(queue(policy), numbers(0, 5));
        awaitPrefetched(idle, held);
        expect(consumerWith(queue(policy), "consumer.priority=5"), numbers(held, 5));
    }

    @Test
    void policySetsThePrefetchOfSubscribers() throws Exception {
        MessageConsumer plain = consumer(topic("small"));
        MessageConsumer durable = session(connect(clientId())).createDurableSubscriber(topic("small"), "s");
        send(topic("small"), numbers(0, 10));
        awaitPrefetched(plain, 3);
        awaitPrefetched(durable, 4);
        expect(plain, numbers(0, 10));
        expect(durable, numbers(0, 10));
    }

    @Test
    void withoutPrefetchExtensionATransactionHoldsOnlyItsPrefetch() throws Exception {
        send(queue("rigid"), numbers(0, 4));
        Session session = transacted(connect());
        expect(session.createConsumer(queue("rigid")), "0", "1");
        session.createTemporaryQueue();
        expect(consumer(queue("rigid")), "2", "3");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void destinationOptionsConfigureTheConsumer(boolean asynchronous) throws Exception {
        Session session = session(connect());
        MessageConsumer consumer = session.createConsumer(new ActiveMQTopic(
            name + "?consumer.noLocal=true&consumer.selector=wanted&consumer.dispatchAsync=" + asynchronous));
        send(session, topic, text("local", "wanted", true), DeliveryMode.PERSISTENT, 0);
        send(topic, "unselected");
        send(topic, text("a", "wanted", true));
        expect(consumer, "a");
    }

    @Test
    void xpathSelectsByTheBody() throws Exception {
        MessageConsumer consumer = session(connect()).createConsumer(topic, "XPATH '/order[@size > 5]/item'");
        send(topic, "<order size='1'><item/></order>", "not XML", "<order size='9'/>",
            "<order size='9'><item/></order>");
        expect(consumer, "<order size='9'><item/></order>");
    }

    @Test
    void strictOrderGivesSubscribersTheSameOrder() throws Exception {
        MessageConsumer first = consumer(topic("strict"));
        MessageConsumer second = consumer(topic("strict"));
        List<Future<?>> producers = new ArrayList<>();
        for (int i = 0; i < 3; i++) {
            String[] bodies = numbers(200 * i, 200 * i + 200);
            producers.add(inBackground(() -> {
                publish(topic("strict"), bodies);
                return null;
            }));
        }
        for (Future<?> producer : producers) {
            resultOf(producer);
        }
        send(topic("strict"), MARKER);
        List<String> order = receiveUntilMarker(first);
        assertEquals(600, order.size());
        assertEquals(order, receiveUntilMarker(second));
    }

    /** The priorities of three subscribers of one session, in the order in which three messages reach them. */
    private List<Integer> servingOrder(String policy) throws Exception {
        List<Integer> served = new CopyOnWriteArrayList<>();
        Session session = session(connect());
        for (int priority : List.of(1, 3, 2)) {
            session.createConsumer(new ActiveMQTopic(policy + "." + name + "?consumer.priority=" + priority))
                .setMessageListener(message -> served.add(priority));
        }
        for (int sent = 1; sent <= 3; sent++) {
            int copies = 3 * sent;
            send(topic(policy), "a");
            Await.until("each subscriber has the message", () -> served.size() == copies);
        }
        return served;
    }

    @Test
    void priorityPolicyServesSubscribersByRank() throws Exception {
        assertEquals(List.of(3, 2, 1, 3, 2, 1, 3, 2, 1), servingOrder("ranks"));
    }

    @Test
    void roundRobinPolicyServesAnotherSubscriberFirstEachTime() throws Exception {
        List<Integer> served = servingOrder("turns");
        assertEquals(List.of(1, 2, 3), Stream.of(0, 3, 6).map(served::get).sorted().toList());
    }
}
