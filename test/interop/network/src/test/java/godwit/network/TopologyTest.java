package godwit.network;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import godwit.harness.Await;
import godwit.harness.Broker;
import godwit.harness.Config;
import godwit.harness.Product;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiPredicate;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.network.NetworkConnector;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Networks in which Godwit and ActiveMQ alternate. Each broker has the consumer of one queue, and all send to all.
 * The link between two neighbours is cut, and the Godwit at its end is killed. Each message must arrive once.
 */
class TopologyTest extends NetworkFixture {
    private static final int EACH = 5;

    private final List<Member> members = new ArrayList<>();
    /** The victim dials its neighbour through the link. */
    private Member victim;
    private Member neighbour;
    private Link link;

    @BeforeEach
    void needsGodwit() {
        assumeTrue(Product.UNDER_TEST == Product.GODWIT, "ActiveMQ alone may repeat messages");
    }

    @ParameterizedTest
    @ValueSource(ints = {3, 8})
    void aMeshLosesAndRepeatsNothing(int size) throws Exception {
        build(size, 1, (from, to) -> true);
        failWithMessagesUnconfirmed();
    }

    @ParameterizedTest
    @ValueSource(ints = 8)
    void aLineLosesAndRepeatsNothing(int size) throws Exception {
        build(size, size - 1, (from, to) -> to == from + 1);
        failWithMessagesUnconfirmed();
    }

    /** What is unconfirmed may go the other way round too, and so arrive twice. The faults come when nothing is. */
    @ParameterizedTest
    @ValueSource(ints = {3, 8})
    void aRingDoesNotLoopAndFindsTheOtherWayRound(int size) throws Exception {
        build(size, size - 1, (from, to) -> to == from + 1 || to == from + size - 1);
        MessageConsumer news = victim.client.bridgeAdvisories();
        Node.awaitBridge(news, neighbour.name, true);
        exchangeUntilAllIsEmpty();
        link.cut();
        Node.awaitBridge(news, neighbour.name, false);
        victim.sendTo(neighbour);
        neighbour.sendTo(victim);
        victim.count();
        neighbour.count();
        exchange(members);
        link.mend();
        exchangeUntilAllIsEmpty();
        victim.sendTo(victim);
        killAndRecover();
    }

    private void failWithMessagesUnconfirmed() throws Exception {
        exchangeUntilAllIsEmpty();
        for (Link.End end : Link.End.values()) {
            deliverUnconfirmed(end);
            link.cut();
            exchange(members);
            link.mend();
            exchangeUntilAllIsEmpty();
        }
        deliverUnconfirmed(Link.End.TARGET);
        killAndRecover();
    }

    /** Has one end of the link consume messages whose confirmations are lost, as are its own messages. */
    private void deliverUnconfirmed(Link.End end) throws JMSException {
        link.mute(end);
        exchange(members);
        (end == Link.End.DIALLER ? victim : neighbour).count();
    }

    /** The victim's client has sent something since it last consumed, so its acknowledgements are on disk. */
    private void killAndRecover() throws Exception {
        victim.client.close();
        victim.godwit.kill();
        link.cut();
        exchange(members.stream().filter(member -> member != victim).toList());
        link.mend();
        victim.godwit.start();
        victim.connect();
        exchangeUntilAllIsEmpty();
    }

    private void exchange(List<Member> senders) throws JMSException {
        for (Member from : senders) {
            for (Member to : members) {
                from.sendTo(to);
            }
        }
    }

    /** A late repeat would stay in some queue. */
    private void exchangeUntilAllIsEmpty() throws Exception {
        exchange(members);
        for (Member member : members) {
            member.count();
        }
        for (Member at : members) {
            for (Member owner : members) {
                Await.until(owner.queue + " is empty at " + at.name, () -> at.sizeOf(owner.queue) == 0);
            }
        }
    }

    /** Brokers start from the last, and each dials later ones with duplex bridges. Those at even places are Godwit. */
    private void build(int size, int ttl, BiPredicate<Integer, Integer> dials) throws Exception {
        for (int i = 0; i < size; i++) {
            members.add(new Member("broker" + i));
        }
        int middle = size / 4 * 2;
        victim = members.get(middle);
        neighbour = members.get(middle + 1);
        for (int from = size - 1; from >= 0; from--) {
            Map<String, String> peers = new LinkedHashMap<>();
            for (int to = from + 1; to < size; to++) {
                if (dials.test(from, to)) {
                    peers.put(members.get(to).name, members.get(to).url);
                }
            }
            if (from == middle) {
                link = new Link(neighbour.url);
                opened.push(link);
                peers.put(neighbour.name, link.url());
            }
            if (from % 2 == 0) {
                members.get(from).startGodwit(peers, ttl);
            } else {
                members.get(from).startActiveMq(peers, ttl);
            }
        }
        for (Member member : members) {
            member.connect();
        }
    }

    /** A broker with its client. The messages for its queue are numbered across all senders. */
    private final class Member {
        final String name;
        final ActiveMQQueue queue;
        String url;
        Broker godwit;
        Node client;

        private final ActiveMQQueue replies;
        private final BitSet arrived = new BitSet();
        private int sent;
        private MessageConsumer consumer;
        private MessageConsumer answers;
        private MessageProducer asker;

        Member(String name) {
            this.name = name;
            queue = new ActiveMQQueue("for." + name);
            replies = new ActiveMQQueue("replies." + name);
        }

        void startGodwit(Map<String, String> peers, int ttl) throws Exception {
            StringBuilder connectors = new StringBuilder();
            peers.forEach((peer, address) -> connectors.append(
                connector(address, "name='%s' duplex='true' networkTTL='%d'".formatted(peer, ttl), "")));
            godwit = ours(new Config().attribute("brokerName", name), connectors.toString());
            url = godwit.url();
        }

        void startActiveMq(Map<String, String> peers, int ttl) throws Exception {
            BrokerService service = peer(name);
            for (Map.Entry<String, String> peer : peers.entrySet()) {
                NetworkConnector connector = connector(service, peer.getValue(), true);
                connector.setName(peer.getKey());
                connector.setNetworkTTL(ttl);
                connector.start();
            }
            url = url(service);
        }

        void connect() throws JMSException {
            client = client(url);
            consumer = client.session.createConsumer(queue);
            answers = client.session.createConsumer(replies);
            asker = client.session.createProducer(null);
        }

        void sendTo(Member to) throws JMSException {
            client.send(to.queue, to.sent, to.sent + EACH);
            to.sent += EACH;
        }

        /** Receives all that has been sent to this member. */
        void count() throws JMSException {
            while (arrived.cardinality() < sent) {
                int number = Integer.parseInt(((TextMessage) Node.receive(consumer)).getText());
                assertFalse(arrived.get(number), () -> number + " came again to " + name);
                arrived.set(number);
            }
        }

        long sizeOf(ActiveMQQueue about) throws JMSException {
            Message request = client.session.createMessage();
            request.setJMSReplyTo(replies);
            asker.send(new ActiveMQQueue("ActiveMQ.Statistics.Destination." + about.getPhysicalName()), request);
            return ((MapMessage) Node.receive(answers)).getLong("size");
        }
    }
}
