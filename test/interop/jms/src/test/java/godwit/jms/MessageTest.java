package godwit.jms;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;

import godwit.harness.Await;
import godwit.harness.Config;
import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Bodies, headers and properties arrive as they were sent. */
class MessageTest extends JmsFixture {
    private static final String UNICODE = "Grüße, 世界, 🐦 and \0 too";
    private static final int LARGE_BYTES = 20 << 20;

    private Message roundTrip(Message message, String... options) throws Exception {
        Session session = session(connect(options));
        send(session, queue, message, DeliveryMode.PERSISTENT, 0);
        try (MessageConsumer consumer = session.createConsumer(queue)) {
            return receive(consumer);
        }
    }

    private static String compression(boolean on) {
        return "jms.useCompression=" + on;
    }

    private static byte[] randomBytes(int length) {
        byte[] bytes = new byte[length];
        new Random(length).nextBytes(bytes);
        return bytes;
    }

    private static byte[] bytesOf(Message message) throws JMSException {
        BytesMessage source = (BytesMessage) message;
        byte[] bytes = new byte[(int) source.getBodyLength()];
        source.readBytes(bytes);
        return bytes;
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    @Tag("smoke")
    void textBody(boolean compressed) throws Exception {
        Message received = roundTrip(text(UNICODE.repeat(5000)), compression(compressed));
        assertEquals(compressed, ((ActiveMQMessage) received).isCompressed());
        assertEquals(UNICODE.repeat(5000), body(received));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    @Tag("smoke")
    void bytesBody(boolean compressed) throws Exception {
        BytesMessage message = session(connect(compression(compressed))).createBytesMessage();
        message.writeBytes(randomBytes(70_000));
        assertArrayEquals(randomBytes(70_000), bytesOf(roundTrip(message, compression(compressed))));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    @Tag("smoke")
    void mapBody(boolean compressed) throws Exception {
        MapMessage message = sender().createMapMessage();
        message.setString("größe", "世界");
        message.setChar("char", 'é');
        message.setBytes("bytes", randomBytes(9));
        MapMessage received = (MapMessage) roundTrip(message, compression(compressed));
        assertEquals("世界", received.getString("größe"));
        assertEquals('é', received.getChar("char"));
        assertArrayEquals(randomBytes(9), received.getBytes("bytes"));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    @Tag("smoke")
    void streamBody(boolean compressed) throws Exception {
        List<Object> values = List.of(true, 'c', 1L, 2.5, "text");
        StreamMessage message = session(connect(compression(compressed))).createStreamMessage();
        for (Object value : values) {
            message.writeObject(value);
        }
        StreamMessage received = (StreamMessage) roundTrip(message, compression(compressed));
        for (Object value : values) {
            assertEquals(value, received.readObject());
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    @Tag("smoke")
    void objectBody(boolean compressed) throws Exception {
        ArrayList<String> value = new ArrayList<>(List.of("a", UNICODE));
        Message message = session(connect(compression(compressed))).createObjectMessage(value);
        assertEquals(value, ((ObjectMessage) roundTrip(message, compression(compressed))).getObject());
    }

    @Test
    void emptyBodiesStayEmpty() throws Exception {
        assertEquals(ActiveMQMessage.class, roundTrip(sender().createMessage()).getClass());
        assertNull(body(roundTrip(text(null))));
        assertEquals("", body(roundTrip(text(""))));
        assertEquals(0, bytesOf(roundTrip(sender().createBytesMessage())).length);
        assertFalse(((MapMessage) roundTrip(sender().createMapMessage())).getMapNames().hasMoreElements());
        assertNull(((ObjectMessage) roundTrip(sender().createObjectMessage())).getObject());
    }

    @ParameterizedTest
    @CsvSource({"tcp, 2", "tcp, 1", "nio, 2"})
    void largeBody(String connector, int deliveryMode) throws Exception {
        Session session = session(connectTo(broker().url(connector)));
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(randomBytes(LARGE_BYTES));
        send(session, queue, message, deliveryMode, 0);
        assertArrayEquals(randomBytes(LARGE_BYTES), bytesOf(receive(session.createConsumer(queue))));
    }

    @Test
    void largeBodySurvivesACrash() throws Exception {
        useBroker(new Config());
        BytesMessage message = sender().createBytesMessage();
        message.writeBytes(randomBytes(LARGE_BYTES));
        send(queue, message);
        crash();
        assertArrayEquals(randomBytes(LARGE_BYTES), bytesOf(receive(consumer(queue))));
    }

    @Test
    @Tag("smoke")
    void propertiesKeepTheirTypes() throws Exception {
        Object[] properties = {"boolean", true, "byte", (byte) -1, "short", Short.MIN_VALUE, "int", Integer.MAX_VALUE,
            "long", Long.MIN_VALUE, "float", 1.5f, "double", Math.PI, "string", "Grüße, 世界", "größe", "",
            "longString", "x".repeat(70_000), "nothing", null};
        Message received = roundTrip(text("body", properties));
        for (int i = 0; i < properties.length; i += 2) {
            assertEquals(properties[i + 1], received.getObjectProperty((String) properties[i]));
        }
    }

    @Test
    void propertiesMayNest() throws Exception {
        Message received = roundTrip(text("body", "list", List.of(1, 2L), "map", Map.of("inner", List.of(true))));
        assertEquals(List.of(1, 2L), received.getObjectProperty("list"));
        assertEquals(Map.of("inner", List.of(true)), received.getObjectProperty("map"));
    }

    /** The client garbles emoji when it reads a property, so this compares what travels. */
    @Test
    void propertyBytesPassUnchanged() throws Exception {
        ActiveMQMessage sent = (ActiveMQMessage) text("body", "bird", UNICODE);
        ActiveMQMessage received = (ActiveMQMessage) roundTrip(sent, "jms.copyMessageOnSend=false");
        assertArrayEquals(propertyBytes(sent), propertyBytes(received));
    }

    private static byte[] propertyBytes(ActiveMQMessage message) {
        var bytes = message.getMarshalledProperties();
        return Arrays.copyOfRange(bytes.getData(), bytes.getOffset(), bytes.getOffset() + bytes.getLength());
    }

    @Test
    @Tag("smoke")
    void headersPassUnchanged() throws Exception {
        Message sent = text("body", "JMSXGroupID", UNICODE, "JMSXGroupSeq", 3);
        sent.setJMSCorrelationID(UNICODE);
        sent.setJMSType(UNICODE);
        sent.setJMSReplyTo(topic);
        sender().createProducer(queue).send(sent, DeliveryMode.NON_PERSISTENT, 7, 600_000);
        Message received = receive(consumer(queue));
        assertEquals(sent.getJMSMessageID(), received.getJMSMessageID());
        assertEquals(sent.getJMSTimestamp(), received.getJMSTimestamp());
        assertEquals(sent.getJMSExpiration(), received.getJMSExpiration());
        assertEquals(DeliveryMode.NON_PERSISTENT, received.getJMSDeliveryMode());
        assertEquals(7, received.getJMSPriority());
        assertEquals(queue, received.getJMSDestination());
        assertEquals(topic, received.getJMSReplyTo());
        assertEquals(UNICODE, received.getJMSCorrelationID());
        assertEquals(UNICODE, received.getJMSType());
        assertEquals(UNICODE, received.getStringProperty("JMSXGroupID"));
        assertEquals(3, received.getIntProperty("JMSXGroupSeq"));
        assertFalse(received.getJMSRedelivered());
    }

    @Test
    void disabledTimestampStaysZero() throws Exception {
        assertEquals(0, roundTrip(text("body"), "jms.disableTimeStampsByDefault=true").getJMSTimestamp());
    }

    @Test
    void brokerStampsItsTimes() throws Exception {
        Message received = roundTrip(text("body"));
        long in = received.getLongProperty("JMSActiveMQBrokerInTime");
        long out = received.getLongProperty("JMSActiveMQBrokerOutTime");
        // A broker may read a coarse clock.
        assertEquals(received.getJMSTimestamp(), in, Await.PATIENCE.toMillis());
        assertEquals(in, out, Await.PATIENCE.toMillis());
        assertEquals(Map.of(), ((ActiveMQMessage) received).getProperties());
    }

    @ParameterizedTest
    @ValueSource(strings = {" with spaces", "/a/b:c", ".Grüße.世界", "🐦"})
    void destinationNamesMayHoldAnyText(String suffix) throws Exception {
        Queue named = new ActiveMQQueue(name + suffix);
        send(named, "body");
        assertEquals(named, expect(consumer(named), "body").getJMSDestination());
    }
}
