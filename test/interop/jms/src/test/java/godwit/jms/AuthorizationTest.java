package godwit.jms;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import godwit.harness.Await;
import godwit.harness.Broker;
import godwit.harness.Config;
import jakarta.jms.Destination;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.advisory.AdvisorySupport;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTextMessage;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.ConnectionInfo;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** simpleAuthenticationPlugin and authorizationPlugin, on one broker. */
class AuthorizationTest extends SecurityFixture {
    private static Broker secured;

    private final ActiveMQQueue orders = new ActiveMQQueue("orders." + name);
    private final ActiveMQQueue closed = new ActiveMQQueue("closed." + name);

    @BeforeAll
    static void launch() throws Exception {
        String logins = "<simpleAuthenticationPlugin anonymousAccessAllowed='true' anonymousGroup='visitors'><users>"
            + user("root", "admins") + user("reader", "readers") + user("writer", "writers, others")
            + "</users></simpleAuthenticationPlugin>";
        secured = Broker.launch("AuthorizationTest", new Config().attribute("populateJMSXUserID", "true")
            .element("plugins", logins + rights("""
                <authorizationEntry queue='orders.>' read='readers' write='writers'/>
                <authorizationEntry queue='orders.*.audit' read='others'/>
                <authorizationEntry queue='one.*' read='readers'/>
                <authorizationEntry topic='orders.>' read='readers' write='writers'/>
                <authorizationEntry queue='public.>' read='*' write='visitors,writers' admin='*'/>""", """
                <defaultEntry><authorizationEntry queue='>' read='admins' write='admins' admin='admins'/></defaultEntry>
                <tempDestinationAuthorizationEntry>
                  <tempDestinationAuthorizationEntry read='readers' write='writers' admin='readers,admins'/>
                </tempDestinationAuthorizationEntry>""")));
    }

    @AfterAll
    static void discard() {
        secured.discard();
    }

    private Session as(String user) throws Exception {
        return sessionOf(secured, user);
    }

    private void create(Destination... destinations) throws Exception {
        Session root = as("root");
        for (Destination destination : destinations) {
            root.createConsumer(destination).close();
        }
    }

    @Test
    void wrongLoginsAreRefusedAndNotLogged() throws Exception {
        assertDenied("User name [root] or password is invalid.", () -> logIn(secured, "root", "reader-secret"));
        assertDenied("User name [root] or password is invalid.", () -> logIn(secured, "root", null));
        assertDenied("User name [nobody] or password is invalid.", () -> logIn(secured, "nobody", "root-secret"));
        assertFalse(secured.output().contains("-secret"));
    }

    @Test
    void anonymousClientHasOnlyItsGroupsRights() throws Exception {
        Session visitor = session(logIn(secured, null, null));
        Queue open = new ActiveMQQueue("public." + name);
        send(visitor, open, "hello");
        assertEquals("anonymous", expect(visitor.createConsumer(open), "hello").getStringProperty("JMSXUserID"));
        create(orders);
        assertDenied("User anonymous is not authorized to write to: " + orders, () -> send(visitor, orders, "no"));
    }

    @Test
    void eachRightIsSeparateAndARefusalLeavesTheConnectionUsable() throws Exception {
        Session writer = as("writer");
        Session reader = as("reader");
        for (Destination destination : List.of(orders, new ActiveMQTopic("orders." + name))) {
            assertDenied("writer is not authorized to create: " + destination, () -> send(writer, destination, "no"));
            create(destination);
            assertDenied("writer is not authorized to read from: " + destination,
                () -> writer.createConsumer(destination));
            assertDenied("reader is not authorized to write to: " + destination, () -> send(reader, destination, "no"));
            MessageConsumer consumer = reader.createConsumer(destination);
            send(writer, destination, "yes");
            expect(consumer, "yes");
        }
    }

    @Test
    void browsingNeedsRead() throws Exception {
        send(as("root"), orders, "a");
        assertEquals(List.of("a"), browse(as("reader"), orders, null));
        assertDenied("not authorized to read from", () -> browse(as("writer"), orders, null));
    }

