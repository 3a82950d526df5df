package godwit.bench;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.function.BooleanSupplier;

/** Sends numbered messages from a thread of its own. */
final class Producer {
    private final int number;
    private final int batch;
    private final boolean keyed;
    private final Body body;
    private final Transactions transactions;
    private final Session session;
    private final MessageProducer producer;
    private volatile int sent;
    private volatile boolean finished;

    Producer(int number, Command command, Connection connection, Destination destination) throws JMSException {
        this.number = number;
        batch = command.number("batch");
        keyed = command.number("selectors") > 0;
        body = new Body(command.number("size"), command.number("properties"));
        transactions = new Transactions(connection, batch > 0);
        session = transactions.session();
        producer = session.createProducer(destination);
        boolean persistent = Boolean.parseBoolean(command.text("persistent"));
        producer.setDeliveryMode(persistent ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
    }

    /** The selector of the given subscriber. Keyed messages match subscriber 0 alone. */
    static String selector(int subscriber) {
        return "symbol = 'S" + subscriber + "'";
    }

    /** Sends the sequence numbers from one up to another, asking before each transaction or lone send to go on. */
    void start(int from, int to, BooleanSupplier proceed) {
        sent = from;
        new Thread(() -> {
            try {
                while (sent < to && proceed.getAsBoolean()) {
                    send(Math.min(Math.max(batch, 1), to - sent));
                }
                finished = true;
            } catch (JMSException failure) {
                Driver.fail(failure);
            }
        }, "producer " + number).start();
    }

    private void send(int count) throws JMSException {
        int first = sent;
        transactions.begin();
        for (int sequence = first; sequence < first + count; sequence++) {
            Message message = body.write(session, number, sequence);
            if (keyed) {
                message.setStringProperty("symbol", "S0");
            }
            producer.send(message);
        }
        if (batch > 0) {
            transactions.commit();
        }
        sent = first + count;
    }

    /** The first sequence number that is not yet sent and, in a transaction, committed. */
    int sent() {
        return sent;
    }

    boolean finished() {
        return finished;
    }
}
