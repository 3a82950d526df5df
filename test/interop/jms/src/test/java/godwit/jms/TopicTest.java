package godwit.jms;

import jakarta.jms.Connection;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Topics with non-durable subscribers. */
class TopicTest extends JmsFixture {
    @Test
    @Tag("smoke")
    void everySubscriberGetsEveryMessage() throws Exception {
        List<MessageConsumer> subscribers = List.of(consumer(topic), consumer(topic), consumer(topic));
        send(topic, numbers(0, 20));
        for (MessageConsumer subscriber : subscribers) {
            expect(subscriber, numbers(0, 20));
        }
    }

    @Test
    void subscriberMissesWhatCameBeforeIt() throws Exception {
        send(topic, "early");
        expectOnly(consumer(topic), topic);
    }

    @Test
    void unreadMessagesEndWithTheirSubscriber() throws Exception {
        Session session = session(connect());
        MessageConsumer first = session.createConsumer(topic);
        send(topic, "unread");
        first.close();
        expectOnly(session.createConsumer(topic), topic);
    }

    @Test
    void slowSubscriberLosesNothingAndHoldsNobodyUp() throws Exception {
        MessageConsumer slow = consumer(topic, prefetch(2));
        MessageConsumer fast = consumer(topic);
        fill(topic, numbers(0, 500));
        expect(fast, numbers(0, 500));
        expectOnly(slow, topic, numbers(0, 500));
    }

    @Test
    void noLocalCoversTheWholeConnection() throws Exception {
        Connection connection = connect();
        MessageConsumer noLocal = session(connection).createConsumer(topic, null, true);
        MessageConsumer plain = session(connection).createConsumer(topic);
        send(session(connection), topic, "local");
        expectOnly(noLocal, topic);
        expect(plain, "local");
    }
}
