package godwit.bench;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import jakarta.jms.Session;
import java.util.BitSet;

/** Checks each message's content and its order within its producer, and remembers which ones it saw. */
final class Consumer implements MessageListener {
    private final Connection connection;
    private final Session session;
    private final int batch;
    private final Body body;
    private final BitSet[] seen;
    private volatile int received;

    /** A batch of 0 acknowledges automatically; any other commits after that many messages. */
    Consumer(Command command, Connection connection, int batch) throws JMSException {
        this.connection = connection;
        this.batch = batch;
        session = connection.createSession(batch > 0, Session.AUTO_ACKNOWLEDGE);
        body = new Body(command.number("size"));
        seen = new BitSet[command.number("producers")];
        for (int producer = 0; producer < seen.length; producer++) {
            seen[producer] = new BitSet();
        }
    }

    void subscribe(Destination destination, String selector) throws JMSException {
        session.createConsumer(destination, selector).setMessageListener(this);
    }

    @Override
    public void onMessage(Message message) {
        try {
            body.read(message);
            BitSet sequences = seen[body.producer()];
            if (body.sequence() < sequences.length()) {
                throw new JMSException("message " + body.sequence() + " of producer " + body.producer()
                        + " arrived after its message " + (sequences.length() - 1));
            }
            sequences.set(body.sequence());
            int count = received + 1;
            if (batch > 0 && count % batch == 0) {
                session.commit();
            }
            received = count;
        } catch (JMSException | RuntimeException failure) {
            Driver.fail(failure);
        }
    }

    /** Commits a last, short batch. Closing then waits until the broker has read every acknowledgement. */
    void finish() throws JMSException {
        if (batch > 0) {
            connection.stop();
            session.commit();
        }
        connection.close();
    }

    int received() {
        return received;
    }

    /** The sequence numbers that arrived from one producer. Call it after finish. */
    BitSet seen(int producer) {
        return seen[producer];
    }
}
