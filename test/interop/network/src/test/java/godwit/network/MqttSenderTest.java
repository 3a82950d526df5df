package godwit.network;

import static org.junit.jupiter.api.Assertions.assertEquals;

import godwit.harness.Broker;
import godwit.harness.Config;
import jakarta.jms.BytesMessage;
import jakarta.jms.MessageConsumer;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.command.ActiveMQTopic;
import org.fusesource.mqtt.client.BlockingConnection;
import org.fusesource.mqtt.client.MQTT;
import org.fusesource.mqtt.client.QoS;
import org.junit.jupiter.api.Test;

/** An MQTT client of the broker under test, and a JMS subscriber at ActiveMQ. */
class MqttSenderTest extends NetworkFixture {
    @Test
    void aMessageOfEachQosCrosses() throws Exception {
        BrokerService peer = peer("mqttPeer");
        Broker broker = ours(new Config().connector("mqtt", "mqtt", ""), connector(url(peer), "", ""));
        ActiveMQTopic topic = new ActiveMQTopic("sensors.one");
        MessageConsumer subscriber = client(url(peer)).session.createConsumer(topic);
        client(broker.url()).awaitDemand(topic);
        MQTT client = new MQTT();
        client.setHost(broker.url("mqtt").replace("mqtt:", "tcp:"));
        client.setClientId("sensor");
        client.setUserName(Node.USER);
        client.setPassword(Node.PASSWORD);
        client.setReconnectAttemptsMax(0);
        BlockingConnection sender = client.blockingConnection();
        sender.connect();
        opened.push(sender::kill);
        for (QoS qos : QoS.values()) {
            sender.publish("sensors/one", new byte[] {(byte) qos.ordinal()}, qos, false);
            BytesMessage received = (BytesMessage) Node.receive(subscriber);
            assertEquals(1, received.getBodyLength());
            assertEquals(qos.ordinal(), received.readUnsignedByte());
        }
    }
}
