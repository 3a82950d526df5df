package godwit.jms;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.apache.activemq.ActiveMQMessageProducer;
import org.apache.activemq.AsyncCallback;

/** Sends with a callback. The oldest clients lack that interface, and could not load a test class that used it. */
final class Callbacks {
    private Callbacks() {
    }

    static Future<Void> send(ActiveMQMessageProducer producer, Message message) throws JMSException {
        CompletableFuture<Void> answer = new CompletableFuture<>();
        producer.send(message, new AsyncCallback() {
            @Override
            public void onSuccess() {
                answer.complete(null);
            }

            @Override
            public void onException(JMSException refusal) {
                answer.completeExceptionally(refusal);
            }
        });
        return answer;
    }
}
