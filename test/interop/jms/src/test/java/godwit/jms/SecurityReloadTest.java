package godwit.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;

import godwit.harness.Await;
import godwit.harness.Config;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import org.junit.jupiter.api.Test;

/** Users and rights change under open connections. */
class SecurityReloadTest extends SecurityFixture {
    private static String plugins(String users, String entries) {
        // ActiveMQ applies new users when a login reaches this plugin, and asks the last plugin first.
        return "<simpleAuthenticationPlugin><users>" + users + "</users></simpleAuthenticationPlugin>"
            + rights(entries, "") + "<runtimeConfigurationPlugin checkPeriod='100'/>";
    }

    @Test
    void changedFileAppliesWithoutDroppingConnections() throws Exception {
        String queues = "<authorizationEntry queue='>' read='staff' write='staff' admin='staff'/>";
        String topics = "<authorizationEntry topic='>' read='staff' admin='staff'/>";
        // ActiveMQ's plugin finds the file only if Spring leaves the starting of the broker to its caller.
        Config config = new Config().attribute("start", "false")
            .element("plugins", plugins(user("ann", "staff") + user("old", "staff"), queues));
        useBroker(config);
        Session ann = sessionOf(broker(), "ann");
        MessageConsumer consumer = ann.createConsumer(queue);
        assertDenied("invalid", () -> sessionOf(broker(), "bob"));
        assertDenied("not authorized", () -> ann.createConsumer(topic));

        config.element("plugins", plugins(user("ann", "staff") + user("bob", "staff"), queues + topics));
        broker().writeConfig();
        Await.until("bob may log in", () -> permitted(() -> sessionOf(broker(), "bob")));
        Await.until("ann may read topics", () -> permitted(() -> ann.createConsumer(topic)));
        assertDenied("invalid", () -> sessionOf(broker(), "old"));
        send(sessionOf(broker(), "bob"), queue, "a");
        assertEquals(1, deliveryCount(expect(consumer, "a")));
    }
}
