package godwit.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Await;
import godwit.harness.Config;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.net.URI;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.MessageId;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The plugins that report on messages or change them. */
class PluginTest extends FeatureFixture {
    private static final long HOUR = 3_600_000;

    /** ActiveMQ reads the statistics of subscriptions from JMX. */
    @Override
    Config config() {
        return new Config().attribute("useJmx", "true").element("plugins", STATISTICS
                + "<loggingBrokerPlugin logAll='true'/>"
                + "<timeStampingBrokerPlugin zeroExpirationOverride='3600000' ttlCeiling='7200000'/>")
            .element("systemUsage", """
                <systemUsage>
                  <memoryUsage><memoryUsage limit='100mb'/></memoryUsage>
                  <storeUsage><storeUsage limit='1gb'/></storeUsage>
                  <tempUsage><tempUsage limit='1gb'/></tempUsage>
                </systemUsage>""")
            .policies("<policyEntry queue='>' expireMessagesPeriod='100'/>");
    }

    private static void assertFigures(Map<String, Long> expected, MapMessage statistics) throws JMSException {
        for (var figure : expected.entrySet()) {
            assertEquals(figure.getValue(), statistics.getObject(figure.getKey()), figure.getKey());
        }
    }

    @Test
    void statisticsDescribeAQueue() throws Exception {
        Session session = transacted(connect(prefetch(0)));
        session.createProducer(queue);
        send(session, queue, numbers(0, 5));
        session.commit();
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, "0", "1");
        session.commit();
        expect(consumer, "2");
        MapMessage statistics = statistics(queue);
        assertFigures(Map.of("size", 3L, "enqueueCount", 5L, "dequeueCount", 2L, "dispatchCount", 3L,
            "inflightCount", 1L, "expiredCount", 0L, "consumerCount", 1L, "producerCount", 1L), statistics);
        assertEquals("queue://" + name, statistics.getString("destinationName"));
        assertEquals("interop", statistics.getString("brokerName"));
        assertEquals(name, statistics.getJMSCorrelationID());
        assertInstanceOf(Integer.class, statistics.getObject("memoryPercentUsage"));
        assertInstanceOf(Double.class, statistics.getObject("averageEnqueueTime"));
        assertEquals(100 << 20, statistics.getLong("memoryLimit"));
        assertTrue(statistics.getLong("averageMessageSize") > 0);
    }

    @Test
    void statisticsAnswerOnceForEachMatchOfTheRequestsKind() throws Exception {
        for (String path : List.of(name + ".a", name + ".b")) {
            send(new ActiveMQTopic(path), "a");
        }
        send(otherQueue, "a");
        MessageConsumer answers = ask(new ActiveMQTopic("ActiveMQ.Statistics.Destination." + name + ".*"),
            text("", "ActiveMQ.Statistics.Destination.List.End.With.Null", true));
        Set<String> names = new HashSet<>();
        for (int i = 0; i < 2; i++) {
            MapMessage answer = (MapMessage) receive(answers);
            assertEquals(1, answer.getLong("enqueueCount"));
            names.add(answer.getString("destinationName"));
        }
        assertEquals(Set.of("topic://" + name + ".a", "topic://" + name + ".b"), names);
        assertFalse(((MapMessage) receive(answers)).getMapNames().hasMoreElements());
    }

    @Test
    void statisticsDescribeTheBroker() throws Exception {
        send(queue, "a");
        MapMessage statistics = brokerStatistics();
        for (String figure : List.of("size", "enqueueCount", "storeUsage", "storeLimit", "tempLimit", "memoryLimit")) {
            assertTrue(statistics.getLong(figure) > 0, figure);
        }
        assertInstanceOf(Integer.class, statistics.getObject("storePercentUsage"));
        assertTrue(statistics.getString("dataDirectory").endsWith("data"));
        assertEquals(URI.create(url()).getPort(), URI.create(statistics.getString("openwire")).getPort());
    }

    @Test
    void statisticsDescribeSubscriptions() throws Exception {
        MessageConsumer consumer = session(connect(clientId(), prefetch(7))).createConsumer(queue, "size IS NULL");
        send(queue, "a", "b");
        awaitPrefetched(consumer, 2);
        MessageConsumer answers = ask(new ActiveMQQueue("ActiveMQ.Statistics.Subscription"), text(""));
        MapMessage answer;
        do {
            answer = (MapMessage) receive(answers);
        } while (!name.equals(answer.getString("destinationName")));
        assertEquals(name, answer.getString("clientId"));
        assertEquals("size IS NULL", answer.getString("selector"));
        assertEquals(7, answer.getInt("prefetchSize"));
        assertEquals(2, answer.getLong("dispatchedQueueSize"));
    }

    /** The same message sent again is what a failover client does when an answer was lost. */
    @Test
    void sizeIsZeroOnceAQueueWithResendsAndExpiriesIsDrained() throws Exception {
        ActiveMQConnection resender = connect();
        MessageProducer producer = session(resender).createProducer(queue);
        for (String body : numbers(0, 10)) {
            var message = (ActiveMQMessage) text(body);
            producer.send(message);
            message.setProducerId(message.getMessageId().getProducerId());
            resender.syncSendPacket(message);
            producer.send(text("expiring"), DeliveryMode.PERSISTENT, Message.DEFAULT_PRIORITY, 200);
        }
        Await.until("the sweep has been", () -> statistics(queue).getLong("expiredCount") == 10);
        assertEquals(List.of(numbers(0, 10)), browse(sender(), queue, null));
        assertEquals(10, statistics(queue).getLong("size"));
        expectQueue(queue, numbers(0, 10));
        Await.until("the size is 0", () -> statistics(queue).getLong("size") == 0);
        assertEquals(0, statistics(queue).getLong("inflightCount"));
    }

    @ParameterizedTest
    @CsvSource({"0, 1", "2, 2", "9, 2"})
    void timestampingCorrectsTheSendersClockAndBoundsTheLife(long hours, long granted) throws Exception {
        ActiveMQConnection connection = connect();
        var message = (ActiveMQMessage) text("a");
        session(connection).createProducer(null).send(otherQueue, message);
        long start = System.currentTimeMillis();
        message.setDestination(queue);
        message.setProducerId(message.getMessageId().getProducerId());
        message.setMessageId(new MessageId(message.getProducerId(), 2));
        message.setTimestamp(start - 24 * HOUR);
        message.setExpiration(hours == 0 ? 0 : message.getTimestamp() + hours * HOUR);
        connection.syncSendPacket(message);
        Message stamped = expect(consumer(queue), "a");
        assertTrue(stamped.getJMSTimestamp() >= start);
        assertEquals(granted * HOUR, stamped.getJMSExpiration() - stamped.getJMSTimestamp());
    }

    @Test
    void loggingRecordsWhatClientsDo() throws Exception {
        Message sent = text("a");
        send(session(connect(clientId() + "client")), queue, sent, DeliveryMode.PERSISTENT, 0);
        Await.until("the log names the client and its message",
            () -> broker().output().contains(name + "client") && broker().output().contains(sent.getJMSMessageID()));
    }

    @Test
    void persistenceCanBeForced() throws Exception {
        useBroker(new Config().element("plugins", "<forcePersistencyModeBrokerPlugin persistenceFlag='true'/>"));
        publish(queue, "a");
        crash();
        assertEquals(DeliveryMode.PERSISTENT, expect(consumer(queue), "a").getJMSDeliveryMode());
    }

    @Test
    void anotherPathSeparatorCountsAsADot() throws Exception {
        useBroker(new Config().element("plugins", "<destinationPathSeparatorPlugin/>"));
        MessageConsumer wild = consumer(new ActiveMQTopic(name + "/*/b"));
        send(new ActiveMQTopic(name + "/a/b"), "a");
        expect(wild, "a");
        send(new ActiveMQQueue(name + "/other"), "b");
        expectQueue(otherQueue, "b");
    }
}
