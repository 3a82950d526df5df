package godwit.moving;

import static godwit.moving.Client.expect;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import godwit.harness.Broker;
import godwit.harness.Config;
import godwit.harness.Product;
import jakarta.jms.Connection;
import jakarta.jms.Message;
import jakarta.jms.Session;
import jakarta.jms.XAConnection;
import java.nio.file.Path;
import java.util.List;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.ScheduledMessage;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.command.XATransactionId;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

/** The move from a real ActiveMQ, which runs in this JVM, and the way back. */
class MovingTest {
    private static final String ACTIVEMQ = "vm://localhost";

    @Test
    void godwitServesWhatActiveMqLeftAndActiveMqCanReturn(@TempDir Path data) throws Exception {
        assumeTrue(Product.UNDER_TEST == Product.GODWIT);
        Config config = new Config().attribute("brokerName", "localhost").attribute("dataDirectory", data.toString())
            .element("persistenceAdapter", "<kahaDB directory='" + data.resolve("kahadb") + "'/>");
        BrokerService activeMq = Sample.start(data.toFile(), List.of(), Sample.LOG_BYTES);
        try (Traffic traffic = new Traffic(ACTIVEMQ)) {
            traffic.begin();
            traffic.finish();
        }
        List<String> orders = browse(ACTIVEMQ, "orders");
        assertEquals(6, orders.size());
        assertRefused(() -> Broker.launch("moving", config), "ActiveMQ holds its lock");
        activeMq.stop();

        Broker godwit = Broker.launch("moving", config);
        assertEquals(orders, browse(godwit.url(), "orders"));
        commitWhatWasPrepared(godwit.url());
        consumeAll(godwit.url());
        godwit.stop();

        activeMq = Sample.start(data.toFile(), List.of(), Sample.LOG_BYTES);
        assertEquals(orders, browse(ACTIVEMQ, "orders"));
        activeMq.stop();
        assertRefused(godwit::start, "has changed since it was imported");
        godwit.discard();
    }

    private static void assertRefused(Executable start, String words) {
        String output = assertThrows(AssertionError.class, start).getMessage();
        assertTrue(output.contains(words), output);
    }

    private static List<String> browse(String url, String queue) throws Exception {
        try (Client client = new Client(url)) {
            return client.browse(queue);
        }
    }

    private static void commitWhatWasPrepared(String url) throws Exception {
        try (XAConnection connection = new ActiveMQXAConnectionFactory(url).createXAConnection()) {
            XAResource resource = connection.createXASession().getXAResource();
            Xid[] prepared = resource.recover(XAResource.TMSTARTRSCAN);
            assertArrayEquals(new XATransactionId[] {Traffic.branch()}, prepared);
            resource.commit(prepared[0], false);
        }
    }

    private static void consumeAll(String url) throws Exception {
        try (Connection connection = new ActiveMQConnectionFactory(url).createConnection()) {
            connection.setClientID(Traffic.CLIENT);
            connection.start();
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            expect(session.createConsumer(session.createQueue("orders")), "order 3", "order 4");
            expect(session.createConsumer(session.createQueue("xa.in")), "left");
            expect(session.createConsumer(session.createQueue("xa.out")), "prepared");
            expect(session.createDurableSubscriber(session.createTopic("prices.eu"), "large", "n > 2", false),
                "eu 3", "eu 4");
            assertTrue(expect(session.createConsumer(session.createQueue("retried")), "retried").getJMSRedelivered());

            Message request = session.createMessage();
            request.setStringProperty(ScheduledMessage.AMQ_SCHEDULER_ACTION,
                ScheduledMessage.AMQ_SCHEDULER_ACTION_BROWSE);
            request.setJMSReplyTo(session.createTemporaryQueue());
            session.createProducer(session.createTopic(ScheduledMessage.AMQ_SCHEDULER_MANAGEMENT_DESTINATION))
                .send(request);
            expect(session.createConsumer(request.getJMSReplyTo()), "delayed", "repeated");
        }
    }
}
