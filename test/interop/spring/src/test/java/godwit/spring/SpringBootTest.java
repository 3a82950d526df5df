package godwit.spring;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;

import godwit.harness.Await;
import godwit.harness.Broker;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.Message;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.messaginghub.pooled.jms.JmsPoolConnectionFactory;
import org.springframework.boot.SpringApplication;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jms.core.JmsTemplate;

/** Runs {@link OrderApplication} with nothing but Spring Boot's usual ActiveMQ properties. */
class SpringBootTest {
    private static ConfigurableApplicationContext application;
    private static JmsTemplate template;

    @BeforeAll
    static void startApplication() throws Exception {
        application = SpringApplication.run(OrderApplication.class,
            "--spring.activemq.broker-url=" + Broker.shared().url()
                + "?jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0",
            "--spring.activemq.pool.enabled=true",
            "--spring.activemq.pool.max-connections=3",
            "--spring.jms.listener.session.transacted=true",
            "--spring.jms.template.receive-timeout=" + Await.PATIENCE);
        template = application.getBean(JmsTemplate.class);
        assertInstanceOf(JmsPoolConnectionFactory.class, application.getBean(ConnectionFactory.class));
    }

    @AfterAll
    static void stopApplication() {
        application.close();
    }

    private static void expectNoMoreInvoices() {
        template.convertAndSend("orders", "marker");
        assertEquals("marker", template.receiveAndConvert("invoices"));
    }

    @Test
    void everyOrderIsInvoicedOnce() {
        Set<Object> orders = new HashSet<>();
        for (int i = 0; i < 100; i++) {
            orders.add("order " + i);
            template.convertAndSend("orders", "order " + i);
        }
        Set<Object> invoices = new HashSet<>();
        for (int i = 0; i < 100; i++) {
            invoices.add(template.receiveAndConvert("invoices"));
        }
        assertEquals(orders, invoices);
        expectNoMoreInvoices();
    }

    @Test
    void rolledBackAttemptLeavesNoInvoice() {
        template.convertAndSend("orders", "shaky");
        assertEquals("shaky", template.receiveAndConvert("invoices"));
        expectNoMoreInvoices();
    }

    @Test
    void orderThatAlwaysFailsEndsInTheDeadLetterQueue() throws Exception {
        template.convertAndSend("orders", "bad");
        Message dead = template.receive("ActiveMQ.DLQ");
        assertEquals("bad", dead.getBody(String.class));
        assertEquals(List.of(1, 2, 3, 4, 5, 6, 7), application.getBean(OrderApplication.class).badDeliveries);
        expectNoMoreInvoices();
    }

    @Test
    void requestsAreAnsweredThroughTemporaryQueues() throws Exception {
        for (int i = 0; i < 20; i++) {
            String item = "item " + i;
            Message reply = template.sendAndReceive("quotes", session -> session.createTextMessage(item));
            assertEquals("price of " + item, reply.getBody(String.class));
        }
    }
}
