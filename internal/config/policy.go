package config

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/queue"
)

func (l *loader) policyMapRule() rule {
	settings := &l.Options.Broker
	entry := func(add func(policy.Entry) error) rule {
		return element("policyEntry", "The policy of some destinations. Only the most specific applies.", func(*node) scope {
			e := &policy.Entry{Policy: policy.Default()}
			return scope{rules: append(entryRules(&e.Pattern), policyRules(&e.Policy)...), finish: func() error {
				if history := e.Policy.History; history.LimitBytes > 0 && history.Period == 0 {
					return errors.New("historyLimit keeps nothing without historyPeriod; set that too")
				}
				if abort := e.Policy.AbortSlow; abort != nil && abort.Name == "" {
					abort.Name = cmp.Or(e.Pattern.String(), "default")
				}
				return add(*e)
			}}
		})
	}
	listed := entry(func(e policy.Entry) error {
		settings.Policies = append(settings.Policies, e)
		return needPattern(e.Pattern)
	})
	return group("policyMap", "",
		listOf("policyEntries entries", listed),
		listed.repeated(),
		oneOf("defaultEntry", entry(func(e policy.Entry) error {
			settings.DefaultPolicy = e.Policy
			return nil
		})),
	)
}

func policyRules(p *policy.Policy) []rule {
	return slices.Concat(dispatchRules(p), flowRules(p), slowConsumerRules(p), advisoryRules(&p.Advise), []rule{
		millis("expireMessagesPeriod", &p.ExpirePeriod, "How often a backlog is swept for expired messages; 0 is never."),
		deadLetterStrategyRule(&p.DeadLetters),
		flag("alwaysRetroactive", &p.AlwaysRetroactive, "Treats every subscriber as retroactive."),
		oneOf("subscriptionRecoveryPolicy", append(recoveryRules(&p.Recovery), retainedRule(&p.Recovery))...),
		flag("gcInactiveDestinations", &p.Collect, "Removes a destination that is empty and unused; see `schedulePeriodForDestinationPurge`."),
		millis("inactiveTimeoutBeforeGC inactiveTimoutBeforeGC", &p.CollectAfter, "How long it must have been so."),
		limit("maxDestinations", &p.MaxDestinations, "How many destinations the entry may match.").withDefault("-1"),
		flag("persistJMSRedelivered", &p.PersistRedelivered, "Counts each delivery of a persistent message in the store before it is made."),
		flag("allowTempDestinationStealing", &p.SharedTemporary, "Lets other connections than its maker's consume from a temporary destination."),
		interceptorRule(p),
		ignored("maxPageSize maxBrowsePageSize maxExpirePageSize lazyDispatch", "selectors, browsers and expiry see the whole backlog"),
		ignored("enableAudit maxProducersToAudit maxAuditDepth maxQueueAuditDepth sendDuplicateFromStoreToDLQ",
			"it tunes the audit of ActiveMQ's cursors; the journal drops a message that is sent again, and never reads one twice"),
		ignored("optimizedDispatch useCache minimumMessageSize reduceMemoryFootprint doOptimzeMessageStorage "+
			"optimizeMessageStoreInFlightLimit", noTuning),
		ignored("messageGroupMapFactory messageGroupMapFactoryType", "each message group is tracked exactly"),
		ignored("blockedProducerWarningInterval", "the log says once which limit holds a producer"),
		ignored("useTopicSubscriptionInflightStats advancedMessageStatisticsEnabled", fixedJMX),
		oneOf("networkBridgeFilterFactory", bridgeFilterRules(&p.Dispatch.Replay, &p.BridgeRate)...),
		ignored("gcWithNetworkConsumers", "a destination is kept for as long as another broker has a consumer of it"),
		ignored("advancedNetworkStatisticsEnabled", "each bridge counts its messages"),
	})
}

