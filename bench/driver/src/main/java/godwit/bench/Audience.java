package godwit.bench;

import jakarta.jms.JMSException;
import java.util.BitSet;
import java.util.List;

/** Consumers that must get each message exactly once between them: all those of a queue, or one of a topic. */
record Audience(List<Consumer> consumers) {
    long received() {
        long total = 0;
        for (Consumer consumer : consumers) {
            total += consumer.received();
        }
        return total;
    }

    /** Checks that exactly the first so many messages of a producer arrived, each once. */
    void verify(int producer, int sent) throws JMSException {
        BitSet distinct = new BitSet();
        long deliveries = 0;
        for (Consumer consumer : consumers) {
            distinct.or(consumer.seen(producer));
            deliveries += consumer.seen(producer).cardinality();
        }
        if (deliveries != sent || distinct.cardinality() != sent || distinct.length() != sent) {
            throw new JMSException("producer " + producer + " sent " + sent + " messages, but " + deliveries
                    + " arrived, " + distinct.cardinality() + " of them distinct; the first not seen is "
                    + distinct.nextClearBit(0));
        }
    }
}
