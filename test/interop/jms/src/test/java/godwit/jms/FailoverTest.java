package godwit.jms;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import godwit.harness.Await;
import godwit.harness.Config;
import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TransactionRolledBackException;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.Command;
import org.apache.activemq.command.ConnectionId;
import org.apache.activemq.command.ConnectionInfo;
import org.apache.activemq.command.MessageId;
import org.apache.activemq.command.ProducerInfo;
import org.apache.activemq.command.Response;
import org.apache.activemq.command.SessionInfo;
import org.apache.activemq.command.TransactionInfo;
import org.apache.activemq.management.JMSStatsImpl;
import org.apache.activemq.transport.DefaultTransportListener;
import org.apache.activemq.transport.Transport;
import org.apache.activemq.transport.TransportFactory;
import org.apache.activemq.transport.failover.FailoverTransport;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A failover: client rides through kill -9 and a restart. */
class FailoverTest extends JmsFixture {
    private static final int BATCH = 10;

    private final AtomicInteger progress = new AtomicInteger();
    private final AtomicBoolean running = new AtomicBoolean(true);

    @BeforeEach
    void useOwnBroker() throws Exception {
        useBroker(new Config());
    }

    private ActiveMQConnection failover(String... options) throws Exception {
        return connectTo("failover:(" + url() + ")?maxReconnectDelay=100"
            + (options.length == 0 ? "" : "&" + String.join("&", options)));
    }

    /** Crashes the broker once the load is under way, and ends the load once it has gone on after the restart. */
    private void crashUnderLoad(Future<?> load) throws Exception {
        awaitProgress(load);
        crash();
        awaitProgress(load);
        running.set(false);
    }

    private void awaitProgress(Future<?> load) throws Exception {
        int target = progress.get() + 50;
        Await.until("the load makes progress", () -> progress.get() >= target || load.isDone());
    }

    /** Sends consecutive numbers until the load ends, and returns how many. */
    private int sendNumbers(Destination destination) throws Exception {
        MessageProducer producer = session(failover()).createProducer(destination);
        while (running.get()) {
            producer.send(text(Integer.toString(progress.get())));
            progress.incrementAndGet();
        }
        return progress.get();
    }

    /** Returns false if the outcome is unknown, which the client reports as a rollback. */
    private boolean commit(Session session) throws JMSException {
        try {
            session.commit();
            progress.incrementAndGet();
            return true;
        } catch (TransactionRolledBackException inDoubt) {
            return false;
        }
    }

    @Test
    void everySendIsStoredOnceAndInOrder() throws Exception {
        Future<Integer> sent = inBackground(() -> sendNumbers(queue));
        crashUnderLoad(sent);
        expectQueue(queue, numbers(0, resultOf(sent)));
    }

    /** An acknowledgement can be lost in the crash, so a consumer may see a message again. */
    @Test
    void liveConsumerMissesNothing() throws Exception {
        MessageConsumer consumer = session(failover()).createConsumer(queue);
        Future<List<String>> received = inBackground(() -> receiveUntilMarker(consumer));
        Future<Integer> sent = inBackground(() -> sendNumbers(queue));
        crashUnderLoad(sent);
        List<String> expected = List.of(numbers(0, resultOf(sent)));
        send(queue, MARKER);
        assertEquals(expected, resultOf(received).stream().distinct().toList());
    }

    @Test
    void transactionsAreStoredWholeAndOnce() throws Exception {
        Future<List<Boolean>> load = inBackground(() -> {
            Session session = transacted(failover());
            MessageProducer producer = session.createProducer(queue);
            List<Boolean> confirmed = new ArrayList<>();
            while (running.get()) {
                for (String body : batch(confirmed.size())) {
                    producer.send(text(body));
                }
                confirmed.add(commit(session));
            }
            return confirmed;
        });
        crashUnderLoad(load);

        List<Boolean> confirmed = resultOf(load);
        List<String> stored = drain(queue);
        List<String> expected = new ArrayList<>();
        for (int i = 0; i < confirmed.size(); i++) {
            if (confirmed.get(i) || stored.contains(batch(i).get(0))) {
                expected.addAll(batch(i));
            }
        }
        assertEquals(expected, stored);
    }

    private static List<String> batch(int index) {
        return List.of(numbers(index * BATCH, (index + 1) * BATCH));
    }

    @Test
    void transactedRelayMovesEachMessageOnce() throws Exception {
        fill(queue, numbers(0, 3000));
        Future<Void> load = inBackground(() -> {
            try (Connection connection = failover(FAST_REDELIVERY, prefetch(BATCH))) {
                Session session = transacted(connection);
                MessageConsumer consumer = session.createConsumer(queue);
                MessageProducer producer = session.createProducer(otherQueue);
                while (running.get() && progress.get() < 2900) {
                    relay(consumer, producer);
                    commit(session);
                }
            }
            return null;
        });
        crashUnderLoad(load);
        resultOf(load);

        List<String> bodies = drain(otherQueue);
        bodies.addAll(drain(queue));
        assertEquals(IntStream.range(0, 3000).boxed().toList(),
            bodies.stream().map(Integer::valueOf).sorted().toList());
    }