func bridgeFilterRules(r *queue.Replay, rate *policy.Rate) []rule {
	return []rule{
		group("conditionalNetworkBridgeFilterFactory", "Says when a queue's message may go back to a broker that it has been to.",
			flag("replayWhenNoConsumers", &r.Allowed, "Lets it go back while the queue has no consumer here."),
			millis("replayDelay", &r.Delay, "How long it must have been here."),
			flag("selectorAware", &r.SelectorAware, "Counts only the consumers whose selector matches it."),
			count("rateLimit", &rate.Messages, "How many messages each subscription of a bridge may forward in what time. The rest wait."),
			period("rateDuration", &rate.Period, likewise).withDefault("1000")),
		group("defaultNetworkBridgeFilterFactory", "Never lets it go back, as is the default."),
	}
}

func dispatchRules(p *policy.Policy) []rule {
	order := func(name string, order policy.TopicOrder, about string) rule {
		return marker(name, about, func() { p.TopicOrder = order })
	}
	return []rule{
		flag("prioritizedMessages", &p.Prioritized, "Dispatches a backlog by message priority."),
		inverse("useConsumerPriority", &p.Dispatch.IgnoreConsumerPriority, "Prefers consumers of higher priority."),
		flag("strictOrderDispatch", &p.Dispatch.StrictOrder, "Fills one consumer of a queue before the next."),
		flag("allConsumersExclusiveByDefault", &p.Dispatch.AllExclusive, "Treats every consumer of a queue as exclusive."),
		count("consumersBeforeDispatchStarts", &p.Dispatch.ConsumersBeforeDispatch, "Holds a queue's messages until it has so many consumers, or for so long after the first comes: a second, if only the number is set."),
		millis("timeBeforeDispatchStarts", &p.Dispatch.TimeBeforeDispatch, likewise),
		count("queuePrefetch", &p.Prefetch.Queue, "The prefetch of a consumer that has the client's default."),
		count("queueBrowserPrefetch", &p.Prefetch.Browser, likewise),
		count("topicPrefetch", &p.Prefetch.Topic, likewise),
		count("durableTopicPrefetch", &p.Prefetch.Durable, likewise).then(func(*node) error {
			p.Prefetch.AutoDurable = p.Prefetch.Durable
			return nil
		}),
		inverse("usePrefetchExtension", &p.StrictPrefetch, "Stops counting a message against the prefetch once the application has it."),
		oneOf("dispatchPolicy",
			order("simpleDispatchPolicy", policy.AnyOrder, "Serve a topic's subscribers in any order, in turn, or by priority."),
			order("roundRobinDispatchPolicy", policy.RoundRobin, likewise),
			order("priorityDispatchPolicy", policy.ByPriority, likewise),
			order("strictOrderDispatchPolicy", policy.StrictOrder, "Gives all subscribers the messages of all producers in the same order."),
			ignored("priorityNetworkDispatchPolicy", "bridges serve a topic's subscriber by the shortest way anyway"),
			addressingRule(p),
		),
	}
}

func addressingRule(p *policy.Policy) rule {
	a := &policy.Addressing{Property: "PTP_CLIENTID", Suffix: ".PTP"}
	return marker("clientIdFilterDispatchPolicy", "Gives a topic's message only to the client that it names, if it names one.", func() {
		p.Addressing = a
		// Any retroactive consumer would get the message.
		if p.Recovery.Implicit {
			p.Recovery = policy.Recovery{}
		}
	},
		text("ptpClientId", &a.Property, "The property that holds the client id."),
		text("ptpSuffix", &a.Suffix, "The end of the topic's name. Other topics deliver such a message to nobody."))
}

