package godwit.jms;

import static godwit.harness.Product.differs;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_CRON;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_DELAY;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_ID;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_PERIOD;
import static org.apache.activemq.ScheduledMessage.AMQ_SCHEDULED_REPEAT;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Await;
import godwit.harness.Config;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.time.ZonedDateTime;
import java.time.temporal.ChronoUnit;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.Test;

/** Messages that are delivered later, or again and again. */
class SchedulerTest extends FeatureFixture {
    private static final long HOUR = 3_600_000;
    private static final ActiveMQTopic MANAGEMENT = new ActiveMQTopic("ActiveMQ.Scheduler.Management");
    private static final String ACTION = "AMQ_SCHEDULER_ACTION";

    @Override
    Config config() {
        return new Config().attribute("schedulerSupport", "true");
    }

    /** Sets a property that the client's own checks would refuse. */
    private static Message unchecked(Message message, String property, Object value) throws Exception {
        ((ActiveMQMessage) message).setProperty(property, value);
        return message;
    }

    /** The jobs of this test by their bodies. A job that is due after all others marks the end of the list. */
    private Map<String, Message> jobs() throws Exception {
        send(otherQueue, text(MARKER, AMQ_SCHEDULED_DELAY, 24 * 400 * HOUR));
        MessageConsumer answers = ask(MANAGEMENT, text("", ACTION, "BROWSE"));
        Map<String, Message> jobs = new HashMap<>();
        for (Message job = receive(answers); !body(job).equals(MARKER); job = receive(answers)) {
            if (name.equals(job.getJMSCorrelationID())) {
                jobs.put(body(job), job);
            }
        }
        return jobs;
    }

    @Test
    void delayedMessagesComeInOrderOfTimeAndNeverEarly() throws Exception {
        MessageConsumer consumer = consumer(queue);
        Message sent = text("late", AMQ_SCHEDULED_DELAY, "1000", "colour", "red");
        send(queue, text("soon", AMQ_SCHEDULED_DELAY, 100));
        send(sender(), queue, sent, DeliveryMode.PERSISTENT, HOUR);
        Message late = expect(consumer, "soon", "late");
        assertTrue(System.currentTimeMillis() >= sent.getJMSTimestamp() + 1000);
        assertEquals(sent.getJMSMessageID(), late.getJMSMessageID());
        assertEquals("red", late.getStringProperty("colour"));
        assertFalse(late.propertyExists(AMQ_SCHEDULED_DELAY));
        assertEquals(differs(true, false), sent.getJMSMessageID().equals(late.getStringProperty(AMQ_SCHEDULED_ID)));
        assertTrue(late.getJMSExpiration() >= sent.getJMSExpiration() + 1000, "its life starts at delivery");
    }

    @Test
    void repeatsAreExtraDeliveriesWithIdsOfTheirOwn() throws Exception {
        MessageConsumer consumer = consumer(topic);
        send(topic, text("a", AMQ_SCHEDULED_DELAY, 50, AMQ_SCHEDULED_PERIOD, 100, AMQ_SCHEDULED_REPEAT, 2));
        Set<String> ids = new HashSet<>();
        for (int i = 0; i < 3; i++) {
            ids.add(expect(consumer, "a").getJMSMessageID());
        }
        assertEquals(3, ids.size());
        send(topic, text(MARKER, AMQ_SCHEDULED_DELAY, 300));
        expect(consumer, MARKER);
    }

    @Test
    void jobRepeatsForEverUntilItIsRemoved() throws Exception {
        MessageConsumer consumer = consumer(queue);
        send(queue, unchecked(text("a", AMQ_SCHEDULED_PERIOD, 50), AMQ_SCHEDULED_REPEAT, -1));
        String job = expect(consumer, "a", "a", "a").getStringProperty(AMQ_SCHEDULED_ID);
        Await.until("the job is gone", () -> {
            send(MANAGEMENT, text("", ACTION, "REMOVE", AMQ_SCHEDULED_ID, job));
            return jobs().isEmpty();
        });
    }

    @Test
    void rollbackCancelsTheJob() throws Exception {
        Session session = transacted(connect());
        send(session, queue, text("undone", AMQ_SCHEDULED_DELAY, 1), DeliveryMode.PERSISTENT, 0);
        session.rollback();
        send(session, queue, text("a", AMQ_SCHEDULED_DELAY, 100), DeliveryMode.PERSISTENT, 0);
        session.commit();
        expect(consumer(queue), "a");
    }

