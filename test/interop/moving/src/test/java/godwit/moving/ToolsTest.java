package godwit.moving;

import static godwit.harness.Product.UNDER_TEST;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import godwit.harness.Await;
import godwit.harness.Broker;
import godwit.harness.Config;
import godwit.harness.Product;
import jakarta.jms.Message;
import java.io.ByteArrayOutputStream;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import javax.management.JMX;
import javax.management.MBeanAttributeInfo;
import javax.management.MBeanInfo;
import javax.management.MBeanOperationInfo;
import javax.management.MBeanParameterInfo;
import javax.management.MBeanServerConnection;
import javax.management.ObjectName;
import javax.management.remote.JMXConnector;
import javax.management.remote.JMXConnectorFactory;
import javax.management.remote.JMXServiceURL;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.jmx.AbortSlowAckConsumerStrategyViewMBean;
import org.apache.activemq.broker.jmx.ConnectionViewMBean;
import org.apache.activemq.broker.jmx.ProducerViewMBean;
import org.apache.activemq.broker.jmx.QueueViewMBean;
import org.apache.activemq.console.CommandContext;
import org.apache.activemq.console.command.AbstractJmxCommand;
import org.apache.activemq.console.command.DstatCommand;
import org.apache.activemq.console.command.QueryCommand;
import org.apache.activemq.console.formatter.CommandShellOutputFormatter;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** JMX tools read Godwit through Jolokia's JMX connector, and find all that a real ActiveMQ in this JVM lists. */
class ToolsTest {
    private static final String PASSWORD = "sesame";
    private static final int BEAN_CLASSES = 15;

    @Test
    void jmxToolsFindWhatActiveMqHas(@TempDir Path data) throws Exception {
        assumeTrue(UNDER_TEST == Product.GODWIT, "the ActiveMQ of this suite has no Jolokia");
        BrokerService activeMq = new BrokerService();
        activeMq.setBrokerName("real");
        activeMq.setDataDirectoryFile(data.toFile());
        activeMq.getManagementContext().setCreateConnector(false);
        activeMq.setSchedulerSupport(true);
        activeMq.setUseShutdownHook(false);
        activeMq.addConnector("tcp://127.0.0.1:0");
        activeMq.start();
        String url = "tcp://127.0.0.1:" + activeMq.getTransportConnectors().get(0).getConnectUri().getPort();
        Broker godwit = Broker.launch("tools", new Config().http(PASSWORD)
            .policies("<policyEntry queue='orders'><slowConsumerStrategy>"
                + "<abortSlowAckConsumerStrategy/></slowConsumerStrategy></policyEntry>")
            .element("networkConnectors", "<networkConnector name='out' uri='static:(" + url + ")'/>"));
        String jmxUrl = "service:jmx:jolokia+http://" + godwit.httpAddress() + "/api/jolokia/";
        try (Client real = new Client(url); Client ours = new Client(godwit.url());
            JMXConnector connector = JMXConnectorFactory.connect(new JMXServiceURL(jmxUrl),
                Map.of(JMXConnector.CREDENTIALS, new String[] {"admin", PASSWORD}))) {
            populate(real, "real.");
            populate(ours, "");
            activeMq.getAdminView().addNetworkConnector("static:(" + godwit.url() + ")");
            compare(ManagementFactory.getPlatformMBeanServer(), connector.getMBeanServerConnection());
            change(connector.getMBeanServerConnection());

            String table = run(new DstatCommand(), jmxUrl, "queues");
            assertTrue(table.matches("(?s).*\\norders +2 +\\d+ +0 +2 +0 +0 +0 +0\\R.*"), table);
            String attributes = run(new QueryCommand(), jmxUrl, "-QQueue=orders");
            assertTrue(attributes.contains("QueueSize = 2"), attributes);
        } finally {
            godwit.discard();
            activeMq.stop();
        }
    }

    /** Makes a bean of each class. The names differ between the brokers, so that nothing crosses the bridges. */
    private static void populate(Client client, String prefix) throws Exception {
        client.send(prefix + "orders", "a", "b");
        client.consume(prefix + "idle");
        client.consume("topic://" + prefix + "prices");
        client.subscribe(prefix + "prices", "online", null);
        client.subscribe(prefix + "prices", "offline", null).close();
        Message job = client.session.createTextMessage("job");
        job.setLongProperty("AMQ_SCHEDULED_DELAY", 3_600_000);
        client.session.createProducer(Client.named(prefix + "later")).send(job);
        client.session.createProducer(null);
    }