func interceptorRule(p *policy.Policy) rule {
	header := element("headerMessageInterceptorStrategy", "Changes the messages that clients send to the destination's own name.", func(*node) scope {
		var i policy.Interceptor
		var stamps policy.Timestamps
		forcesMode, forcesExpiry, persistent := false, false, true
		return scope{rules: []rule{
			flag("forceDeliveryMode", &forcesMode, "Whether it sets their delivery mode, and to what."),
			flag("persistent", &persistent, likewise),
			flag("forceExpiration", &forcesExpiry, "Stamps them with the broker's time, and moves their expiry to match."),
			millis("zeroExpirationOverride", &stamps.DefaultTimeToLive, "The time to live of a message that has none, and the longest."),
			millis("expirationCeiling", &stamps.MaxTimeToLive, likewise),
			flag("futureOnly", &stamps.FutureOnly, "Leaves a message alone if it would expire sooner."),
			flag("processNetworkMessages", &i.Bridged, "Also changes the messages that come over a bridge."),
		}, finish: always(func() {
			if forcesMode {
				i.Persistent = &persistent
			}
			if forcesExpiry {
				i.Timestamps = &stamps
			}
			p.Interceptors = append(p.Interceptors, i)
		})}
	})
	const name = "chainMessageInterceptorStrategy"
	var chain rule
	chain = group(name, "Applies several in turn.", listOf("messageStrategies", header, recursive(name, func() rule { return chain })))
	return oneOf("messageInterceptorStrategy", header, chain)
}

func flowRules(p *policy.Policy) []rule {
	cursor := func(name string, inMemory *bool, memoryNames, diskNames string) rule {
		return oneOf(name,
			marker(memoryNames, "Keeps the backlog in memory, so that the memory limits bound it.", func() { *inMemory = true }),
			group(diskNames, "Lets the backlog go to disk, as it does by default.", ignored("immediatePriorityDispatch useCache", noTuning)),
		)
	}
	return []rule{
		size("memoryLimit", &p.MemoryBytes, "The memory that each destination may hold."),
		flag("producerFlowControl", &p.FlowControl, "Holds senders at `memoryLimit`. They are always held at the broker's limits."),
		between("cursorMemoryHighWaterMark", &p.SpoolPercent, 0, math.MaxInt16, "The percentage of a memory limit from which non-persistent messages are spooled."),
		percent("storeUsageHighWaterMark", &p.StorePercent, "The percentage of `storeUsage` at which the store counts as full."),
		size("storeQuota", &p.StoreQuotaBytes, "The disk that all the entry's destinations may hold [together](../guides/shares.md)."),
		millis("historyPeriod", &p.History.Period, "How long messages are kept in [history](../guides/history.md) after they have left; 0 keeps none."),
		size("historyLimit", &p.History.LimitBytes, "The disk that their history may hold together."),
		optional(flag, "sendFailIfNoSpace", &p.FailWhenFull, "Override those of `systemUsage`."),
		optional(millis, "sendFailIfNoSpaceAfterTimeout", &p.FailAfter, likewise),
		cursor("pendingQueuePolicy", &p.InMemory.Queue, "vmQueueCursor", "storeCursor fileQueueCursor"),
		cursor("pendingSubscriberPolicy", &p.InMemory.Subscriber, "vmCursor", "fileCursor"),
		cursor("pendingDurableSubscriberPolicy", &p.InMemory.Durable, "vmDurableCursor", "storeDurableSubscriberCursor fileDurableSubscriberCursor"),
	}
}

