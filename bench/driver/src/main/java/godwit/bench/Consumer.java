package godwit.bench;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import java.util.BitSet;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Checks each message's content and its order within its producer, and remembers which ones it saw. */
final class Consumer implements MessageListener {
    private final Connection connection;
    private final Transactions transactions;
    private final int batch;
    private final Body body;
    private final BitSet[] seen;
    private volatile int received;
    private volatile long workNanoseconds;

    /** A batch of 0 acknowledges automatically; any other commits after that many messages. */
    Consumer(Command command, Connection connection, int batch) throws JMSException {
        this.connection = connection;
        this.batch = batch;
        workNanoseconds = TimeUnit.MICROSECONDS.toNanos(command.number("work"));
        transactions = new Transactions(connection, batch > 0);
        transactions.begin();
        body = new Body(command.number("size"), command.number("properties"));
        seen = new BitSet[command.number("producers")];
        for (int producer = 0; producer < seen.length; producer++) {
            seen[producer] = new BitSet();
        }
    }

    void subscribe(Destination destination, String selector) throws JMSException {
        transactions.session().createConsumer(destination, selector).setMessageListener(this);
    }

    @Override
    public void onMessage(Message message) {
        try {
            body.read(message);
            if (workNanoseconds > 0) {
                LockSupport.parkNanos(workNanoseconds);
            }
            BitSet sequences = seen[body.producer()];
            if (body.sequence() < sequences.length()) {
                throw new JMSException("message " + body.sequence() + " of producer " + body.producer()
                        + " arrived after its message " + (sequences.length() - 1));
            }
            sequences.set(body.sequence());
            int count = received + 1;
            if (batch > 0 && count % batch == 0) {
                transactions.commit();
                transactions.begin();
            }
            received = count;
        } catch (JMSException | RuntimeException failure) {
            Driver.fail(failure);
        }
    }

    /** Takes no more time over the messages that are left. */
    void hurry() {
        workNanoseconds = 0;
    }

    /** Commits a last, short batch. Closing then waits until the broker has read every acknowledgement. */
    void finish() throws JMSException {
        if (batch > 0) {
            connection.stop();
            transactions.commit();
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
