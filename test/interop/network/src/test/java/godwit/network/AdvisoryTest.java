package godwit.network;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Broker;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.HashSet;
import java.util.Set;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.advisory.AdvisorySupport;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.DestinationInfo;
import org.apache.activemq.network.NetworkConnector;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Advisories that a bridge's static destinations name, between the broker under test and real ActiveMQ. */
class AdvisoryTest extends NetworkFixture {
    private static final ActiveMQQueue READY = new ActiveMQQueue("ready");
    // ActiveMQ subscribes in the list's order, so deaths cross once the news of a queue does.
    private static final String DEATHS = "ActiveMQ.Advisory.MessageDLQd.>";
    private static final String QUEUES = "ActiveMQ.Advisory.Queue";

    @ParameterizedTest
    @EnumSource
    void advisoriesCrossOnceBothWays(BridgeTest.Shape shape) throws Exception {
        BrokerService peer = peer("adviser");
        boolean duplex = shape == BridgeTest.Shape.OURS_DUPLEX;
        // A duplex peer takes the same list. Given all advisories, ActiveMQ may not tell of the consumers that it has.
        String topics = duplex ? topic(DEATHS) + topic(QUEUES) : topic("ActiveMQ.Advisory.>");
        Broker broker = ours(shape == BridgeTest.Shape.THEIRS_DUPLEX ? ""
            : connector(url(peer), "networkTTL='3' duplex='" + duplex + "'",
                "<staticallyIncludedDestinations>" + topics + "</staticallyIncludedDestinations>"));
        if (!duplex) {
            NetworkConnector connector = connector(peer, broker.url(), shape == BridgeTest.Shape.THEIRS_DUPLEX);
            connector.setNetworkTTL(3);
            connector.addStaticallyIncludedDestination(new ActiveMQTopic(DEATHS));
            connector.addStaticallyIncludedDestination(new ActiveMQTopic(QUEUES));
            connector.start();
        }
        Node here = client(broker.url());
        Node there = client(url(peer));
        crosses("out", here, there, "interop");
        crosses("in", there, here, "adviser");
        deathCrosses("out.0", broker.url(), there);
        deathCrosses("in.0", url(peer), here);
    }

    private static String topic(String name) {
        return "<topic physicalName='" + name + "'/>";
    }

    private static void crosses(String name, Node from, Node to, String origin) throws JMSException {
        MessageConsumer watcher = to.session.createConsumer(AdvisorySupport.QUEUE_ADVISORY_TOPIC);
        MessageConsumer demand = to.session.createConsumer(READY);
        from.send(READY, 0, 1);
        Node.expect(demand, 0, 1);
        demand.close();
        for (int i = 0; i < 3; i++) {
            from.send(new ActiveMQQueue(name + "." + i), 0, 1);
        }
        for (Set<String> heard = new HashSet<>(); heard.size() < 3;) {
            ActiveMQMessage advisory = (ActiveMQMessage) Node.receive(watcher);
            String queue = ((DestinationInfo) advisory.getDataStructure()).getDestination().getPhysicalName();
            if (queue.startsWith(name + ".")) {
                assertTrue(heard.add(queue), queue + " was announced twice");
                assertEquals(origin, advisory.getStringProperty("originBrokerName"));
            }
        }
        watcher.close();
    }

    /** Such an advisory holds a message. */
    private static void deathCrosses(String name, String from, Node to) throws JMSException {
        ActiveMQQueue queue = new ActiveMQQueue(name);
        MessageConsumer watcher = to.session.createConsumer(AdvisorySupport.getMessageDLQdAdvisoryTopic(queue));
        ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(from);
        factory.getRedeliveryPolicy().setMaximumRedeliveries(0);
        try (Connection connection = factory.createConnection(Node.USER, Node.PASSWORD)) {
            connection.start();
            Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
            String id = Node.receive(session.createConsumer(queue)).getJMSMessageID();
            session.rollback();
            ActiveMQMessage advisory = (ActiveMQMessage) Node.receive(watcher);
            assertEquals(id, ((ActiveMQMessage) advisory.getDataStructure()).getJMSMessageID());
        }
    }
}