    @Test
    void matchingEntriesAddUp() throws Exception {
        Queue audit = new ActiveMQQueue("orders." + name + ".audit");
        send(as("root"), audit, "a");
        assertEquals(List.of("a"), browse(as("writer"), audit, null));
        assertEquals(List.of("a"), browse(as("reader"), audit, null));
    }

    @Test
    void wildcardConsumerNeedsAnEntryThatCoversIt() throws Exception {
        Queue below = new ActiveMQQueue("orders." + name + ".eu");
        Queue pattern = new ActiveMQQueue("orders." + name + ".>");
        send(as("root"), below, "a");
        Session reader = as("reader");
        expect(reader.createConsumer(pattern), "a");
        assertDenied("not authorized to read from", () -> reader.createConsumer(new ActiveMQQueue(">")));
        // ActiveMQ admits some patterns that an entry only overlaps.
        for (String wider : List.of("*." + name, "one.>")) {
            assertEquals(differs(false, true), permitted(() -> reader.createConsumer(new ActiveMQQueue(wider))));
        }
    }

    @Test
    void compositeNeedsTheRightOnEveryMember() throws Exception {
        create(orders, closed);
        Queue both = new ActiveMQQueue(orders.getPhysicalName() + "," + closed.getPhysicalName());
        Session writer = as("writer");
        MessageProducer anonymous = writer.createProducer(null);
        assertDenied("not authorized to write to", () -> writer.createProducer(both));
        assertDenied("not authorized to write to", () -> anonymous.send(both, text("no")));
        assertDenied("not authorized to write to", () -> anonymous.send(closed, text("no")));
        assertDenied("not authorized to read from", () -> as("reader").createConsumer(both));
        anonymous.send(orders, text(MARKER));
        expect(as("reader").createConsumer(orders), MARKER);
    }

    @Test
    void temporaryDestinationsHaveTheirOwnEntry() throws Exception {
        Session reader = as("reader");
        Session writer = as("writer");
        assertDenied("writer is not authorized to create", writer::createTemporaryQueue);
        Session root = as("root");
        Destination unreadable = root.createTemporaryQueue();
        assertDenied("root is not authorized to read from", () -> root.createConsumer(unreadable));
        for (Destination replies : List.of(reader.createTemporaryQueue(), reader.createTemporaryTopic())) {
            MessageConsumer consumer = reader.createConsumer(replies);
            assertDenied("reader is not authorized to write to", () -> send(reader, replies, "no"));
            ActiveMQConnection late = logIn(secured, "writer", "writer-secret");
            Await.until("the writer has heard of it",
                () -> !late.isDeleted((ActiveMQDestination) replies));
            send(session(late), replies, "yes");
            expect(consumer, "yes");
        }
    }

    @Test
    void advisoriesNeedReadAndHoldNoPassword() throws Exception {
        Destination connections = AdvisorySupport.getConnectionAdvisoryTopic();
        assertDenied("reader is not authorized to read from", () -> as("reader").createConsumer(connections));
        assertDenied(connections.toString(), () -> send(as("writer"), connections, "forged"));
        MessageConsumer watcher = as("root").createConsumer(connections);
        String id = logIn(secured, "writer", "writer-secret").getConnectionInfo().getConnectionId().getValue();
        while (true) {
            if (((ActiveMQMessage) receive(watcher)).getDataStructure() instanceof ConnectionInfo info
                && info.getConnectionId().getValue().equals(id)) {
                assertNotEquals("writer-secret", info.getPassword());
                return;
            }
        }
    }

    @Test
    void destroyingNeedsAdmin() throws Exception {
        send(as("root"), orders, "kept");
        assertDenied("writer is not authorized",
            () -> logIn(secured, "writer", "writer-secret").destroyDestination(orders));
        assertEquals(List.of("kept"), browse(as("root"), orders, null));
        logIn(secured, "root", "root-secret").destroyDestination(orders);
        assertEquals(List.of(), browse(as("root"), orders, null));
    }

    @Test
    void userIdIsTheLoginWhateverTheSenderSays() throws Exception {
        create(orders);
        ActiveMQTextMessage forged = (ActiveMQTextMessage) text("a");
        forged.setUserID("root");
        as("writer").createProducer(orders).send(forged);
        assertEquals("writer", expect(as("reader").createConsumer(orders), "a").getStringProperty("JMSXUserID"));
    }
}
