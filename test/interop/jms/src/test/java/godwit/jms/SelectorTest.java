package godwit.jms;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Product;
import jakarta.jms.DeliveryMode;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ConsumerId;
import org.apache.activemq.command.ConsumerInfo;
import org.apache.activemq.command.SessionId;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Message selectors. */
class SelectorTest extends JmsFixture {
    private Message sample() throws JMSException {
        Message message = text("sample", "b", (byte) 8, "sh", (short) 8, "i", 7, "l", 9_007_199_254_740_993L,
            "f", 0.5f, "d", 3.5, "yes", true, "s", "bird", "five", "5", "lines", "a\nb", "percent", "50%",
            "quote", "it's", "world", "世界", "JMSXGroupID", "group", "JMSXGroupSeq", 2);
        message.setJMSType("type");
        return message;
    }

    /** Tries the selector on a topic and on a queue, as a broker may evaluate it differently for each. */
    private void assertSelects(boolean expected, String selector) throws Exception {
        MessageConsumer subscriber = sender().createConsumer(topic, selector);
        MessageConsumer witness = sender().createConsumer(topic);
        send(topic, sample());
        send(queue, sample());
        expectOnly(witness, topic, "sample");
        assertEquals(expected ? List.of("sample") : List.of(), browse(sender(), queue, selector));
        if (expected) {
            expect(subscriber, "sample");
        } else {
            Message next = subscriber.receiveNoWait();
            assertTrue(next == null || body(next).equals(MARKER), "the topic subscriber got the sample");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {
        "missing IS NULL", "s IS NOT NULL", "missing = 1 OR i = 7", "NOT (missing = 1 AND i = 0)",
        "NOT (s > 5)", "s <> 5", "convert_string_expressions:five = 5 AND i = 7",
        "b = sh", "i = 7.0", "l = 9007199254740993", "f = .5", "i / 2 = d", "i % 4 = 3", "-i + 2 * b = 9",
        "b = 010", "b = 8L", "i < 0xFF", "d = 35e-1", "i BETWEEN 7 AND 8", "i NOT BETWEEN 8 AND 9", "7 = i",
        "yes", "yes = TRUE", "i = 0 AND i = 1 OR yes", "s = 'bird' and not (i = 0)",
        "s = 'bird'", "s IN ('fish', 'bird')", "s NOT IN ('fish')", "quote = 'it''s'", "world = '世界'",
        "s LIKE 'b_r%'", "lines LIKE 'a_b'", "lines LIKE 'a%'", "percent LIKE '50!%' ESCAPE '!'",
        "s + 's' = 'birds'", "REGEX('b.*', s)",
        "JMSType = 'type'", "JMSPriority = 4", "JMSDeliveryMode = 'PERSISTENT'", "JMSExpiration = 0",
        "JMSTimestamp > 0", "JMSMessageID LIKE 'ID:%'", "JMSCorrelationID LIKE 't%'", "JMSRedelivered = FALSE",
        "JMSDestination LIKE '_____://t%'", "JMSXDeliveryCount = 1", "JMSXGroupID = 'group'", "JMSXGroupSeq = 2",
        "JMSXUserID IS NULL",
    })
    void matches(String selector) throws Exception {
        assertSelects(true, selector);
    }

    @ParameterizedTest
    @ValueSource(strings = {
        "missing = 1", "missing <> 1", "NOT (missing = 1)", "missing NOT LIKE 'a'", "missing NOT IN ('a')",
        "missing + 1 > 0", "s > 5", "five = 5", "i = '7'", "l = 9007199254740992", "i / 2 = 3", "NOT yes",
        "s = 'Bird'", "S = 'bird'", "s LIKE 'ir'", "s LIKE 'B%'", "s LIKE 'b.rd'", "percent LIKE '50\\%'",
        "s IN ('fish')", "s = 'bird' AND i = 0", "JMSDeliveryMode = 'NON_PERSISTENT'",
    })
    void doesNotMatch(String selector) throws Exception {
        assertSelects(false, selector);
    }

    @ParameterizedTest
    @ValueSource(strings = {"1 <> missing", "missing = absent"})
    void comparisonWithAMissingPropertyThatActiveMqGetsWrong(String selector) throws Exception {
        assertSelects(differs(false, true), selector);
    }

    /** The client parses a selector before sending it, so this sends the subscription command directly. */
    @ParameterizedTest
    @ValueSource(strings = {
        "v >", "v = 'open", "(v = 1", "v > 'a'", "v = NULL", "v IN (1, 2)", "1 + 2", "v LIKE 'a' ESCAPE '!!'",
    })
    @Tag("smoke")
    void brokerRefusesAnInvalidSelectorAndKeepsTheConnection(String selector) throws Exception {
        ActiveMQConnection connection = connect();
        SessionId session = new SessionId(connection.getConnectionInfo().getConnectionId(), -1);
        ConsumerInfo subscription = new ConsumerInfo(new ConsumerId(session, 1000));
        subscription.setDestination(queue);
        subscription.setSelector(selector);
        assertRefused(InvalidSelectorException.class, () -> connection.syncSendPacket(subscription));
        expectOnly(session(connection).createConsumer(queue), queue);
    }

    @Test
    @Tag("smoke")
    void unselectedMessagesStayQueuedInOrder() throws Exception {
        for (int i = 0; i < 6; i++) {
            send(queue, text(Integer.toString(i), "number", i));
        }
        expect(session(connect()).createConsumer(queue, "number BETWEEN 2 AND 4"), "2", "3", "4");
        expectQueue(queue, "0", "1", "5");
    }

    @Test
    void matchBehindALargeBacklog() throws Exception {
        fill(queue, numbers(0, 5000));
        send(queue, text("needle", "wanted", true));
        MessageConsumer selective = session(connect()).createConsumer(queue, "wanted = TRUE");
        if (Product.UNDER_TEST == Product.GODWIT) {
            expect(selective, "needle");
            expectQueue(queue, numbers(0, 5000));
        } else {
            assertNull(selective.receive(500), "ActiveMQ looks at one page of the backlog");
        }
    }

    @Test
    void hundredsOfEqualitySelectorsEachGetTheirOwn() throws Exception {
        Session session = session(connect());
        List<MessageConsumer> subscribers = new ArrayList<>();
        for (String key : numbers(0, 300)) {
            subscribers.add(session.createConsumer(topic, "key = '" + key + "'"));
        }
        MessageProducer producer = sender().createProducer(topic);
        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        for (String round : List.of("first ", "second ")) {
            for (String key : numbers(0, 300)) {
                producer.send(text(round + key, "key", key));
            }
        }
        for (int key = 0; key < 300; key++) {
            expect(subscribers.get(key), "first " + key, "second " + key);
        }
    }
}
