package godwit.jms;

import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Await;
import jakarta.jms.Connection;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.MessageConsumer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A client ID belongs to one connection at a time. */
class ClientIdTest extends JmsFixture {
    private Connection claim() throws Exception {
        Connection connection = open(url());
        connection.setClientID(name);
        return connection;
    }

    private boolean claimSucceeds() throws Exception {
        try {
            claim();
            return true;
        } catch (InvalidClientIDException stillHeld) {
            return false;
        }
    }

    @Test
    @Tag("smoke")
    void duplicateIsRefusedAndTheHolderKeepsIt() throws Exception {
        MessageConsumer holder = consumer(queue, clientId());
        Connection loser = open(url());
        String text = assertRefused(InvalidClientIDException.class, () -> loser.setClientID(name));
        assertTrue(text.contains("Client: " + name + " already connected from tcp://"), text);
        loser.close();
        assertRefused(InvalidClientIDException.class, this::claim);
        expectOnly(holder, queue);
    }

    @Test
    void closingFreesItAtOnce() throws Exception {
        claim().close();
        assertTrue(claimSucceeds());
    }

    @Test
    void losingTheSocketFreesIt() throws Exception {
        drop(connect(clientId()));
        Await.until("the client ID is free", this::claimSucceeds);
    }
}
