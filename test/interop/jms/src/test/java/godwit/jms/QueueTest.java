package godwit.jms;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import godwit.harness.Await;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Queues: order, sharing and identity. */
class QueueTest extends JmsFixture {
    @Test
    @Tag("smoke")
    void queueIsMadeOnFirstUseAndKeepsOrder() throws Exception {
        send(queue, numbers(0, 50));
        expectQueue(queue, numbers(0, 50));
    }

    @Test
    @Tag("smoke")
    void listenerGetsMessagesInOrder() throws Exception {
        List<Message> received = new CopyOnWriteArrayList<>();
        consumer(queue).setMessageListener(received::add);
        send(queue, numbers(0, 20));
        Await.until("the listener has every message", () -> received.size() == 20);
        for (int i = 0; i < 20; i++) {
            assertEquals(Integer.toString(i), body(received.get(i)));
        }
    }

    @Test
    void simplifiedApiWorks() throws Exception {
        try (JMSContext context = new ActiveMQConnectionFactory(url()).createContext()) {
            context.createProducer().send(queue, "body");
            assertEquals("body", body(context.createConsumer(queue).receive(Await.PATIENCE.toMillis())));
        }
    }

    @Test
    void consumersTakeTurns() throws Exception {
        List<MessageConsumer> consumers = List.of(consumer(queue), consumer(queue));
        send(queue, numbers(0, 10));
        Set<String> bodies = new HashSet<>();
        for (MessageConsumer consumer : consumers) {
            for (int i = 0; i < 5; i++) {
                bodies.add(body(receive(consumer)));
            }
        }
        assertEquals(Set.of(numbers(0, 10)), bodies);
    }

    @Test
    void concurrentProducersEachKeepTheirOrder() throws Exception {
        MessageConsumer consumer = consumer(queue);
        List<Future<Void>> producers = new ArrayList<>();
        for (int i = 0; i < 4; i++) {
            String[] bodies = numbers(i * 100, i * 100 + 100);
            producers.add(inBackground(() -> {
                send(session(connect()), queue, bodies);
                return null;
            }));
        }
        int[] next = {0, 100, 200, 300};
        for (int i = 0; i < 400; i++) {
            int number = Integer.parseInt(body(receive(consumer)));
            assertEquals(next[number / 100]++, number);
        }
        for (Future<Void> producer : producers) {
            resultOf(producer);
        }
        expectOnly(consumer, queue);
    }

    @Test
    void priorityDoesNotReorderByDefault() throws Exception {
        MessageProducer producer = sender().createProducer(queue);
        for (int priority = 0; priority < 10; priority++) {
            producer.send(text(Integer.toString(priority)), DeliveryMode.PERSISTENT, priority, 0);
        }
        expectQueue(queue, numbers(0, 10));
    }

    @Test
    void backlogOfMixedPersistence() throws Exception {
        send(queue, "persistent 1");
        sendNonPersistent(queue, "transient");
        send(queue, "persistent 2");
        expectQueue(queue, differs(
            new String[] {"persistent 1", "transient", "persistent 2"},
            new String[] {"persistent 1", "persistent 2", "transient"}));
    }

    @Test
    void namesAreCaseSensitive() throws Exception {
        Queue upper = new ActiveMQQueue(name + ".A");
        send(upper, "upper");
        expectQueue(new ActiveMQQueue(name + ".a"));
        expectQueue(upper, "upper");
    }

    @Test
    void noLocalSkipsTheConsumersOwnConnection() throws Exception {
        Session session = session(connect());
        MessageConsumer consumer = ((ActiveMQSession) session).createConsumer(queue, null, true);
        send(session, queue, "local");
        send(queue, "foreign");
        expect(consumer, "foreign");
        expect(consumer(queue), "local");
    }

    @Test
    void destroyingIsRefusedWhileThereIsAConsumerAndThenDiscardsTheBacklog() throws Exception {
        ActiveMQConnection connection = connect();
        MessageConsumer consumer = session(connection).createConsumer(queue);
        send(queue, "doomed");
        assertThrows(JMSException.class, () -> connection.destroyDestination(queue));
        consumer.close();
        connection.destroyDestination(queue);
        expectQueue(queue);
    }
}
