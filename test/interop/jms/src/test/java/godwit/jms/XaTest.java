package godwit.jms;

import static godwit.harness.Product.differs;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import godwit.harness.Await;
import godwit.harness.Config;
import jakarta.jms.MessageConsumer;
import jakarta.jms.XASession;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.XATransactionId;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** XA transactions and their recovery. */
class XaTest extends JmsFixture {
    private XASession xaSession() throws Exception {
        var connection = closeAfterwards(new ActiveMQXAConnectionFactory(url(prefetch(0))).createXAConnection());
        connection.start();
        return connection.createXASession();
    }

    private XAResource resource() throws Exception {
        return xaSession().getXAResource();
    }

    private Xid xid(String branch) {
        XATransactionId xid = new XATransactionId();
        xid.setFormatId(1);
        xid.setGlobalTransactionId(name.getBytes(StandardCharsets.UTF_8));
        xid.setBranchQualifier(branch.getBytes(StandardCharsets.UTF_8));
        return xid;
    }

    /** Moves the next message of the queue, which must be this body, to the other queue in a branch of that name. */
    private XAResource move(XASession session, String body) throws Exception {
        XAResource resource = session.getXAResource();
        resource.start(xid(body), XAResource.TMNOFLAGS);
        try (MessageConsumer consumer = session.createConsumer(queue)) {
            expect(consumer, body);
            send(session, otherQueue, body);
        }
        resource.end(xid(body), XAResource.TMSUCCESS);
        return resource;
    }

    private XAResource moveAndPrepare(XASession session, String body) throws Exception {
        XAResource resource = move(session, body);
        assertEquals(XAResource.XA_OK, resource.prepare(xid(body)));
        return resource;
    }

    /** The names of this test's prepared branches. */
    private Set<String> inDoubt() throws Exception {
        Set<String> branches = new HashSet<>();
        for (Xid xid : resource().recover(XAResource.TMSTARTRSCAN)) {
            if (Arrays.equals(xid.getGlobalTransactionId(), name.getBytes(StandardCharsets.UTF_8))) {
                branches.add(new String(xid.getBranchQualifier(), StandardCharsets.UTF_8));
            }
        }
        return branches;
    }

    private static void assertFails(int errorCode, Executable call) {
        assertEquals(errorCode, assertThrows(XAException.class, call).errorCode);
    }

    @Test
    @Tag("smoke")
    void twoPhaseCommit() throws Exception {
        send(queue, "a");
        XAResource resource = moveAndPrepare(xaSession(), "a");
        assertEquals(Set.of("a"), inDoubt());
        // Client 5.5 takes every session to be in a transaction while any branch awaits its commit.
        if (NEWEST_WIRE_VERSION != 7) {
            expectQueue(otherQueue);
        }
        resource.commit(xid("a"), false);
        assertEquals(Set.of(), inDoubt());
        expectQueue(otherQueue, "a");
        expectQueue(queue);
    }

