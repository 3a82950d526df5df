package godwit.harness;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assertions.fail;

import java.io.File;
import java.io.IOException;
import java.net.BindException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Stream;

/**
 * The broker under test as a child process, with a temporary data folder. It keeps its ports and data through
 * restarts. Its output goes to a file in target/broker-logs, and it never outlives this JVM's orderly exit.
 */
public final class Broker {
    static final String HOST = "127.0.0.1";

    /** A stopped broker's port looks free to the system, so no port is handed out twice. */
    private static final Set<Integer> PORTS_TAKEN = ConcurrentHashMap.newKeySet();
    private static Broker shared;

    private final Config config;
    private final Map<String, Integer> ports = new HashMap<>();
    private final int httpPort = freePort();
    private final Path home;
    private final Path log;
    private volatile Process process;

    private Broker(String name, Config config) throws IOException {
        this.config = config;
        for (String connector : config.connectorNames()) {
            ports.put(connector, freePort());
        }
        home = Files.createTempDirectory("godwit-interop-");
        writeConfig();
        Path logs = Files.createDirectories(Path.of(Product.property("interop.logs")));
        log = Files.createTempFile(logs, name + "-", ".log");
        Runtime.getRuntime().addShutdownHook(new Thread(this::discard));
    }

    /** Starts a broker of the caller's own, which the caller discards. The name is for its log file. */
    public static Broker launch(String name, Config config) throws Exception {
        Broker broker = new Broker(name, config);
        broker.start();
        return broker;
    }

    /** Starts a broker that is to stand by, which the caller discards. */
    public static Broker launchStandby(String name, Config config) throws Exception {
        Broker broker = new Broker(name, config);
        broker.spawn();
        return broker;
    }

    /** The broker for tests that need no setting and no restart. It has the connectors "tcp" and "nio". */
    public static synchronized Broker shared() throws Exception {
        if (shared == null) {
            shared = launch("shared", new Config().connector("nio", "nio", ""));
        }
        return shared;
    }

    /** The URL of the connector named "tcp". */
    public String url() {
        return url("tcp");
    }

    /** The URL of a connector, without options. */
    public String url(String connector) {
        return config.url(connector, ports.get(connector));
    }

    /** HOST:PORT of the HTTP port, if the Config opens it. */
    public String httpAddress() {
        return HOST + ":" + httpPort;
    }

    /** Starts the process and waits until every TCP connector accepts. */
    public void start() throws Exception {
        spawn();
        for (String connector : config.connectorNames()) {
            if (!url(connector).startsWith("udp:")) {
                Await.until("the broker accepts connections; see " + log, () -> accepts(ports.get(connector)));
            }
        }
    }

    /** The processor time that the process has used. */
    public Duration cpuTime() {
        return process.info().totalCpuDuration().orElseThrow();
    }

    /** Whether the connector named "tcp" accepts. */
    public boolean isListening() throws IOException {
        return accepts(ports.get("tcp"));
    }

    /** Starts the process without waiting. */
    public void spawn() throws IOException {
        Path file = home.resolve("conf/activemq.xml");
        ProcessBuilder builder = new ProcessBuilder(new ArrayList<>(
            Product.UNDER_TEST.command(file, home.resolve("data"))));
        if (config.httpPassword() != null) {
            builder.command().addAll(List.of("--http", httpAddress()));
            builder.environment().put("GODWIT_ADMIN_PASSWORD", config.httpPassword());
        }
        process = builder.redirectErrorStream(true)
            .redirectOutput(ProcessBuilder.Redirect.appendTo(log.toFile()))
            .start();
    }

    /** Writes the broker's Config again, after the test has changed it. No file is ever seen half written. */
    public void writeConfig() throws IOException {
        Path conf = Files.createDirectories(home.resolve("conf"));
        Path draft = home.resolve("draft");
        for (Map.Entry<String, byte[]> file : config.files().entrySet()) {
            Files.move(Files.write(draft, file.getValue()), conf.resolve(file.getKey()), ATOMIC_MOVE);
        }
        Files.move(Files.writeString(draft, config.xml(ports)), conf.resolve("activemq.xml"), ATOMIC_MOVE);
    }

    /** Sends SIGHUP, which has Godwit read its configuration again and would stop ActiveMQ. */
    public void hangUp() throws Exception {
        assertEquals(0, new ProcessBuilder("sh", "-c", "kill -HUP " + process.pid()).start().waitFor());
    }

    /** Runs one of Godwit's commands on this broker's files. It has to succeed, and its output is returned. */
    public String command(String... arguments) throws Exception {
        ProcessBuilder builder = new ProcessBuilder(Product.property("interop.program")).redirectErrorStream(true);
        builder.command().addAll(List.of(arguments));
        builder.command().addAll(List.of("--config", home.resolve("conf/activemq.xml").toString(),
            "--data", home.resolve("data").toString()));
        if (config.httpPassword() != null) {
            builder.environment().put("GODWIT_ADMIN_PASSWORD", config.httpPassword());
        }
        Process command = builder.start();
        String output = new String(command.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertEquals(0, command.waitFor(), output);
        return output;
    }

    /** What the broker has printed so far. */
    public String output() throws IOException {
        return Files.readString(log);
    }

    /** Sends SIGTERM and checks that the broker stops cleanly. */
    public void stop() throws Exception {
        assertAlive();
        process.destroy();
        Await.until("the broker has stopped; see " + log, () -> !process.isAlive());
        assertEquals(Product.UNDER_TEST.cleanExitStatus(), process.exitValue(), "exit status; see " + log);
    }

    /** Sends SIGKILL and waits for the process to end. */
    public void kill() throws Exception {
        assertAlive();
        process.destroyForcibly().waitFor();
    }

    /** Kills the broker and starts it again. */
    public void crashAndRestart() throws Exception {
        kill();
        start();
    }

    /** Fails the test with the broker's output if the process has ended. */
    public void assertAlive() throws IOException {
        if (!process.isAlive()) {
            fail("the broker exited with status " + process.exitValue() + ":\n" + Files.readString(log));
        }
    }

    /** Ends the process, if any, and deletes its data. */
    public synchronized void discard() {
        if (process != null) {
            process.destroyForcibly().onExit().join();
        }
        if (Files.exists(home)) {
            try (Stream<Path> paths = Files.walk(home)) {
                for (File file : paths.sorted(Comparator.reverseOrder()).map(Path::toFile).toList()) {
                    assertTrue(file.delete(), "deleting " + file);
                }
            } catch (IOException e) {
                fail("deleting " + home, e);
            }
        }
    }

    private boolean accepts(int port) throws IOException {
        assertAlive();
        try (Socket probe = new Socket(HOST, port)) {
            return probe.isConnected();
        } catch (ConnectException notYet) {
            return false;
        }
    }

    /** Returns a port that the system does not hand out by itself, so that it is not taken while its broker is down. */
    public static int freePort() throws IOException {
        while (true) {
            int port = ThreadLocalRandom.current().nextInt(20_000, 32_000);
            if (PORTS_TAKEN.add(port) && isFree(port)) {
                return port;
            }
        }
    }

    private static boolean isFree(int port) throws IOException {
        try (ServerSocket socket = new ServerSocket(port, 1, InetAddress.getByName(HOST))) {
            return socket.isBound();
        } catch (BindException e) {
            return false;
        }
    }
}
