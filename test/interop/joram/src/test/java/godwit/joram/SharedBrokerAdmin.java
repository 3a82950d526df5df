package godwit.joram;

import godwit.harness.Broker;
import java.util.HashMap;
import java.util.Hashtable;
import java.util.Map;
import java.util.UUID;
import javax.naming.Context;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.jndi.ReadOnlyContext;
import org.objectweb.jtests.jms.admin.Admin;

/**
 * Connects the JORAM tests to the broker under test. JORAM makes one of these per test and expects an empty broker;
 * destinations that are unique to the instance give it that without a restart.
 */
public final class SharedBrokerAdmin implements Admin {
    private final Map<String, Object> bindings = new HashMap<>();
    private final String prefix = UUID.randomUUID() + ".";
    private Broker broker;

    @Override
    public String getName() {
        return "interop";
    }

    @Override
    public void startServer() throws Exception {
        broker = Broker.shared();
    }

    @Override
    public void stopServer() throws Exception {
        broker.assertAlive();
    }

    @Override
    public void start() {
        // The administration needs no connection of its own.
    }

    @Override
    public void stop() {
        bindings.clear();
    }

    @Override
    public Context createContext() {
        return new ReadOnlyContext(new Hashtable<>(), bindings);
    }

    private void bindFactory(String name) {
        // Nested properties are an extension that the conformance tests expect to be refused.
        bindings.put(name, new ActiveMQConnectionFactory(broker.url() + "?jms.nestedMapAndListEnabled=false"));
    }

    @Override
    public void createConnectionFactory(String name) {
        bindFactory(name);
    }

    @Override
    public void createQueueConnectionFactory(String name) {
        bindFactory(name);
    }

    @Override
    public void createTopicConnectionFactory(String name) {
        bindFactory(name);
    }

    @Override
    public void createQueue(String name) {
        bindings.put(name, new ActiveMQQueue(prefix + name));
    }

    @Override
    public void createTopic(String name) {
        bindings.put(name, new ActiveMQTopic(prefix + name));
    }

    @Override
    public void deleteQueue(String name) {
        bindings.remove(name);
    }

    @Override
    public void deleteTopic(String name) {
        bindings.remove(name);
    }

    @Override
    public void deleteConnectionFactory(String name) {
        bindings.remove(name);
    }

    @Override
    public void deleteQueueConnectionFactory(String name) {
        bindings.remove(name);
    }

    @Override
    public void deleteTopicConnectionFactory(String name) {
        bindings.remove(name);
    }
}
