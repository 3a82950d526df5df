package godwit.bench;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/** Messages on their way from producers to consumers, through a queue, a topic or a virtual topic. */
final class Flow {
    /** How far producers may lead live consumers, so that a run measures a steady flow and ends on time. */
    private static final int MAXIMUM_LEAD_MESSAGES = 10_000;
    private static final int MAXIMUM_LEAD_BYTES = 64 << 20;
    /** ActiveMQ can pause for 30 s on a stored backlog if a transaction outgrows its page of 200 messages. */
    private static final int BACKLOG_BATCH = 100;
    private static final long POLL_NANOSECONDS = TimeUnit.MILLISECONDS.toNanos(2);
    private static final long REPORT_NANOSECONDS = TimeUnit.SECONDS.toNanos(30);

    private final Command command;
    private final Clients clients;
    private final String kind;
    private final Destination destination;
    private final List<Producer> producers = new ArrayList<>();
    private final List<Audience> audiences = new ArrayList<>();

    Flow(Command command, Clients clients) {
        this.command = command;
        this.clients = clients;
        kind = command.text("kind");
        String name = command.text("name");
        destination = switch (kind) {
            case "queue" -> new ActiveMQQueue(name);
            case "topic" -> new ActiveMQTopic(name);
            case "virtual" -> new ActiveMQTopic("VirtualTopic." + name);
            default -> throw new IllegalArgumentException("unknown kind of destination " + kind);
        };
    }

    /**
     * Sends for a set time and measures, between two marks, until the last message is consumed. Consumers run beside
     * the producers, or after them if the command says later. With no consumers only the sends are measured, and one
     * consumer then checks and clears the backlog. So too with slow consumers, which then hurry.
     */
    String measure() throws IOException, JMSException {
        int consumers = command.number("consumers");
        boolean later = Boolean.parseBoolean(command.text("later"));
        boolean slow = command.number("work") > 0;
        addBystanders();
        if (consumers > 0 && !later) {
            addConsumers(consumers, command.number("batch"));
        }
        addProducers();
        System.gc();

        Driver.mark();
        long start = System.nanoTime();
        long deadline = command.deadline();
        int lead = Math.min(MAXIMUM_LEAD_MESSAGES, MAXIMUM_LEAD_BYTES / command.number("size"));
        produce(0, Integer.MAX_VALUE, () -> {
            while (!slow && !audiences.isEmpty() && sent() - received() > lead) {
                LockSupport.parkNanos(POLL_NANOSECONDS);
            }
            return System.nanoTime() - deadline < 0;
        });
        if (later) {
            addConsumers(consumers, command.number("batch"));
        }
        long messages = sent();
        await(() -> slow || audiences.isEmpty() || received() >= messages);
        long elapsed = System.nanoTime() - start;
        if (!slow) {
            finishConsumers();
        }
        Driver.mark();

        if (slow) {
            audiences.forEach(audience -> audience.consumers().forEach(Consumer::hurry));
            await(() -> received() >= messages);
            finishConsumers();
        } else if (consumers == 0) {
            consumeBacklog(messages);
        }
        for (Audience audience : audiences) {
            for (int producer = 0; producer < producers.size(); producer++) {
                audience.verify(producer, producers.get(producer).sent());
            }
        }
        return "messages=" + messages + " seconds=" + elapsed / 1e9;
    }

    /** Leaves a range of one producer's messages on the queue. */
    String fill(int from, int to) throws JMSException {
        addProducers();
        produce(from, to, () -> true);
        return "messages=" + (sent() - from);
    }

    /** Consumes and checks what fill has left. */
    String drain(int count) throws JMSException {
        consumeBacklog(count);
        audiences.get(0).verify(0, count);
        return "messages=" + received();
    }

    private void addProducers() throws JMSException {
        for (int number = 0; number < command.number("producers"); number++) {
            producers.add(new Producer(number, command, clients.connect(), destination));
        }
    }

    private void addConsumers(int count, int batch) throws JMSException {
        String selector = command.number("selectors") > 0 ? Producer.selector(0) : null;
        List<Consumer> consumers = new ArrayList<>();
        for (int number = 0; number < count; number++) {
            Consumer consumer = new Consumer(command, clients.connect(), batch);
            consumer.subscribe(source(number), selector);
            consumers.add(consumer);
        }
        if (kind.equals("queue")) {
            audiences.add(new Audience(consumers));
        } else {
            consumers.forEach(consumer -> audiences.add(new Audience(List.of(consumer))));
        }
    }

    private Destination source(int consumer) {
        if (kind.equals("virtual")) {
            return new ActiveMQQueue("Consumer.C" + consumer + ".VirtualTopic." + command.text("name"));
        }
        return destination;
    }

    /** Adds the subscribers whose selectors match nothing. */
    private void addBystanders() throws JMSException {
        for (int number = 1; number < command.number("selectors"); number++) {
            String selector = Producer.selector(number);
            Session session = clients.session();
            session.createConsumer(destination, selector).setMessageListener(
                    message -> Driver.fail(new JMSException("a message got past the selector " + selector)));
        }
    }

    private void produce(int from, int to, BooleanSupplier proceed) throws JMSException {
        producers.forEach(producer -> producer.start(from, to, proceed));
        await(() -> producers.stream().allMatch(Producer::finished));
    }

    private void consumeBacklog(long count) throws JMSException {
        addConsumers(1, BACKLOG_BATCH);
        await(() -> received() >= count);
        finishConsumers();
    }

    private void finishConsumers() throws JMSException {
        for (Audience audience : audiences) {
            for (Consumer consumer : audience.consumers()) {
                consumer.finish();
            }
        }
    }

    /** Waits for a condition while messages move. A lost message shows up here, as a flow that stands still. */
    private void await(BooleanSupplier condition) throws JMSException {
        String reported = "";
        long reportedAt = System.nanoTime();
        while (!condition.getAsBoolean()) {
            LockSupport.parkNanos(POLL_NANOSECONDS);
            if (System.nanoTime() - reportedAt > REPORT_NANOSECONDS) {
                String state = sent() + " sent, " + received() + " received";
                if (state.equals(reported)) {
                    throw new JMSException("the flow stands still at " + state);
                }
                Driver.progress(state);
                reported = state;
                reportedAt = System.nanoTime();
            }
        }
    }

    private long sent() {
        long total = 0;
        for (Producer producer : producers) {
            total += producer.sent();
        }
        return total;
    }

    /** The count of the audience that is furthest behind. */
    private long received() {
        long least = audiences.isEmpty() ? 0 : Long.MAX_VALUE;
        for (Audience audience : audiences) {
            least = Math.min(least, audience.received());
        }
        return least;
    }
}
