package godwit.camel;

import static org.junit.jupiter.api.Assertions.assertEquals;

import godwit.harness.Await;
import godwit.harness.Broker;
import java.util.List;
import org.apache.camel.CamelContext;
import org.apache.camel.ProducerTemplate;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.activemq.ActiveMQComponent;
import org.apache.camel.impl.DefaultCamelContext;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Runs Camel routes that know nothing of the broker but its URL. */
class CamelTest {
    private static CamelContext camel;
    private static ProducerTemplate template;

    @BeforeAll
    static void startRoutes() throws Exception {
        camel = new DefaultCamelContext();
        camel.addComponent("activemq", ActiveMQComponent.activeMQComponent(Broker.shared().url()
            + "?jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0"));
        RouteBuilder.addRoutes(camel, routes -> {
            routes.from("activemq:orders?transacted=true").choice()
                .when(routes.header("region").isEqualTo("north")).to("activemq:orders.north")
                .when(routes.header("region").isEqualTo("south")).to("activemq:orders.south")
                .otherwise().throwException(new IllegalArgumentException("no region"));
            routes.from("activemq:quotes").transform(routes.body().prepend("price of "));
            routes.from("activemq:events").to("activemq:topic:VirtualTopic.events");
        });
        camel.start();
        template = camel.createProducerTemplate();
    }

    @AfterAll
    static void stopRoutes() {
        camel.stop();
    }

    private static void expect(String queue, String... bodies) throws Exception {
        try (var consumer = camel.createConsumerTemplate()) {
            for (String body : bodies) {
                assertEquals(body, consumer.receiveBody("activemq:" + queue, Await.PATIENCE.toMillis()));
            }
        }
    }

    @Test
    void transactedRouteSortsOrdersAndDeadLettersTheOneThatFails() throws Exception {
        for (String region : List.of("north", "nowhere", "south", "north")) {
            template.sendBodyAndHeader("activemq:orders", "for " + region, "region", region);
        }
        expect("orders.north", "for north", "for north");
        expect("orders.south", "for south");
        expect("ActiveMQ.DLQ", "for nowhere");
    }

    @Test
    void requestsAreAnsweredThroughTemporaryAndSharedQueues() {
        assertEquals("price of tea", template.requestBody("activemq:quotes", "tea"));
        assertEquals("price of jam", template.requestBody("activemq:quotes?replyTo=answers&receiveTimeout=50", "jam"));
    }

    @Test
    void virtualTopicFeedsEachQueue() throws Exception {
        template.sendBody("activemq:Consumer.a.VirtualTopic.events,Consumer.b.VirtualTopic.events", "first");
        template.sendBody("activemq:events", "second");
        expect("Consumer.a.VirtualTopic.events", "first", "second");
        expect("Consumer.b.VirtualTopic.events", "first", "second");
    }
}