    @Test
    void jobsCanBeBrowsedAndRemoved() throws Exception {
        send(queue, text("a", AMQ_SCHEDULED_DELAY, HOUR));
        send(queue, text("b", AMQ_SCHEDULED_DELAY, 3 * HOUR));
        send(queue, text("c", AMQ_SCHEDULED_DELAY, 5 * HOUR));
        Map<String, Message> jobs = jobs();
        assertEquals(Set.of("a", "b", "c"), jobs.keySet());
        assertEquals(HOUR, jobs.get("a").getLongProperty(AMQ_SCHEDULED_DELAY));
        assertEquals(queue, origin(jobs.get("a")));
        send(MANAGEMENT, text("", ACTION, "REMOVE",
            AMQ_SCHEDULED_ID, jobs.get("a").getStringProperty(AMQ_SCHEDULED_ID)));
        assertEquals(Set.of("b", "c"), jobs().keySet());
        long now = System.currentTimeMillis();
        send(MANAGEMENT, text("", ACTION, "REMOVEALL",
            "ACTION_START_TIME", "" + (now + 2 * HOUR), "ACTION_END_TIME", "" + (now + 4 * HOUR)));
        assertEquals(Set.of("c"), jobs().keySet());
        send(MANAGEMENT, text("", ACTION, "REMOVEALL"));
        assertEquals(Set.of(), jobs().keySet());
    }

    /** Waiting for a tick could take a minute, so the job's time is found by the range that removes it. */
    @Test
    void cronJobIsDueAtItsNextTick() throws Exception {
        ZonedDateTime tick = ZonedDateTime.now().plusHours(5).truncatedTo(ChronoUnit.MINUTES);
        send(queue, text("a", AMQ_SCHEDULED_CRON, tick.getMinute() + " " + tick.getHour() + " * * *"));
        assertEquals(Set.of("a"), jobs().keySet());
        long due = tick.toInstant().toEpochMilli();
        send(MANAGEMENT, text("", ACTION, "REMOVEALL",
            "ACTION_START_TIME", "" + (due - 1000), "ACTION_END_TIME", "" + (due + 1000)));
        assertEquals(Set.of(), jobs().keySet());
    }

    @Test
    void badScheduleIsRefused() throws Exception {
        for (Message bad : List.of(unchecked(text("a"), AMQ_SCHEDULED_CRON, "soon"),
            text("a", AMQ_SCHEDULED_PERIOD, HOUR, AMQ_SCHEDULED_REPEAT, 1001))) {
            String refusal = assertThrows(JMSException.class, () -> send(queue, bad)).getMessage();
            assertTrue(refusal.toLowerCase().matches(".*(cron|repeat).*"), refusal);
        }
        expectQueue(queue);
    }

    @Test
    void repeatingForEverWithoutAPeriod() throws Exception {
        String refusal = "";
        try {
            send(queue, unchecked(text("a", AMQ_SCHEDULED_DELAY, HOUR), AMQ_SCHEDULED_REPEAT, -1));
        } catch (MessageFormatException refused) {
            refusal = refused.getMessage();
        }
        assertEquals(differs(true, false), refusal.contains(AMQ_SCHEDULED_PERIOD), refusal);
    }

    @Test
    void withoutTheSetting() throws Exception {
        useBroker(new Config());
        send(queue, text("a", AMQ_SCHEDULED_DELAY, HOUR));
        assertEquals(differs(List.of(), List.of("a")), drain(queue));
    }

    @Test
    void jobsSurviveACrashAndFireOnce() throws Exception {
        useBroker(config());
        send(queue, text("fired", AMQ_SCHEDULED_DELAY, 1));
        Await.until("the first job has fired", () -> jobs().isEmpty() && !browse(sender(), queue, null).isEmpty());
        send(queue, text("far", AMQ_SCHEDULED_DELAY, HOUR));
        send(queue, text("near", AMQ_SCHEDULED_DELAY, 1000));
        crash();
        expectQueue(queue, "fired", "near");
        Await.until("only the far job is left", () -> jobs().keySet().equals(Set.of("far")));
    }

    /**
     * Each comes once and none early. The suite shares its machine, so it does not judge how late they are.
     * ActiveMQ syncs its disk several times for each job, and gets fewer.
     */
    @Test
    void thousandsOfStaggeredJobsAllCome() throws Exception {
        int count = differs(20_000, 200);
        MessageConsumer consumer = consumer(queue);
        MessageProducer producer = session(connect("jms.useAsyncSend=true")).createProducer(queue);
        for (int i = 0; i < count; i++) {
            long delay = 1 + i * 7L % 1000;
            producer.send(text("" + i, AMQ_SCHEDULED_DELAY, delay, "due", System.currentTimeMillis() + delay));
        }
        Set<String> seen = new HashSet<>();
        while (seen.size() < count) {
            Message message = receive(consumer);
            assertTrue(((ActiveMQMessage) message).getBrokerOutTime() >= message.getLongProperty("due"), "early");
            assertTrue(seen.add(body(message)), "twice");
        }
        expectOnly(consumer, queue);
    }
}
