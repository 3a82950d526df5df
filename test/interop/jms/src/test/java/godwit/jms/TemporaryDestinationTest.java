package godwit.jms;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Await;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.DestinationDoesNotExistException;
import org.apache.activemq.advisory.DestinationSource;
import org.apache.activemq.command.ActiveMQDestination;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Temporary destinations, and the advisories through which clients learn of destinations. */
class TemporaryDestinationTest extends JmsFixture {
    private static ActiveMQDestination temporary(Session session, String kind) throws JMSException {
        return (ActiveMQDestination)
            (kind.equals("queue") ? session.createTemporaryQueue() : session.createTemporaryTopic());
    }

    private Message request(String body, Destination replyTo) throws JMSException {
        Message request = text(body);
        request.setJMSReplyTo(replyTo);
        return request;
    }

    /** The responder refuses to reply unless the advisory for the new destination came before the request. */
    @ParameterizedTest
    @ValueSource(strings = {"queue", "topic"})
    @Tag("smoke")
    void responderRepliesToFreshConnections(String kind) throws Exception {
        Session responder = session(connect());
        MessageConsumer requests = responder.createConsumer(queue);
        for (String body : numbers(0, 20)) {
            try (Connection connection = connect()) {
                Session session = session(connection);
                Destination replyTo = temporary(session, kind);
                MessageConsumer replies = session.createConsumer(replyTo);
                send(session, queue, request(body, replyTo), DeliveryMode.NON_PERSISTENT, 0);
                send(responder, expect(requests, body).getJMSReplyTo(), "reply " + body);
                expect(replies, "reply " + body);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"queue", "topic"})
    void freshResponderLearnsOfAnExistingDestination(String kind) throws Exception {
        Destination replyTo = temporary(sender(), kind);
        MessageConsumer replies = sender().createConsumer(replyTo);
        send(queue, request("request", replyTo));
        Session responder = session(connect());
        send(responder, receive(responder.createConsumer(queue)).getJMSReplyTo(), "reply");
        expect(replies, "reply");
    }

    @Test
    void temporaryQueueHoldsMessagesUntilItHasAConsumer() throws Exception {
        Destination temporary = sender().createTemporaryQueue();
        send(temporary, "a", "b");
        expectOnly(sender().createConsumer(temporary), temporary, "a", "b");
    }

    @ParameterizedTest
    @ValueSource(strings = {"queue", "topic"})
    void sendToADeletedOneIsRefused(String kind) throws Exception {
        ActiveMQConnection owner = connect();
        ActiveMQDestination temporary = temporary(session(owner), kind);
        // Without advisories the client cannot refuse by itself.
        Session session = session(connect("jms.watchTopicAdvisories=false"));
        send(session, temporary, "accepted");
        owner.close();
        DestinationDoesNotExistException refusal =
            assertThrows(DestinationDoesNotExistException.class, () -> send(session, temporary, "refused"));
        assertTrue(refusal.isTemporary());
        send(session, queue, "still connected");
        expectQueue(queue, "still connected");
    }

    @ParameterizedTest
    @ValueSource(strings = {"delete", "close", "drop"})
    void otherConnectionsHearOfTheRemoval(String how) throws Exception {
        ActiveMQConnection observer = connect();
        ActiveMQConnection owner = connect();
        TemporaryQueue temporary = session(owner).createTemporaryQueue();
        ActiveMQDestination destination = (ActiveMQDestination) temporary;
        Await.until("the addition is announced", () -> !observer.isDeleted(destination));
        switch (how) {
            case "delete" -> temporary.delete();
            case "close" -> owner.close();
            default -> drop(owner);
        }
        Await.until("the removal is announced", () -> observer.isDeleted(destination));
        assertThrows(DestinationDoesNotExistException.class, () -> send(session(observer), temporary, "refused"));
    }

    @Test
    void destinationSourceListsOldAndNewDestinations() throws Exception {
        send(queue, "creates the queue");
        consumer(topic);
        Object temporary = sender().createTemporaryQueue();
        ActiveMQConnection connection = connect();
        DestinationSource source = connection.getDestinationSource();
        Await.until("existing destinations are listed", () -> source.getQueues().contains(queue)
            && source.getTopics().contains(topic) && source.getTemporaryQueues().contains(temporary));

        sender().createProducer(otherQueue);
        Await.until("a producer's queue is listed", () -> source.getQueues().contains(otherQueue));
        connection.destroyDestination(queue);
        Await.until("a destroyed queue is gone", () -> !source.getQueues().contains(queue));
    }
}
