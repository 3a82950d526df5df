package godwit.amqp;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import java.util.Random;
import org.apache.qpid.jms.JmsTemporaryQueue;
import org.junit.jupiter.api.Test;

/** JMS over AMQP. */
class QpidJmsTest extends QpidFixture {
    @Test
    void messagesKeepTheirOrderBeyondTheFirstCredit() throws Exception {
        MessageProducer producer = session.createProducer(queue);
        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        for (int i = 0; i < 2500; i++) {
            producer.send(session.createTextMessage("m" + i));
        }
        MessageConsumer consumer = session.createConsumer(queue);
        for (int i = 0; i < 2500; i++) {
            expect(consumer, "m" + i);
        }
    }

    @Test
    void aLargeMessageCrossesSmallFrames() throws Exception {
        byte[] body = new byte[2 << 20];
        new Random(1).nextBytes(body);
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(body);
        session.createProducer(queue).send(message);
        Session narrow = qpid("amqp.maxFrameSize=4096").createSession();
        assertArrayEquals(body, receive(narrow.createConsumer(queue)).getBody(byte[].class));
    }

    @Test
    void aConsumerWithoutPrefetchPulls() throws Exception {
        MessageConsumer consumer = qpid("jms.prefetchPolicy.all=0").createSession().createConsumer(queue);
        assertNull(consumer.receiveNoWait());
        send(session, queue, "a", "b");
        expect(consumer, "a");
        expectQueue(queue, "b");
    }

    @Test
    void onlyWhatWasDeliveredCountsAsRedelivered() throws Exception {
        send(session, queue, "seen", "prefetched");
        Session manual = qpid("").createSession(Session.CLIENT_ACKNOWLEDGE);
        expect(manual.createConsumer(queue), "seen");
        manual.close();
        MessageConsumer consumer = session.createConsumer(queue);
        assertEquals(2, expect(consumer, "seen").getIntProperty("JMSXDeliveryCount"));
        assertEquals(differs(false, true), expect(consumer, "prefetched").getJMSRedelivered());
    }

    @Test
    void aTransactionCoversSendsAndAcknowledgements() throws Exception {
        send(session, queue, "a", "b");
        var results = session.createQueue(name + ".results");
        Session transacted = qpid("").createSession(Session.SESSION_TRANSACTED);
        MessageConsumer consumer = transacted.createConsumer(queue);
        expect(consumer, "a", "b");
        send(transacted, results, "undone");
        transacted.rollback();
        assertEquals(2, expect(consumer, "a", "b").getIntProperty("JMSXDeliveryCount"));
        send(transacted, results, "done");
        transacted.commit();
        transacted.close();
        expectQueue(queue);
        expectQueue(results, "done");
    }

    @Test
    void aBrowserSeesWhatItsSelectorMatches() throws Exception {
        MessageProducer producer = session.createProducer(queue);
        for (int i = 0; i < 4; i++) {
            Message message = session.createTextMessage("m" + i);
            message.setIntProperty("n", i);
            producer.send(message);
        }
        List<String> seen = new ArrayList<>();
        for (Enumeration<?> all = session.createBrowser(queue, "n > 1").getEnumeration(); all.hasMoreElements();) {
            seen.add(((Message) all.nextElement()).getBody(String.class));
        }
        assertEquals(List.of("m2", "m3"), seen);
        expectQueue(queue, "m0", "m1", "m2", "m3");
    }

    @Test
    void aSelectorFindsAMessageByItsId() throws Exception {
        send(session, queue, "other");
        Message wanted = session.createTextMessage("wanted");
        session.createProducer(queue).send(wanted);
        expect(session.createConsumer(queue, "JMSMessageID = '" + wanted.getJMSMessageID() + "'"), "wanted");
    }

    @Test
    void noLocalSkipsTheConnectionsOwnMessages() throws Exception {
        MessageConsumer consumer = session.createConsumer(topic, null, true);
        send(session, topic, "own");
        send(qpid("").createSession(), topic, "foreign");
        expect(consumer, "foreign");
    }

    @Test
    void temporaryDestinationsTakeRepliesUntilTheyAreDeleted() throws Exception {
        TemporaryQueue replies = session.createTemporaryQueue();
        TemporaryTopic news = session.createTemporaryTopic();
        Session other = qpid("").createSession();
        try (MessageConsumer reader = session.createConsumer(replies);
            MessageConsumer listener = session.createConsumer(news)) {
            other.createProducer(null).send(replies, other.createTextMessage("reply"));
            send(other, news, "news");
            expect(reader, "reply");
            expect(listener, "news");
        }
        String address = replies.getQueueName();
        replies.delete();
        assertThrows(JMSException.class, () -> send(other, new JmsTemporaryQueue(address), "late"));
    }

    @Test
    void aDurableSubscriptionCollectsUntilItIsDeleted() throws Exception {
        Connection first = qpid("jms.clientID=" + name);
        first.createSession().createDurableConsumer(topic, "sub");
        assertThrows(InvalidClientIDException.class, () -> qpid("jms.clientID=" + name));
        first.close();
        send(session, topic, "kept");
        Session again = qpid("jms.clientID=" + name).createSession();
        try (MessageConsumer consumer = again.createDurableConsumer(topic, "sub")) {
            expect(consumer, "kept");
        }
        again.unsubscribe("sub");
        assertThrows(InvalidDestinationException.class, () -> again.unsubscribe("sub"));
    }

    @Test
    void aDelayedMessageWaitsForItsTime() throws Exception {
        MessageProducer producer = session.createProducer(queue);
        producer.setDeliveryDelay(300);
        producer.send(session.createTextMessage("late"));
        long due = expect(session.createConsumer(queue), "late").getJMSDeliveryTime();
        assertTrue(System.currentTimeMillis() >= due);
    }
}
