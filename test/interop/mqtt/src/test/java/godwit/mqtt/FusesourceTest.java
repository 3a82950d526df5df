package godwit.mqtt;

import static godwit.harness.Product.differs;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.fusesource.mqtt.client.QoS.AT_LEAST_ONCE;
import static org.fusesource.mqtt.client.QoS.AT_MOST_ONCE;
import static org.fusesource.mqtt.client.QoS.EXACTLY_ONCE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Await;
import godwit.harness.Broker;
import godwit.harness.Config;
import jakarta.jms.Connection;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.List;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.fusesource.mqtt.client.BlockingConnection;
import org.fusesource.mqtt.client.MQTT;
import org.fusesource.mqtt.client.Message;
import org.fusesource.mqtt.client.QoS;
import org.fusesource.mqtt.client.Topic;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** The client that ActiveMQ's own MQTT tests use, alone and with JMS. */
class FusesourceTest {
    private static final long PATIENCE = Await.PATIENCE.toMillis();
    private static Broker broker;

    private final List<BlockingConnection> connections = new ArrayList<>();

    @BeforeAll
    static void launch() throws Exception {
        broker = Broker.launch("mqtt", new Config().connector("mqtt", "mqtt", "")
            .connector("virtual", "mqtt+nio", "transport.subscriptionStrategy=mqtt-virtual-topic-subscriptions"));
    }

    @AfterAll
    static void discard() {
        broker.discard();
    }

    @AfterEach
    void closeAll() throws Exception {
        for (BlockingConnection connection : connections) {
            connection.kill();
        }
    }

    private static MQTT client(String connector, String clientId) throws Exception {
        MQTT client = new MQTT();
        client.setHost(broker.url(connector).replaceFirst("^[^:]*", "tcp"));
        client.setClientId(clientId);
        client.setReconnectAttemptsMax(0);
        return client;
    }

    private BlockingConnection connect(MQTT client) throws Exception {
        BlockingConnection connection = client.blockingConnection();
        connection.connect();
        connections.add(connection);
        return connection;
    }

    private void leave(BlockingConnection connection) throws Exception {
        connection.disconnect();
        connections.remove(connection);
    }

    private static void subscribe(BlockingConnection connection, String filter, QoS qos) throws Exception {
        byte[] granted = connection.subscribe(new Topic[] {new Topic(filter, qos)});
        assertArrayEquals(new byte[] {(byte) qos.ordinal()}, granted);
    }

    private static void expect(BlockingConnection connection, String topic, String payload) throws Exception {
        Message message = connection.receive(PATIENCE, MILLISECONDS);
        assertNotNull(message, payload);
        message.ack();
        assertEquals(topic + " " + payload, message.getTopic() + " " + new String(message.getPayload(), UTF_8));
    }

    private static Connection jms() throws Exception {
        Connection connection = new ActiveMQConnectionFactory(broker.url()).createConnection();
        connection.start();
        return connection;
    }

    @Test
    void everyQualityArrivesInBothVersions() throws Exception {
        for (String version : List.of("3.1", "3.1.1")) {
            MQTT client = client("mqtt", "qualities" + version);
            client.setVersion(version);
            BlockingConnection connection = connect(client);
            subscribe(connection, version + "/+", EXACTLY_ONCE);
            for (QoS qos : QoS.values()) {
                connection.publish(version + "/q", qos.name().getBytes(UTF_8), qos, false);
                expect(connection, version + "/q", qos.name());
            }
        }
    }

    @Test
    void aSessionCollectsUnderBothStrategies() throws Exception {
        for (String connector : List.of("mqtt", "virtual")) {
            MQTT client = client(connector, "away-" + connector);
            client.setCleanSession(false);
            BlockingConnection receiver = connect(client);
            subscribe(receiver, connector + "/#", AT_LEAST_ONCE);
            leave(receiver);
            connect(client(connector, "sender-" + connector))
                .publish(connector + "/a", "kept".getBytes(UTF_8), AT_LEAST_ONCE, false);
            expect(connect(client), connector + "/a", "kept");
        }
    }

    @Test
    void aWillFollowsALostConnection() throws Exception {
        BlockingConnection watcher = connect(client("mqtt", "watcher"));
        subscribe(watcher, "wills", AT_MOST_ONCE);
        MQTT client = client("mqtt", "mortal");
        client.setWillTopic("wills");
        client.setWillMessage("gone");
        BlockingConnection mortal = connect(client);
        connections.remove(mortal);
        mortal.kill();
        expect(watcher, "wills", "gone");
    }

    @Test
    void retainedMessagesPassBetweenMqttAndJms() throws Exception {
        BlockingConnection device = connect(client("mqtt", "device"));
        device.publish("from/v1.2", "state".getBytes(UTF_8), AT_LEAST_ONCE, true);
        try (Connection connection = jms()) {
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            MessageConsumer consumer =
                session.createConsumer(session.createTopic("from.v1/2?consumer.retroactive=true"));
            jakarta.jms.Message state = consumer.receive(PATIENCE);
            assertEquals("state", new String(state.getBody(byte[].class), UTF_8));
            assertEquals(1, state.getIntProperty("ActiveMQ.MQTT.QoS"));
            assertTrue(state.getBooleanProperty("ActiveMQ.Retained"));

            TextMessage order = session.createTextMessage("örder");
            order.setBooleanProperty("ActiveMQ.Retain", true);
            session.createProducer(session.createTopic("to.device")).send(order);
        }
        subscribe(device, "to/+", AT_LEAST_ONCE);
        expect(device, "to/device", "örder");
    }

    @Test
    void aRetainedMessageOutlivesACrash() throws Exception {
        BlockingConnection before = connect(client("mqtt", "before"));
        before.publish("crash", "kept".getBytes(UTF_8), AT_LEAST_ONCE, true);
        leave(before);
        broker.crashAndRestart();
        BlockingConnection after = connect(client("mqtt", "after"));
        subscribe(after, "crash", AT_LEAST_ONCE);
        after.publish("crash", "live".getBytes(UTF_8), AT_LEAST_ONCE, false);
        expect(after, "crash", differs("kept", "live"));
    }
}