func slowConsumerRules(p *policy.Policy) []rule {
	constant, rate := &policy.PendingLimit{Messages: -1}, &policy.PendingLimit{PrefetchRate: 0.5}
	expiry := ignored("evictExpiredMessagesHighWatermark expiryCheckEnabled", noTuning)
	return []rule{
		oneOf("pendingMessageLimitStrategy",
			marker("constantPendingMessageLimitStrategy", "Bounds what waits for a subscriber that is not durable.", func() { p.PendingLimit = constant },
				between("limit", &constant.Messages, -1, math.MaxInt32, "How many messages may wait beyond the prefetch.")),
			marker("prefetchRatePendingMessageLimitStrategy", "Bounds it by the subscriber's prefetch.", func() { p.PendingLimit = rate },
				factor("multiplier", &rate.PrefetchRate, "The limit is the prefetch times this.")),
		),
		oneOf("messageEvictionStrategy",
			marker("oldestMessageEvictionStrategy", "At that limit, drop the oldest message (the default), or the oldest of the lowest priority.",
				func() { p.Eviction = queue.EvictOldest }, expiry),
			marker("oldestMessageWithLowestPriorityEvictionStrategy", likewise,
				func() { p.Eviction = queue.EvictLowestPriority }, expiry),
			element("uniquePropertyMessageEvictionStrategy", "Keeps only the newest message for each value of a property.", func(*node) scope {
				return scope{rules: []rule{text("propertyName", &p.EvictionProperty, "The property."), expiry}, finish: func() error {
					if p.Eviction = queue.EvictSuperseded; p.EvictionProperty == "" {
						return errors.New("it needs a propertyName")
					}
					return nil
				}}
			}),
		),
		oneOf("slowConsumerStrategy",
			abortRule(p, "abortSlowConsumerStrategy", false, "Closes a consumer whose prefetch stays full."),
			abortRule(p, "abortSlowAckConsumerStrategy", true, "Closes a consumer that does not acknowledge."),
		),
	}
}

func abortRule(p *policy.Policy, name string, byAcks bool, about string) rule {
	return element(name, about, func(*node) scope {
		abort := policy.DefaultAbortSlow()
		abort.ByAcks, p.AbortSlow = byAcks, &abort
		rules := []rule{
			millis("maxSlowDuration", &abort.MaxDuration, "How long and how often it may be slow; -1 is without limit."),
			limit("maxSlowCount", &abort.MaxCount, likewise).withDefault("-1"),
			period("checkPeriod", &abort.CheckPeriod, "How often consumers are checked."),
			flag("abortConnection", &abort.Connection, "Closes its whole connection."),
			flag("ignoreNetworkConsumers", &abort.SpareBridges, "Spares the consumers of bridges."),
			text("name", &abort.Name, "Names its [management bean](jmx.md#beans), which otherwise goes by the entry's pattern."),
		}
		if byAcks {
			rules = append(rules,
				millis("maxTimeSinceLastAck", &abort.MaxSilence, "How long without an acknowledgement makes it slow."),
				flag("ignoreIdleConsumers", &abort.IgnoreIdle, "Spares a consumer that has nothing to acknowledge."))
		}
		return scope{rules: rules}
	})
}

func advisoryRules(a *policy.Advise) []rule {
	return []rule{
		flag("advisoryForDelivery", &a.Delivered, "Turn on those [advisories](advisories.md). A producer is fast when a limit holds it."),
		flag("advisoryForDispatched", &a.Dispatched, likewise),
		flag("advisoryForConsumed", &a.Consumed, likewise),
		flag("advisoryForDiscardingMessages", &a.Discarded, likewise),
		flag("sendAdvisoryIfNoConsumers", &a.NoConsumers, likewise),
		flag("advisoryForSlowConsumers", &a.SlowConsumers, likewise),
		flag("advisoryForFastProducers", &a.FastProducers, likewise),
		flag("advisoryWhenFull", &a.Full, likewise),
		flag("includeBodyForAdvisory", &a.WithBody, "Leaves the body in a message that an advisory is about."),
	}
}

func retainedRule(recovery *policy.Recovery) rule {
	const name = "retainedMessageSubscriptionRecoveryPolicy"
	return element(name, "Stands for the policy that it wraps.", func(*node) scope {
		*recovery = policy.Recovery{}
		wrapped := append(recoveryRules(recovery), recursive(name, func() rule { return retainedRule(recovery) }))
		return scope{rules: []rule{oneOf("wrapped constructor-arg", wrapped...)}}
	})
}

