package godwit.carriers;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIf;

/** The HTTP tunnel. It runs if the activemq-http module is on the class path. */
@EnabledIf("hasClient")
class TunnelTest extends CarrierFixture {
    TunnelTest() {
        super("http");
    }

    static boolean hasClient() {
        return TunnelTest.class.getResource("/META-INF/services/org/apache/activemq/transport/http") != null;
    }

    @Test
    void compressedMessagesArriveWhole() throws Exception {
        echo(broker.url("http") + "?useCompression=true", 5, 1_000_000);
    }
}
