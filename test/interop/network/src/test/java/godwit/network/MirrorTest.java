package godwit.network;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import godwit.harness.Await;
import godwit.harness.Broker;
import godwit.harness.Config;
import godwit.harness.Product;
import jakarta.jms.MessageConsumer;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.util.Base64;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.XATransactionId;
import org.junit.jupiter.api.Test;

/** A site with a journal for each destination is lost, and its JMS client moves to the mirror. */
class MirrorTest extends NetworkFixture {
    private static final String PASSWORD = "the operator's password";
    private static final Pattern COMPLETE_AT = Pattern.compile("\"completeAt\":\\s*\"([^\"]+)\"");

    private final HttpClient http = HttpClient.newHttpClient();
    private final ActiveMQQueue queue = new ActiveMQQueue("orders");
    private final ActiveMQQueue prepared = new ActiveMQQueue("prepared");
    private final ActiveMQTopic topic = new ActiveMQTopic("prices");

    @Test
    void aFailoverClientFindsItsMessagesSubscriptionAndBranchAtThePromotedSite() throws Exception {
        assumeTrue(Product.UNDER_TEST == Product.GODWIT, "ActiveMQ has no mirror");
        int sourcePort = Broker.freePort();
        int mirrorPort = Broker.freePort();
        Broker mirror = Broker.launchStandby("mirror",
            joining(site().mirror("mirror", mirrorPort, sourcePort).http(PASSWORD), ""));
        opened.push(mirror::discard);
        Broker source = ours(site().mirror("source", sourcePort, mirrorPort), "");
        Node client = client("failover:(%s,%s)?maxReconnectDelay=100&jms.checkForDuplicates=false"
            .formatted(source.url(), mirror.url()));
        client.session.createDurableSubscriber(topic, "offline").close();
        client.send(queue, 0, 20);
        MessageConsumer consumer = client.session.createConsumer(queue);
        Node.expect(consumer, 0, 10);
        consumer.close();
        client.send(topic, 0, 10);
        Xid branch = prepare(source);
        awaitCaughtUp(mirror);

        source.kill();
        mirror.command("mirror", "promote", "--yes", "--force", "--http", mirror.httpAddress());
        client.send(queue, 20, 30);
        Node.expect(client.session.createConsumer(queue), 10, 30);
        Node.expect(client.session.createDurableSubscriber(topic, "offline"), 0, 10);
        try (XAConnection connection = connectForXa(mirror)) {
            XAResource resource = connection.createXASession().getXAResource();
            assertEquals(List.of(branch), List.of(resource.recover(XAResource.TMSTARTRSCAN)));
            resource.commit(branch, false);
        }
        Node.expect(client.session.createConsumer(prepared), 0, 1);
    }

    private static Config site() {
        return new Config().element("persistenceAdapter", """
            <mKahaDB directory='${activemq.data}/kahadb'><filteredPersistenceAdapters>
              <filteredKahaDB perDestination='true'><persistenceAdapter><kahaDB/></persistenceAdapter></filteredKahaDB>
            </filteredPersistenceAdapters></mKahaDB>""");
    }

    private static XAConnection connectForXa(Broker broker) throws Exception {
        return new ActiveMQXAConnectionFactory(broker.url()).createXAConnection(Node.USER, Node.PASSWORD);
    }

    private Xid prepare(Broker broker) throws Exception {
        XATransactionId branch = new XATransactionId();
        branch.setFormatId(1);
        branch.setGlobalTransactionId(new byte[] {1});
        branch.setBranchQualifier(new byte[] {2});
        try (XAConnection connection = connectForXa(broker)) {
            XASession session = connection.createXASession();
            session.getXAResource().start(branch, XAResource.TMNOFLAGS);
            session.createProducer(prepared).send(session.createTextMessage("0"));
            session.getXAResource().end(branch, XAResource.TMSUCCESS);
            session.getXAResource().prepare(branch);
        }
        return branch;
    }

    private void awaitCaughtUp(Broker mirror) throws Exception {
        Instant now = Instant.now();
        String login = Base64.getEncoder().encodeToString(("admin:" + PASSWORD).getBytes(StandardCharsets.UTF_8));
        HttpRequest request = HttpRequest.newBuilder(URI.create("http://" + mirror.httpAddress() + "/api/v1/mirror"))
            .header("Authorization", "Basic " + login).build();
        Await.until("the mirror has caught up", () -> {
            Matcher complete = COMPLETE_AT.matcher(http.send(request, HttpResponse.BodyHandlers.ofString()).body());
            return complete.find() && OffsetDateTime.parse(complete.group(1)).toInstant().isAfter(now);
        });
    }
}
