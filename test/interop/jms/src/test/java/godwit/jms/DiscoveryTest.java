package godwit.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import godwit.harness.Await;
import godwit.harness.Broker;
import godwit.harness.Config;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Multicast discovery. The brokers and the client run in a network namespace that has only a loopback. */
@Tag("feature")
class DiscoveryTest {
    /** Java's agent wants an interface with an address outside 127.0.0.0/8. */
    private static final String PREPARE = "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up multicast on"
        + " && ip address add 192.0.2.1/32 dev lo && ip route add 224.0.0.0/4 dev lo && exec \"$@\"";

    @TempDir
    private Path folder;

    @Test
    void clientsFindTheBrokerOfTheirGroup() throws Exception {
        assumeTrue("1".equals(System.getenv("GODWIT_REQUIRE_NETNS")) || canIsolate(), "no network namespace");
        List<String> java = new ArrayList<>(List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString(),
            "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", System.getProperty("java.class.path")));
        for (String property : List.of("interop.broker", "interop.program", "interop.logs")) {
            java.add("-D" + property + "=" + System.getProperty(property));
        }
        java.addAll(List.of(Inside.class.getName(), namespace()));
        assertEquals(0, isolated(java), Files.readString(folder.resolve("output")));
    }

    private boolean canIsolate() throws InterruptedException {
        try {
            return isolated(List.of("true")) == 0;
        } catch (IOException noUnshare) {
            return false;
        }
    }

    private int isolated(List<String> program) throws IOException, InterruptedException {
        List<String> command =
            new ArrayList<>(List.of("unshare", "--map-root-user", "--net", "sh", "-c", PREPARE, "sh"));
        command.addAll(program);
        Process process = new ProcessBuilder(command)
            .redirectErrorStream(true).redirectOutput(folder.resolve("output").toFile()).start();
        try {
            return process.waitFor();
        } finally {
            process.destroy();
        }
    }

    private static String namespace() throws IOException {
        return Files.readSymbolicLink(Path.of("/proc/self/ns/net")).toString();
    }

    /** What runs in the namespace. */
    static final class Inside {
        private Inside() {
        }

        /** Takes the name of the namespace that it must not be in. Exiting ends the brokers. */
        public static void main(String[] arguments) {
            Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
                failure.printStackTrace();
                System.exit(1);
            });
            try {
                assertNotEquals(arguments[0], namespace());
                discover();
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
            System.exit(0);
        }

        private static void discover() throws Exception {
            Broker first = launch("first", "multicast://default");
            launch("other", "multicast://default?group=other");
            ActiveMQConnection client = connect("multicast://default");
            assertEquals("first", client.getBrokerName());
            assertEquals("other", connect("multicast://default?group=other").getBrokerName());

            launch("second", "multicast://default");
            first.stop();
            Await.until("the client has moved", () -> "second".equals(client.getBrokerName()));
            assertFalse(client.createSession().createTemporaryQueue().getQueueName().isEmpty());
        }

        /** The connector that is announced is on a port that only the broker knows. */
        private static Broker launch(String name, String discoveryUri) throws Exception {
            return Broker.launch("DiscoveryTest." + name, new Config().withoutPersistence()
                .attribute("brokerName", name).element("transportConnectors",
                    "<transportConnector uri='tcp://127.0.0.1:0' discoveryUri='" + discoveryUri + "'/>"));
        }

        private static ActiveMQConnection connect(String agent) throws Exception {
            ActiveMQConnection connection =
                (ActiveMQConnection) new ActiveMQConnectionFactory("discovery:(" + agent + ")").createConnection();
            connection.start();
            return connection;
        }
    }
}
