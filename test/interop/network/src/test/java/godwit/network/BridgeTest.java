package godwit.network;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Await;
import godwit.harness.Broker;
import godwit.harness.Config;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.TemporaryQueue;
import java.util.List;
import org.apache.activemq.advisory.AdvisorySupport;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.region.RegionBroker;
import org.apache.activemq.broker.region.TopicRegion;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.DestinationInfo;
import org.apache.activemq.network.NetworkConnector;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Pairs and short lines of the broker under test and real ActiveMQ. */
class BridgeTest extends NetworkFixture {
    /** Who dials. */
    enum Shape { BOTH_ONE_WAY, OURS_DUPLEX, THEIRS_DUPLEX }

    @ParameterizedTest
    @EnumSource
    void everyKindOfMessageCrossesBothWays(Shape shape) throws Exception {
        BrokerService peer = peer("peer");
        Broker broker = ours(shape == Shape.THEIRS_DUPLEX ? ""
            : connector(url(peer), "duplex='" + (shape == Shape.OURS_DUPLEX) + "' prefetchSize='8'", ""));
        if (shape != Shape.OURS_DUPLEX) {
            NetworkConnector connector = connector(peer, broker.url(), shape == Shape.THEIRS_DUPLEX);
            connector.setPrefetchSize(8);
            connector.start();
        }
        Node here = client(broker.url());
        Node there = client(url(peer));
        crosses("out", here, there);
        crosses("in", there, here);
    }

    /** The prefetch is smaller than the number of advisories, so those have to be acknowledged too. */
    static void crosses(String name, Node from, Node to) throws JMSException {
        for (int i = 0; i < 12; i++) {
            to.session.createConsumer(new ActiveMQQueue(name + ".idle" + i)).close();
        }
        ActiveMQQueue queue = new ActiveMQQueue(name);
        from.send(queue, 0, 30);
        MessageConsumer consumer = to.session.createConsumer(queue);
        Node.expect(consumer, 0, 30);

        ActiveMQTopic topic = new ActiveMQTopic(name);
        MessageConsumer first = to.session.createConsumer(topic);
        MessageConsumer second = to.session.createConsumer(topic);
        from.awaitDemand(topic);
        from.send(topic, 0, 10);
        Node.expect(first, 0, 10);
        Node.expect(second, 0, 10);

        ActiveMQTopic durable = new ActiveMQTopic(name + ".durable");
        to.session.createDurableSubscriber(durable, name).close();
        from.awaitDemand(durable);
        from.send(durable, 0, 10);
        Node.expect(to.session.createDurableSubscriber(durable, name), 0, 10);

        ActiveMQQueue virtual = new ActiveMQQueue("Consumer.A.VirtualTopic." + name);
        MessageConsumer copies = to.session.createConsumer(virtual);
        from.awaitDemand(virtual);
        from.send(new ActiveMQTopic("VirtualTopic." + name), 0, 10);
        Node.expect(copies, 0, 10);

        TemporaryQueue replies = from.session.createTemporaryQueue();
        MessageConsumer answers = from.session.createConsumer(replies);
        to.awaitDemand((ActiveMQDestination) replies);
        Message request = from.session.createTextMessage("request");
        request.setJMSReplyTo(replies);
        from.session.createProducer(queue).send(request);
        Message received = Node.receive(consumer);
        assertEquals(request.getJMSMessageID(), received.getJMSMessageID());
        to.send(received.getJMSReplyTo(), 0, 1);
        Node.expect(answers, 0, 1);

        MessageConsumer news = to.session.createConsumer(AdvisorySupport.TEMP_QUEUE_ADVISORY_TOPIC);
        answers.close();
        replies.delete();
        DestinationInfo change;
        do {
            change = (DestinationInfo) ((ActiveMQMessage) Node.receive(news)).getDataStructure();
        } while (!change.isRemoveOperation() || !change.getDestination().equals(replies));
    }

    @Test
    void aBridgeIsAnnouncedAsItStartsAndStops() throws Exception {
        BrokerService peer = peer("peer");
        Broker broker = ours(connector(url(peer), "", ""));
        MessageConsumer news = client(broker.url()).bridgeAdvisories();
        assertFalse(Node.awaitBridge(news, "peer", true).getBooleanProperty("createdByDuplex"));
        connector(peer("dialler"), broker.url(), true).start();
        assertTrue(Node.awaitBridge(news, "dialler", true).getBooleanProperty("createdByDuplex"));
        peer.stop();
        Node.awaitBridge(news, "peer", false);
    }

    @Test
    void aMixedLineCarriesMessagesAndRepliesOverTwoHops() throws Exception {
        BrokerService west = peer("west");
        BrokerService east = peer("east");
        Broker middle = ours(connector(url(east), "name='toEast' duplex='true' networkTTL='2'", ""));
        NetworkConnector connector = connector(west, middle.url(), true);
        connector.setNetworkTTL(2);
        connector.start();
        Node left = client(url(west));
        Node right = client(url(east));
        crosses("eastwards", left, right);
        crosses("westwards", right, left);
    }

