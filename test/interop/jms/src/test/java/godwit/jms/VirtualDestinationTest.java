package godwit.jms;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Config;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.Test;

/** Composite destinations, virtual topics and mirrors that the configuration declares. */
class VirtualDestinationTest extends FeatureFixture {
    private static Config routes(String virtualDestinations, String others) {
        return new Config().element("destinationInterceptors", "<virtualDestinationInterceptor><virtualDestinations>"
            + virtualDestinations + "</virtualDestinations></virtualDestinationInterceptor>" + others);
    }

    @Override
    Config config() {
        return routes("""
            <compositeQueue name='fan'>
              <forwardTo><queue physicalName='fan.queue'/><topic physicalName='fan.topic'/></forwardTo>
            </compositeQueue>
            <compositeQueue name='sort'><forwardTo>
              <filteredDestination selector='size &lt; 10' queue='sort.small'/>
              <filteredDestination selector='size &gt; 5' topic='sort.large'/>
            </forwardTo></compositeQueue>
            <compositeQueue name='tap.>' forwardOnly='false'>
              <forwardTo><queue physicalName='tapped'/></forwardTo>
            </compositeQueue>
            <compositeQueue name='rest' sendWhenNotMatched='true'>
              <forwardTo><filteredDestination selector='size = 1' queue='rest.one'/></forwardTo>
            </compositeQueue>
            <compositeTopic name='news' forwardOnly='false'>
              <forwardTo><queue physicalName='news.archive'/></forwardTo>
            </compositeTopic>
            <virtualTopic name='custom.>' prefix='Reader.*.'/>
            <virtualTopic name='aware.>' prefix='Reader.*.' selectorAware='true'/>
            """, "<mirroredQueue prefix='copy.' postfix='.mirror'/>")
            .element("destinations", "<queue physicalName='Reader.first.custom.start'/>");
    }

    @Test
    void compositeQueueForwardsWithinTheSendersTransaction() throws Exception {
        ActiveMQQueue fan = new ActiveMQQueue("fan");
        MessageConsumer subscriber = consumer(new ActiveMQTopic("fan.topic"));
        Session session = transacted(connect());
        send(session, fan, "undone");
        session.rollback();
        Message sent = text("a");
        send(session, fan, sent, DeliveryMode.PERSISTENT, 0);
        session.commit();
        assertEquals(sent.getJMSMessageID(), expect(subscriber, "a").getJMSMessageID());
        Message copy = expect(consumer(new ActiveMQQueue("fan.queue")), "a");
        assertEquals(new ActiveMQQueue("fan.queue"), copy.getJMSDestination());
        assertEquals(fan, origin(copy));
        assertEquals(List.of(), browse(sender(), fan, null));
    }

    @Test
    void filtersChooseTheDestinations() throws Exception {
        ActiveMQQueue sort = new ActiveMQQueue("sort");
        MessageConsumer large = consumer(new ActiveMQTopic("sort.large"));
        send(sort, "unmatched");
        for (int size : List.of(1, 7, 20)) {
            send(sort, text("size " + size, "size", size));
        }
        expect(large, "size 7", "size 20");
        expectQueue(new ActiveMQQueue("sort.small"), "size 1", "size 7");
        assertEquals(List.of(), browse(sender(), sort, null));
    }

    @Test
    void wildcardCompositeKeepsTheMessageUnlessForwardOnly() throws Exception {
        send(queue("tap"), "a");
        expectQueue(new ActiveMQQueue("tapped"), "a");
        expectQueue(queue("tap"), "a");
    }

    @Test
    void compositeCanKeepJustWhatNoFilterMatches() throws Exception {
        ActiveMQQueue rest = new ActiveMQQueue("rest");
        send(rest, text("one", "size", 1));
        send(rest, text("two", "size", 2));
        expectQueue(new ActiveMQQueue("rest.one"), "one");
        expectQueue(rest, "two");
    }

    @Test
    void compositeTopicFeedsAQueueAndItsSubscribers() throws Exception {
        MessageConsumer subscriber = consumer(new ActiveMQTopic("news"));
        send(new ActiveMQTopic("news"), "a");
        expect(subscriber, "a");
        expectQueue(new ActiveMQQueue("news.archive"), "a");
    }

    @Test
    void startUpQueueCollectsUnderACustomPrefix() throws Exception {
        send(new ActiveMQTopic("custom.start"), "a");
        expectQueue(new ActiveMQQueue("Reader.first.custom.start"), "a");
    }

    @Test
    void declaringVirtualDestinationsSwitchesTheDefaultOff() throws Exception {
        MessageConsumer consumer = consumer(queue("Consumer.a.VirtualTopic"));
        send(topic("VirtualTopic"), "a");
        expectOnly(consumer, queue("Consumer.a.VirtualTopic"));
    }

    private void publishColours(String when) throws Exception {
        for (String colour : List.of("blue", "red")) {
            send(topic("aware"), text(colour + " " + when, "colour", colour));
        }
    }

    private void selectRedAndLeave() throws Exception {
        try (Connection connection = connect()) {
            MessageConsumer red = session(connection).createConsumer(queue("Reader.a.aware"), "colour = 'red'");
            publishColours("now");
            expect(red, "red now");
        }
    }

    @Test
    void selectorAwareTopicCopiesOnlyWhatAConnectedConsumerSelects() throws Exception {
        selectRedAndLeave();
        publishColours("later");
        expectQueue(queue("Reader.a.aware"));
    }

    @Test
    void selectorCacheCollectsForAConsumerThatIsAway() throws Exception {
        useBroker(config().element("plugins",
            "<virtualSelectorCacheBrokerPlugin persistFile='${activemq.data}/selectors'/>"));
        selectRedAndLeave();
        publishColours("later");
        expectQueue(queue("Reader.a.aware"), "red later");
    }

    @Test
    void mirrorShowsWhatIsCommittedToAQueue() throws Exception {
        MessageConsumer mirror = consumer(new ActiveMQTopic("copy." + name + ".mirror"));
        Session session = transacted(connect());
        send(session, queue, "undone");
        session.rollback();
        fill(queue, "a");
        assertEquals(expect(consumer(queue), "a").getJMSMessageID(), expect(mirror, "a").getJMSMessageID());
    }

    @Test
    void defaultMirrorIsAVirtualTopic() throws Exception {
        useBroker(new Config().attribute("useMirroredQueues", "true"));
        MessageConsumer mirror = consumer(topic("VirtualTopic.Mirror"));
        MessageConsumer fed = consumer(queue("Consumer.a.VirtualTopic.Mirror"));
        send(queue, "a");
        expect(mirror, "a");
        expect(fed, "a");
        expectQueue(queue, "a");
    }

    /** Starts a broker that forwards the queue "in", and returns its output if it exits. */
    private String refusalOf(String forward) throws Exception {
        try {
            useBroker(routes("<compositeQueue name='in'><forwardTo>" + forward + "</forwardTo></compositeQueue>", ""));
            return "";
        } catch (AssertionError exited) {
            return exited.getMessage();
        }
    }

    @Test
    void invalidFilterIsRefusedAtStartUp() throws Exception {
        String output = refusalOf("<filteredDestination selector='a =' queue='out'/>");
        assertTrue(output.contains(differs("invalid selector", "InvalidSelectorException")), output);
    }

    @Test
    void routingLoop() throws Exception {
        String output = refusalOf("<queue physicalName='in'/>");
        assertEquals(differs(true, false), output.contains("routing loop"), output);
    }
}
