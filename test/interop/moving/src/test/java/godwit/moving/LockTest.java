package godwit.moving;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Broker;
import godwit.harness.Config;
import java.io.IOException;
import java.nio.file.Path;
import org.apache.activemq.store.SharedFileLocker;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** ActiveMQ's own locker, in this JVM, is kept out of a folder for as long as the broker runs. */
class LockTest {
    @Test
    void activeMqGetsTheLockOnlyAfterTheMaster(@TempDir Path data) throws Exception {
        Path folder = data.resolve("kahadb");
        Broker master = Broker.launch("lock",
            new Config().element("persistenceAdapter", "<kahaDB directory='" + folder + "'/>"));
        String refusal = assertThrows(IOException.class, () -> lock(folder)).getMessage();
        assertTrue(refusal.contains("could not be locked"), refusal);
        master.discard();
        lock(folder);
    }

    private static void lock(Path folder) throws Exception {
        SharedFileLocker locker = new SharedFileLocker();
        locker.setDirectory(folder.toFile());
        locker.setFailIfLocked(true);
        locker.start();
        locker.stop();
    }
}
