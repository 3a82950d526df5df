package godwit.amqp;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import godwit.harness.Broker;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledIfSystemProperty;

/** The shared subscriptions of JMS 2. */
@DisabledIfSystemProperty(named = "interop.broker", matches = "activemq", disabledReason = "ActiveMQ has none")
class SharedSubscriptionTest extends QpidFixture {
    private static final String PULL = "jms.prefetchPolicy.all=0";

    private void expectEachMessageOnce(MessageConsumer one, MessageConsumer other) throws JMSException {
        send(session, topic, "a", "b", "c");
        expect(one, "a");
        expect(other, "b");
        expect(one, "c");
        assertNull(other.receiveNoWait());
    }

    @Test
    void connectionsShareASubscriptionThatEndsWithItsLastConsumer() throws Exception {
        MessageConsumer one = qpid(PULL).createSession().createSharedConsumer(topic, name);
        MessageConsumer other = qpid(PULL).createSession().createSharedConsumer(topic, name);
        expectEachMessageOnce(one, other);
        send(session, topic, "passed on", "dropped");
        one.close();
        expect(other, "passed on");
        other.close();
        assertNull(session.createSharedConsumer(topic, name).receiveNoWait());
    }

    @Test
    void aClientIdKeepsASubscriptionToItself() throws Exception {
        Session own = qpid(PULL + "&jms.clientID=" + name).createSession();
        MessageConsumer stranger = session.createSharedDurableConsumer(topic, name);
        MessageConsumer one = own.createSharedDurableConsumer(topic, name);
        MessageConsumer other = own.createSharedDurableConsumer(topic, name);
        expectEachMessageOnce(one, other);
        expect(stranger, "a", "b", "c");
        one.close();
        other.close();
        own.unsubscribe(name);
        assertThrows(InvalidDestinationException.class, () -> own.unsubscribe(name));
    }

    @Test
    void aSubscriptionInUseCanBeNeitherChangedNorDeleted() throws Exception {
        MessageConsumer consumer = qpid("").createSession().createSharedDurableConsumer(topic, name);
        assertThrows(JMSException.class, () -> session.createSharedDurableConsumer(topic, name, "n = 1"));
        assertThrows(JMSException.class, () -> session.unsubscribe(name));
        send(session, topic, "still there");
        expect(consumer, "still there");
        consumer.close();
        session.unsubscribe(name);
    }

    @Test
    void aSharedDurableSubscriptionSurvivesACrash() throws Exception {
        broker = Broker.launch(name, config());
        try {
            Session before = qpid("").createSession();
            before.createSharedDurableConsumer(topic, name).close();
            send(before, topic, "first", "second");
            closeConnections();
            broker.crashAndRestart();
            session = qpid("").createSession();
            MessageConsumer one = qpid(PULL).createSession().createSharedDurableConsumer(topic, name);
            MessageConsumer other = qpid(PULL).createSession().createSharedDurableConsumer(topic, name);
            assertEquals(topic, expect(one, "first").getJMSDestination());
            expect(other, "second");
            expectEachMessageOnce(one, other);
            closeConnections();
        } finally {
            broker.discard();
        }
    }
}