    @Test
    void activeMqCarriesMessagesBetweenTwoOfOurs() throws Exception {
        BrokerService middle = peer("middle");
        Broker west = ours(connector(url(middle), "duplex='true' networkTTL='2'", ""));
        Config config = new Config().attribute("brokerName", "east");
        Broker east = Broker.launch("east", config);
        opened.push(east::discard);
        NetworkConnector connector = connector(middle, east.url(), true);
        connector.setNetworkTTL(2);
        connector.start();
        Node left = client(west.url());
        Node right = client(east.url());
        crosses("eastwards", left, right);
        crosses("westwards", right, left);
    }

    @Test
    void aDurableSubscriberMissesNothingThroughACrash() throws Exception {
        BrokerService peer = peer("peer");
        Broker broker = ours("");
        NetworkConnector connector = connector(peer, broker.url(), true);
        connector.start();
        ActiveMQTopic topic = new ActiveMQTopic("prices");
        Node there = client(url(peer));
        MessageConsumer subscriber = there.session.createDurableSubscriber(topic, "s");
        try (Node here = new Node(broker.url())) {
            here.awaitDemand(topic);
            subscriber.close();
            connector.stop();
            here.send(topic, 0, 20);
        }
        broker.crashAndRestart();
        connector(peer, broker.url(), true).start();
        Node.expect(there.session.createDurableSubscriber(topic, "s"), 0, 20);
    }

    @Test
    void aReceiverThatIsKilledMidStreamHasEachMessageOnce() throws Exception {
        BrokerService peer = peer("peer");
        Broker broker = ours("");
        ActiveMQQueue queue = new ActiveMQQueue("stream");
        Node there = client(url(peer));
        there.send(queue, 0, 1500);
        NetworkConnector connector = connector(peer, broker.url(), false);
        connector.addStaticallyIncludedDestination(queue);
        connector.start();
        Await.until("some have crossed",
            () -> peer.getDestination(queue).getDestinationStatistics().getDequeues().getCount() > 0);
        broker.crashAndRestart();
        there.send(queue, 1500, 1501);
        Node.expect(client(broker.url()).session.createConsumer(queue), 0, 1501);
    }

    @Test
    void durableSubscriptionsThatAreOfflineAreSynchronisedBothWays() throws Exception {
        BrokerService peer = peer("peer");
        Broker broker = ours("");
        ActiveMQTopic in = new ActiveMQTopic("synced.in");
        ActiveMQTopic out = new ActiveMQTopic("synced.out");
        Node here = client(broker.url());
        Node there = client(url(peer));
        here.session.createDurableSubscriber(in, "s").close();
        there.session.createDurableSubscriber(out, "s").close();
        NetworkConnector connector = connector(peer, broker.url(), true);
        connector.setSyncDurableSubs(true);
        connector.addDynamicallyIncludedDestination(new ActiveMQTopic("synced.>"));
        connector.start();
        here.awaitDemand(out);
        there.awaitDemand(in);
        here.send(out, 0, 5);
        there.send(in, 0, 5);
        MessageConsumer subscriber = here.session.createDurableSubscriber(in, "s");
        Node.expect(subscriber, 0, 5);
        Node.expect(there.session.createDurableSubscriber(out, "s"), 0, 5);

        subscriber.close();
        here.session.unsubscribe("s");
        TopicRegion topics = (TopicRegion) ((RegionBroker) peer.getRegionBroker()).getTopicRegion();
        Await.until("the peer has only its client's subscription", () -> topics.getDurableSubscriptions().size() == 1);
    }

    @Test
    void aVirtualTopicIsWantedForItsQueuesBothWays() throws Exception {
        BrokerService peer = peer("peer");
        Broker broker = ours(connector(url(peer), "duplex='true' useVirtualDestSubs='true'", """
            <dynamicallyIncludedDestinations><topic physicalName='VirtualTopic.>'/>
            </dynamicallyIncludedDestinations>"""));
        List<Node> nodes = List.of(client(broker.url()), client(url(peer)));
        for (int i = 0; i < 2; i++) {
            MessageConsumer copies =
                nodes.get(i).session.createConsumer(new ActiveMQQueue("Consumer.A.VirtualTopic.T" + i));
            ActiveMQTopic topic = new ActiveMQTopic("VirtualTopic.T" + i);
            nodes.get(1 - i).awaitDemand(topic);
            nodes.get(1 - i).send(topic, 0, 5);
            Node.expect(copies, 0, 5);
        }
    }

    @Test
    void thePeerObeysTheListsOfADuplexBridge() throws Exception {
        BrokerService peer = peer("peer");
        Broker broker = ours(connector(url(peer), "duplex='true'", """
            <dynamicallyIncludedDestinations><queue physicalName='shared.>'/></dynamicallyIncludedDestinations>
            <excludedDestinations><queue physicalName='shared.not'/></excludedDestinations>"""));
        Node here = client(broker.url());
        Node there = client(url(peer));
        for (String name : List.of("shared.not", "private", "shared.yes")) {
            there.send(new ActiveMQQueue(name), 0, 3);
        }
        here.session.createConsumer(new ActiveMQQueue("shared.not"));
        here.session.createConsumer(new ActiveMQQueue("private"));
        Node.expect(here.session.createConsumer(new ActiveMQQueue("shared.yes")), 0, 3);
        Node.expect(there.session.createConsumer(new ActiveMQQueue("shared.not")), 0, 3);
        Node.expect(there.session.createConsumer(new ActiveMQQueue("private")), 0, 3);
    }
}