    /** The client replays the send but not the acknowledgement, so ActiveMQ commits half of the transaction. */
    @Test
    void relayThatFailsOverAsItsCommitBeginsIsRolledBack() throws Exception {
        send(queue, "a");
        try (Connection connection = failingOverBeforeEachCommit()) {
            connection.start();
            Session session = transacted(connection);
            MessageConsumer consumer = session.createConsumer(queue);
            session.createProducer(otherQueue).send(text(body(receive(consumer))));
            assertEquals(differs(false, true), commit(session));
        }
        assertEquals(differs(List.of(), List.of("a")), drain(otherQueue));
        assertEquals(List.of("a"), drain(queue));
    }

    @Test
    void transactionThatOnlySendsCommitsBesideAnIdleConsumer() throws Exception {
        Session session = transacted(failover());
        session.createConsumer(queue);
        send(session, otherQueue, "a");
        crash();
        session.commit();
        expectQueue(otherQueue, "a");
    }

    private Connection failingOverBeforeEachCommit() throws Exception {
        return new ActiveMQConnectionFactory("failover:(" + url() + ")") {
            @Override
            protected ActiveMQConnection createActiveMQConnection(Transport link, JMSStatsImpl stats) throws Exception {
                return new ActiveMQConnection(link, getClientIdGenerator(), getConnectionIdGenerator(), stats) {
                    @Override
                    public Response syncSendPacket(Command command) throws JMSException {
                        if (command instanceof TransactionInfo step
                            && step.getType() == TransactionInfo.COMMIT_ONE_PHASE) {
                            assertDoesNotThrow(() -> link.narrow(FailoverTransport.class)
                                .handleTransportFailure(new IOException("the test cuts the connection")));
                        }
                        return super.syncSendPacket(command);
                    }
                };
            }
        }.createConnection();
    }

    @Test
    void consumersPullsTemporaryDestinationsAndOpenTransactionsAreReplayed() throws Exception {
        Connection connection = failover(clientId());
        Session session = session(connection);
        MessageConsumer subscriber = session.createConsumer(topic);
        MessageConsumer durable = session.createDurableSubscriber(topic, "subscription");
        TemporaryQueue temporary = session.createTemporaryQueue();
        MessageConsumer replies = session.createConsumer(temporary);
        Session open = transacted(connection);
        send(open, otherQueue, "before");
        ActiveMQConnection pulling = failover(prefetch(0));
        Future<Message> pulled = inBackground(session(pulling).createConsumer(queue)::receive);
        // The client forgets a pull that is made while it has no connection.
        Await.until("the pull is sent",
            () -> pulling.getTransport().narrow(FailoverTransport.class).getStateTracker().getCurrentCacheSize() > 0);

        crash();
        send(open, otherQueue, "after");
        open.commit();
        expectQueue(otherQueue, "before", "after");
        send(queue, "pulled");
        assertEquals("pulled", body(resultOf(pulled)));
        expectOnly(subscriber, topic);
        expect(durable, MARKER);
        send(session(connect("jms.watchTopicAdvisories=false")), temporary, "reply");
        expect(replies, "reply");
    }

    @Test
    void reconnectingToALiveBrokerKeepsTheClientIdAndSubscription() throws Exception {
        ActiveMQConnection connection = failover(clientId());
        MessageConsumer durable = session(connection).createDurableSubscriber(topic, "subscription");
        drop(connection);
        send(topic, "a", "b");
        expectOnly(durable, topic, "a", "b");
    }

    /** The crash under load hits the gap between storing and answering only by chance; this repeats a send itself. */
    @Test
    void repeatedSendIsStoredOnceEvenAcrossACrash() throws Exception {
        sendAsOneProducer(false, 1, 2);
        crash();
        sendAsOneProducer(true, 2, 3);
        expectQueue(queue, "1", "2", "3");
    }

    private void sendAsOneProducer(boolean reconnecting, int... sequences) throws Exception {
        ConnectionInfo connection = new ConnectionInfo(new ConnectionId("ID:" + name + "-1-1-1:1"));
        connection.setClientId(name);
        connection.setFaultTolerant(true);
        connection.setFailoverReconnect(reconnecting);
        SessionInfo session = new SessionInfo(connection, 1);
        ProducerInfo producer = new ProducerInfo(session, 1);
        List<Command> commands = new ArrayList<>(List.of(connection, session, producer));
        for (int sequence : sequences) {
            ActiveMQMessage message = (ActiveMQMessage) text(Integer.toString(sequence));
            message.setProducerId(producer.getProducerId());
            message.setMessageId(new MessageId(producer.getProducerId(), sequence));
            message.setDestination(queue);
            message.setPersistent(true);
            commands.add(message);
        }
        Transport transport = TransportFactory.connect(URI.create(url()));
        transport.setTransportListener(new DefaultTransportListener());
        transport.start();
        try {
            for (Command command : commands) {
                assertFalse(((Response) transport.request(command)).isException(), command.toString());
            }
        } finally {
            transport.stop();
        }
    }
}
