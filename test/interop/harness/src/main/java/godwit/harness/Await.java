package godwit.harness;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.concurrent.Callable;

/** Polls for a condition. */
public final class Await {
    /** How long a test waits for something that must happen. Only a failing test waits this long. */
    public static final Duration PATIENCE = Duration.ofSeconds(Long.getLong("interop.patience", 30));

    private Await() {
    }

    /** Returns once the condition holds, and fails the test, naming what it waited for, if it never does. */
    public static void until(String what, Callable<Boolean> condition) throws Exception {
        long start = System.nanoTime();
        while (!condition.call()) {
            assertTrue(System.nanoTime() - start < PATIENCE.toNanos(), "gave up waiting until " + what);
            Thread.sleep(10);
        }
    }
}
