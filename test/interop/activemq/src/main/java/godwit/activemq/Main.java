package godwit.activemq;

import java.io.File;
import java.net.URI;
import org.apache.activemq.broker.BrokerFactory;
import org.apache.activemq.broker.BrokerService;

/** Runs real ActiveMQ from an activemq.xml until SIGTERM. System properties fill the file's placeholders. */
public final class Main {
    private Main() {
    }

    /** Takes one argument, the path of activemq.xml. */
    public static void main(String[] arguments) throws Exception {
        if (arguments.length != 1) {
            System.err.println("usage: java [-Dname=value]... godwit.activemq.Main activemq.xml");
            System.exit(2);
        }
        BrokerService broker = BrokerFactory.createBroker(URI.create("xbean:" + new File(arguments[0]).toURI()), true);
        broker.waitUntilStopped();
    }
}
