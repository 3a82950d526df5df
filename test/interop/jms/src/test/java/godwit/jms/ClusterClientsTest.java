package godwit.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;

import godwit.harness.Await;
import godwit.harness.Broker;
import godwit.harness.Config;
import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Collectors;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ConnectionControl;
import org.apache.activemq.transport.DefaultTransportListener;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Failover clients that know only one broker learn of those that it has bridges with. */
@Tag("feature")
class ClusterClientsTest extends JmsFixture {
    private final List<Broker> peers = new ArrayList<>();
    private final List<ActiveMQConnection> clients = new ArrayList<>();

    @AfterEach
    void discardPeers() throws Exception {
        for (ActiveMQConnection client : clients) {
            client.close();
        }
        peers.forEach(Broker::discard);
    }

    private static Config named(String name, String connectorAttributes) {
        return new Config().withoutPersistence().attribute("brokerName", name)
            .connector("tcp", "tcp", "", connectorAttributes);
    }

    /** Starts a broker that dials the test's own. */
    private Broker join(String name) throws Exception {
        Broker peer = Broker.launch("ClusterClientsTest." + name, named(name, "").element("networkConnectors",
            "<networkConnector uri='static:(" + broker().url() + ")' duplex='true'/>"));
        peers.add(peer);
        return peer;
    }

    private ActiveMQConnection client() throws Exception {
        ActiveMQConnection client = open("failover:(" + broker().url() + ")?randomize=false");
        clients.add(client);
        return client;
    }

    private Set<String> brokersInUse() {
        return clients.stream().map(ActiveMQConnection::getBrokerName).collect(Collectors.toSet());
    }

    private static int port(String url) {
        return URI.create(url).getPort();
    }

    @Test
    void clientsSpreadOverABrokerThatJoins() throws Exception {
        useBroker(named("a", "updateClusterClients='true' rebalanceClusterClients='true'"));
        for (int i = 0; i < 4; i++) {
            client().start();
        }
        join("b");
        Await.until("both brokers have clients", () -> brokersInUse().equals(Set.of("a", "b")));

        for (ActiveMQConnection client : clients) {
            client.close();
        }
        clients.clear();
        for (int i = 0; i < 4; i++) {
            client().start();
        }
        Await.until("new clients spread too", () -> brokersInUse().equals(Set.of("a", "b")));
    }

    @Test
    void aClientFollowsTheListAndFailsOverToABrokerThatItWasToldOf() throws Exception {
        useBroker(named("a",
            "updateClusterClients='true' updateClusterClientsOnRemove='true' updateClusterFilter='b,c.*'"));
        List<Set<Integer>> lists = new CopyOnWriteArrayList<>();
        ActiveMQConnection client = client();
        client.addTransportListener(new DefaultTransportListener() {
            @Override
            public void onCommand(Object command) {
                if (command instanceof ConnectionControl control) {
                    lists.add(Arrays.stream(control.getConnectedBrokers().split(","))
                        .map(ClusterClientsTest::port).collect(Collectors.toSet()));
                }
            }
        });
        client.start();
        int own = port(broker().url());

        join("bystander");
        Broker second = join("b");
        awaitList(lists, Set.of(own, port(second.url())));
        second.stop();
        awaitList(lists, Set.of(own));
        awaitList(lists, Set.of(own, port(join("c1").url())));
        assertEquals("a", client.getBrokerName(), "without rebalancing the client stays");

        broker().kill();
        Await.until("the client has failed over", () -> "c1".equals(client.getBrokerName()));
        broker().start();
    }

    private static void awaitList(List<Set<Integer>> lists, Set<Integer> ports) throws Exception {
        Await.until("the list has the ports " + ports,
            () -> !lists.isEmpty() && lists.get(lists.size() - 1).equals(ports));
    }
}
