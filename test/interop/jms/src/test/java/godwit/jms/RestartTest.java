package godwit.jms;

import static org.junit.jupiter.api.Assertions.assertThrows;

import godwit.harness.Await;
import godwit.harness.Config;
import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.advisory.DestinationSource;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What each store keeps when the broker stops or is killed. */
class RestartTest extends JmsFixture {
    @Test
    void cleanStopKeepsPersistentMessagesOnly() throws Exception {
        useBroker(new Config());
        send(queue, "consumed", "a", "b");
        sendNonPersistent(otherQueue, "transient");
        try (Connection connection = connect()) {
            expect(session(connection).createConsumer(queue), "consumed");
        }
        restart();
        expectQueue(queue, "a", "b");
        expectQueue(otherQueue);
    }

    @Test
    void crashKeepsWhatWasConfirmedAndNothingElse() throws Exception {
        useBroker(new Config());
        send(queue, numbers(0, 6));
        Connection connection = connect("jms.sendAcksAsync=false", "jms.alwaysSyncSend=true", NO_REDELIVERY);
        MessageConsumer consumer = session(connection, ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE).createConsumer(queue);
        expect(consumer, "0", "1").acknowledge();
        expect(consumer, "2", "3", "4").acknowledge();

        Session session = transacted(connection);
        send(otherQueue, "poison");
        try (MessageConsumer victim = session.createConsumer(otherQueue)) {
            expect(victim, "poison");
            session.rollback();
        }
        ActiveMQQueue empty = new ActiveMQQueue("empty");
        send(empty, "consumed");
        expect(session.createConsumer(empty), "consumed");
        send(session, otherQueue, "committed 1", "committed 2");
        session.commit();
        send(session, otherQueue, "uncommitted");

        crash();
        DestinationSource source = connect().getDestinationSource();
        Await.until("the empty queue is listed", () -> source.getQueues().contains(empty));
        MessageConsumer after = consumer(queue);
        expectDelivery(1, after, "0", "2", "3", "5");
        expectOnly(after, queue);
        expectQueue(otherQueue, "committed 1", "committed 2");
        expect(deadLetters(), "poison");
    }

    @ParameterizedTest
    @ValueSource(strings = {"attribute", "adapter"})
    void memoryStoreServesEverythingAndKeepsNothing(String chosenBy) throws Exception {
        useBroker(chosenBy.equals("attribute")
            ? new Config().withoutPersistence()
            : new Config().element("persistenceAdapter", "<memoryPersistenceAdapter/>"));
        Session session = transacted(connect(clientId(), NO_REDELIVERY));
        session.createDurableSubscriber(topic, "subscription").close();
        send(session, queue, "poison", "forgotten");
        send(session, topic, "published");
        session.commit();
        try (MessageConsumer subscriber = session.createDurableSubscriber(topic, "subscription")) {
            expect(subscriber, "published");
            session.commit();
        }
        expect(session.createConsumer(queue), "poison");
        session.rollback();
        expect(deadLetters(), "poison");

        restart();
        expectQueue(queue);
        assertThrows(InvalidDestinationException.class,
            () -> session(connect(clientId())).unsubscribe("subscription"));
    }
}
