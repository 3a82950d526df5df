package godwit.jms;

import static godwit.harness.Product.differs;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_ID;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Config;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Test;

/** The redelivery plugin, which has the broker try a poisoned message again later. */
class BrokerRedeliveryTest extends FeatureFixture {
    /** ActiveMQ refuses less than a second. */
    private static final long DELAY = differs(100, 1000);

    private static Config plugin(boolean deadLetter) {
        return new Config().attribute("schedulerSupport", "true").element("plugins", """
            <redeliveryPlugin fallbackToDeadLetter='%1$s' sendToDlqIfMaxRetriesExceeded='%1$s'>
              <redeliveryPolicyMap><redeliveryPolicyMap><redeliveryPolicyEntries>
                <redeliveryPolicy queue='once.>' maximumRedeliveries='1' initialRedeliveryDelay='%2$d'/>
                <redeliveryPolicy topic='once.>' maximumRedeliveries='1' initialRedeliveryDelay='%2$d'/>
                <redeliveryPolicy queue='backoff.>' maximumRedeliveries='3' initialRedeliveryDelay='%2$d'
                  redeliveryDelay='%2$d' useExponentialBackOff='true' backOffMultiplier='2'
                  maximumRedeliveryDelay='%3$d'/>
                <redeliveryPolicy queue='spread.>' maximumRedeliveries='-1' initialRedeliveryDelay='%2$d'
                  redeliveryDelay='%2$d' useCollisionAvoidance='true' collisionAvoidancePercent='50'/>
              </redeliveryPolicyEntries></redeliveryPolicyMap></redeliveryPolicyMap>
            </redeliveryPlugin>""".formatted(deadLetter, DELAY, 3 * DELAY));
    }

    @Override
    Config config() {
        return plugin(true);
    }

    /** Without preDispatchCheck=false, the client would poison a redelivery before the application saw it. */
    private Session poisoner() throws Exception {
        return transacted(connect(NO_REDELIVERY, clientId(), "jms.redeliveryPolicy.preDispatchCheck=false"));
    }

    /** Poisons a message and so many of its redeliveries, and returns their delays. */
    private List<Long> delays(ActiveMQQueue source, int redeliveries) throws Exception {
        Session session = poisoner();
        MessageConsumer consumer = session.createConsumer(source);
        send(source, "a");
        String id = poison(session, consumer, "a").getJMSMessageID();
        List<Long> delays = new ArrayList<>();
        for (int i = 0; i < redeliveries; i++) {
            Message again = expect(consumer, "a");
            assertEquals(id, again.getJMSMessageID());
            assertEquals(i + 2, deliveryCount(again));
            assertNotNull(again.getStringProperty(AMQ_SCHEDULED_ID));
            delays.add(again.getLongProperty("redeliveryDelay"));
            session.rollback();
        }
        return delays;
    }

    @Test
    void delaysBackOffUntilTheMessageIsDeadLettered() throws Exception {
        assertEquals(List.of(DELAY, 2 * DELAY, 3 * DELAY), delays(queue("backoff"), 3));
        assertEquals(queue("backoff"), origin(expect(deadLetters(), "a")));
    }

    @Test
    void collisionAvoidanceVariesTheDelay() throws Exception {
        List<Long> delays = delays(queue("spread"), 5);
        assertTrue(delays.stream().distinct().count() > 1, delays.toString());
        assertTrue(Math.abs(delays.get(1) - DELAY) <= DELAY / 2, delays.toString());
    }

    @Test
    void messageWithoutAPolicyIsDeadLetteredAtOnce() throws Exception {
        delays(queue, 0);
        assertFalse(expect(deadLetters(), "a").propertyExists("redeliveryDelay"));
    }

    @Test
    void pluginCanDropWhatItGivesUpOn() throws Exception {
        useBroker(plugin(false));
        send(queue, "unmatched");
        poison(queue, "unmatched");
        delays(queue("once"), 1);
        awaitExpiry(sendExpiring(otherQueue, "expired"));
        expectQueue(otherQueue);
        expect(deadLetters(), "expired");
        expectQueue(queue);
    }

    /** ActiveMQ publishes it anew, and durable subscriptions take it for a duplicate. */
    @Test
    void whoGetsATopicsMessageAgain() throws Exception {
        Session session = poisoner();
        MessageConsumer failing = session.createDurableSubscriber(topic("once"), "s");
        MessageConsumer bystander = consumer(topic("once"));
        send(topic("once"), "a");
        expect(bystander, "a");
        poison(session, failing, "a");
        assertEquals(DELAY, expect(differs(failing, bystander), "a").getLongProperty("redeliveryDelay"));
        expectOnly(differs(bystander, failing), topic("once"));
    }
}
