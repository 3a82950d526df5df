package godwit.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Await;
import godwit.harness.Config;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

/** The messages of a group go to one consumer. */
class MessageGroupTest extends FeatureFixture {
    /** By default ActiveMQ forgets all but 1,024 groups. */
    @Override
    Config config() {
        return new Config().policies("<policyEntry queue='>'>"
            + "<messageGroupMapFactory><simpleMessageGroupMapFactory/></messageGroupMapFactory></policyEntry>");
    }

    /** Sends each body in the group that its first letter names. */
    private void sendGrouped(String... bodies) throws Exception {
        for (String body : bodies) {
            send(queue, text(body, "JMSXGroupID", body.substring(0, 1)));
        }
    }

    private static void expectGroup(MessageConsumer owner, String first, String... rest) throws JMSException {
        assertTrue(expect(owner, first).getBooleanProperty("JMSXGroupFirstForConsumer"), first);
        for (String body : rest) {
            assertFalse(expect(owner, body).getBooleanProperty("JMSXGroupFirstForConsumer"), body);
        }
    }

    @Test
    void groupWaitsForItsBusyOwnerWhileOthersPass() throws Exception {
        MessageConsumer busy = consumer(queue, prefetch(1));
        sendGrouped("a1");
        awaitPrefetched(busy, 1);
        MessageConsumer other = consumer(queue);
        sendGrouped("a2", "b1", "a3", "b2");
        expectGroup(other, "b1", "b2");
        expectGroup(busy, "a1", "a2", "a3");
    }

    @Test
    void groupMovesOnWhenItsOwnerCloses() throws Exception {
        MessageConsumer first = consumer(queue);
        sendGrouped("a1", "a2", "a3");
        expectGroup(first, "a1");
        MessageConsumer second = consumer(queue);
        first.close();
        expectGroup(second, "a2", "a3");
    }

    @Test
    void negativeSequenceReachesTheOwnerAndFreesTheGroup() throws Exception {
        MessageConsumer owner = consumer(queue);
        sendGrouped("a1");
        expectGroup(owner, "a1");
        MessageConsumer preferred = consumerWith(queue, "consumer.priority=5");
        send(queue, text("last", "JMSXGroupID", "a", "JMSXGroupSeq", -1));
        expect(owner, "last");
        sendGrouped("a2", "a3");
        expectGroup(preferred, "a2", "a3");
    }

    @Test
    void thousandsOfGroupsEachKeepOneOwner() throws Exception {
        int groups = 2001;
        Map<String, List<Integer>> owners = new ConcurrentHashMap<>();
        AtomicInteger received = new AtomicInteger();
        for (int owner : List.of(1, 2)) {
            MessageConsumer consumer = consumer(queue);
            inBackground(() -> {
                while (true) {
                    owners.computeIfAbsent(body(receive(consumer)), group -> new CopyOnWriteArrayList<>()).add(owner);
                    received.incrementAndGet();
                }
            });
        }
        MessageProducer producer = sender().createProducer(queue);
        for (int i = 0; i < 2 * groups; i++) {
            String group = "group " + i % groups;
            producer.send(text(group, "JMSXGroupID", group), DeliveryMode.NON_PERSISTENT, 4, 0);
        }
        Await.until("all have come", () -> received.get() == 2 * groups);
        assertEquals(Set.of(List.of(1, 1), List.of(2, 2)), new HashSet<>(owners.values()));
    }
}