func recoveryRules(recovery *policy.Recovery) []rule {
	keep := func(name, about string, kept *policy.Recovery, rules ...rule) rule {
		return marker(name, about, func() { *recovery = *kept }, rules...)
	}
	sized, counted, timed := &policy.Recovery{Bytes: 64 << 10}, &policy.Recovery{Messages: 100}, &policy.Recovery{Age: time.Minute}
	return []rule{
		keep("fixedSizedSubscriptionRecoveryPolicy fixedSizeSubscriptionRecoveryPolicy", "Keeps a topic's newest bytes for retroactive consumers.", sized,
			size("maximumSize", &sized.Bytes, "How much."), ignored("useSharedBuffer", noTuning)),
		keep("fixedCountSubscriptionRecoveryPolicy", "Keeps its newest messages.", counted, count("maximumSize", &counted.Messages, "How many.")),
		keep("timedSubscriptionRecoveryPolicy", "Keeps its recent messages.", timed, millis("recoverDuration", &timed.Age, "For how long.")),
		keep("lastImageSubscriptionRecoveryPolicy", "Keep its last message, or nothing.", &policy.Recovery{Messages: 1}),
		keep("noSubscriptionRecoveryPolicy", likewise, &policy.Recovery{}),
		refused("queryBasedSubscriptionRecoveryPolicy", noJavaCode),
	}
}

// deadLetterStrategyRule takes null as ActiveMQ does: with no strategy, nothing is kept.
func deadLetterStrategyRule(d *policy.DeadLetters) rule {
	r := oneOf("deadLetterStrategy", deadLetterRules(d)...)
	r.unset = func() { d.Discard = true }
	return r
}

func deadLetterRules(d *policy.DeadLetters) []rule {
	common := func(rules ...rule) []rule {
		return append(rules,
			flag("processExpired", &d.Expired, "Keeps expired messages too."),
			optional(flag, "processNonPersistent", &d.NonPersistent,
				"Whether non-persistent messages are kept. Without it, those are that were poisoned in a queue."),
			millis("expiration", &d.TimeToLive, "How long a dead letter lives."),
			flag("enableAudit", &d.Once, "Keeps only the first dead letter of a message that dies in several places."),
			ignored("maxProducersToAudit maxAuditDepth", "the audit of dead letters has fixed limits"),
		)
	}
	return []rule{
		element("sharedDeadLetterStrategy", "Sends all dead letters to one destination, by default `ActiveMQ.DLQ`.", func(*node) scope {
			return scope{rules: common(oneOf("deadLetterQueue", destinationRules("Where they go. Each member of a composite gets a copy.", func(name destination.Name) error {
				members, err := name.Members()
				if d.Shared = name; slices.ContainsFunc(members, destination.Name.IsPattern) {
					return errors.New("name the destinations of dead letters without wildcards")
				}
				return err
			})...))}
		}),
		element("individualDeadLetterStrategy", "Gives each destination its own dead-letter destination.", func(*node) scope {
			i := policy.DefaultIndividualDeadLetters()
			d.Individual = &i
			return scope{rules: common(
				text("queuePrefix", &i.Queues.Prefix, "Go before and after the destination's name."),
				text("queueSuffix", &i.Queues.Suffix, likewise),
				text("topicPrefix", &i.Topics.Prefix, likewise),
				text("topicSuffix", &i.Topics.Suffix, likewise),
				inverse("useQueueForQueueMessages", &i.Queues.Topic, "With `false`, those dead letters go to a topic."),
				inverse("useQueueForTopicMessages", &i.Topics.Topic, likewise),
				flag("destinationPerDurableSubscriber", &i.PerSubscriber, "Gives each durable subscription its own."),
			)}
		}),
		marker("discarding discardingDeadLetterStrategy", "Drops all dead letters.", func() { d.Discard = true },
			ignored("processExpired processNonPersistent expiration enableAudit maxProducersToAudit maxAuditDepth deadLetterQueue",
				"no dead letter is kept")),
	}
}
