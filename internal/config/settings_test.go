package config

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/protocol/openwire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/route"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/transport"
)

const ms = time.Millisecond

func named(text string) destination.Name { return destination.Parse(text, destination.Queue) }

func TestBrokerAttributesAndLimitsAreHonoured(t *testing.T) {
	got := accepted(t, loadXML(t, `<broker xmlns="http://activemq.org/config/1.0" name="east side" brokerId="7" advisorySupport="FALSE"
		anonymousProducerAdvisorySupport="true" schedulerSupport="false" maxSchedulerRepeatAllowed="5" allowTempAutoCreationOnSend="true"
		schedulePeriodForDestinationPurge="10" maxPurgedDestinationsPerSweep="3" offlineDurableSubscriberTimeout="20"
		offlineDurableSubscriberTaskSchedule="30" populateJMSXUserID="true" useVirtualTopics="false" useMirroredQueues="true">
		<destinations><queue physicalName="A,B"/><topic name="C"/></destinations>
		<systemUsage><systemUsage sendFailIfNoSpace="true" sendFailIfNoSpaceAfterTimeout="40">
			<memoryUsage><memoryUsage limit="64 mb"/></memoryUsage><storeUsage><storeUsage limit="1g"/></storeUsage>
			<tempUsage><tempUsage percentLimit="10" total="1000"/></tempUsage>
		</systemUsage></systemUsage></broker>`))
	expectEqual(t, got.Broker, policy.Settings{
		Name: "east_side", ID: "7", AnonymousProducerAdvisories: true, MaxSchedulerRepeats: 5, AutoCreateTemporary: true,
		CollectPeriod: 10 * ms, MaxCollected: 3, OfflineTimeout: 20 * ms, OfflineCheckPeriod: 30 * ms,
		Security: policy.Security{PopulateUserID: true}, DefaultPolicy: policy.Default(),
		Destinations: []destination.Name{named("A"), named("B"), named("topic://C")},
		Routes:       route.Settings{Mirror: &route.Mirror{Prefix: route.DefaultMirrorPrefix, Temporary: true}},
		Limits: policy.Limits{
			MemoryBytes: 64 << 20, StoreBytes: 1 << 30, TempBytes: 100, WhenFull: policy.WhenFull{Fail: true, FailAfter: 40 * ms},
		},
	})
}