    private static void compare(MBeanServerConnection real, MBeanServerConnection godwit) throws Exception {
        for (MBeanServerConnection server : List.of(real, godwit)) {
            Await.until("the bridge is up",
                () -> !server.queryNames(new ObjectName("org.apache.activemq:networkBridge=*,*"), null).isEmpty());
        }
        Set<String> missing = features(real, false);
        assertEquals(BEAN_CLASSES, missing.stream().map(feature -> feature.split(" ")[0]).distinct().count());
        missing.removeAll(features(godwit, true));
        assertEquals(Set.of(), missing);
    }

    /** Lists each class's keys, attributes and signatures. Reading shows that each value is of its declared type. */
    private static Set<String> features(MBeanServerConnection server, boolean read) throws Exception {
        Set<String> features = new TreeSet<>();
        for (ObjectName name : server.queryNames(new ObjectName("org.apache.activemq:*"), null)) {
            MBeanInfo info = server.getMBeanInfo(name);
            String owner = info.getClassName() + " ";
            features.add(owner + new TreeSet<>(name.getKeyPropertyList().keySet()));
            for (MBeanAttributeInfo attribute : info.getAttributes()) {
                features.add(owner + attribute.getType() + " " + attribute.getName());
            }
            for (MBeanOperationInfo operation : info.getOperations()) {
                features.add(owner + operation.getReturnType() + " " + operation.getName()
                    + Arrays.stream(operation.getSignature()).map(MBeanParameterInfo::getType)
                        .collect(Collectors.joining(",", "(", ")")));
            }
            if (read) {
                String[] all = Arrays.stream(info.getAttributes()).map(MBeanAttributeInfo::getName)
                    .toArray(String[]::new);
                assertEquals(all.length, server.getAttributes(name, all).size(), name.toString());
            }
        }
        return features;
    }

    /** A proxy fails on a number or a flag that is null, and writes by the attribute's type. */
    private static void change(MBeanServerConnection godwit) throws Exception {
        QueueViewMBean queue = proxy(godwit, "destinationName=orders,destinationType=Queue", QueueViewMBean.class);
        queue.setMemoryLimit(1 << 20);
        queue.setDLQ(true);
        queue.setMaxPageSize(queue.getMaxPageSize());
        assertEquals(1 << 20, queue.getMemoryLimit());
        assertTrue(queue.isDLQ() && queue.isUseCache() && queue.getMemoryUsagePortion() > 0);
        AbortSlowAckConsumerStrategyViewMBean strategy = JMX.newMBeanProxy(godwit, queue.getSlowConsumerStrategy(),
            AbortSlowAckConsumerStrategyViewMBean.class);
        strategy.setMaxSlowCount(9);
        assertEquals(9, strategy.getMaxSlowCount());

        ProducerViewMBean producer = proxy(godwit, "destinationName=later,endpoint=Producer,*",
            ProducerViewMBean.class);
        assertEquals(1, producer.getSentCount());
        String client = producer.getClientId().replace(':', '_');
        ConnectionViewMBean connection = proxy(godwit, "connectionName=" + client + ",*", ConnectionViewMBean.class);
        assertTrue(connection.isManageable() && !connection.isSlow());
    }

    private static <T> T proxy(MBeanServerConnection server, String keys, Class<T> type) throws Exception {
        ObjectName pattern = new ObjectName("org.apache.activemq:type=Broker,brokerName=*," + keys);
        return JMX.newMBeanProxy(server, server.queryNames(pattern, null).iterator().next(), type);
    }

    private static String run(AbstractJmxCommand command, String jmxUrl, String argument) throws Exception {
        ByteArrayOutputStream output = new ByteArrayOutputStream();
        CommandContext context = new CommandContext();
        context.setFormatter(new CommandShellOutputFormatter(output));
        command.setCommandContext(context);
        command.execute(new ArrayList<>(
            List.of("--jmxurl", jmxUrl, "--jmxuser", "admin", "--jmxpassword", PASSWORD, argument)));
        return output.toString(StandardCharsets.UTF_8);
    }
}
