package godwit.harness;

import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Objects;

/** The brokers that the suite runs against. The run script names one in the property interop.broker. */
public enum Product {
    GODWIT, ACTIVEMQ;

    /** The broker of this run. */
    public static final Product UNDER_TEST = valueOf(property("interop.broker").toUpperCase(Locale.ROOT));

    /** Picks the expected result where Godwit differs from ActiveMQ on purpose. */
    public static <T> T differs(T godwit, T activeMq) {
        return UNDER_TEST == GODWIT ? godwit : activeMq;
    }

    static String property(String name) {
        return Objects.requireNonNull(System.getProperty(name),
            name + " is not set: start the suite with test/interop/run");
    }

    List<String> command(Path config, Path data) {
        String program = property("interop.program");
        return switch (this) {
            case GODWIT -> List.of(program, "serve", "--config", config.toString(), "--data", data.toString());
            case ACTIVEMQ -> List.of(Path.of(property("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx1g", "-cp", program + "/*",
                "-Djava.security.auth.login.config=" + config.resolveSibling("login.config"),
                "-Dactivemq.conf=" + config.getParent(),
                "-Dactivemq.data=" + data, "godwit.activemq.Main", config.toString());
        };
    }

    /** The exit status after SIGTERM. A JVM reports the signal even when it stops cleanly. */
    int cleanExitStatus() {
        return this == GODWIT ? 0 : 143;
    }
}
