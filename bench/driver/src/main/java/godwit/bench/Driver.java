package godwit.bench;

import jakarta.jms.JMSException;
import java.io.BufferedReader;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;

/** The command loop, and the conversation with the harness. */
public final class Driver {
    private static final BufferedReader HARNESS =
            new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));

    private Driver() {
    }

    /** Runs commands until standard input ends. */
    public static void main(String[] arguments) throws IOException, JMSException {
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> fail(failure));
        for (String line = HARNESS.readLine(); line != null; line = HARNESS.readLine()) {
            System.out.println("done " + run(Command.parse(line)));
        }
    }

    private static String run(Command command) throws IOException, JMSException {
        try (Clients clients = new Clients(command.text("url"), "true".equals(command.settings().get("xa")))) {
            return switch (command.verb()) {
                case "flow" -> new Flow(command, clients).measure();
                case "fill" -> new Flow(command, clients).fill(command.number("from"), command.number("to"));
                case "drain" -> new Flow(command, clients).drain(command.number("count"));
                case "first" -> Probes.firstDelivery(command, clients);
                case "connect" -> Probes.connect(command, clients);
                case "reply" -> Probes.requestAndReply(command, clients);
                default -> throw new IllegalArgumentException("unknown command " + command.verb());
            };
        }
    }

    /** Holds the command while the harness reads its clock and the broker's counters. */
    static void mark() throws IOException {
        System.out.println("mark");
        if (HARNESS.readLine() == null) {
            throw new EOFException("the harness has gone");
        }
    }

    static void progress(String text) {
        System.out.println("progress " + text);
    }

    /** Ends the JVM from any thread: the client would otherwise swallow a listener's exception and redeliver. */
    static synchronized void fail(Throwable failure) {
        failure.printStackTrace();
        Runtime.getRuntime().halt(1);
    }
}