const everyPolicy = `<destinationPolicy><policyMap><policyEntries>
	<policyEntry queue="A.>" prioritizedMessages="true" useConsumerPriority="false" strictOrderDispatch="true"
		allConsumersExclusiveByDefault="true" consumersBeforeDispatchStarts="2" timeBeforeDispatchStarts="3" queuePrefetch="4"
		queueBrowserPrefetch="5" topicPrefetch="6" durableTopicPrefetch="7" usePrefetchExtension="false" memoryLimit="8kb"
		producerFlowControl="false" cursorMemoryHighWaterMark="9" storeUsageHighWaterMark="10" sendFailIfNoSpace="false"
		sendFailIfNoSpaceAfterTimeout="11" maxDestinations="12" expireMessagesPeriod="13" alwaysRetroactive="true"
		gcInactiveDestinations="true" inactiveTimoutBeforeGC="14" advisoryForDelivery="true" advisoryForDispatched="true"
		advisoryForConsumed="true" advisoryForDiscardingMessages="true" sendAdvisoryIfNoConsumers="true"
		advisoryForSlowConsumers="true" advisoryForFastProducers="true" advisoryWhenFull="true" includeBodyForAdvisory="true">
		<dispatchPolicy><strictOrderDispatchPolicy/></dispatchPolicy>
		<pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy><pendingSubscriberPolicy><fileCursor/></pendingSubscriberPolicy>
		<pendingDurableSubscriberPolicy><vmDurableCursor/></pendingDurableSubscriberPolicy>
		<deadLetterStrategy><individualDeadLetterStrategy queuePrefix="" queueSuffix=".dead" topicPrefix="T." topicSuffix=".t"
			useQueueForTopicMessages="false" destinationPerDurableSubscriber="true" processExpired="false"
			processNonPersistent="true" expiration="15" enableAudit="true"/></deadLetterStrategy>
		<subscriptionRecoveryPolicy><fixedSizedSubscriptionRecoveryPolicy maximumSize="8mb"/></subscriptionRecoveryPolicy>
		<pendingMessageLimitStrategy><prefetchRatePendingMessageLimitStrategy multiplier="2.5"/></pendingMessageLimitStrategy>
		<messageEvictionStrategy><uniquePropertyMessageEvictionStrategy propertyName="stock"/></messageEvictionStrategy>
		<slowConsumerStrategy><abortSlowAckConsumerStrategy maxTimeSinceLastAck="16" ignoreIdleConsumers="false" maxSlowDuration="-1"
			maxSlowCount="17" checkPeriod="18" ignoreNetworkConsumers="false" abortConnection="true"/></slowConsumerStrategy>
	</policyEntry>
	<policyEntry tempTopic="true"/>
	</policyEntries><defaultEntry><policyEntry>
		<deadLetterStrategy><sharedDeadLetterStrategy enableAudit="false">
			<deadLetterQueue><topic physicalName="Dead"/></deadLetterQueue>
		</sharedDeadLetterStrategy></deadLetterStrategy>
		<subscriptionRecoveryPolicy><retainedMessageSubscriptionRecoveryPolicy>
			<wrapped><timedSubscriptionRecoveryPolicy/></wrapped>
		</retainedMessageSubscriptionRecoveryPolicy></subscriptionRecoveryPolicy>
		<pendingMessageLimitStrategy><constantPendingMessageLimitStrategy limit="0"/></pendingMessageLimitStrategy>
	</policyEntry></defaultEntry></policyMap></destinationPolicy>`

func TestPoliciesAreHonoured(t *testing.T) {
	got := accepted(t, loadXML(t, "<broker>"+everyPolicy+"</broker>")).Broker
	expectEqual(t, got.Policies, []policy.Entry{{Pattern: named("A.>"), Policy: policy.Policy{
		Dispatch: queue.Policy{
			StrictOrder: true, IgnoreConsumerPriority: true, AllExclusive: true, ConsumersBeforeDispatch: 2, TimeBeforeDispatch: 3 * ms,
		},
		TopicOrder: policy.StrictOrder, Prioritized: true, Prefetch: policy.Prefetch{Queue: 4, Browser: 5, Topic: 6, Durable: 7, AutoDurable: 7},
		StrictPrefetch: true, MemoryBytes: 8 << 10, SpoolPercent: 9, StorePercent: 10, InMemory: policy.Cursors{Queue: true, Durable: true},
		FailWhenFull: new(false), FailAfter: new(11 * ms), MaxDestinations: 12, ExpirePeriod: 13 * ms, Collect: true, CollectAfter: 14 * ms,
		DeadLetters: policy.DeadLetters{
			Shared: named("ActiveMQ.DLQ"), NonPersistent: new(true), TimeToLive: 15 * ms, Once: true,
			Individual: &policy.IndividualDeadLetters{
				Queues: policy.DeadLetterName{Suffix: ".dead"}, Topics: policy.DeadLetterName{Prefix: "T.", Suffix: ".t", Topic: true}, PerSubscriber: true,
			},
		},
		Recovery: policy.Recovery{Bytes: 8 << 20}, AlwaysRetroactive: true, PendingLimit: &policy.PendingLimit{PrefetchRate: 2.5},
		Eviction: queue.EvictSuperseded, EvictionProperty: "stock",
		AbortSlow: &policy.AbortSlow{Name: "queue://A.>", ByAcks: true, MaxSilence: 16 * ms, MaxCount: 17, CheckPeriod: 18 * ms, Connection: true},
		Advise: policy.Advise{
			Delivered: true, Dispatched: true, Consumed: true, Discarded: true, NoConsumers: true, SlowConsumers: true, FastProducers: true,
			Full: true, WithBody: true,
		},
	}}, {Pattern: destination.Name{Kind: destination.TempTopic, Path: ">"}, Policy: policy.Default()}})
	want := policy.Default()
	want.DeadLetters.Shared, want.DeadLetters.Once = named("topic://Dead"), false
	want.Recovery, want.PendingLimit = policy.Recovery{Age: time.Minute}, &policy.PendingLimit{}
	expectEqual(t, got.DefaultPolicy, want)
}

