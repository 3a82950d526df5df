package godwit.jms;

import static org.junit.jupiter.api.Assertions.assertTrue;

import godwit.harness.Await;
import godwit.harness.Config;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import org.apache.activemq.advisory.DestinationSource;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.Test;

/** Destinations and subscriptions that the broker makes and removes by itself. */
class HousekeepingTest extends FeatureFixture {
    @Override
    Config config() {
        return new Config().attribute("schedulePeriodForDestinationPurge", "100")
            .attribute("offlineDurableSubscriberTimeout", "300")
            .attribute("offlineDurableSubscriberTaskSchedule", "100")
            .element("destinations", "<queue physicalName='early.queue'/><topic physicalName='early.topic'/>")
            .policies("""
                <policyEntry queue='brief.>' gcInactiveDestinations='true' inactiveTimeoutBeforeGC='500'/>
                <policyEntry topic='brief.>' gcInactiveDestinations='true' inactiveTimeoutBeforeGC='500'/>
                """);
    }

    @Test
    void startUpDestinationsExistAtOnce() throws Exception {
        DestinationSource known = connect().getDestinationSource();
        Await.until("both are listed", () -> known.getQueues().contains(new ActiveMQQueue("early.queue"))
            && known.getTopics().contains(new ActiveMQTopic("early.topic")));
    }

    @Test
    void onlyEmptyAndUnusedDestinationsAreCollected() throws Exception {
        send(queue("brief.holding"), "a");
        consumer(queue("brief.read"));
        MessageConsumer ofQueue = consumer(queue("brief"));
        MessageConsumer ofTopic = consumer(topic("brief"));
        DestinationSource known = connect().getDestinationSource();
        Await.until("they are listed",
            () -> known.getQueues().contains(queue("brief")) && known.getTopics().contains(topic("brief")));
        ofQueue.close();
        ofTopic.close();
        Await.until("they are removed",
            () -> !known.getQueues().contains(queue("brief")) && !known.getTopics().contains(topic("brief")));
        assertTrue(known.getQueues().containsAll(List.of(queue("brief.holding"), queue("brief.read"))));
        expectQueue(queue("brief.holding"), "a");
    }

    /** The topic can be collected only once the subscription has gone. */
    @Test
    void durableSubscriptionThatStaysOfflineIsDeleted() throws Exception {
        MessageConsumer online = session(connect(clientId() + "online")).createDurableSubscriber(topic, "s");
        Session session = session(connect(clientId()));
        MessageConsumer leaving = session.createDurableSubscriber(topic("brief"), "s");
        DestinationSource known = connect().getDestinationSource();
        Await.until("the topic is listed", () -> known.getTopics().contains(topic("brief")));
        send(topic("brief"), "lost");
        leaving.close();
        Await.until("the topic is removed", () -> !known.getTopics().contains(topic("brief")));
        expectOnly(session.createDurableSubscriber(topic("brief"), "s"), topic("brief"));
        expectOnly(online, topic);
    }
}
