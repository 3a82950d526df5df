package godwit.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Config;
import jakarta.jms.Destination;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Wildcards, composite destinations and the virtual topics that need no configuration. */
class RoutingTest extends FeatureFixture {
    @Override
    Config config() {
        return new Config();
    }

    private ActiveMQDestination under(String kind, String path) {
        return ActiveMQDestination.createDestination(kind + "://" + name + path, ActiveMQDestination.QUEUE_TYPE);
    }

    @ParameterizedTest
    @CsvSource({"queue, .*, .a .b .a*", "queue, .>, . .a .b .a* .a.b .b.b", "queue, .*.b, .a.b .b.b", "queue, .a*, .a*",
        "topic, .*, .a .b .a*", "topic, .>, . .a .b .a* .a.b .b.b", "topic, .*.b, .a.b .b.b", "topic, .a.>, .a .a.b"})
    void wildcardCoversDestinationsThatComeLater(String kind, String pattern, String matches) throws Exception {
        MessageConsumer consumer = consumer(under(kind, pattern));
        for (String path : List.of(".", ".a", ".b", ".a*", ".a.b", ".b.b")) {
            send(under(kind, path.equals(".") ? "" : path), path);
        }
        Set<String> missing = new HashSet<>(List.of(matches.split(" ")));
        while (!missing.isEmpty()) {
            String path = body(receive(consumer));
            assertTrue(missing.remove(path), path);
        }
        expectOnly(consumer, under(kind, matches.substring(matches.lastIndexOf(' ') + 1)));
    }

    @Test
    void wildcardConsumerAcknowledgesAcrossExistingQueues() throws Exception {
        ActiveMQQueue third = new ActiveMQQueue(name + ".third");
        send(otherQueue, "a");
        send(third, "b");
        Session session = session(connect(), Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(under("queue", ".*"));
        Message first = receive(consumer);
        assertEquals(Set.of(otherQueue, third),
            Set.of(first.getJMSDestination(), receive(consumer).getJMSDestination()));
        first.acknowledge();
        session.close();
        session(connect()).close();
        expectQueue(otherQueue);
        expectQueue(third);
    }

    @Test
    void wildcardConsumerTakesTurnsWithAnExactOne() throws Exception {
        MessageConsumer exact = consumer(otherQueue);
        MessageConsumer wild = consumer(under("queue", ".*"));
        send(otherQueue, numbers(0, 6));
        awaitPrefetched(exact, 3);
        awaitPrefetched(wild, 3);
    }

    @Test
    void compositeSendReachesQueuesAndTopics() throws Exception {
        MessageConsumer subscriber = consumer(topic);
        ActiveMQQueue all = new ActiveMQQueue(name + ", " + name + ".other,topic://" + name);
        Message sent = text("a");
        send(all, sent);
        Map<Destination, MessageConsumer> members =
            Map.of(queue, consumer(queue), otherQueue, consumer(otherQueue), topic, subscriber);
        for (var member : members.entrySet()) {
            Message copy = expect(member.getValue(), "a");
            assertEquals(sent.getJMSMessageID(), copy.getJMSMessageID());
            assertEquals(member.getKey(), copy.getJMSDestination());
            assertEquals(all, origin(copy));
        }
    }

    @Test
    void compositeConsumerReadsEachMember() throws Exception {
        MessageConsumer queues = consumer(new ActiveMQQueue(name + "," + name + ".other"));
        MessageConsumer topics = consumer(new ActiveMQTopic(name + "," + name + ".other"));
        for (String path : List.of("", ".other")) {
            expectOnly(queues, under("queue", path));
            expectOnly(topics, under("topic", path));
        }
    }

    @Test
    void virtualTopicFeedsItsSubscribersAndExistingQueues() throws Exception {
        ActiveMQTopic virtual = topic("VirtualTopic");
        ActiveMQQueue away = queue("Consumer.away.VirtualTopic");
        consumer(away).close();
        MessageConsumer subscriber = consumer(virtual);
        MessageConsumer present = consumer(queue("Consumer.present.VirtualTopic"));
        Message sent = text("a");
        send(virtual, sent);
        expect(subscriber, "a");
        Message copy = expect(present, "a");
        assertEquals(sent.getJMSMessageID(), copy.getJMSMessageID());
        assertEquals(queue("Consumer.present.VirtualTopic"), copy.getJMSDestination());
        assertEquals(virtual, origin(copy));
        expectQueue(away, "a");
        expectQueue(queue("Consumer.late.VirtualTopic"));
    }

    @Test
    void fanOutIsWholeOrAbsentAfterACrash() throws Exception {
        useBroker(config());
        List<ActiveMQQueue> queues = List.of(queue("Consumer.a.VirtualTopic"), queue("Consumer.b.VirtualTopic"));
        for (ActiveMQQueue fed : queues) {
            consumer(fed).close();
        }
        fill(topic("VirtualTopic"), "committed");
        send(transacted(connect(SYNCHRONOUS)), topic("VirtualTopic"), "open");
        crash();
        send(topic("VirtualTopic"), "later");
        for (ActiveMQQueue fed : queues) {
            expectQueue(fed, "committed", "later");
        }
    }
}
