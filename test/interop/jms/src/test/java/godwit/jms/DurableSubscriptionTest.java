package godwit.jms;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Config;
import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Durable subscriptions and the client IDs that they are keyed by. */
class DurableSubscriptionTest extends JmsFixture {
    private MessageConsumer subscribe(Session session, String selector) throws JMSException {
        return session.createDurableSubscriber(topic, "subscription", selector, false);
    }

    /** Leaves an offline subscription behind and returns the session that made it. */
    private Session subscribeAndLeave(String selector) throws Exception {
        Session session = session(connect(clientId()));
        subscribe(session, selector).close();
        // Closing is not answered, whereas this is: the broker has then seen both.
        session.createProducer(topic).close();
        return session;
    }

    @Test
    @Tag("smoke")
    void collectsWhileOfflineAndRemembersItsPosition() throws Exception {
        try (Connection connection = connect(clientId())) {
            subscribe(session(connection), null);
        }
        fill(topic, numbers(0, 300));
        try (Connection connection = connect(clientId())) {
            expect(subscribe(session(connection), null), numbers(0, 150));
        }
        expectOnly(subscribe(session(connect(clientId())), null), topic, numbers(150, 300));
    }

    @Test
    void collectsNonPersistentMessagesWhileOffline() throws Exception {
        Session session = subscribeAndLeave(null);
        sendNonPersistent(topic, "transient");
        expectOnly(subscribe(session, null), topic, "transient");
    }

    @Test
    void selectorAppliesWhileOffline() throws Exception {
        Session session = subscribeAndLeave("colour = 'red'");
        send(topic, text("blue", "colour", "blue"));
        send(topic, text("red", "colour", "red"));
        expect(subscribe(session, "colour = 'red'"), "red");
    }

    @Test
    void newSelectorDiscardsTheBacklog() throws Exception {
        Session session = subscribeAndLeave("size > 1");
        send(topic, text("old", "size", 5));
        MessageConsumer subscriber = subscribe(session, "size > 2");
        send(topic, text("too small", "size", 2));
        send(topic, text("new", "size", 5));
        expect(subscriber, "new");
    }

    @Test
    void newTopicDiscardsTheBacklog() throws Exception {
        Session session = subscribeAndLeave(null);
        send(topic, "old");
        Topic other = new ActiveMQTopic(name + ".other");
        MessageConsumer subscriber = session.createDurableSubscriber(other, "subscription");
        send(topic, "old topic");
        expectOnly(subscriber, other);
    }

    @Test
    @Tag("smoke")
    void unsubscribingDiscardsTheBacklog() throws Exception {
        Session session = subscribeAndLeave(null);
        send(topic, "before");
        session.unsubscribe("subscription");
        send(topic, "after");
        expectOnly(subscribe(session, null), topic);
    }

    @Test
    void activeSubscriptionCannotBeTakenOrRemoved() throws Exception {
        Session session = session(connect(clientId()));
        MessageConsumer subscriber = subscribe(session, null);
        for (Executable misuse : List.<Executable>of(() -> subscribe(session, null),
            () -> session.unsubscribe("subscription"))) {
            String text = assertThrows(JMSException.class, misuse).getMessage();
            assertTrue(text.contains("Durable consumer is in use"), text);
        }
        expectOnly(subscriber, topic);
    }

    @Test
    @Tag("smoke")
    void unsubscribingAnUnknownNameIsAnInvalidDestination() throws Exception {
        Session session = session(connect(clientId()));
        assertRefused(InvalidDestinationException.class, () -> session.unsubscribe("unknown"));
    }

    @Test
    void sameNameUnderAnotherClientIdIsAnotherSubscription() throws Exception {
        Session owner = subscribeAndLeave(null);
        send(topic, "owed");
        Session stranger = session(connect(clientId() + "-stranger"));
        assertRefused(InvalidDestinationException.class, () -> stranger.unsubscribe("subscription"));
        expectOnly(subscribe(stranger, null), topic);
        expect(subscribe(owner, null), "owed");
    }

    @Test
    void noLocalSkipsTheSubscribersOwnMessages() throws Exception {
        Session session = session(connect(clientId()));
        MessageConsumer subscriber = session.createDurableSubscriber(topic, "subscription", null, true);
        send(session, topic, "local");
        expectOnly(subscriber, topic);
    }

    @Test
    void closingMarksOnlyWhatTheApplicationSaw() throws Exception {
        try (Connection connection = connect(clientId())) {
            MessageConsumer subscriber = subscribe(session(connection, Session.CLIENT_ACKNOWLEDGE), null);
            send(topic, "seen", "prefetched");
            expect(subscriber, "seen");
            awaitPrefetched(subscriber, 1);
            subscriber.close();
        }
        MessageConsumer subscriber = subscribe(session(connect(clientId())), null);
        expectDelivery(2, subscriber, "seen");
        expectDelivery(1, subscriber, "prefetched");
    }

    @Test
    void crashKeepsSubscriptionsWithTheirSelectorsAndPositions() throws Exception {
        useBroker(new Config());
        Session before = transacted(connect(clientId()));
        MessageConsumer reader = subscribe(before, null);
        before.createDurableSubscriber(topic, "red", "colour = 'red'", false).close();
        before.createDurableSubscriber(topic, "removed").close();
        send(topic, text("1", "colour", "red"));
        send(topic, text("2", "colour", "blue"));
        before.unsubscribe("removed");
        expect(reader, "1");
        before.commit();

        crash();
        send(topic, text("3", "colour", "blue"));
        send(topic, text("4", "colour", "red"));

        Session after = session(connect(clientId()));
        expect(after.createDurableSubscriber(topic, "red", "colour = 'red'", false), "1", "4");
        expectOnly(subscribe(after, null), topic, "2", "3", "4");
        assertRefused(InvalidDestinationException.class, () -> after.unsubscribe("removed"));
    }
}
