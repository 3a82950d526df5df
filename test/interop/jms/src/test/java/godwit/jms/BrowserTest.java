package godwit.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Queue browsers. */
class BrowserTest extends JmsFixture {
    @ParameterizedTest
    @ValueSource(ints = {0, 1, 500})
    @Tag("smoke")
    void showsTheQueueInOrderAndRemovesNothing(int size) throws Exception {
        assumeFalse(size == 0 && NEWEST_WIRE_VERSION == 5, "the browser of client 5.3 never pulls");
        send(queue, numbers(0, 5));
        Session session = session(connect(prefetch(size)));
        assertEquals(List.of(numbers(0, 5)), browse(session, queue, null));
        assertEquals(List.of(numbers(0, 5)), browse(session, queue, null));
        expectDelivery(1, consumer(queue), numbers(0, 5));
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 500})
    void emptyBrowseEnds(int size) throws Exception {
        assertEquals(List.of(), browse(session(connect(prefetch(size))), queue, null));
    }

    @Test
    void appliesItsSelector() throws Exception {
        for (int i = 0; i < 6; i++) {
            send(queue, text(Integer.toString(i), "number", i));
        }
        assertEquals(List.of("1", "3", "5"), browse(sender(), queue, "number % 2 = 1"));
    }

    @Test
    void largeQueue() throws Exception {
        fill(queue, numbers(0, 3000));
        assertEquals(List.of(numbers(0, 3000)), browse(sender(), queue, null));
    }

    @Test
    void showsDispatchedButNotAcknowledgedMessages() throws Exception {
        send(queue, "acknowledged", "dispatched");
        Connection connection = connect();
        MessageConsumer consumer = session(connection, Session.CLIENT_ACKNOWLEDGE).createConsumer(queue);
        expect(consumer, "acknowledged").acknowledge();
        expect(consumer, "dispatched");
        assertEquals(List.of("dispatched"), browse(session(connection), queue, null));
    }

    @Test
    void omitsUncommittedAndExpiredMessages() throws Exception {
        Connection connection = connect();
        send(transacted(connection), queue, "uncommitted");
        Message expired = text("expired");
        send(sender(), queue, expired, DeliveryMode.PERSISTENT, 100);
        send(queue, "visible");
        awaitExpiry(expired);
        assertEquals(List.of("visible"), browse(session(connection), queue, null));
    }
}