const everyRoute = `<destinationInterceptors><mirroredQueue prefix="" postfix=".copy"/><virtualDestinationInterceptor><virtualDestinations>
	<virtualTopic name="Orders.>" prefix="C.*." postfix=".q" selectorAware="true" dropOnResourceLimit="true" setOriginalDestination="false"/>
	<compositeTopic name="In" forwardOnly="false" sendWhenNotMatched="true"><forwardTo>
		<queue physicalName="All"/><filteredDestination selector="size &gt; 3" topic="Large"/>
	</forwardTo></compositeTopic>
	</virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>`

func TestDeclaredRoutesReplaceTheDefaultVirtualTopic(t *testing.T) {
	expectEqual(t, accepted(t, loadXML(t, "<broker/>")).Broker.Routes, route.DefaultSettings())
	large, err := selector.Parse("size > 3")
	if err != nil {
		t.Fatal(err)
	}
	expectEqual(t, accepted(t, loadXML(t, "<broker useTempMirroredQueues='false'>"+everyRoute+"</broker>")).Broker.Routes, route.Settings{
		Mirror: &route.Mirror{Postfix: ".copy"},
		VirtualTopics: []route.VirtualTopic{
			{Name: "Orders.>", Prefix: "C.*.", Postfix: ".q", SelectorAware: true, DropOnResourceLimit: true, KeepDestination: true},
		},
		Composites: []route.Composite{{
			Name: named("topic://In"), SendWhenNotMatched: true,
			ForwardTo: []route.Forward{{To: named("All")}, {To: named("topic://Large"), Selector: large}},
		}},
	})
}

func TestBadSelectorsPatternsAndLoopsAreRefusedAtTheirLines(t *testing.T) {
	expectFindings(t, loadXML(t, `<broker><destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>
		<compositeQueue name="A"><forwardTo><queue physicalName="B"/></forwardTo></compositeQueue>
		<compositeQueue name="B"><forwardTo><queue physicalName="A"/></forwardTo></compositeQueue>
		<compositeQueue name="C"><forwardTo><queue physicalName="D"/></forwardTo></compositeQueue>
		<compositeQueue name="E"><forwardTo><filteredDestination selector="size >" queue="D"/></forwardTo></compositeQueue>
		<compositeQueue name="F"/>
		</virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>
		<plugins><discardingDLQBrokerPlugin dropOnly="fine a)(b"/></plugins></broker>`).Refused,
		"3 compositeQueue", "5 selector: invalid selector", "6 compositeQueue: it needs", "8 dropOnly: .*regexp")
}

const everyPlugin = `<plugins><runtimeConfigurationPlugin checkPeriod="1"/><statisticsBrokerPlugin/><forcePersistencyModeBrokerPlugin/>
	<destinationPathSeparatorPlugin/><timeStampingBrokerPlugin zeroExpirationOverride="2" ttlCeiling="3" futureOnly="true" processNetworkMessages="true"/>
	<loggingBrokerPlugin logSessionEvents="false" logProducerEvents="true"/>
	<discardingDLQBrokerPlugin dropAll="false" dropTemporaryTopics="false" dropOnly="A\..* B|C" reportInterval="4"/>
	<virtualSelectorCacheBrokerPlugin singleSelectorPerDestination="true"/>
	<redeliveryPlugin fallbackToDeadLetter="false"><redeliveryPolicyMap><redeliveryPolicyMap>
		<redeliveryPolicyEntries><redeliveryPolicy queue="A" maximumRedeliveries="-1" initialRedeliveryDelay="5" redeliveryDelay="6"
			useExponentialBackOff="true" backOffMultiplier="1.5" maximumRedeliveryDelay="7" useCollisionAvoidance="true"
			collisionAvoidancePercent="8"/></redeliveryPolicyEntries>
		<defaultEntry><redeliveryPolicy/></defaultEntry>
	</redeliveryPolicyMap></redeliveryPolicyMap></redeliveryPlugin></plugins>`

