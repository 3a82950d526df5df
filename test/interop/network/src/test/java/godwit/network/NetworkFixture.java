package godwit.network;

import godwit.harness.Broker;
import godwit.harness.Config;
import jakarta.jms.JMSException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.apache.activemq.broker.BrokerPlugin;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.network.NetworkConnector;
import org.apache.activemq.plugin.StatisticsBrokerPlugin;
import org.apache.activemq.security.AuthenticationUser;
import org.apache.activemq.security.SimpleAuthenticationPlugin;
import org.junit.jupiter.api.AfterEach;

/** Makes networks of the broker under test and real ActiveMQ. Every broker asks for a login. */
abstract class NetworkFixture {
    private static final String QUICKLY = ")?initialReconnectDelay=50&maxReconnectDelay=200";

    final Deque<AutoCloseable> opened = new ArrayDeque<>();

    @AfterEach
    final void closeAll() throws Exception {
        while (!opened.isEmpty()) {
            opened.pop().close();
        }
    }

    /** Starts ActiveMQ. Test classes run at once in one JVM, so no two of them may use the same name. */
    final BrokerService peer(String name) throws Exception {
        BrokerService peer = new BrokerService();
        peer.setBrokerName(name);
        peer.setPersistent(false);
        peer.setUseJmx(false);
        peer.setUseVirtualDestSubs(true);
        peer.setUseShutdownHook(false);
        peer.setPlugins(new BrokerPlugin[] {new StatisticsBrokerPlugin(),
            new SimpleAuthenticationPlugin(List.of(new AuthenticationUser(Node.USER, Node.PASSWORD, "all")))});
        peer.addConnector("tcp://127.0.0.1:0");
        peer.start();
        opened.push(peer::stop);
        return peer;
    }

    static String url(BrokerService peer) throws Exception {
        return "tcp://127.0.0.1:" + peer.getTransportConnectors().get(0).getConnectUri().getPort();
    }

    final Broker ours(String connectors) throws Exception {
        return ours(new Config(), connectors);
    }

    final Broker ours(Config config, String connectors) throws Exception {
        Broker broker = Broker.launch("bridge", joining(config, connectors));
        opened.push(broker::discard);
        return broker;
    }

    /** Adds what a member of a network needs. */
    static Config joining(Config config, String connectors) {
        config.attribute("useVirtualDestSubs", "true").element("plugins", """
            <statisticsBrokerPlugin/>
            <simpleAuthenticationPlugin><users>
              <authenticationUser username='%s' password='%s' groups='all'/>
            </users></simpleAuthenticationPlugin>""".formatted(Node.USER, Node.PASSWORD));
        if (!connectors.isEmpty()) {
            config.element("networkConnectors", connectors);
        }
        return config;
    }

    static String connector(String to, String attributes, String children) {
        return "<networkConnector uri='static:(%s' userName='%s' password='%s' %s>%s</networkConnector>"
            .formatted(to + QUICKLY.replace("&", "&amp;"), Node.USER, Node.PASSWORD, attributes, children);
    }

    /** Returns a connector that has not been started. */
    static NetworkConnector connector(BrokerService from, String to, boolean duplex) throws Exception {
        NetworkConnector connector = from.addNetworkConnector("static:(" + to + QUICKLY);
        connector.setBrokerName(from.getBrokerName());
        connector.setUserName(Node.USER);
        connector.setPassword(Node.PASSWORD);
        connector.setDuplex(duplex);
        return connector;
    }

    final Node client(String url) throws JMSException {
        Node node = new Node(url);
        opened.push(node);
        return node;
    }
}
