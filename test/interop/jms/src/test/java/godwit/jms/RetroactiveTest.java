package godwit.jms;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertEquals;

import godwit.harness.Await;
import godwit.harness.Config;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import java.util.stream.Stream;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What a topic keeps for subscribers that come later. */
class RetroactiveTest extends FeatureFixture {
    private static final String RETROACTIVE = "jms.useRetroactiveConsumer=true";

    private static String keeping(String topics, String attributes, String policy) {
        return "<policyEntry topic='%s.>' %s><subscriptionRecoveryPolicy><%s/></subscriptionRecoveryPolicy>"
            .formatted(topics, attributes, policy) + "</policyEntry>";
    }

    @Override
    Config config() {
        return new Config().policies(keeping("count", "", "fixedCountSubscriptionRecoveryPolicy maximumSize='3'")
            + keeping("size", "", "fixedSizedSubscriptionRecoveryPolicy maximumSize='50000'")
            + keeping("timed", "", "timedSubscriptionRecoveryPolicy recoverDuration='1500'")
            + keeping("last", "", "lastImageSubscriptionRecoveryPolicy")
            + keeping("none", "", "noSubscriptionRecoveryPolicy")
            + keeping("always", "alwaysRetroactive='true'", "lastImageSubscriptionRecoveryPolicy"));
    }

    private List<String> replay(ActiveMQTopic source) throws Exception {
        MessageConsumer consumer = consumerWith(source, "consumer.retroactive=true");
        send(source, MARKER);
        return receiveUntilMarker(consumer);
    }

    @ParameterizedTest
    @CsvSource({"count, 2", "last, 4", "none, 5"})
    void everyRetroactiveConsumerGetsWhatThePolicyKeeps(String policy, int oldest) throws Exception {
        send(topic(policy), numbers(0, 5));
        MessageConsumer plain = consumer(topic(policy));
        MessageConsumer durable = session(connect(clientId(), RETROACTIVE)).createDurableSubscriber(topic(policy), "s");
        assertEquals(List.of(numbers(oldest, 5)), replay(topic(policy)));
        assertEquals(List.of(numbers(oldest, 5)), receiveUntilMarker(durable));
        expect(plain, MARKER);
    }

    @Test
    void fixedSizeKeepsTheNewestBytes() throws Exception {
        String[] bodies = Stream.of("a", "b", "c", "d").map(letter -> letter.repeat(20_000)).toArray(String[]::new);
        send(topic("size"), bodies);
        assertEquals(List.of(bodies[2], bodies[3]), replay(topic("size")));
    }

    @Test
    void timedPolicyForgetsOldMessages() throws Exception {
        Session session = session(connect(RETROACTIVE));
        send(topic("timed"), "old");
        expect(session.createConsumer(topic("timed")), "old");
        Await.until("the message is forgotten", () -> {
            try (MessageConsumer consumer = session.createConsumer(topic("timed"))) {
                send(topic("timed"), "new");
                return body(receive(consumer)).equals("new");
            }
        });
    }

    @Test
    void selectorAppliesToWhatWasKept() throws Exception {
        for (int i = 0; i < 6; i++) {
            send(topic("count"), text("n" + i, "even", i % 2 == 0));
        }
        MessageConsumer consumer = session(connect(RETROACTIVE)).createConsumer(topic("count"), "even");
        send(topic("count"), text(MARKER, "even", true));
        expect(consumer, "n4", MARKER);
    }

    @Test
    void policyCanMakeEveryConsumerRetroactive() throws Exception {
        send(topic("always"), "a", "b");
        expectOnly(consumer(topic("always")), topic("always"), "b");
    }

    @Test
    void withoutAPolicy() throws Exception {
        send(topic, "a");
        assertEquals(differs(List.of("a"), List.of()), replay(topic));
    }
}