func TestPluginsAreHonoured(t *testing.T) {
	got := accepted(t, loadXML(t, "<broker>"+everyPlugin+"</broker>"))
	expectEqual(t, got.CheckPeriod, ms)
	expectEqual(t, got.Broker.Plugins, policy.Plugins{
		Statistics: true, ForcePersistent: new(false), PathSeparator: "/", SelectorCache: &policy.SelectorCache{Single: true},
		Timestamps: &policy.Timestamps{DefaultTimeToLive: 2 * ms, MaxTimeToLive: 3 * ms, FutureOnly: true, Bridged: true},
		Logging:    policy.Logging{Connections: true, Producers: true},
		DiscardDead: &policy.DiscardDead{
			TemporaryQueues: true, ReportEvery: 4, Only: []*regexp.Regexp{regexp.MustCompile(`^(?:A\..*)$`), regexp.MustCompile(`^(?:B|C)$`)},
		},
		Redelivery: &policy.Redelivery{
			DeadLetterExhausted: true, Default: new(policy.DefaultRedeliveryPolicy()),
			Policies: []policy.RedeliveryEntry{{Pattern: named("A"), Policy: policy.RedeliveryPolicy{
				MaxRedeliveries: -1, InitialDelay: 5 * ms, Delay: 6 * ms, BackOff: true, Multiplier: 1.5, MaxDelay: 7 * ms,
				AvoidCollisions: true, SpreadPercent: 8,
			}}},
		},
	})
}

func loadConnectors(t *testing.T, uris ...string) Result {
	t.Helper()
	xml := "<broker><transportConnectors>"
	for _, uri := range uris {
		xml += "<transportConnector uri='" + strings.ReplaceAll(uri, "&", "&amp;") + "'/>\n"
	}
	return loadXML(t, xml+"</transportConnectors></broker>")
}

func TestConnectorOptionsAreHonouredOrIgnored(t *testing.T) {
	result := loadConnectors(t, "nio://[::1]:5? maximumConnections=2&wireFormat.maxFrameSize=3&wireFormat.maxInactivityDuration=0"+
		"&wireFormat.maxInactivityDurationInitalDelay=4&wireFormat.tightEncodingEnabled=true&wireFormat.cacheEnabled=true&wireFormat.cacheSize=5"+
		"&allowLinkStealing=true&transport.closeAsync=false&jms.useAsyncSend=true", "vm://localhost")
	want := server.DefaultConnector()
	want.Name, want.Scheme, want.Listen = "nio://[::1]:5", "nio", transport.Options{Address: "[::1]:5", MaxConnections: 2}
	want.OpenWire = openwire.Options{MaxFrameBytes: 3, InitialDelay: 4 * ms, StrangerTimeout: want.OpenWire.StrangerTimeout, AllowLinkStealing: true}
	want.OpenWire.Encoding.Tight, want.OpenWire.Encoding.Cached, want.OpenWire.Encoding.CacheSlots = true, true, 100
	want.STOMP.AllowLinkStealing, want.AMQP.AllowLinkStealing, want.AllowLinkStealing = true, true, true
	expectEqual(t, accepted(t, result).Connectors, []server.Connector{want})
	expectFindings(t, result.Ignored, "1 transport.closeAsync", "1 jms.useAsyncSend", "2 uri: vm://")
}

