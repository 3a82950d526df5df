package godwit.network;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import godwit.harness.Await;
import godwit.harness.Broker;
import godwit.harness.Config;
import godwit.harness.Product;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.network.NetworkConnector;
import org.junit.jupiter.api.Test;

/** A line of a replicated group, ActiveMQ and another group. The first group dials ActiveMQ, which dials the second. */
class GroupsTest extends NetworkFixture {
    private static final int EACH = 40;

    @Test
    void queuesAndTopicsKeepTheirOrderWhileEachGroupLosesItsLeader() throws Exception {
        assumeTrue(Product.UNDER_TEST == Product.GODWIT, "ActiveMQ has no replicated store");
        BrokerService middle = peer("between");
        Group west = new Group("west", connector(url(middle), "duplex='true' networkTTL='2'", ""));
        Group east = new Group("east", "");
        NetworkConnector connector = connector(middle, east.failover() + "?maxReconnectAttempts=0", true);
        connector.setNetworkTTL(2);
        connector.start();
        Node left = west.client();
        Node right = east.client();
        BridgeTest.crosses("eastwards", left, right);
        BridgeTest.crosses("westwards", right, left);

        List<Flow> flows = List.of(new Flow("east", left, right), new Flow("west", right, left));
        for (Group group : List.of(west, east)) {
            Broker leader = group.leader();
            for (Flow flow : flows) {
                flow.send();
            }
            leader.kill();
        }
        for (Flow flow : flows) {
            flow.send();
        }
        for (Flow flow : flows) {
            flow.expectAll();
        }
    }

    /** The same numbers go one way to a queue, a virtual topic, and a durable subscriber that is offline. */
    private static final class Flow {
        private final Node from;
        private final Node to;
        private final ActiveMQTopic durable;
        private final List<ActiveMQDestination> destinations;
        private final List<MessageConsumer> consumers = new ArrayList<>();
        private int sent;

        Flow(String name, Node from, Node to) throws JMSException {
            this.from = from;
            this.to = to;
            ActiveMQQueue queue = new ActiveMQQueue(name);
            ActiveMQQueue copies = new ActiveMQQueue("Consumer.A.VirtualTopic." + name);
            durable = new ActiveMQTopic(name);
            destinations = List.of(queue, new ActiveMQTopic("VirtualTopic." + name), durable);
            consumers.add(to.session.createConsumer(queue));
            consumers.add(to.session.createConsumer(copies));
            to.session.createDurableSubscriber(durable, "offline").close();
            from.awaitDemand(copies);
            from.awaitDemand(durable);
        }

        void send() throws JMSException {
            for (ActiveMQDestination destination : destinations) {
                from.send(destination, sent, sent + EACH);
            }
            sent += EACH;
        }

        void expectAll() throws JMSException {
            consumers.add(to.session.createDurableSubscriber(durable, "offline"));
            for (MessageConsumer consumer : consumers) {
                Node.expect(consumer, 0, sent);
            }
        }
    }

    /** Three replicas. */
    private final class Group {
        private final List<Broker> replicas = new ArrayList<>();

        Group(String name, String connectors) throws Exception {
            List<String> peers = new ArrayList<>();
            while (peers.size() < 3) {
                peers.add("tcp://127.0.0.1:" + Broker.freePort());
            }
            for (String peer : peers) {
                Config config = new Config().attribute("brokerName", name).element("persistenceAdapter", """
                    <replicatedStore directory='${activemq.data}/replica' bind='%s' peers='%s'
                                     secret='the secret of a group in a test'/>"""
                    .formatted(peer, String.join(",", peers)));
                Broker replica = Broker.launchStandby(name, joining(config, connectors));
                opened.push(replica::discard);
                replicas.add(replica);
            }
        }

        String failover() {
            return replicas.stream().map(Broker::url).collect(Collectors.joining(",", "failover:(", ")"));
        }

        /** The client would hide a repeat that the network has made, if it checked for those. */
        Node client() throws Exception {
            leader();
            return GroupsTest.this.client(failover() + "?maxReconnectDelay=100&jms.checkForDuplicates=false");
        }

        Broker leader() throws Exception {
            List<Broker> leaders = new ArrayList<>();
            Await.until("the group has a leader", () -> {
                for (Broker replica : replicas) {
                    if (replica.isListening() && !relays(replica)) {
                        leaders.add(replica);
                    }
                }
                return !leaders.isEmpty();
            });
            return leaders.get(0);
        }

        private static boolean relays(Broker replica) throws IOException {
            String log = replica.output();
            return log.lastIndexOf("relays its clients") > log.lastIndexOf("no longer relays");
        }
    }
}