    @Test
    void onePhaseCommit() throws Exception {
        send(queue, "a");
        move(xaSession(), "a").commit(xid("a"), true);
        expectQueue(otherQueue, "a");
        expectQueue(queue);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void rollbackUndoesBothHalves(boolean prepared) throws Exception {
        send(queue, "a");
        XAResource resource = prepared ? moveAndPrepare(xaSession(), "a") : move(xaSession(), "a");
        resource.rollback(xid("a"));
        assertEquals(Set.of(), inDoubt());
        expectQueue(otherQueue);
        expectQueue(queue, "a");
    }

    @Test
    void emptyBranchVotesReadOnly() throws Exception {
        XAResource resource = resource();
        resource.start(xid("empty"), XAResource.TMNOFLAGS);
        resource.end(xid("empty"), XAResource.TMSUCCESS);
        assertEquals(XAResource.XA_RDONLY, resource.prepare(xid("empty")));
        assertEquals(Set.of(), inDoubt());
    }

    @Test
    void unknownBranchIsRefused() throws Exception {
        XAResource resource = resource();
        assertFails(XAException.XAER_NOTA, () -> resource.commit(xid("unknown"), false));
        assertFails(XAException.XAER_NOTA, () -> resource.commit(xid("unknown"), true));
        assertFails(XAException.XAER_NOTA, () -> resource.rollback(xid("unknown")));
        assertFails(XAException.XAER_RMFAIL, () -> resource.prepare(xid("unknown")));
    }

    @Test
    void twoConnectionsShareAResourceManagerAndMayJoinABranch() throws Exception {
        XASession first = xaSession();
        XASession second = xaSession();
        assertTrue(first.getXAResource().isSameRM(second.getXAResource()));
        first.getXAResource().start(xid("joined"), XAResource.TMNOFLAGS);
        send(first, queue, "first");
        first.getXAResource().end(xid("joined"), XAResource.TMSUCCESS);
        second.getXAResource().start(xid("joined"), XAResource.TMJOIN);
        send(second, queue, "second");
        second.getXAResource().end(xid("joined"), XAResource.TMSUCCESS);
        first.getXAResource().commit(xid("joined"), true);
        expectQueue(queue, "first", "second");
    }

    @Test
    void onlyAPreparedBranchOutlivesItsConnection() throws Exception {
        send(queue, "prepared", "unprepared");
        XASession session = xaSession();
        moveAndPrepare(session, "prepared");
        move(session, "unprepared");
        drop(((ActiveMQSession) session).getConnection());

        expectQueue(queue, "unprepared");
        assertEquals(Set.of("prepared"), inDoubt());
        resource().commit(xid("prepared"), false);
        expectQueue(otherQueue, "prepared");
        expectQueue(queue);
    }

    @Test
    void preparedBranchesComeBackAfterACrash() throws Exception {
        useBroker(new Config());
        send(queue, "commit", "rollback", "unprepared", "later");
        moveAndPrepare(xaSession(), "commit");
        moveAndPrepare(xaSession(), "rollback");
        move(xaSession(), "unprepared");

        crash();
        assertEquals(Set.of("commit", "rollback"), inDoubt());
        expectQueue(otherQueue);
        expectQueue(queue, "unprepared", "later");
        resource().commit(xid("commit"), false);
        resource().rollback(xid("rollback"));
        assertEquals(List.of("commit"), browse(sender(), otherQueue, null));
        expectQueue(queue, "rollback");

        restart();
        assertEquals(Set.of(), inDoubt());
        assertEquals(List.of("commit"), browse(sender(), otherQueue, null));
        assertEquals(List.of(), browse(sender(), queue, null));
    }

    /** The client replays a branch up to its unanswered prepare or commit, without waiting in between. */
    @Test
    void failoverClientCompletesEveryBranchOnceThroughCrashes() throws Exception {
        assumeTrue(differs(true, false), "ActiveMQ can answer a replayed branch with XAER_NOTA");
        useBroker(new Config());
        var factory = new ActiveMQXAConnectionFactory("failover:(" + url() + ")?maxReconnectDelay=100");
        XASession session = closeAfterwards(factory.createXAConnection()).createXASession();
        AtomicInteger committed = new AtomicInteger();
        AtomicBoolean running = new AtomicBoolean(true);
        Future<Integer> load = inBackground(() -> {
            XAResource resource = session.getXAResource();
            for (; running.get(); committed.incrementAndGet()) {
                String body = committed.toString();
                resource.start(xid(body), XAResource.TMNOFLAGS);
                send(session, queue, body);
                resource.end(xid(body), XAResource.TMSUCCESS);
                resource.prepare(xid(body));
                resource.commit(xid(body), false);
            }
            return committed.get();
        });
        for (int crashes = 0; crashes < 6; crashes++) {
            int target = committed.get() + 20;
            Await.until("branches are committed", () -> committed.get() >= target || load.isDone());
            crash();
        }
        running.set(false);
        expectQueue(queue, numbers(0, resultOf(load)));
        assertEquals(0, resource().recover(XAResource.TMSTARTRSCAN).length);
    }
}