func TestBadConnectorsAreRefused(t *testing.T) {
	expectFindings(t, loadConnectors(t, "multicast://127.0.0.1:1", "127.0.0.1:1", "tcp://127.0.0.1", "tcp://127.0.0.1:70000",
		"tcp://127.0.0.1:1?maximumConection=1", "tcp://127.0.0.1:1?wireFormat.maxFrameSizeEnabled=maybe", "tcp://user:hunter2@host:1",
		"tcp://127.0.0.1:2", "nio://127.0.0.1:2").Refused,
		"1 uri: .*multicast://", "2 uri: write it as", "3 uri: write it as", "4 uri: the port", "5 maximumConection: .*mean maximumConnections",
		"6 wireFormat.maxFrameSizeEnabled", "7 uri: write it as tcp://HOST:PORT$", "9 transportConnector: .*same address")
}

func TestTheJournalHasAFolderOfItsOwn(t *testing.T) {
	for adapter, want := range map[string]server.Store{
		`<kahaDB directory="/k" journalMaxFileLength="1mb" journalDiskSyncStrategy="PERIODIC" concurrentStoreAndDispatchQueues="false"/>`: {
			Journal: "/k.godwit/journal", Spool: "/k.godwit/spool", Volume: "/k", Foreign: []string{"/k", "/data/b/scheduler"},
			SegmentBytes: 1 << 20, NoSync: true, StoreFirst: true,
		},
		`<levelDB directory="/data/"/>`: {
			Journal: "/data/godwit/journal", Spool: "/data/godwit/spool", Foreign: []string{"/data", "/data/b/scheduler"},
		},
		`<amqPersistenceAdapter/>`: {
			Journal: "/data/b/godwit/journal", Spool: "/data/b/godwit/spool",
			Foreign: []string{"/data/b/KahaDB", "/data/b/scheduler", "/data/kahadb", "/data/b", "/data/b/LevelDB"},
		},
		`<memoryPersistenceAdapter/>`: {Memory: true},
	} {
		xml := `<broker brokerName="b" dataDirectory="/data"><persistenceAdapter>` + adapter + "</persistenceAdapter></broker>"
		if !want.Memory {
			want.Backend = server.Disk{}
		}
		expectEqual(t, accepted(t, loadXML(t, xml)).Store, want)
	}
	expectEqual(t, accepted(t, loadXML(t, `<broker persistent="false"><persistenceAdapter><kahaDB/></persistenceAdapter></broker>`)).Store,
		server.Store{Memory: true})
	// Without a dataDirectory, ActiveMQ has kept its jobs below its working directory.
	left := accepted(t, loadXML(t, `<broker name="a"><persistenceAdapter><kahaDB directory="/k"/></persistenceAdapter></broker>`)).Store.Foreign
	expectEqual(t, left[len(left)-1], "activemq-data/a/scheduler")
	left = accepted(t, loadXML(t, `<broker name="a:b" dataDirectory="/d"><persistenceAdapter><kahaDB/></persistenceAdapter></broker>`)).Store.Foreign
	expectEqual(t, []string{left[1], left[len(left)-1]}, []string{"/d/a:b/scheduler", "KahaDB"})
	a, b := accepted(t, loadXML(t, `<broker name="a" tmpDataDirectory="/t"/>`)), accepted(t, loadXML(t, `<broker name="b" tmpDataDirectory="/t"/>`))
	if a.Store.Spool == b.Store.Spool || !strings.HasPrefix(a.Store.Spool, "/t/") {
		t.Errorf("two brokers spool to %s and %s", a.Store.Spool, b.Store.Spool)
	}
}

func TestSizesArePowersOf1024(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "12": 12, "12 b": 12, "2k": 2 << 10, " 64 mb ": 64 << 20, "8MiB": 8 << 20, "1g": 1 << 30, "10 GB": 10 << 30, "2tb": 2 << 40,
		"": -1, "mb": -1, "-1": -1, "1.5g": -1, "1,000": -1, "1 kg": -1, "5i": -1, "99999999999 gb": -1,
	} {
		if got, err := parseSize(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q is %d, %v; want %d", text, got, err, want)
		}
	}
}
