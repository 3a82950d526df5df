package godwit.carriers;

import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Await;
import jakarta.jms.Connection;
import java.io.IOException;
import java.net.DatagramPacket;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.net.URI;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.activemq.ActiveMQConnection;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/** OpenWire in datagrams. */
class UdpTest extends CarrierFixture {
    UdpTest() {
        super("udp");
    }

    /** Only the test of loss keeps the two seconds that the client waits, which a busy machine may exceed. */
    @Override
    @SuppressWarnings("deprecation")
    void prepare(Connection connection, String url) {
        if (url.startsWith(broker.url("udp"))) {
            ((ActiveMQConnection) connection).getTransport()
                .narrow(org.apache.activemq.transport.reliable.ReliableTransport.class)
                .setRequestTimeout((int) Await.PATIENCE.toMillis());
        }
    }

    /** It is off by default: on a busy machine the client may forget a datagram before it is asked for it. */
    @Test
    @EnabledIfSystemProperty(named = "interop.loss", matches = "\\d+")
    void lostDatagramsAreSentAgain() throws Exception {
        AtomicInteger lost = new AtomicInteger();
        try (DatagramSocket relay = new DatagramSocket(0, InetAddress.getLoopbackAddress())) {
            new Thread(() -> relay(relay, Integer.getInteger("interop.loss"), lost)).start();
            echo("udp://127.0.0.1:" + relay.getLocalPort() + "?jms.prefetchPolicy.all=5", 300, 20_000);
            closeConnections();
        }
        System.out.println(lost + " datagrams were lost");
        assertTrue(lost.get() > 0);
    }

    /** Passes datagrams between the first sender and the broker, until the socket is closed. */
    private void relay(DatagramSocket socket, int percentLost, AtomicInteger lost) {
        URI url = URI.create(broker.url("udp"));
        SocketAddress server = new InetSocketAddress(url.getHost(), url.getPort());
        SocketAddress client = null;
        Random random = new Random(1);
        byte[] buffer = new byte[1 << 16];
        try {
            while (true) {
                DatagramPacket packet = new DatagramPacket(buffer, buffer.length);
                socket.receive(packet);
                SocketAddress from = packet.getSocketAddress();
                client = client == null ? from : client;
                server = from.equals(client) ? server : from;
                packet.setSocketAddress(from.equals(client) ? server : client);
                if (random.nextInt(100) < percentLost) {
                    lost.incrementAndGet();
                } else {
                    socket.send(packet);
                }
            }
        } catch (IOException e) {
            assertTrue(socket.isClosed(), e.toString());
        }
    }
}
