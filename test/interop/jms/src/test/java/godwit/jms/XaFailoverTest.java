package godwit.jms;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import godwit.harness.Await;
import godwit.harness.Config;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.XATransactionId;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The XA branches of a failover: client commit whole or not at all. */
class XaFailoverTest extends JmsFixture {
    private int branches;

    @BeforeEach
    void useOwnBroker() throws Exception {
        assumeTrue(differs(true, false), "ActiveMQ commits what is replayed of a branch");
        useBroker(new Config());
    }

    private XASession failover() throws Exception {
        String url = "failover:(" + url() + ")?maxReconnectDelay=100&" + FAST_REDELIVERY + "&" + prefetch(10);
        XAConnection connection = closeAfterwards(new ActiveMQXAConnectionFactory(url).createXAConnection());
        connection.start();
        return connection.createXASession();
    }

    private Xid begin(XASession session) throws XAException {
        XATransactionId xid = new XATransactionId();
        xid.setGlobalTransactionId(name.getBytes(StandardCharsets.UTF_8));
        xid.setBranchQualifier(Integer.toString(branches++).getBytes(StandardCharsets.UTF_8));
        session.getXAResource().start(xid, XAResource.TMNOFLAGS);
        return xid;
    }

    private static void assertRolledBack(XASession session, Xid xid) {
        XAException refusal = assertThrows(XAException.class, () -> session.getXAResource().prepare(xid));
        assertEquals(XAException.XA_RBROLLBACK, refusal.errorCode);
    }

    @Test
    void relayThatEndedBeforeACrashIsRolledBack() throws Exception {
        send(queue, "a");
        XASession session = failover();
        MessageConsumer consumer = session.createConsumer(queue);
        Xid xid = begin(session);
        send(session, otherQueue, body(receive(consumer)));
        session.getXAResource().end(xid, XAResource.TMSUCCESS);
        crash();
        assertRolledBack(session, xid);
        consumer.close();
        expectQueue(otherQueue);
        expectQueue(queue, "a");
    }

    @Test
    void branchThatOnlySendsCommitsBesideAnIdleConsumer() throws Exception {
        XASession session = failover();
        session.createConsumer(queue);
        Xid xid = begin(session);
        send(session, otherQueue, "a");
        send(session, otherQueue, "b");
        session.getXAResource().end(xid, XAResource.TMSUCCESS);
        crash();
        assertEquals(XAResource.XA_OK, session.getXAResource().prepare(xid));
        session.getXAResource().commit(xid, false);
        expectQueue(otherQueue, "a", "b");
    }

    @Test
    void sharedBranchIsRolledBackIfOnlyOneConnectionComesBack() throws Exception {
        XASession first = failover();
        XASession second = closeAfterwards(new ActiveMQXAConnectionFactory(url()).createXAConnection())
            .createXASession();
        Xid xid = begin(first);
        send(first, queue, "first");
        first.getXAResource().end(xid, XAResource.TMSUCCESS);
        second.getXAResource().start(xid, XAResource.TMJOIN);
        send(second, queue, "second");
        second.getXAResource().end(xid, XAResource.TMSUCCESS);
        crash();
        assertRolledBack(first, xid);
        expectQueue(queue);
    }

    @Test
    void relayMovesEachMessageOnceThroughCrashes() throws Exception {
        int count = 3000;
        fill(queue, numbers(0, count));
        AtomicInteger moved = new AtomicInteger();
        AtomicBoolean running = new AtomicBoolean(true);
        XASession session = failover();
        MessageConsumer consumer = session.createConsumer(queue);
        MessageProducer producer = session.createProducer(otherQueue);
        Future<Void> load = inBackground(() -> {
            while (running.get() && moved.get() < count - 100) {
                Xid xid = begin(session);
                relay(consumer, producer);
                moved.addAndGet(complete(session.getXAResource(), xid) ? 1 : 0);
            }
            return null;
        });
        for (int crashes = 0; crashes < Integer.getInteger("interop.crashes", 4); crashes++) {
            int target = moved.get() + 30;
            Await.until("the relay makes progress", () -> moved.get() >= target || load.isDone());
            crash();
        }
        running.set(false);
        resultOf(load);
        consumer.close();

        List<String> bodies = drain(otherQueue);
        assertEquals(moved.get(), bodies.size());
        assertEquals(List.of(), drain(new ActiveMQQueue("ActiveMQ.DLQ")));
        bodies.addAll(drain(queue));
        assertEquals(IntStream.range(0, count).boxed().toList(),
            bodies.stream().map(Integer::valueOf).sorted().toList());
    }

    /** Does as a transaction manager does, and returns whether the branch was committed. */
    private static boolean complete(XAResource resource, Xid xid) throws XAException {
        try {
            resource.end(xid, XAResource.TMSUCCESS);
            resource.prepare(xid);
        } catch (XAException refusal) {
            if (refusal.errorCode != XAException.XA_RBROLLBACK) {
                resource.rollback(xid);
            }
            return false;
        }
        resource.commit(xid, false);
        return true;
    }
}
