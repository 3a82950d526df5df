package godwit.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;

import godwit.harness.Config;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import org.apache.activemq.ActiveMQMessageProducer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Asynchronous sends, producer windows and refused sends. */
class ProducerTest extends JmsFixture {
    /** Room for about four messages, so a missing producer acknowledgement soon blocks the sender. */
    private static final String WINDOW = "jms.useAsyncSend=true&jms.producerWindowSize=4096";

    @Test
    @Tag("smoke")
    void asynchronousSendsArriveInOrderEvenIfTheSenderClosesAtOnce() throws Exception {
        try (Connection connection = connect("jms.useAsyncSend=true")) {
            send(session(connection), queue, numbers(0, 1000));
        }
        expectQueue(queue, numbers(0, 1000));
    }

    @Test
    void everyCallbackIsAnswered() throws Exception {
        ActiveMQMessageProducer producer = (ActiveMQMessageProducer) sender().createProducer(queue);
        List<Future<Void>> answers = new ArrayList<>();
        for (String body : numbers(0, 200)) {
            answers.add(Callbacks.send(producer, text(body)));
        }
        for (Future<Void> answer : answers) {
            resultOf(answer);
        }
        expectQueue(queue, numbers(0, 200));
    }

    @Test
    void callbackHearsOfARefusedSend() throws Exception {
        TemporaryQueue gone = sender().createTemporaryQueue();
        Session session = session(connect("jms.watchTopicAdvisories=false"));
        ActiveMQMessageProducer producer = (ActiveMQMessageProducer) session.createProducer(gone);
        gone.delete();
        Future<Void> answer = Callbacks.send(producer, text("lost"));
        assertInstanceOf(JMSException.class, assertThrows(Exception.class, () -> resultOf(answer)).getCause());
    }

    @Test
    @Tag("smoke")
    void windowReopensOnAQueue() throws Exception {
        send(session(connect(WINDOW)), queue, numbers(0, 200));
        expectQueue(queue, numbers(0, 200));
    }

    @Test
    void windowReopensByTheSizeOfEachMessage() throws Exception {
        MessageProducer producer = session(connect(WINDOW)).createProducer(queue);
        for (String body : numbers(0, 200)) {
            producer.send(text(body + "x".repeat(3000), "padding", "y".repeat(3000)));
        }
        producer.send(text(MARKER));
        assertEquals(200, receiveUntilMarker(consumer(queue)).size());
    }

    @Test
    void windowReopensOnATopicWithNoSubscriber() throws Exception {
        Session session = session(connect(WINDOW));
        send(session, topic, numbers(0, 200));
        expectOnly(session.createConsumer(topic), topic);
    }

    @Test
    void windowReopensInsideATransaction() throws Exception {
        Session session = transacted(connect(WINDOW));
        send(session, queue, numbers(0, 200));
        session.commit();
        expectQueue(queue, numbers(0, 200));
    }

    @Test
    void windowReopensForMessagesThatExpire() throws Exception {
        MessageProducer producer = session(connect(WINDOW)).createProducer(queue);
        Message last = text("short-lived");
        for (int i = 0; i < 200; i++) {
            producer.send(last, DeliveryMode.NON_PERSISTENT, Message.DEFAULT_PRIORITY, 1);
        }
        awaitExpiry(last);
        expectQueue(queue);
    }

    @Test
    void anonymousProducerReachesAnyDestination() throws Exception {
        MessageConsumer subscriber = consumer(topic);
        MessageProducer producer = sender().createProducer(null);
        producer.send(queue, text("queued"));
        producer.send(topic, text("published"));
        expectOnly(subscriber, topic, "published");
        expectQueue(queue, "queued");
    }

    @Test
    void fullStoreRefusesSendsAndStillDelivers() throws Exception {
        useBroker(new Config()
            .element("persistenceAdapter", "<kahaDB directory='${activemq.data}/kahadb' journalMaxFileLength='1mb'/>")
            .element("systemUsage", """
                <systemUsage sendFailIfNoSpace="true">
                  <storeUsage><storeUsage limit="8mb"/></storeUsage>
                </systemUsage>"""));
        String body = "x".repeat(100_000);
        List<String> confirmed = new ArrayList<>();
        assertThrows(ResourceAllocationException.class, () -> {
            while (confirmed.size() < 400) {
                send(queue, body);
                confirmed.add(body);
            }
        });
        assertFalse(confirmed.isEmpty());
        MessageConsumer consumer = consumer(queue);
        expect(consumer, confirmed.toArray(String[]::new));
        sendNonPersistent(queue, MARKER);
        expect(consumer, MARKER);
    }
}
