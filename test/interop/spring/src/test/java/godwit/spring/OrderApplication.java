package godwit.spring;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Configuration;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.messaging.handler.annotation.Header;

/** An ordinary Spring Boot application: it turns each order into an invoice, in the listener's transaction. */
@Configuration(proxyBeanMethods = false)
@EnableAutoConfiguration
class OrderApplication {
    /** The delivery count of each attempt at the order "bad". */
    final List<Integer> badDeliveries = new CopyOnWriteArrayList<>();

    private final JmsTemplate template;

    OrderApplication(JmsTemplate template) {
        this.template = template;
    }

    /** The order "bad" always fails and "shaky" fails once, both after sending their invoice. */
    @JmsListener(destination = "orders", concurrency = "3")
    public void invoice(String order, @Header("JMSXDeliveryCount") int delivery) {
        template.convertAndSend("invoices", order);
        if (order.equals("bad")) {
            badDeliveries.add(delivery);
        }
        if (order.equals("bad") || order.equals("shaky") && delivery == 1) {
            throw new IllegalStateException("cannot invoice the order " + order);
        }
    }

    @JmsListener(destination = "quotes")
    public String quote(String item) {
        return "price of " + item;
    }
}
