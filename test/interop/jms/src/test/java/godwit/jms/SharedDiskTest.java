package godwit.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import godwit.harness.Await;
import godwit.harness.Broker;
import godwit.harness.Config;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A failover: client rides from a master to its standby, and back. */
@Tag("feature")
class SharedDiskTest extends JmsFixture {
    private static final String LOCKER = "<locker><shared-file-locker lockAcquireSleepInterval='100'/></locker>";

    private final AtomicInteger sent = new AtomicInteger();
    private final AtomicBoolean running = new AtomicBoolean(true);

    @Test
    void everySendIsStoredOnceAndInOrder(@TempDir Path shared) throws Exception {
        Config config = new Config().element("persistenceAdapter",
            "<kahaDB directory='" + shared.resolve("kahadb") + "'>" + LOCKER + "</kahaDB>");
        useBroker(config);
        Broker other = Broker.launchStandby("SharedDiskTest.standby", config);
        try {
            Session session = session(connectTo("failover:(" + url() + "," + other.url() + ")?maxReconnectDelay=100"));
            awaitStandby(other);
            Future<?> load = inBackground(() -> sendNumbers(session));
            awaitProgress(load);
            broker().kill();
            awaitProgress(load);
            broker().spawn();
            awaitStandby(broker());
            other.kill();
            awaitProgress(load);
            running.set(false);
            resultOf(load);
            assertEquals(List.of(numbers(0, sent.get())), drain(queue));
        } finally {
            other.discard();
        }
    }

    private int sendNumbers(Session session) throws Exception {
        MessageProducer producer = session.createProducer(queue);
        while (running.get()) {
            producer.send(session.createTextMessage(Integer.toString(sent.get())));
            sent.incrementAndGet();
        }
        return sent.get();
    }

    private static void awaitStandby(Broker standby) throws Exception {
        Await.until("the broker stands by", () -> standby.output().matches("(?s).*(stands by|slave mode).*"));
        assertFalse(standby.isListening());
    }

    private void awaitProgress(Future<?> load) throws Exception {
        int target = sent.get() + 50;
        Await.until("the load makes progress", () -> sent.get() >= target || load.isDone());
    }
}
