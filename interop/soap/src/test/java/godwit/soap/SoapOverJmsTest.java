package godwit.soap;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import godwit.harness.Await;
import godwit.harness.Broker;
import javax.xml.transform.TransformerFactory;
import javax.xml.transform.dom.DOMResult;
import javax.xml.transform.dom.DOMSource;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.ws.client.core.WebServiceTemplate;
import org.springframework.ws.context.MessageContext;
import org.springframework.ws.soap.SoapMessage;
import org.springframework.ws.soap.client.SoapFaultClientException;
import org.springframework.ws.soap.saaj.SaajSoapMessageFactory;
import org.springframework.ws.transport.jms.JmsMessageSender;
import org.springframework.ws.transport.jms.WebServiceMessageListener;
import org.springframework.xml.transform.StringSource;
import org.w3c.dom.Document;

/** Calls a SOAP service that listens on a queue. */
class SoapOverJmsTest {
    private static final DefaultMessageListenerContainer SERVICE = new DefaultMessageListenerContainer();
    private static WebServiceTemplate client;

    @BeforeAll
    static void start() throws Exception {
        var connections = new ActiveMQConnectionFactory(Broker.shared().url());
        var messages = new SaajSoapMessageFactory();
        messages.afterPropertiesSet();

        var listener = new WebServiceMessageListener();
        listener.setMessageFactory(messages);
        listener.setMessageReceiver(SoapOverJmsTest::quote);
        SERVICE.setConnectionFactory(connections);
        SERVICE.setDestinationName("quotes");
        SERVICE.setMessageListener(listener);
        SERVICE.afterPropertiesSet();
        SERVICE.start();

        var sender = new JmsMessageSender(connections);
        sender.setReceiveTimeout(Await.PATIENCE.toMillis());
        client = new WebServiceTemplate(messages);
        client.setMessageSender(sender);
    }

    @AfterAll
    static void stop() {
        SERVICE.shutdown();
    }

    private static void quote(MessageContext context) throws Exception {
        String item = ((DOMSource) context.getRequest().getPayloadSource()).getNode().getTextContent();
        var response = (SoapMessage) context.getResponse();
        if (item.isEmpty()) {
            response.getSoapBody().addClientOrSenderFault("no item", null);
        } else {
            TransformerFactory.newInstance().newTransformer().transform(
                new StringSource("<price xmlns='urn:shop'>price of " + item + "</price>"), response.getPayloadResult());
        }
    }

    private static String ask(String uri, String item) {
        var result = new DOMResult();
        var request = new StringSource("<item xmlns='urn:shop'>" + item + "</item>");
        client.sendSourceAndReceiveToResult(uri, request, result);
        return ((Document) result.getNode()).getDocumentElement().getTextContent();
    }

    @Test
    void bytesAreAnsweredOnATemporaryQueue() {
        assertEquals("price of café", ask("jms:quotes", "café"));
    }

    @Test
    void textIsAnsweredOnANamedQueueByCorrelationId() {
        assertEquals("price of tea", ask("jms:quotes?messageType=TEXT_MESSAGE&replyToName=prices", "tea"));
    }

    @Test
    void faultReachesTheCaller() {
        var fault = assertThrows(SoapFaultClientException.class, () -> ask("jms:quotes", ""));
        assertEquals("no item", fault.getFaultStringOrReason());
    }
}
