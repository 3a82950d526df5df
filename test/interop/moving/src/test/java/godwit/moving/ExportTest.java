package godwit.moving;

import static godwit.moving.Client.expect;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import godwit.harness.Await;
import godwit.harness.Broker;
import godwit.harness.Config;
import godwit.harness.Product;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import jakarta.jms.XAConnection;
import java.io.File;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionMetaData;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.ScheduledMessage;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.region.policy.PolicyEntry;
import org.apache.activemq.broker.region.policy.PolicyMap;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.XATransactionId;
import org.apache.activemq.store.PersistenceAdapter;
import org.apache.activemq.store.kahadb.FilteredKahaDBPersistenceAdapter;
import org.apache.activemq.store.kahadb.KahaDBPersistenceAdapter;
import org.apache.activemq.store.kahadb.MultiKahaDBPersistenceAdapter;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The way back: a real ActiveMQ, which runs in this JVM, starts on what Godwit has exported. */
class ExportTest {
    private static final String NAME = "exported";
    private static final String ACTIVEMQ = "vm://" + NAME + "?create=false";
    private static final List<String> BROWSED = List.of("orders", "ranked", "caf\u00e9\ud83d\udc26", "ActiveMQ.DLQ");
    /** So small that ActiveMQ finds logs larger than its own. */
    private static final int LOG_BYTES = 4096;

    @TempDir
    private Path folder;

