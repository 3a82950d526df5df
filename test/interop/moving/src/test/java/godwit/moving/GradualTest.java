package godwit.moving;

import static godwit.moving.Client.expect;

import godwit.harness.Await;
import godwit.harness.Broker;
import godwit.harness.Config;
import jakarta.jms.MessageConsumer;
import java.nio.file.Path;
import java.util.List;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.region.Destination;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.network.NetworkConnector;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The steps in docs/guides/moving.md for moving one client at a time, away from a real ActiveMQ in this JVM. */
class GradualTest {
    private static final String BILLING = "Consumer.billing.VirtualTopic.sales";
    private static final String SALES = "topic://VirtualTopic.sales";

    @Test
    void clientsMoveOverABridgeAndNothingIsLeftBehind(@TempDir Path data) throws Exception {
        BrokerService activeMq = new BrokerService();
        activeMq.setBrokerName("old");
        activeMq.setDataDirectoryFile(data.toFile());
        activeMq.setUseJmx(false);
        activeMq.setUseShutdownHook(false);
        activeMq.addConnector("tcp://127.0.0.1:0");
        activeMq.start();
        String url = "tcp://127.0.0.1:" + activeMq.getTransportConnectors().get(0).getConnectUri().getPort();
        Config config = new Config().element("networkConnectors", """
            <networkConnector name='old' uri='static:(%s)' duplex='true'>
              <excludedDestinations><topic physicalName='VirtualTopic.>'/></excludedDestinations>
            </networkConnector>""".formatted(url));
        Broker godwit = Broker.launch("gradual", config);
        try {
            try (Client before = new Client(url); Client after = new Client(godwit.url())) {
                moveClients(activeMq, before, after);
            }
            godwit.stop();
            config.element("networkConnectors", "");
            godwit.writeConfig();
            godwit.start();
            pushTheRest(activeMq, godwit.url());
            activeMq.stop();
            try (Client after = new Client(godwit.url())) {
                expect(after.consume("unread"), "left 1", "left 2");
                after.send("topic://prices", "price 4");
                expect(after.subscribe("prices", "all", null), "price 4");
            }
        } finally {
            godwit.discard();
            activeMq.stop();
        }
    }

    private static void moveClients(BrokerService activeMq, Client before, Client after) throws Exception {
        before.consume(BILLING).close();
        before.subscribe("prices", "all", null).close();
        before.send("orders", "order 1", "order 2");
        before.send(SALES, "sale 1");
        before.send("topic://prices", "price 1");
        before.send("unread", "left 1", "left 2");

        // A queue's backlog follows its consumers.
        MessageConsumer orders = after.consume("orders");
        MessageConsumer billing = after.consume(BILLING);
        before.send("orders", "order 3");
        before.send(SALES, "sale 2");
        expect(orders, "order 1", "order 2", "order 3");
        expect(billing, "sale 1", "sale 2");

        // A subscription's does not: the new one is made first, and then the old one is drained.
        after.subscribe("prices", "all", null).close();
        Await.until("the bridge has subscribed",
            () -> destination(activeMq, "topic://prices").getConsumers().size() == 2);
        before.send("topic://prices", "price 2");
        MessageConsumer old = before.subscribe("prices", "all", null);
        expect(old, "price 1", "price 2");
        old.close();
        before.session.unsubscribe("all");
        MessageConsumer prices = after.subscribe("prices", "all", null);
        expect(prices, "price 2");

        // The producers come last.
        after.send("orders", "order 4");
        after.send(SALES, "sale 3");
        after.send("topic://prices", "price 3");
        expect(orders, "order 4");
        expect(billing, "sale 3");
        expect(prices, "price 3");
    }

    private static void pushTheRest(BrokerService activeMq, String godwit) throws Exception {
        NetworkConnector connector = activeMq.addNetworkConnector("static:(" + godwit + ")");
        connector.setName("rest");
        connector.setBrokerName(activeMq.getBrokerName());
        connector.setStaticBridge(true);
        connector.addStaticallyIncludedDestination(new ActiveMQQueue(">"));
        connector.start();
        for (String queue : List.of("unread", "orders", BILLING)) {
            Await.until(queue + " is empty",
                () -> destination(activeMq, queue).getDestinationStatistics().getMessages().getCount() == 0);
        }
        connector.stop();
    }

    private static Destination destination(BrokerService broker, String name)
        throws Exception {
        return broker.getDestination((ActiveMQDestination) Client.named(name));
    }
}
