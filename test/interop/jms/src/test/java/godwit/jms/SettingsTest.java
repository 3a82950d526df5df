package godwit.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Config;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.Test;

/** Limits on clients, and the rarer settings that change what is delivered. */
class SettingsTest extends FeatureFixture {
    private static final int MOST = 5;

    @Override
    Config config() {
        return new Config().attribute("maxUncommittedCount", "3").attribute("keepDurableSubsActive", "false")
            .connector("tcp", "tcp", "",
                "maximumProducersAllowedPerConnection='5' maximumConsumersAllowedPerConnection='5'")
            .element("plugins", "<traceBrokerPathPlugin/>")
            .policies("""
                <policyEntry topic='addressed.>'>
                  <dispatchPolicy><clientIdFilterDispatchPolicy/></dispatchPolicy>
                </policyEntry>
                <policyEntry queue='forced.>'><messageInterceptorStrategy>
                  <headerMessageInterceptorStrategy forceDeliveryMode='true' forceExpiration='true'
                    zeroExpirationOverride='3600000'/>
                </messageInterceptorStrategy></policyEntry>
                """);
    }

    @Test
    void connectionHasOnlySoManyProducersAndConsumers() throws Exception {
        Session session = session(connect());
        for (int i = 0; i < MOST; i++) {
            session.createProducer(queue);
        }
        assertLimit(assertThrows(JMSException.class, () -> session.createProducer(queue)));
        // The client's own consumer of advisories counts.
        for (int i = 1; i < MOST; i++) {
            session.createConsumer(queue);
        }
        assertLimit(assertThrows(JMSException.class, () -> session.createConsumer(queue)));
    }

    private static void assertLimit(JMSException refusal) {
        assertTrue(refusal.getMessage().contains("at maximum limit: " + MOST), refusal.getMessage());
    }

    @Test
    void transactionWithTooManySendsDeliversNone() throws Exception {
        Session session = transacted(connect("jms.alwaysSyncSend=true"));
        send(session, queue, "a", "b");
        session.commit();
        assertThrows(JMSException.class, () -> send(session, queue, numbers(0, 10)));
        assertThrows(JMSException.class, session::commit);
        expectQueue(queue, "a", "b");
    }

    @Test
    void offlineSubscriptionCollectsOnlyPersistentMessages() throws Exception {
        ActiveMQConnection first = connect(clientId());
        session(first).createDurableSubscriber(topic, "s");
        first.close();
        sendNonPersistent(topic, "missed");
        send(topic, "kept");
        expectOnly(session(connect(clientId())).createDurableSubscriber(topic, "s"), topic, "kept");
    }

    @Test
    void addressedMessageReachesOnlyItsClient() throws Exception {
        ActiveMQTopic addressed = new ActiveMQTopic("addressed." + name + ".PTP");
        ActiveMQConnection named = connect(clientId());
        MessageConsumer addressee = session(named).createConsumer(addressed);
        MessageConsumer other = consumer(addressed);
        send(addressed, text("private", "PTP_CLIENTID", named.getClientID()));
        send(addressed, "public");
        expect(addressee, "private", "public");
        expect(other, "public");
    }

    @Test
    void interceptorAndTraceChangeAMessage() throws Exception {
        ActiveMQQueue forced = new ActiveMQQueue("forced." + name);
        sendNonPersistent(forced, "a");
        Message message = expect(consumer(forced), "a");
        assertEquals(DeliveryMode.PERSISTENT, message.getJMSDeliveryMode());
        assertEquals(3_600_000, message.getJMSExpiration() - message.getJMSTimestamp());
        assertEquals("interop", message.getStringProperty("BrokerPath"));
    }
}
