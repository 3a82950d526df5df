package godwit.bench;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Session;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.IntStream;

/**
 * Writes and checks bodies, for one thread. A body is a producer's number, a sequence number, and a stretch of fixed
 * noise that the two select. Checking every byte therefore costs one array comparison.
 */
final class Body {
    private static final int HEADER_BYTES = 2 * Integer.BYTES;
    private static final int STRETCHES = 4096;

    private final byte[] noise;
    private final byte[] bytes;
    private final ByteBuffer header;
    private final String[] properties;

    Body(int size) {
        this(size, 0);
    }

    /** Its messages also have properties: in turn the sequence number, and the property's own name. */
    Body(int size, int propertyCount) {
        properties = IntStream.range(0, propertyCount).mapToObj(number -> "property" + number).toArray(String[]::new);
        noise = new byte[size + STRETCHES];
        new Random(1).nextBytes(noise);
        bytes = new byte[size];
        header = ByteBuffer.wrap(bytes);
    }

    Message write(Session session, int producer, int sequence) throws JMSException {
        header.putInt(0, producer).putInt(Integer.BYTES, sequence);
        System.arraycopy(noise, stretch(), bytes, HEADER_BYTES, bytes.length - HEADER_BYTES);
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(bytes);
        for (int number = 0; number < properties.length; number++) {
            message.setObjectProperty(properties[number], property(number));
        }
        return message;
    }

    /** Checks a message's content. Afterwards producer and sequence describe that message. */
    void read(Message message) throws JMSException {
        BytesMessage content = (BytesMessage) message;
        if (content.getBodyLength() != bytes.length || content.readBytes(bytes) != bytes.length) {
            throw new JMSException("a body of " + content.getBodyLength() + " bytes arrived, not " + bytes.length);
        }
        int start = stretch();
        if (!Arrays.equals(bytes, HEADER_BYTES, bytes.length, noise, start, start + bytes.length - HEADER_BYTES)) {
            throw new JMSException("message " + sequence() + " of producer " + producer() + " arrived damaged");
        }
        for (int number = 0; number < properties.length; number++) {
            if (!property(number).equals(message.getObjectProperty(properties[number]))) {
                throw new JMSException("message " + sequence() + " arrived with a wrong " + properties[number]);
            }
        }
    }

    /** Checks that a message arrived, whole, and is the given one. */
    void expect(Message message, int sequence) throws JMSException {
        if (message == null) {
            throw new JMSException("message " + sequence + " did not arrive");
        }
        read(message);
        if (sequence() != sequence) {
            throw new JMSException("message " + sequence() + " arrived in place of " + sequence);
        }
    }

    int producer() {
        return header.getInt(0);
    }

    int sequence() {
        return header.getInt(Integer.BYTES);
    }

    private Object property(int number) {
        return number % 2 == 0 ? Integer.valueOf(sequence()) : properties[number];
    }

    private int stretch() {
        return Math.floorMod(producer() * 257 + sequence(), STRETCHES);
    }
}
