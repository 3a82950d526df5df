package godwit.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;

import godwit.harness.Config;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Test;

/** Messages whose time to live has passed. */
class ExpiryTest extends JmsFixture {
    /** Switches the client's own check off, so that only the broker can withhold an expired message. */
    private static final String TRUSTING = "jms.consumerExpiryCheckEnabled=false";

    private Message sendShortLived(Session session, Destination destination, int deliveryMode) throws Exception {
        Message message = text("short-lived");
        send(session, destination, message, deliveryMode, 300);
        return message;
    }

    @Test
    void expiredMessageIsDeadLetteredAndNotDelivered() throws Exception {
        Message sent = sendShortLived(sender(), queue, DeliveryMode.PERSISTENT);
        awaitExpiry(sent);
        expectOnly(consumer(queue, TRUSTING), queue);

        Message dead = expect(deadLetters(), "short-lived");
        assertEquals(sent.getJMSMessageID(), dead.getJMSMessageID());
        assertEquals(0, dead.getJMSExpiration());
        assertEquals(sent.getJMSExpiration(), dead.getObjectProperty("originalExpiration"));
        assertEquals("java.lang.Throwable: Message Expired. Expiration:" + sent.getJMSExpiration(),
            dead.getStringProperty("dlqDeliveryFailureCause"));
    }

    @Test
    void expiredNonPersistentMessageIsDropped() throws Exception {
        awaitExpiry(sendShortLived(sender(), queue, DeliveryMode.NON_PERSISTENT));
        expectOnly(consumer(queue, TRUSTING), queue);
        send(new ActiveMQQueue("ActiveMQ.DLQ"), MARKER);
        expect(deadLetters(), MARKER);
    }

    @Test
    void expiresInAnOpenTransaction() throws Exception {
        MessageConsumer consumer = consumer(queue, TRUSTING);
        Session session = transacted(connect());
        awaitExpiry(sendShortLived(session, queue, DeliveryMode.PERSISTENT));
        session.commit();
        expectOnly(consumer, queue);
    }

    @Test
    void expiresInAnOfflineDurableSubscription() throws Exception {
        try (Connection connection = connect(clientId())) {
            session(connection).createDurableSubscriber(topic, "subscription");
        }
        awaitExpiry(sendShortLived(sender(), topic, DeliveryMode.PERSISTENT));
        expectOnly(session(connect(clientId(), TRUSTING)).createDurableSubscriber(topic, "subscription"), topic);
    }

    @Test
    void expiryInTheClientFreesThePrefetchSlot() throws Exception {
        MessageConsumer consumer = consumer(queue, prefetch(1));
        awaitExpiry(sendShortLived(sender(), queue, DeliveryMode.PERSISTENT));
        expectOnly(consumer, queue);
        expect(deadLetters(), "short-lived");
    }

    @Test
    void sweepExpiresMessagesThatNobodyAsksFor() throws Exception {
        useBroker(new Config().policies("<policyEntry queue='>' expireMessagesPeriod='200'/>"));
        send(queue, "lasting");
        sendShortLived(sender(), queue, DeliveryMode.PERSISTENT);
        expect(deadLetters(), "short-lived");
        expectQueue(queue, "lasting");
    }
}