    @Test
    void activeMqStartsOnAKahaDb() throws Exception {
        Path data = folder.resolve("data");
        List<String> browsed = export(new Config(), data);
        for (int start = 0; start < 2; start++) { // The first start builds the index, and the second reads it.
            KahaDBPersistenceAdapter store = kahaDb();
            store.setDirectory(data.resolve("kahadb").toFile());
            check(data, store, browsed, start == 1);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void activeMqStartsOnAnMKahaDb(boolean perDestination) throws Exception {
        Path data = folder.resolve("data");
        List<String> browsed = export(new Config().element("persistenceAdapter", """
            <mKahaDB directory='${activemq.data}/several'><filteredPersistenceAdapters>
              <filteredKahaDB queue='xa.>'><persistenceAdapter><kahaDB/></persistenceAdapter></filteredKahaDB>
              <filteredKahaDB perDestination='%s'><persistenceAdapter><kahaDB/></persistenceAdapter></filteredKahaDB>
            </filteredPersistenceAdapters></mKahaDB>""".formatted(perDestination)), data);
        FilteredKahaDBPersistenceAdapter xa = new FilteredKahaDBPersistenceAdapter();
        xa.setQueue("xa.>");
        xa.setPersistenceAdapter(kahaDb());
        FilteredKahaDBPersistenceAdapter each = new FilteredKahaDBPersistenceAdapter();
        each.setPerDestination(perDestination);
        each.setPersistenceAdapter(kahaDb());
        MultiKahaDBPersistenceAdapter store = new MultiKahaDBPersistenceAdapter();
        store.setDirectory(data.resolve("several").toFile());
        store.setFilteredPersistenceAdapters(List.of(xa, each));
        check(data, store, browsed, true);
    }

    private static KahaDBPersistenceAdapter kahaDb() {
        KahaDBPersistenceAdapter store = new KahaDBPersistenceAdapter();
        store.setJournalMaxFileLength(LOG_BYTES);
        store.setEnableIndexDiskSyncs(false);
        return store;
    }

    /** Fills a Godwit, kills it and exports it. Returns what its queues held. */
    private static List<String> export(Config config, Path to) throws Exception {
        assumeTrue(Product.UNDER_TEST == Product.GODWIT);
        Broker godwit = Broker.launch("export", config.attribute("brokerName", NAME).policies("""
            <policyEntry queue='ranked' prioritizedMessages='true'/>
            <policyEntry queue='retried' persistJMSRedelivered='true'/>"""));
        try {
            try (Traffic traffic = new Traffic(godwit.url())) {
                traffic.begin();
                traffic.finish();
            }
            List<String> browsed;
            try (Client client = new Client(godwit.url())) {
                leaveGaps(client);
                failTwice(client);
                client.send("orders", "order 9"); // Being synced, it follows every acknowledgement to the disk.
                browsed = browse(client);
            }
            godwit.kill();
            String output = godwit.command("export", to.toString());
            assertTrue(output.contains("would skip messages of topic \"gaps\", subscription \"picky\""), output);
            return browsed;
        } finally {
            godwit.discard();
        }
    }

    /** Leaves subscriptions whose backlogs are not simply the topic's latest messages. */
    private static void leaveGaps(Client client) throws Exception {
        client.subscribe("gaps", "whole", null).close();
        client.subscribe("gaps", "selected", "text IN ('a', 'c')").close();
        client.subscribe("nothing.*.yet", "waiting", null).close();
        Session individual = client.connection.createSession(false, ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE);
        MessageConsumer picky = individual.createDurableSubscriber(new ActiveMQTopic("gaps"), "picky");
        client.send("topic://gaps", "a", "b", "c", "d");
        expect(picky, "a", "b", "c").acknowledge();
        individual.close();
    }

    /** Leaves two dead letters with one id. */
    private static void failTwice(Client client) throws Exception {
        ((ActiveMQConnection) client.connection).getRedeliveryPolicy().setMaximumRedeliveries(0);
        client.send("first,second", "poison");
        Session transacted = client.connection.createSession(true, Session.SESSION_TRANSACTED);
        expect(transacted.createConsumer(Client.named("first")), "poison");
        expect(transacted.createConsumer(Client.named("second")), "poison");
        transacted.rollback();
        Await.until("both are dead letters", () -> client.browse("ActiveMQ.DLQ").size() == 2);
    }

    private static List<String> browse(Client client) throws Exception {
        ((ActiveMQConnection) client.connection).setCheckForDuplicates(false);
        List<String> all = new ArrayList<>();
        for (String queue : BROWSED) {
            all.addAll(client.browse(queue));
        }
        return all;
    }

    private static void check(Path data, PersistenceAdapter store, List<String> browsed, boolean consume)
        throws Exception {
        BrokerService broker = start(data.toFile(), store);
        try (Client client = new Client(ACTIVEMQ)) {
            assertTrue(store.getDestinations().contains(new ActiveMQQueue("empty")));
            assertTrue(store.createTopicMessageStore(new ActiveMQTopic("quiet"))
                .lookupSubscription(Traffic.CLIENT, "idle").isNoLocal());
            assertEquals(browsed, browse(client));
            if (consume) {
                consumeSubscriptions(client);
                commitWhatWasPrepared(client);
                consumeTheRest(client);
            }
        } finally {
            broker.stop();
        }
    }

    private static BrokerService start(File data, PersistenceAdapter store) throws Exception {
        BrokerService broker = new BrokerService();
        broker.setBrokerName(NAME);
        broker.setDataDirectoryFile(data);
        broker.setUseJmx(false);
        broker.setUseShutdownHook(false);
        broker.setSchedulerSupport(true);
        PolicyEntry ranked = new PolicyEntry();
        ranked.setQueue("ranked");
        ranked.setPrioritizedMessages(true);
        broker.setDestinationPolicy(new PolicyMap());
        broker.getDestinationPolicy().setPolicyEntries(List.of(ranked));
        broker.setPersistenceAdapter(store);
        broker.start();
        return broker;
    }

    /** A last message, sent while all are offline, shows that they collect and that they have nothing else. */
    private static void consumeSubscriptions(Client client) throws Exception {
        Message last = client.session.createTextMessage("last");
        last.setIntProperty("n", 9);
        last.setStringProperty("text", "a");
        for (String topic : List.of("prices.eu", "gaps", "nothing.here.yet")) {
            client.session.createProducer(new ActiveMQTopic(topic)).send(last);
        }
        expect(client.subscribe("prices.eu", "all", null), "eu 2", "eu 3", "eu 4", "last");
        expect(client.subscribe("prices.eu", "large", "n > 2"), "eu 3", "eu 4", "last");
        expect(client.subscribe("prices.eu", "late", null), "eu 4", "last");
        expect(client.subscribe("gaps", "whole", null), "a", "b", "c", "d", "last");
        expect(client.subscribe("gaps", "selected", "text IN ('a', 'c')"), "a", "c", "last");
        expect(client.subscribe("nothing.*.yet", "waiting", null), "last");
        if (!ActiveMQConnectionMetaData.PROVIDER_VERSION.equals("5.15.0")) {
            expect(client.subscribe("gaps", "picky", null), "a", "b", "d", "last");
        }
        MessageConsumer wild = client.subscribe("prices.>", "wild", null);
        Set<String> texts = new HashSet<>();
        for (int n = 0; n < 6; n++) {
            texts.add(((TextMessage) wild.receive(Await.PATIENCE.toMillis())).getText());
        }
        assertEquals(Set.of("eu 1", "eu 2", "eu 3", "eu 4", "us 1", "last"), texts);
    }

    private static void commitWhatWasPrepared(Client client) throws Exception {
        assertEquals(List.of(), client.browse("xa.out"));
        MessageConsumer in = client.consume("xa.in");
        expect(in, "left");
        XAConnection connection = new ActiveMQXAConnectionFactory(ACTIVEMQ).createXAConnection();
        XAResource resource = connection.createXASession().getXAResource();
        Xid[] prepared = resource.recover(XAResource.TMSTARTRSCAN);
        assertArrayEquals(new XATransactionId[] {Traffic.branch()}, prepared);
        resource.commit(prepared[0], false);
        connection.close();
        client.send("xa.in", "last");
        expect(in, "last");
        expect(client.consume("xa.out"), "prepared");
        expect(client.consume("Consumer.a.VirtualTopic.t"), "fanned out");
        expect(client.subscribe("VirtualTopic.t", "virtual", null), "fanned out");
    }

    private static void consumeTheRest(Client client) throws Exception {
        assertTrue(expect(client.consume("retried"), "retried").getJMSRedelivered());
        MessageConsumer deadLetters = client.consume("ActiveMQ.DLQ");
        assertEquals(expect(deadLetters, "poison").getJMSMessageID(), expect(deadLetters, "poison").getJMSMessageID());

        Message request = client.session.createMessage();
        request.setStringProperty(ScheduledMessage.AMQ_SCHEDULER_ACTION, ScheduledMessage.AMQ_SCHEDULER_ACTION_BROWSE);
        request.setJMSReplyTo(client.session.createTemporaryQueue());
        MessageConsumer jobs = client.session.createConsumer(request.getJMSReplyTo());
        client.session.createProducer(new ActiveMQTopic(ScheduledMessage.AMQ_SCHEDULER_MANAGEMENT_DESTINATION))
            .send(request);
        assertEquals(3, expect(jobs, "delayed", "repeated").getIntProperty(ScheduledMessage.AMQ_SCHEDULED_REPEAT));
    }
}
