package godwit.jms;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Await;
import godwit.harness.Config;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.io.IOException;
import java.net.Socket;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.openwire.OpenWireFormat;
import org.apache.activemq.transport.tcp.TcpTransport;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Negotiation, wire versions, keep-alives and frame limits. */
class WireTest extends JmsFixture {
    private static final int[] VERSIONS = {1, 5, 7, 9, 10, 11, 12};
    private static final String SMALL_FRAMES = "wireFormat.maxFrameSize=65536";

    private void offerEveryEncoding() throws Exception {
        String both = "wireFormat.tightEncodingEnabled=true&wireFormat.cacheEnabled=true";
        useBroker(new Config().connector("tcp", "tcp", both).connector("nio", "nio", both));
    }

    private static String version(int version) {
        return "wireFormat.version=" + version;
    }

    private static int negotiatedVersion(ActiveMQConnection connection) {
        return connection.getProtocolVersion();
    }

    @Test
    @Tag("smoke")
    void clientGetsItsNewestVersion() throws Exception {
        assertEquals(NEWEST_WIRE_VERSION, negotiatedVersion(connect()));
    }

    @Test
    @Tag("smoke")
    void brokerAnnouncesItsName() throws Exception {
        ActiveMQConnection connection = connect();
        Await.until("the broker has introduced itself", () -> connection.getBrokerName() != null);
        assertEquals("interop", connection.getBrokerName());
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12})
    void everyVersionReadsWhatThisVersionSends(int version) throws Exception {
        offerEveryEncoding();
        List<MessageConsumer> subscribers = new ArrayList<>();
        for (int other : VERSIONS) {
            subscribers.add(consumer(topic, version(other)));
        }
        ActiveMQConnection connection = connect(version(version));
        assertEquals(version, negotiatedVersion(connection));
        Message sent = sendDetailed(session(connection), topic);
        for (MessageConsumer subscriber : subscribers) {
            expectDetailed(sent, subscriber);
        }
    }

    @Test
    void versionsInteroperateThroughARestart() throws Exception {
        useBroker(new Config());
        Map<Integer, List<Message>> sent = new HashMap<>();
        for (int writer : VERSIONS) {
            Session session = session(connect(version(writer)));
            for (int reader : VERSIONS) {
                Message message = sendDetailed(session, new ActiveMQQueue("v" + reader));
                sent.computeIfAbsent(reader, key -> new ArrayList<>()).add(message);
            }
        }
        crash();
        for (int reader : VERSIONS) {
            MessageConsumer consumer = consumer(new ActiveMQQueue("v" + reader), version(reader));
            for (Message message : sent.get(reader)) {
                expectDetailed(message, consumer);
            }
        }
    }

    private Message sendDetailed(Session session, Destination destination) throws JMSException {
        Message message = text("body", "count", 7, "JMSXGroupID", "group");
        message.setJMSReplyTo(otherQueue);
        message.setJMSType("type");
        send(session, destination, message, DeliveryMode.PERSISTENT, 0);
        return message;
    }

    private void expectDetailed(Message sent, MessageConsumer consumer) throws JMSException {
        Message received = expect(consumer, "body");
        assertEquals(sent.getJMSMessageID(), received.getJMSMessageID());
        assertEquals(sent.getJMSTimestamp(), received.getJMSTimestamp());
        assertEquals(otherQueue, received.getJMSReplyTo());
        assertEquals("type", received.getJMSType());
        assertEquals("group", received.getStringProperty("JMSXGroupID"));
        assertEquals(7, received.getObjectProperty("count"));
    }

    @ParameterizedTest
    @CsvSource({
        "tcp, wireFormat.tightEncodingEnabled=true&wireFormat.cacheEnabled=true",
        "tcp, wireFormat.tightEncodingEnabled=true&wireFormat.cacheEnabled=false",
        "tcp, wireFormat.tightEncodingEnabled=false&wireFormat.cacheEnabled=true",
        "tcp, wireFormat.tightEncodingEnabled=false&wireFormat.cacheEnabled=false",
        "tcp, wireFormat.cacheSize=0",
        "tcp, wireFormat.sizePrefixDisabled=true",
        "tcp, wireFormat.stackTraceEnabled=false&wireFormat.tcpNoDelayEnabled=false",
        "tcp, wireFormat.maxInactivityDuration=0",
        "nio, wireFormat.version=12",
        "nio, wireFormat.version=9&wireFormat.tightEncodingEnabled=false",
    })
    void messagesFlowWhateverTheClientAsksFor(String connector, String options) throws Exception {
        offerEveryEncoding();
        exchangeWithManyProducers(connectTo(broker().url(connector) + "?" + options));
    }

    /** With fewer slots the client hangs for good, on ActiveMQ too. */
    @Test
    void smallestMarshallingCacheWorks() throws Exception {
        offerEveryEncoding();
        exchangeWithManyProducers(connect("wireFormat.cacheSize=100"));
    }

    @Test
    void connectorChoosesTheEncoding() throws Exception {
        useBroker(new Config()
            .connector("tcp", "tcp", "wireFormat.tightEncodingEnabled=true&wireFormat.cacheEnabled=false")
            .connector("nio", "nio", "wireFormat.tightEncodingEnabled=false&wireFormat.cacheEnabled=true"));
        for (String connector : List.of("tcp", "nio")) {
            ActiveMQConnection connection = connectTo(broker().url(connector));
            exchangeWithManyProducers(connection);
            OpenWireFormat format =
                (OpenWireFormat) connection.getTransport().narrow(TcpTransport.class).getWireFormat();
            assertEquals(connector.equals("tcp"), format.isTightEncodingEnabled());
            assertEquals(connector.equals("nio"), format.isCacheEnabled());
            connection.close();
        }
    }

    /** Godwit changes the encoding while the client is sending and receiving. */
    @ParameterizedTest
    @CsvSource({"tcp, tcp:", "nio, nio:"})
    void largeMessagesEndUpInTheTightEncoding(String connector, String scheme) throws Exception {
        useBroker(new Config().connector("tcp", "tcp", "").connector("nio", "nio", ""));
        ActiveMQConnection connection = connectTo(broker().url(connector).replaceFirst("^[a-z]+:", scheme));
        MessageConsumer consumer = session(connection).createConsumer(queue);
        Session session = session(connection);
        String padding = "x".repeat(100_000);
        for (int i = 0; i < 100; i++) {
            send(session, queue, text(i + padding), DeliveryMode.NON_PERSISTENT, 0);
        }
        for (int i = 0; i < 100; i++) {
            expect(consumer, i + padding);
        }
        OpenWireFormat format = (OpenWireFormat) connection.getTransport().narrow(TcpTransport.class).getWireFormat();
        assertTrue(format.isTightEncodingEnabled());
        consumer.close();
        exchangeWithManyProducers(connection);
    }

    @Test
    void emptyHeadersStayEmpty() throws Exception {
        Message message = text("body");
        message.setJMSCorrelationID("");
        message.setJMSType("");
        send(session(connect()), queue, message, DeliveryMode.PERSISTENT, 0);
        Message received = expect(consumer(queue), "body");
        assertEquals("", received.getJMSCorrelationID());
        assertEquals("", received.getJMSType());
    }

    /** Each producer has a new ID, so there are more IDs than a small cache has slots. */
    private void exchangeWithManyProducers(Connection connection) throws JMSException {
        Session session = session(connection);
        MessageConsumer consumer = session.createConsumer(queue);
        for (String body : numbers(0, 150)) {
            send(session, queue, text(body), DeliveryMode.NON_PERSISTENT, 0);
        }
        expect(consumer, numbers(0, 150));
    }

    @Test
    void keepAlivesHoldAnIdleConnectionOpen() throws Exception {
        ActiveMQConnection connection =
            connect("wireFormat.maxInactivityDuration=3000", "wireFormat.maxInactivityDurationInitalDelay=100");
        Future<JMSException> failure = failureOf(connection);
        MessageConsumer consumer = session(connection).createConsumer(queue);
        // The idle time is the input: either side drops a silent peer within two periods.
        assertNull(consumer.receive(6500));
        assertFalse(failure.isDone());
        expectOnly(consumer, queue);
    }

    @Test
    void silentClientIsDropped() throws Exception {
        Connection connection = connect("useInactivityMonitor=false", "wireFormat.maxInactivityDuration=1500",
            "wireFormat.maxInactivityDurationInitalDelay=100");
        assertInstanceOf(IOException.class, resultOf(failureOf(connection)).getCause());
    }

    @Test
    void sendOverTheAdvertisedLimitFailsAndTheClientStaysConnected() throws Exception {
        useBroker(new Config().connector("tcp", "tcp", SMALL_FRAMES));
        Session session = session(connect());
        assertThrows(JMSException.class, () -> send(session, queue, "x".repeat(100_000)));
        send(session, queue, "x".repeat(50_000));
        expectQueue(queue, "x".repeat(50_000));
    }

    @Test
    void brokerRefusesAnOversizedMessageThatTheClientDidNotCheck() throws Exception {
        useBroker(new Config().connector("tcp", "tcp", SMALL_FRAMES).connector("nio", "nio", SMALL_FRAMES));
        MessageConsumer bystander = consumer(queue);
        for (String connector : List.of("tcp", "nio")) {
            ActiveMQConnection connection =
                connectTo(broker().url(connector) + "?wireFormat.maxFrameSizeEnabled=false");
            Session session = session(connection);
            assertThrows(JMSException.class, () -> send(session, queue, "x".repeat(100_000)));
            if (differs(true, false)) {
                send(session, otherQueue, "the connection is still usable");
            } else {
                Await.until("the connection is closed", connection::isTransportFailed);
            }
        }
        expectOnly(bystander, queue);
    }

    @Test
    void brokerEndsOnlyTheConnectionThatSendsAnUnknownCommand() throws Exception {
        MessageConsumer bystander = consumer(queue);
        ActiveMQConnection connection = connect();
        connection.getTransport().narrow(Socket.class).getOutputStream().write(new byte[] {0, 0, 0, 1, (byte) 200});
        Await.until("the connection is closed", connection::isTransportFailed);
        expectOnly(bystander, queue);
    }
}
