package godwit.moving;

import java.io.File;
import java.util.List;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.region.policy.PolicyEntry;
import org.apache.activemq.broker.region.policy.PolicyMap;
import org.apache.activemq.store.kahadb.FilteredKahaDBPersistenceAdapter;
import org.apache.activemq.store.kahadb.KahaDBPersistenceAdapter;
import org.apache.activemq.store.kahadb.MultiKahaDBPersistenceAdapter;
import org.apache.activemq.util.IntrospectionSupport;

/** Has whichever ActiveMQ is on the class path store the Traffic, in FOLDER/kahadb and FOLDER/localhost/scheduler. */
public final class Sample {
    static final int LOG_BYTES = 16 << 10;
    private static final int LARGE_LOG_BYTES = 32 << 20;

    private Sample() {
    }

    /** Takes the folder, and any of: killed, compacted, multi, and a number of messages to store instead. */
    public static void main(String[] arguments) throws Exception {
        List<String> ways = List.of(arguments).subList(1, arguments.length);
        int load = ways.stream().filter(way -> way.matches("\\d+")).mapToInt(Integer::parseInt).sum();
        BrokerService broker = start(new File(arguments[0]), ways, load > 0 ? LARGE_LOG_BYTES : LOG_BYTES);
        Traffic traffic = new Traffic("vm://localhost");
        if (load > 0) {
            traffic.load(load);
        } else {
            traffic.begin();
            broker.getPersistenceAdapter().checkpoint(false);
            if (ways.contains("compacted")) {
                traffic.churn(20, 2000);
                traffic.finish();
                traffic.churn(20, 2000);
                // Each round of cleanup that deletes nothing compacts one log.
                Thread.sleep(5000);
            } else {
                traffic.finish();
                // The scheduler notes that a job has fired only after delivering it.
                Thread.sleep(1000);
            }
        }
        if (!ways.contains("killed")) {
            traffic.close();
            broker.stop();
        }
        Runtime.getRuntime().halt(0);
    }

    static BrokerService start(File folder, List<String> ways, int logBytes) throws Exception {
        BrokerService broker = new BrokerService();
        broker.setDataDirectoryFile(folder);
        broker.setUseJmx(false);
        broker.setSchedulerSupport(true);
        PolicyEntry ranked = new PolicyEntry();
        ranked.setQueue("ranked");
        ranked.setPrioritizedMessages(true);
        PolicyEntry retried = new PolicyEntry();
        retried.setQueue("retried");
        // Old versions lack the settings that are set by name.
        IntrospectionSupport.setProperty(retried, "persistJMSRedelivered", "true");
        broker.setDestinationPolicy(new PolicyMap());
        broker.getDestinationPolicy().setPolicyEntries(List.of(ranked, retried));

        KahaDBPersistenceAdapter store = new KahaDBPersistenceAdapter();
        store.setCheckpointInterval(ways.contains("compacted") ? 100 : 60_000);
        store.setCleanupInterval(ways.contains("compacted") ? 100 : 60_000);
        IntrospectionSupport.setProperty(store, "compactAcksAfterNoGC", "1");
        store.setJournalMaxFileLength(logBytes);
        if (ways.contains("multi")) {
            FilteredKahaDBPersistenceAdapter each = new FilteredKahaDBPersistenceAdapter();
            each.setPerDestination(true);
            each.setPersistenceAdapter(store);
            MultiKahaDBPersistenceAdapter multi = new MultiKahaDBPersistenceAdapter();
            multi.setDirectory(new File(folder, "kahadb"));
            multi.setJournalMaxFileLength(LOG_BYTES);
            multi.setFilteredPersistenceAdapters(List.of(each));
            broker.setPersistenceAdapter(multi);
        } else {
            store.setDirectory(new File(folder, "kahadb"));
            broker.setPersistenceAdapter(store);
        }
        broker.start();
        return broker;
    }
}
