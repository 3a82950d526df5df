package godwit.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.ResourceAllocationException;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;

/** Fills destinations with large numbered messages. */
abstract class LimitFixture extends FeatureFixture {
    static final int MESSAGE_BYTES = 20_000;

    final Message large(int number) throws JMSException {
        return text(number + " " + "x".repeat(MESSAGE_BYTES), "number", number);
    }

    static void expectLarge(MessageConsumer consumer, int count) throws JMSException {
        for (int number = 0; number < count; number++) {
            assertEquals(number, receive(consumer).getIntProperty("number"));
        }
    }

    final Future<?> sendLargeInBackground(MessageProducer producer, int count) {
        return inBackground(() -> {
            for (int number = 0; number < count; number++) {
                producer.send(large(number));
            }
            return null;
        });
    }

    /** Returns how many messages the broker takes before it refuses one. */
    final int sendUntilRefused(MessageProducer producer) {
        AtomicInteger taken = new AtomicInteger();
        assertThrows(ResourceAllocationException.class, () -> {
            while (taken.get() < 2000) {
                producer.send(large(taken.get()));
                taken.incrementAndGet();
            }
        });
        assertTrue(taken.get() > 0, "the first message was refused");
        return taken.get();
    }
}
