package godwit.amqp;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** Messages between AMQP and OpenWire. */
class TransformerTest extends QpidFixture {
    private static final Map<String, Object> VALUES = Map.of(
        "yes", true, "tiny", (byte) -1, "small", (short) 2, "whole", 3, "large", 4L, "rough", 5f, "fine", 6d,
        "words", "gr\u00fc\u00df \u20ac");

    @Test
    void everyTypeOfMessageReachesOpenWire() throws Exception {
        crossOver(qpid("jms", "").createSession(), openWire().createSession(false, Session.AUTO_ACKNOWLEDGE));
    }

    @Test
    void everyTypeOfMessageReachesAmqp() throws Exception {
        crossOver(openWire().createSession(false, Session.AUTO_ACKNOWLEDGE), session);
    }

    private void crossOver(Session from, Session to) throws JMSException {
        MessageProducer producer = from.createProducer(from.createQueue(name));
        MessageConsumer consumer = to.createConsumer(to.createQueue(name));
        TextMessage text = from.createTextMessage("\ud83d\udc26");
        MapMessage map = from.createMapMessage();
        for (Map.Entry<String, Object> value : VALUES.entrySet()) {
            text.setObjectProperty(value.getKey(), value.getValue());
            map.setObject(value.getKey(), value.getValue());
        }
        text.setJMSType("type");
        text.setJMSCorrelationID("correlation");
        text.setJMSReplyTo(from.createTopic("replies"));
        text.setStringProperty("JMSXGroupID", "group");
        producer.send(text, DeliveryMode.PERSISTENT, 7, 600_000);
        Message got = expect(consumer, "\ud83d\udc26");
        for (Map.Entry<String, Object> value : VALUES.entrySet()) {
            assertEquals(value.getValue(), got.getObjectProperty(value.getKey()));
        }
        assertEquals(headersOf(text), headersOf(got));

        producer.send(map);
        assertEquals(VALUES, receive(consumer).getBody(Map.class));
        BytesMessage bytes = from.createBytesMessage();
        bytes.writeBytes(new byte[] {0, -1});
        producer.send(bytes);
        assertArrayEquals(new byte[] {0, -1}, receive(consumer).getBody(byte[].class));
        StreamMessage stream = from.createStreamMessage();
        stream.writeLong(8);
        producer.send(stream);
        Message list = receive(consumer);
        // ActiveMQ does not tell Qpid JMS the type of a message, so a list becomes an object there.
        if (differs(false, to == session)) {
            assertEquals(List.of(8L), list.getBody(List.class));
        } else {
            assertEquals(8, assertInstanceOf(StreamMessage.class, list).readLong());
        }
        producer.send(from.createObjectMessage("object"));
        assertEquals("object", assertInstanceOf(ObjectMessage.class, receive(consumer)).getObject());
    }

    private static Map<String, Object> headersOf(Message m) throws JMSException {
        return Map.of("id", m.getJMSMessageID(), "type", m.getJMSType(), "correlation", m.getJMSCorrelationID(),
            "to", ((Queue) m.getJMSDestination()).getQueueName(), "reply", ((Topic) m.getJMSReplyTo()).getTopicName(),
            "priority", m.getJMSPriority(), "mode", m.getJMSDeliveryMode(), "expiration", m.getJMSExpiration(),
            "time", m.getJMSTimestamp(), "group", m.getStringProperty("JMSXGroupID"));
    }

    @Test
    void anOpenWireServiceAnswersAnAmqpRequest() throws Exception {
        Session asking = qpid("jms", "").createSession();
        TemporaryQueue replies = asking.createTemporaryQueue();
        Message request = asking.createTextMessage("question");
        request.setJMSReplyTo(replies);
        asking.createProducer(queue).send(request);

        Session service = openWire().createSession(false, Session.AUTO_ACKNOWLEDGE);
        Message got = expect(service.createConsumer(service.createQueue(name)), "question");
        Message reply = service.createTextMessage("answer");
        reply.setJMSCorrelationID(got.getJMSMessageID());
        service.createProducer(got.getJMSReplyTo()).send(reply);
        assertEquals(request.getJMSMessageID(), expect(asking.createConsumer(replies), "answer").getJMSCorrelationID());
    }

    @Test
    void theTransformerDecidesWhatOpenWireSees() throws Exception {
        Session other = openWire().createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageConsumer converted = other.createConsumer(other.createTopic(name));
        MessageConsumer untouched = session.createConsumer(topic);
        for (String connector : new String[] {"native", "raw"}) {
            Session from = qpid(connector, "").createSession();
            Message message = from.createTextMessage(connector);
            message.setIntProperty("n", 1);
            from.createProducer(topic).send(message);
            Message got = receive(converted);
            assertTrue(new String(got.getBody(byte[].class), StandardCharsets.ISO_8859_1).endsWith(connector));
            assertEquals(connector.equals("native"), got.propertyExists("n"));
            assertEquals(1, expect(untouched, connector).getIntProperty("n"));
        }
        send(session, topic, "by default");
        assertEquals(differs(true, false), receive(converted) instanceof TextMessage);
    }
}
