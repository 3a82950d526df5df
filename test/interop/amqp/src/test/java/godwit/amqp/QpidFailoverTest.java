package godwit.amqp;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import godwit.harness.Await;
import godwit.harness.Broker;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.jupiter.api.Test;

/** A failover: client of Qpid JMS sends again what a killed broker has not answered. */
class QpidFailoverTest {
    private static final String QUEUE = "orders";
    private static final int SENDERS = 12;

    private final AtomicInteger numbers = new AtomicInteger();
    private final AtomicBoolean running = new AtomicBoolean(true);

    @Test
    void everySendIsStoredOnce() throws Exception {
        assumeTrue(differs(true, false), "ActiveMQ gives a resent message a new id");
        Broker broker = Broker.launch("qpid-failover", QpidFixture.config());
        ExecutorService threads = Executors.newCachedThreadPool();
        String url = "failover:(" + broker.url("amqp") + ")?failover.maxReconnectDelay=100";
        try (Connection connection = new JmsConnectionFactory(url).createConnection()) {
            connection.start();
            List<Future<Void>> senders = new ArrayList<>();
            for (int i = 0; i < SENDERS; i++) {
                Session session = connection.createSession();
                MessageProducer producer = session.createProducer(i % 2 == 0 ? session.createQueue(QUEUE) : null);
                senders.add(threads.submit(() -> sendNumbers(session, producer)));
            }
            for (int crashes = 0; crashes < 4; crashes++) {
                int target = numbers.get() + 200;
                Await.until("the senders make progress", () -> numbers.get() >= target);
                broker.crashAndRestart();
            }
            running.set(false);
            for (Future<Void> sender : senders) {
                sender.get(Await.PATIENCE.toSeconds(), TimeUnit.SECONDS);
            }
            List<Integer> stored = drain(connection.createSession());
            assertEquals(numbers.get(), stored.size());
            assertEquals(IntStream.range(0, numbers.get()).boxed().toList(), stored.stream().sorted().toList());
        } finally {
            threads.shutdownNow();
            broker.discard();
        }
    }

    private Void sendNumbers(Session session, MessageProducer producer) throws JMSException {
        while (running.get()) {
            var message = session.createTextMessage(Integer.toString(numbers.getAndIncrement()));
            if (producer.getDestination() == null) {
                producer.send(session.createQueue(QUEUE), message);
            } else {
                producer.send(message);
            }
        }
        return null;
    }

    private static List<Integer> drain(Session session) throws JMSException {
        QpidFixture.send(session, session.createQueue(QUEUE), "-1");
        MessageConsumer consumer = session.createConsumer(session.createQueue(QUEUE));
        List<Integer> received = new ArrayList<>();
        while (true) {
            int number = Integer.parseInt(QpidFixture.receive(consumer).getBody(String.class));
            if (number < 0) {
                return received;
            }
            received.add(number);
        }
    }
}
