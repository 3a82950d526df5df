package godwit.soap;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import godwit.harness.Await;
import godwit.harness.Broker;
import jakarta.jws.WebService;
import jakarta.xml.ws.WebServiceException;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.cxf.endpoint.Server;
import org.apache.cxf.frontend.ClientProxy;
import org.apache.cxf.jaxws.JaxWsProxyFactoryBean;
import org.apache.cxf.jaxws.JaxWsServerFactoryBean;
import org.apache.cxf.transport.jms.ConnectionFactoryFeature;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Calls a SOAP service that listens on a queue. */
class SoapOverJmsTest {
    private static ConnectionFactoryFeature connections;
    private static Server service;

    /** What the client and the service agree on. */
    @WebService
    public interface Quotes {
        String price(String item);
    }

    /** The service. */
    @WebService
    public static class Shop implements Quotes {
        @Override
        public String price(String item) {
            if (item.isEmpty()) {
                throw new IllegalArgumentException("no item");
            }
            return "price of " + item;
        }
    }

    @BeforeAll
    static void start() throws Exception {
        connections = new ConnectionFactoryFeature(new ActiveMQConnectionFactory(Broker.shared().url()));
        var factory = new JaxWsServerFactoryBean();
        factory.getFeatures().add(connections);
        factory.setAddress("jms:queue:quotes");
        factory.setServiceBean(new Shop());
        service = factory.create();
    }

    @AfterAll
    static void stop() {
        service.destroy();
    }

    private static String ask(String options, String item) {
        var factory = new JaxWsProxyFactoryBean();
        factory.getFeatures().add(connections);
        factory.setAddress("jms:queue:quotes?receiveTimeout=" + Await.PATIENCE.toMillis() + options);
        Quotes quotes = factory.create(Quotes.class);
        try {
            return quotes.price(item);
        } finally {
            ClientProxy.getClient(quotes).destroy();
        }
    }

    @Test
    void bytesAreAnsweredOnATemporaryQueue() {
        assertEquals("price of café", ask("&messageType=byte", "café"));
    }

    @Test
    void textIsAnsweredOnANamedQueueByCorrelationId() {
        assertEquals("price of tea", ask("&messageType=text&replyToName=prices", "tea"));
    }

    @Test
    void faultReachesTheCaller() {
        var fault = assertThrows(WebServiceException.class, () -> ask("", ""));
        assertEquals("no item", fault.getCause().getMessage());
    }
}
