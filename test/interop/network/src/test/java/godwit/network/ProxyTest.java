package godwit.network;

import static org.junit.jupiter.api.Assertions.assertThrows;

import godwit.harness.Broker;
import godwit.harness.Config;
import jakarta.jms.Connection;
import jakarta.jms.JMSSecurityException;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Test;

/** A proxyConnector of the broker under test that leads to real ActiveMQ. */
class ProxyTest extends NetworkFixture {
    @Test
    void aClientLogsInAtTheOtherBrokerAndUsesItsQueues() throws Exception {
        BrokerService peer = peer("proxied");
        String proxy = "tcp://127.0.0.1:" + Broker.freePort();
        ours(new Config().element("proxyConnectors",
            "<proxyConnector bind='%s' remote='%s'/>".formatted(proxy, url(peer))), "");
        ActiveMQQueue queue = new ActiveMQQueue("q");
        try (Node through = new Node("failover:(" + proxy + ")?startupMaxReconnectAttempts=12")) {
            through.send(queue, 0, 20);
        }
        try (Connection stranger = new ActiveMQConnectionFactory(proxy).createConnection(Node.USER, "wrong")) {
            assertThrows(JMSSecurityException.class, stranger::start);
        }
        try (Node direct = new Node(url(peer))) {
            Node.expect(direct.session.createConsumer(queue), 0, 20);
            direct.send(new ActiveMQQueue("back"), 0, 20);
        }
        Node.expect(client(proxy).session.createConsumer(new ActiveMQQueue("back")), 0, 20);
    }
}
