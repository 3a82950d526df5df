package godwit.bench;

import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.io.IOException;
import java.util.stream.LongStream;

/** The commands that measure something other than a flow's rate. */
final class Probes {
    private static final long PATIENCE_MILLISECONDS = 60_000;
    private static final int CONNECTIONS_PER_REPORT = 1000;

    private Probes() {
    }

    /** Marks the moment when a number of connections are open. */
    static String connect(Command command, Clients clients) throws IOException, JMSException {
        int count = command.number("count");
        for (int open = 1; open <= count; open++) {
            clients.connect();
            if (open % CONNECTIONS_PER_REPORT == 0) {
                Driver.progress(open + " connections");
            }
        }
        Driver.mark();
        return "connections=" + count;
    }

    /** Marks the arrival of the first message of a filled queue, and leaves it there. */
    static String firstDelivery(Command command, Clients clients) throws IOException, JMSException {
        Session session = clients.connect().createSession(false, Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(session.createQueue(command.text("name")));
        new Body(command.number("size")).expect(consumer.receive(PATIENCE_MILLISECONDS), 0);
        Driver.mark();
        return "messages=1";
    }

    /** Times non-persistent round trips, one at a time, with replies on a temporary queue. */
    static String requestAndReply(Command command, Clients clients) throws JMSException {
        Session session = clients.session();
        Destination requests = session.createQueue(command.text("name"));
        Destination replies = session.createTemporaryQueue();
        MessageConsumer consumer = session.createConsumer(replies);
        MessageProducer producer = nonPersistentProducer(session);
        respond(clients.session(), requests, new Body(command.number("size")));
        Body body = new Body(command.number("size"));
        System.gc();

        LongStream.Builder times = LongStream.builder();
        long deadline = command.deadline();
        int sequence = 0;
        do {
            Message request = body.write(session, 0, sequence);
            request.setJMSReplyTo(replies);
            long start = System.nanoTime();
            producer.send(requests, request);
            Message reply = consumer.receive(PATIENCE_MILLISECONDS);
            times.add(System.nanoTime() - start);
            body.expect(reply, sequence++);
        } while (System.nanoTime() - deadline < 0);
        long[] sorted = times.build().sorted().toArray();
        return "p50=" + microsecondsAt(sorted, 0.50) + " p99=" + microsecondsAt(sorted, 0.99);
    }

    private static void respond(Session session, Destination requests, Body body) throws JMSException {
        MessageProducer producer = nonPersistentProducer(session);
        session.createConsumer(requests).setMessageListener(request -> {
            try {
                body.read(request);
                producer.send(request.getJMSReplyTo(), body.write(session, 0, body.sequence()));
            } catch (JMSException | RuntimeException failure) {
                Driver.fail(failure);
            }
        });
    }

    private static MessageProducer nonPersistentProducer(Session session) throws JMSException {
        MessageProducer producer = session.createProducer(null);
        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        return producer;
    }

    /** The nearest-rank quantile. */
    private static double microsecondsAt(long[] sortedNanoseconds, double quantile) {
        return sortedNanoseconds[(int) Math.ceil(quantile * sortedNanoseconds.length) - 1] / 1e3;
    }
}
